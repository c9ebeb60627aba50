import csv
import json
import os
import sys

import numpy as np
import pytest
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from sodlab.config.components import Component
from sodlab.errors import SodlabError
from sodlab.runs.folder import runs_below
from sodlab.runs.results import read_result
from tests.probes import PROBED
from tests.sampled import sampled
from tests.tiny import (
    history,
    overrides,
    read_wandb,
    same_weights,
    train_tiny,
    wandb_curve,
    wandb_files,
)
from tests.training.own_loggers import CHATTY, RECORDER, calls_in, mlflow_curve

pytestmark = pytest.mark.slow

CLIENT = "module._target_=tests.training.own_loggers.ClientModule"
CSV = "logger._target_=pytorch_lightning.loggers.CSVLogger"


def test_wandb_gets_config_curves_scores_and_pictures(tmp_path, capsys):
    asked = ("logger.save_checkpoint=true", "logger.log_images=true", "logger.log_environment=true")
    run = train_tiny(tmp_path, "logger=wandb", "trainer.log_every_n_steps=3", *asked)
    (file,) = wandb_files(run)
    assert f"wandb sync {file.parent}" in capsys.readouterr().err

    summary = read_wandb("summary", file)
    assert (summary["exit_code"], summary["config"]["optimizer"]["lr"]) == (0, 0.003)
    for name, score in read_result(run.result_file("synthetic_clean")).scores.items():
        assert summary["history_keys"][f"test/synthetic_clean/{name}"]["last"] == score
    assert wandb_curve(file, "val/mae") == [(r["updates"], r["val/mae"]) for r in history(run)]
    assert [updates for updates, _ in wandb_curve(file, "train/batch_loss")] == [3, 6]
    records = file.read_bytes()
    assert f"quickstart/{run.path.parent.name}".encode() in records  # the group
    assert summary["config"]["output_root"] == str(tmp_path)
    assert sys.executable.encode() in records
    assert f"checkpoint-{run.record().tracker_id}".encode() in records

    media = file.parent / "files/media"
    (table,) = media.glob("table/test/synthetic_clean/pr_curve*")
    points = json.loads(table.read_text())["data"]
    assert (len(points), points[0][0]) == (256, 1)  # all is recalled at threshold 0
    assert len(list(media.glob("images/val/panel*"))) == 2
    (panel,) = media.glob("images/test/synthetic_clean/panel*")
    images, masks, maps = np.split(np.array(Image.open(panel)), 3)
    assert images.std(axis=2).any()
    assert not maps.std(axis=2).any()
    assert {0, 255} <= set(np.unique(masks))


@pytest.mark.exhaustive
@pytest.mark.usefixtures("trusting")
def test_a_resumed_run_keeps_its_wandb_id_and_goes_on_along_the_axis(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("PROBE", "terminate 1 1")
        with pytest.raises(SystemExit):
            train_tiny(tmp_path, PROBED, "logger=wandb")
    train_tiny(tmp_path, PROBED, "logger=wandb")
    (run,) = runs_below(tmp_path)
    parts = wandb_files(run)
    assert {file.name for file in parts} == {f"run-{run.record().tracker_id}.wandb"}
    curve = [point for file in parts for point in wandb_curve(file, "train/loss")]
    assert curve == [(row["updates"], row["train/loss"]) for row in history(run)]


@pytest.mark.exhaustive
@pytest.mark.usefixtures("trusting")
@pytest.mark.parametrize("at_once", [False, True])
def test_an_outage_costs_no_run(shared_run, tmp_path, capsys, at_once):
    broken = ("logger._target_=tests.probes.BrokenLogger", f"+logger.at_once={at_once}")
    run = train_tiny(tmp_path, *broken, CLIENT, "callbacks=[lr_monitor]")
    assert capsys.readouterr().err.count("The logger has failed (the server is down)") == 1
    assert run.record().status == "finished"
    assert same_weights(run, shared_run(CLIENT, "callbacks=[lr_monitor]"))  # under logger=none


@pytest.mark.usefixtures("trusting")
@pytest.mark.parametrize("devices", sampled([1, 2], 0))
def test_a_users_logger_gets_each_value_once(sodlab, tmp_path, devices):
    changes = (
        "callbacks=[lr_monitor]",
        "trainer.log_every_n_steps=2",
        f"trainer.devices={devices}",
    )
    # Over the default logger, whose keys the user's class does not take.
    command = overrides("logger=wandb", RECORDER, CLIENT, "+trainer.val_check_interval=3", *changes)
    status, _, err = sodlab("train", *command)
    assert (status, "Warning: The logger" in err, "logging interval" in err) == (0, False, False), (
        err
    )
    (run,) = runs_below(tmp_path / "outputs")
    points, rows = calls_in(run, "point"), history(run)

    def curve(name):
        return [(step, value) for logged, step, value in points if logged == name]

    assert len({(name, step) for name, step, _ in points}) == len(points)
    for name in ("per_step", "after_step", "train/both_step"):
        assert curve(name) == [(2, 2), (4, 4), (6, 6), (8, 8)]
    for name in ("epoch", "after_epoch", "train/per_epoch"):
        assert curve(name) == [(4, 0), (8, 1)]
        assert [row[name] for row in rows] == [0, 1]
    assert curve("train/both_epoch") == [(4, 2.5), (8, 6.5)]
    assert curve("train/loss") == [(row["updates"], row["train/loss"]) for row in rows]
    assert curve("val/mae")[0] == (3, rows[0]["val/mae"])
    assert 4 not in dict(curve("val/mae"))
    assert (curve("train/hidden"), curve("direct")) == ([], [(0, 1)])
    assert [step for step, _ in curve("train/batch_loss")] == [2, 4, 6, 8]
    # Lightning's monitor logs the rate of the update that is to come.
    assert [(step + 1, rate) for step, rate in curve("lr-AdamW/pg1")] == curve("lr")
    assert len(curve("test/synthetic_clean/mae")) == 1
    assert ["test/synthetic_clean/panel", 8] in calls_in(run, "panel")
    ((params,),) = calls_in(run, "params")
    assert (params["optimizer"]["lr"], params["choices"]["backbone"]) == (0.003, "resnet18")
    assert (calls_in(run, "own"), calls_in(run, "finalize")) == ([[True]], [["success"]])


def steps_in(run, logger, name):
    if logger == "mlflow":
        return [step for step, _ in mlflow_curve(run, name)]
    if logger == "tensorboard":
        events = EventAccumulator(str(run.path / "tensorboard")).Reload()
        return [event.step for event in events.Scalars(name)]
    if logger == "wandb":
        keys = ("--keys", f"{name},trainer/global_step")
        parts = [read_wandb("history", file, *keys)["rows"] for file in wandb_files(run)]
        return [row["trainer/global_step"] for rows in parts for row in rows if name in row]
    files = run.path.glob("lightning_logs/fixed/metrics*.csv")
    rows = [row for file in files for row in csv.DictReader(file.read_text().splitlines())]
    return [int(row["step"]) for row in rows if row.get(name)]


@pytest.mark.usefixtures("trusting")
@pytest.mark.parametrize(
    ("logger", "devices"),
    sampled([("wandb", 1), ("tensorboard", 1), ("csv", 1), ("mlflow", 1), ("mlflow", 2)], 1),
)
def test_kills_lose_no_step(sodlab, tmp_path, monkeypatch, logger, devices):
    chosen = (CSV, "+logger.version=fixed") if logger == "csv" else (f"logger={logger}",)
    every_step = ("trainer.log_every_n_steps=1", "trainer.checkpoint_minutes=0")
    changes = (CHATTY, "callbacks=[lr_monitor]", f"trainer.devices={devices}", "test_sets=[]")
    command = ("train", *overrides(*chosen, *every_step, *changes))
    monkeypatch.setenv("WANDB_SERVICE", "that of the caller, which no job may join")
    for moment in ("0 2", "1 0"):  # right after a checkpoint within an epoch, and one at its end
        with monkeypatch.context() as patch:
            patch.setenv("PROBE", f"kill {moment}")
            assert sodlab(*command).status == 1
    status, _, err = sodlab(*command)
    assert (status, "The logger has failed" in err) == (0, False), err
    (run,) = runs_below(tmp_path / "outputs")
    for name in ("per_step", "train/batch_loss"):
        assert sorted(steps_in(run, logger, name)) == [*range(1, 9)]
    for name in ("train/loss", "val/mae", "after_epoch"):
        assert sorted(steps_in(run, logger, name)) == [4, 8]
    assert set(steps_in(run, logger, "lr-AdamW/pg1")) == {*range(8)}


@pytest.mark.parametrize("name", ["WandbLogger", "TensorBoardLogger", "MLFlowLogger", "NoLogger"])
def test_building_a_logger_does_nothing(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    before = dict(os.environ)
    logger = Component.parse({"_target_": f"sodlab.training.{name}"}, "nested").build()
    if name != "NoLogger":
        with pytest.raises(SodlabError, match="only the runs that sodlab trains"):
            _ = logger.experiment
    assert (list(tmp_path.iterdir()), dict(os.environ)) == ([], before)


def test_lightnings_own_wandb_logger_ends_with_its_run(tmp_path):
    import wandb

    own = ("logger._target_=pytorch_lightning.loggers.WandbLogger", "+logger.project=mine")
    run = train_tiny(tmp_path, *own, "epochs=1", "test_sets=[]")
    assert wandb.run is None
    assert steps_in(run, "wandb", "val/mae") == [4]


def test_tensorboard_gets_curves_scores_and_pictures(tmp_path):
    run = train_tiny(tmp_path, "logger=tensorboard")
    events = EventAccumulator(str(run.path / "tensorboard")).Reload()
    assert [(event.step, event.value) for event in events.Scalars("val/mae")] == [
        (row["updates"], pytest.approx(row["val/mae"])) for row in history(run)
    ]
    (mae,) = events.Scalars("test/synthetic_clean/mae")
    assert mae.value == pytest.approx(read_result(run.result_file("synthetic_clean")).scores["mae"])
    assert set(events.Tags()["images"]) == {"val/panel", "test/synthetic_clean/panel"}
    assert events.Tags()["tensors"] == ["test/synthetic_clean/pr_curve"]
