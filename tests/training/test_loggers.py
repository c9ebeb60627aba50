import json
import sys

import numpy as np
import pytest
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from sodlab.runs.folder import runs_below
from sodlab.runs.results import read_result
from tests.probes import PROBED
from tests.tiny import history, read_wandb, same_weights, train_tiny, wandb_curve, wandb_files

pytestmark = pytest.mark.slow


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


@pytest.mark.usefixtures("trusting")
def test_an_outage_costs_no_run(tiny_run, tmp_path, capsys):
    run = train_tiny(tmp_path / "broken", "logger._target_=tests.probes.BrokenLogger")
    assert run.record().status == "finished"
    assert same_weights(run, tiny_run)
    assert capsys.readouterr().err.count("The logger has failed (the server is down)") == 1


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
