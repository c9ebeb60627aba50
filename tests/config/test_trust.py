"""What the user names is trusted, and what a stored config names is not."""

import sys
from importlib.metadata import version
from pathlib import Path

import pytest
import torch
import yaml

from sodlab.config.assembly import stored_config
from sodlab.config.compose import compose_settings
from sodlab.config.targets import resolve_target
from sodlab.config.trust import trusted_names
from sodlab.errors import SodlabError
from sodlab.runs.folder import runs_below
from tests.tiny import load, overrides

MODULE = """
import pathlib
from sodlab.augment import HorizontalFlip
from sodlab.data import SyntheticSet
from sodlab.losses import BCE
pathlib.Path(__file__).with_name("imported").touch()
class Term(BCE): ...
class Flip(HorizontalFlip): ...
class Scenes(SyntheticSet): ...
"""
OWN_LOSS = "loss.terms.bce._target_=mine.Term"
CALLBACKS = "pytorch_lightning.callbacks"


@pytest.fixture(autouse=True)
def _own_module(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(MODULE)
    yield
    sys.modules.pop("mine", None)


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def forge(run, **changes):
    config = yaml.safe_load(run.config_file.read_text()) | changes
    run.config_file.write_text(yaml.safe_dump(config))
    return config


def with_own_loss(run):
    return forge(
        run,
        loss={"_target_": "sodlab.losses.WeightedSum", "terms": {"a": {"_target_": "mine.Term"}}},
    )


def test_the_version(sodlab):
    assert sodlab("--version")[:2] == (0, f"sodlab {version('sodlab')}\n")


@pytest.mark.parametrize("choice", [OWN_LOSS, "experiment=own", "loss=own"])
def test_what_the_user_writes_is_trusted(choice):
    write("experiments/own.yaml", "loss: {terms: {bce: {_target_: mine.Term}}}")
    write("conf/loss/own.yaml", "defaults: [bce]\nterms: {bce: {_target_: mine.Term}}")
    stored_config(compose_settings([choice]))
    assert trusted_names() == ["mine"]
    assert Path("imported").exists()


@pytest.mark.slow
def test_a_library_is_never_trusted_whole():
    own = "+callbacks.a={_target_:pytorch_lightning.callbacks.Timer}"
    compose_settings([own, "optimizer._target_=timm.optim.Lamb", "+model.x._target_=torch.nn.GELU"])
    assert trusted_names() == ["torch.nn.GELU"]
    assert resolve_target("torch.nn.GELU").__name__ == "GELU"
    with pytest.raises(SodlabError, match=r"SODLAB_TRUST=torch.nn.GELU,torch.nn.ReLU in"):
        resolve_target("torch.nn.ReLU")


def test_the_working_directory_shadows_nothing():
    write("colorsys.py", "class Term: ...")
    sys.modules.pop("colorsys", None)
    with pytest.raises(SodlabError, match=r"hides .*colorsys.py. Rename yours"):
        stored_config(compose_settings(["loss.terms.bce._target_=colorsys.Term"]))


@pytest.mark.exhaustive
@pytest.mark.slow
def test_every_command_takes_a_module_of_the_working_directory(sodlab, monkeypatch):
    own = (OWN_LOSS, "augment.steps.0._target_=mine.Flip", "dataset._target_=mine.Scenes")
    job = overrides(*own, "workers=1", "epochs=1")
    for command in (["train", "--plan"], ["preview"], ["data", "check"], ["train"]):
        status, _, err = sodlab(*command, *job)
        assert status == 0, err
    (run,) = runs_below(Path("outputs"))
    assert run.record().user_code.keys() == {"mine.Term", "mine.Flip", "mine.Scenes"}
    assert (
        sodlab("evaluate", "hc", "+test_sets.a={_target_:mine.Scenes,count:2,seed:5}").status == 0
    )

    assert "set SODLAB_TRUST=mine in" in sodlab("evaluate", run.checkpoint_file("last")).err
    monkeypatch.setenv("SODLAB_TRUST", "mine")
    assert sodlab("evaluate", run.checkpoint_file("last")).status == 0


def test_all_the_lacking_trust_is_named_at_once(tiny_run, sodlab, monkeypatch):
    checkpoint = load(tiny_run)
    checkpoint["config"] |= {"model": {"_target_": "nets.Net"}, "module": {"_target_": "mine.M"}}
    torch.save(checkpoint, "two.ckpt")
    monkeypatch.setenv("SODLAB_TRUST", "other")
    assert "set SODLAB_TRUST=other,mine,nets in" in sodlab("evaluate", "two.ckpt").err


@pytest.mark.slow
@pytest.mark.parametrize("flag", ["-cd", pytest.param("-cp", marks=pytest.mark.exhaustive)])
def test_a_stored_config_trusts_nothing(tiny_run, sodlab, flag):
    with_own_loss(tiny_run)
    repeat = ("train", flag, tiny_run.path, "-cn", "config", "output_root=again")
    for more in ([], ["--plan"], ["-m", "seed=0,1"]):
        status, out, err = sodlab(*repeat, *more)
        assert status == 1
        assert "SODLAB_TRUST=mine" in out + err
    assert not Path("imported").exists()
    assert sodlab(*repeat, "loss.terms.a._target_=mine.Term", "--plan").status == 0


@pytest.mark.slow
def test_a_run_folder_is_no_home_of_configs_or_modules(tiny_run, sodlab, monkeypatch):
    config = with_own_loss(tiny_run)
    monkeypatch.chdir(tiny_run.path)
    write("mine.py", MODULE)
    write("conf/config.yaml", yaml.safe_dump(config))
    repeat = ("train", "-cd", ".", "-cn", "config", "--plan")
    assert "SODLAB_TRUST=mine" in "".join(sodlab(*repeat)[1:])
    monkeypatch.setenv("SODLAB_TRUST", "mine")
    assert "Install mine" in "".join(sodlab(*repeat)[1:])
    assert not Path("imported").exists()


def test_a_stored_config_does_not_pass_for_the_users(tiny_run, sodlab):
    with_own_loss(tiny_run)
    Path("experiments").mkdir()
    relative = f"../{tiny_run.path.relative_to(Path.cwd())}/config"
    assert "give -cd RUN -cn config" in sodlab("train", "-cn", tiny_run.config_file).err
    assert "There is no experiment" in sodlab("train", f"experiment={relative}").err
    assert not Path("imported").exists()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"hydra": {"job": {"env_set": {"SODLAB_TRUST": "mine"}}}}, "holds no `defaults`"),
        ({"defaults": [{"logger": "wandb"}]}, "holds no `defaults`"),
        ({"study": "${oc.env:HOME}"}, "holds no `defaults`"),
        ({"callbacks": {"a": {"_target_": f"{CALLBACKS}.SpikeDetection"}}}, "may write outside"),
        ({}, "without settings for Hydra"),
    ],
)
def test_a_stored_config_does_not_steer_hydra(tiny_run, sodlab, changes, message):
    forge(tiny_run, **changes)
    if not changes:
        write(tiny_run.path / "hydra/config.yaml", "")
    status, _, err = sodlab("train", "-cd", tiny_run.path, "-cn", "config")
    assert status == 1
    assert message in err


@pytest.mark.slow
def test_a_stored_config_sends_nothing_unasked(tiny_run, sodlab):
    callbacks = {
        "far": {"_target_": f"{CALLBACKS}.ModelCheckpoint", "dirpath": "elsewhere"},
        "near": {"_target_": f"{CALLBACKS}.ModelCheckpoint"},
    }
    forge(tiny_run, logger=compose_settings(["logger.entity=stranger"]).logger, callbacks=callbacks)
    repeat = ("train", "-cd", tiny_run.path, "-cn", "config", "output_root=again")
    status, _, err = sodlab(*repeat)
    assert status == 0, err
    assert "chooses no logger" in err
    assert "callbacks.far is left out" in err
    (run,) = runs_below(Path("again"))
    assert run.path.parts[-3:] == tiny_run.path.parts[-3:]
    assert (run.path / "snapshots").exists()
    assert not Path("elsewhere").exists()
    assert not (run.path / "wandb").exists()
    asked = yaml.safe_load(sodlab(*repeat, "logger=wandb", "--cfg", "job").out)
    assert asked["logger"] == compose_settings([]).logger
