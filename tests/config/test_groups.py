"""A group takes every member of a list, or refuses the list."""

import pytest

from sodlab.config.assembly import component
from sodlab.config.compose import compose_settings, compose_sweep
from sodlab.config.files import BUNDLED
from sodlab.config.groups import ONE_CHOICE_GROUPS
from sodlab.config.identity import identity_hash
from sodlab.config.lists import JOINED_GROUPS
from sodlab.errors import SodlabError


def test_each_group_is_known_to_take_one_choice_or_several():
    groups = {folder.name for folder in (BUNDLED / "conf").iterdir() if folder.is_dir()}
    assert groups - set(ONE_CHOICE_GROUPS) == {
        "test_sets",
        "loss",
        "callbacks",
        "postprocess",
        "inputs",
        "hydra",
        *JOINED_GROUPS,
    }


@pytest.mark.parametrize(
    "override",
    [
        "backbone=[resnet18,resnet34]",
        "model=[dss,hed]",
        "experiment=[quickstart,duts_cpu]",
        "+model=[dss]",
        "model=dss,[dss,hed]",
    ],
)
def test_a_list_for_one_choice_is_refused(override):
    with pytest.raises(SodlabError, match="takes one choice, not the list"):
        compose_sweep([override])


@pytest.mark.parametrize(
    "experiment",
    [
        "defaults:\n  - override /model: [dss, hed]\n",
        "hydra:\n  sweeper:\n    params:\n      model: dss,[dss,hed]\n",
    ],
)
def test_so_is_one_in_a_file(write, experiment):
    write("experiments/mine.yaml", experiment)
    with pytest.raises(SodlabError, match="sodlab train -m model=dss,hed"):
        compose_settings(["experiment=mine"])


@pytest.mark.parametrize(
    ("override", "key"),
    [
        ("test_sets=[first,second]", "own.images"),
        ("test_sets=[heir,second]", "own.images"),
        ("loss=[bce,heavy]", "terms.bce.weight"),
    ],
)
def test_members_that_would_replace_each_other_are_refused(write, override, key):
    write("conf/test_sets/first.yaml", "own: {images: a, masks: a}")
    write("conf/test_sets/second.yaml", "own: {images: b, masks: b}")
    write("conf/test_sets/heir.yaml", "defaults: [first]")
    write("conf/loss/heavy.yaml", "terms: {bce: {weight: 2}}")
    with pytest.raises(SodlabError, match=f"both set {key}, so one would be lost"):
        compose_settings([override])


def test_lists_that_lose_nothing_are_taken_whole():
    settings = compose_settings(["loss=[bce,ssim]", "test_sets=[ecssd,sod]", "dataset=[msra10k]"])
    assert list(settings.loss["terms"]) == ["bce", "ssim"]
    assert list(settings.test_sets) == ["ecssd", "sod"]
    assert "MSRA10K" in settings.dataset["images"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("experiment", "models"),
    [("quickstart", "hed,dss,basnet,poolnet"), ("duts_cpu", "dss"), ("ida_ablation_cpu", "hed")],
)
def test_every_model_works_under_the_starter_experiments(experiment, models):
    for model in models.split(","):
        settings = compose_settings([f"experiment={experiment}", f"model={model}"])
        assert "widths" not in component(settings, "model").arguments


def test_removing_the_widths_by_hand_gives_the_same_run():
    overrides = ["experiment=quickstart", "model=dss"]
    plain, by_hand = (compose_settings([*overrides, *more]) for more in ([], ["~model.widths"]))
    assert identity_hash(plain, "data", None) == identity_hash(by_hand, "data", None)


def test_widths_that_were_typed_are_never_dropped():
    settings = compose_settings(["experiment=quickstart", "model=dss", "model.widths=[8]"])
    with pytest.raises(SodlabError, match=r"no setting 'model\.widths'"):
        component(settings, "model")


def test_a_users_model_that_takes_widths_gets_them(write, tmp_path, monkeypatch):
    write("unet_heir.py", "from sodlab.models import UNet\nclass Heir(UNet): ...\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("SODLAB_TRUST", "unet_heir")
    settings = compose_settings(["experiment=quickstart", "model._target_=unet_heir.Heir"])
    assert settings.model["widths"] == [64, 32, 32, 16, 16]
