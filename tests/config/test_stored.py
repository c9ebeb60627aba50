"""A stored config is data from a stranger."""

import pytest
import timm
import torch
import yaml

from sodlab.config.assembly import stored_config
from sodlab.config.text import read_settings
from sodlab.engine.trained import load_trained
from sodlab.errors import SodlabError
from tests.tiny import load


def with_config(run, **changes):
    checkpoint = load(run)
    checkpoint["config"] |= changes
    torch.save(checkpoint, file := run.checkpoint_file("last"))
    return file


@pytest.mark.parametrize(
    "target",
    ["builtins.open", "torch.load", "sodlab.atomic.Path", "sodlab.models.unet.nn.Conv2d", "a b", 3],
)
@pytest.mark.parametrize("is_nested", [False, True])
def test_other_targets_are_refused(tiny_run, tmp_path, target, is_nested):
    node = {"_target_": target, "file": str(tmp_path / "made"), "mode": "w"}
    loss = {"_target_": "sodlab.losses.WeightedSum", "terms": {"x": node}} if is_nested else node
    with pytest.raises(SodlabError, match=r"last\.ckpt: loss.*_target_"):
        load_trained(with_config(tiny_run, loss=loss))
    assert not (tmp_path / "made").exists()


def test_a_package_is_imported_only_once_it_is_trusted(tiny_run, tmp_path, monkeypatch):
    (tmp_path / "stranger.py").write_text(
        "import pathlib\n"
        "from subprocess import Popen\n"
        "from sodlab.training import UNetModule\n"
        "pathlib.Path(__file__).with_name('imported').touch()\n"
        "class Mine(UNetModule): ...\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    file = with_config(tiny_run, module={"_target_": "stranger.Mine"})
    with pytest.raises(SodlabError, match="SODLAB_TRUST=stranger"):
        load_trained(file)
    assert not (tmp_path / "imported").exists()

    monkeypatch.setenv("SODLAB_TRUST", "other,stranger")
    assert type(load_trained(file, stale="keep")[0]).__name__ == "Mine"
    with pytest.raises(SodlabError, match="not a class that a trusted package defines"):
        load_trained(with_config(tiny_run, module={"_target_": "stranger.Popen"}))


def test_a_class_must_fit_its_role(tiny_run):
    with pytest.raises(SodlabError, match="not a usable Network"):
        load_trained(with_config(tiny_run, model={"_target_": "torch.optim.SGD"}))


def test_interpolations_are_refused(tiny_run):
    with pytest.raises(SodlabError, match="no interpolation"):
        load_trained(with_config(tiny_run, study="${oc.env:HOME}"))


def test_endless_yaml_is_refused(tmp_path):
    (file := tmp_path / "config.yaml").write_text("a: &a [*a, *a]\n")
    with pytest.raises(SodlabError, match="more than 10,000 values"):
        read_settings(file)


def test_a_stored_config_is_stored_again_unchanged(tiny_run):
    stored = yaml.safe_load(tiny_run.config_file.read_text())
    assert stored_config(read_settings(tiny_run.config_file)) == stored == load(tiny_run)["config"]


PRETRAINED = {"_target_": "sodlab.models.Backbone", "name": "test_resnet", "pretrained": True}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model": {"_target_": "sodlab.models.UNet", "widths": [PRETRAINED]}}, "model.widths.0"),
        ({"backbone": PRETRAINED | {"name": PRETRAINED}}, "backbone.name is"),
        ({"loss": {"_target_": "sodlab.losses.WeightedSum", "terms": {"a": PRETRAINED}}}, "terms"),
    ],
)
def test_loading_downloads_nothing(tiny_run, monkeypatch, changes, message):
    create_model, downloads = timm.create_model, []

    def offline(name, pretrained=False, **options):
        downloads.extend([name] * pretrained)
        return create_model(name, **options)

    monkeypatch.setattr(timm, "create_model", offline)
    with pytest.raises(SodlabError, match=message):
        load_trained(with_config(tiny_run, **changes))
    assert not downloads


@pytest.mark.parametrize(
    "changes",
    [
        {"state_dict": [1, 2]},
        {"state_dict": {1: torch.zeros(1)}},
        {"state_dict": {"network.head.bias": "text"}},
        {"state_dict": {"network.head.bias": torch.zeros(1).expand(10**12)}},
        {"global_step": "last"},
    ],
)
def test_a_checkpoint_of_another_shape_is_damaged(tiny_run, tmp_path, changes):
    torch.save(load(tiny_run) | changes, file := tmp_path / "other.ckpt")
    with pytest.raises(SodlabError, match="is damaged"):
        load_trained(file)


@pytest.mark.slow
def test_a_network_far_larger_than_its_weights_is_not_built(tiny_run, monkeypatch):
    monkeypatch.setattr("sodlab.engine.trained._SPARE_PARAMETERS", 1_000_000)
    with pytest.raises(SodlabError, match="far larger than the weights"):
        load_trained(with_config(tiny_run, backbone=PRETRAINED | {"name": "resnet50"}))
