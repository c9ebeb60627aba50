"""Stored configs that name the trackers of release 0.1."""

import pytest
import yaml

from sodlab.config.assembly import stored_config
from sodlab.config.identity import identity_hash
from sodlab.config.settings import checked_settings
from sodlab.errors import SodlabError
from sodlab.runs.folder import runs_below
from tests.tiny import same_weights, tiny_settings
from tests.training.own_loggers import RECORDER


def with_tracker(config, node):
    return {key: value for key, value in config.items() if key != "callbacks"} | {"logger": node}


@pytest.mark.usefixtures("trusting")
@pytest.mark.parametrize(
    ("old", "arguments", "new"),
    [
        ("sodlab.training.Tracker", {}, "sodlab.training.NoLogger"),
        ("sodlab.training.TensorBoardTracker", {}, "sodlab.training.TensorBoardLogger"),
        ("sodlab.training.WandbTracker", {"project": "mine"}, "sodlab.training.WandbLogger"),
        ("tests.probes.BrokenLogger", {"at_once": True}, "tests.probes.BrokenLogger"),
    ],
)
def test_a_tracker_becomes_a_logger_under_the_same_hash(tmp_path, old, arguments, new):
    today = tiny_settings(tmp_path)
    stored = checked_settings(with_tracker(stored_config(today), {"_target_": old, **arguments}))
    assert stored_config(stored)["logger"] == {"_target_": new, **arguments}
    assert identity_hash(stored, "data", None) == identity_hash(today, "data", None)


@pytest.mark.usefixtures("trusting")
@pytest.mark.parametrize(
    ("changes", "refusal"),
    [
        (["logger._target_=tests.probes.BrokenStep"], "not a usable Logger"),
        (["logger=wandb", RECORDER, "logger.project=mine"], r"no setting 'logger\.project'"),
    ],
)
def test_a_new_config_is_refused_and_not_upgraded(tmp_path, changes, refusal):
    with pytest.raises(SodlabError, match=refusal):
        stored_config(tiny_settings(tmp_path, *changes))


@pytest.mark.slow
def test_a_run_with_a_users_tracker_repeats(sodlab, tiny_run, tmp_path):
    config = yaml.safe_load(tiny_run.config_file.read_text())
    tracker = {"_target_": "gone.Tracker", "channel": "lab"}
    tiny_run.config_file.write_text(yaml.safe_dump(with_tracker(config, tracker)))
    assert sodlab("status", "outputs").out.endswith("\n1 finished\n")
    status, _, err = sodlab("train", "-cd", tiny_run.path, "-cn", "config", "output_root=again")
    assert (status, err.count("A stored config chooses no logger")) == (0, 1), err
    (repeated,) = runs_below(tmp_path / "again")
    assert repeated.path.parts[-3:] == tiny_run.path.parts[-3:]
    assert same_weights(repeated, tiny_run)
