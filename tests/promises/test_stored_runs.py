"""Runs of format 1 open whole: they are found, resumed, repeated, scored, used and compared.

The tests give commands and read files, as a user does, so that no change within sodlab calls for
a change here.
"""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from PIL import Image

from tests.promises.format_1 import FINISHED, FURTHER_SET, PLUG_IN, STOPPED_AFTER, unpack
from tests.sampled import sampled

# Another processor rounds differently. Training spreads that further than scoring does.
SCORING_TOLERANCE, TRAINING_TOLERANCE = 5e-4, 2e-3
# Means over pixels, which one pixel on the other side of a threshold hardly moves.
SMOOTH_SCORES = ("mae", "s_measure", "weighted_f", "mean_f", "mean_e")
RESULT = "results/synthetic_clean.json"
BATCH_COUNTER, MARK = "network.backbone.trunk.bn1.num_batches_tracked", 1000


def its_command(stored_run):
    """The command that made it, with the upgrade step of the changelog."""
    has_composites = "augment=ida" in stored_run.overrides
    return ("train", *stored_run.overrides, *["epoch_size=list"] * has_composites)


def its_config(stored_run):
    return ("train", "-cd", stored_run.path, "-cn", "config")


def read_json(file):
    return json.loads(file.read_text(encoding="utf-8"))


def read_csv(file):
    with file.open(newline="", encoding="utf-8") as lines:
        return list(csv.DictReader(lines))


def levels(file):
    with Image.open(file) as picture:
        return np.array(picture).astype(int)


def runs_in(folder):
    return {file.parent for file in Path(folder).resolve().rglob("run.json")}


def work_in(path):
    """What took a run's time. With the times, since training again may give the same bytes."""
    files = [path / "history.csv", *path.glob("checkpoints/*"), *path.glob("results/*_clean.*")]
    return {file.name: (file.stat().st_mtime_ns, hash(file.read_bytes())) for file in files}


def assert_same_result(file, released_file, tolerance):
    ours, released = read_json(file), read_json(released_file)
    for field in ("n", "protocol", "mask_fingerprint"):
        assert ours[field] == released[field]
    assert ours["scores"].keys() >= released["scores"].keys()
    for score in SMOOTH_SCORES:
        assert ours["scores"][score] == pytest.approx(released["scores"][score], abs=tolerance)


def assert_ends_like(path, twin):
    ours, theirs = read_json(path / "run.json"), read_json(twin / "run.json")
    for field in ("status", "updates", "total_updates", "devices"):
        assert ours[field] == theirs[field]
    histories = read_csv(path / "history.csv"), read_csv(twin / "history.csv")
    for our_epoch, their_epoch in zip(*histories, strict=True):
        for column in ("epoch", "updates", "lr"):
            assert float(our_epoch[column]) == pytest.approx(float(their_epoch[column])), column
        for column in ("train/loss", "val/mae", "val/s_measure"):
            expected = pytest.approx(float(their_epoch[column]), abs=TRAINING_TOLERANCE)
            assert float(our_epoch[column]) == expected, column
    assert_same_result(path / RESULT, twin / RESULT, TRAINING_TOLERANCE)


@pytest.mark.slow
@pytest.mark.parametrize("name", FINISHED)
def test_its_command_finds_it_and_trains_nothing(stored, run, name):
    finished = stored(name)
    work = work_in(finished.path)
    out = run(*its_command(finished))
    assert runs_in("outputs") == {finished.path}
    assert work_in(finished.path) == work
    assert f"{read_json(finished.path / RESULT)['scores']['s_measure']:.4f}" in out


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "command"),
    [*((name, its_command) for name in STOPPED_AFTER), ("composites", its_config)],
)
def test_it_is_resumed(stored, run, tmp_path, name, command):
    interrupted, twin = stored(f"{name}_interrupted"), unpack(name, tmp_path / "twin")
    before = read_json(interrupted.path / "run.json")
    assert (before["status"], before["updates"]) == ("interrupted", STOPPED_AFTER[name])
    # A run that began again would end alike, but would not keep this mark.
    last = interrupted.path / "checkpoints/last.ckpt"
    checkpoint = torch.load(last, weights_only=True)
    checkpoint["state_dict"][BATCH_COUNTER] += MARK
    torch.save(checkpoint, last)

    run(*command(interrupted))
    assert runs_in("outputs") == {interrupted.path}
    batches = torch.load(last, weights_only=True)["state_dict"][BATCH_COUNTER]
    assert batches == MARK + before["total_updates"]
    assert read_json(interrupted.path / "run.json")["tracker_id"] == before["tracker_id"]
    assert_ends_like(interrupted.path, twin.path)


@pytest.mark.slow
@pytest.mark.parametrize("name", sampled(FINISHED, 1, 3))
def test_its_config_repeats_it(stored, run, name):
    finished = stored(name)
    run(*its_config(finished), "output_root=again")
    (repeated,) = runs_in("again")
    assert_ends_like(repeated, finished.path)
    # Format 1 left the devices out of the hash.
    assert (repeated.parts[-3:] == finished.path.parts[-3:]) == (name != "two_devices")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "overrides"),
    [
        ("composites_interrupted", FINISHED["composites"]),
        ("two_devices", FINISHED["plain"]),
    ],
)
def test_a_command_that_trains_another_way_leaves_it_alone(stored, run, name, overrides):
    earlier = stored(name)
    work, record = work_in(earlier.path), read_json(earlier.path / "run.json")
    run("train", *overrides)
    assert (work_in(earlier.path), read_json(earlier.path / "run.json")) == (work, record)
    (new,) = runs_in("outputs") - {earlier.path}
    made = read_json(new / "run.json")
    assert (made["status"], made["devices"], made["updates"]) == ("finished", 1, 12)


@pytest.mark.slow
def test_a_plain_vit_keeps_the_layers_that_it_had(stored, run, sodlab):
    finished = stored("plain_vit")
    work, result = work_in(finished.path), "synthetic_clutter.json"
    run("evaluate", finished.path, *FURTHER_SET)
    scored = finished.path / "results" / result
    assert_same_result(scored, finished.seen / result, SCORING_TOLERANCE)
    run(*its_config(finished))
    run(*its_command(finished), "vit_pyramid=false")
    assert runs_in("outputs") == {finished.path}

    status, _, err = sodlab(*its_command(finished), f"init_from={finished.path}", "study=next")
    assert (status, "Set vit_pyramid=false" in err) == (1, True), err
    run(*its_command(finished))
    assert len(runs_in(finished.path.parents[1])) == 2
    assert work_in(finished.path) == work


@pytest.mark.slow
def test_an_edited_plug_in_stops_its_command_until_stale_decides(stored, run, sodlab):
    finished = stored("plug_in")
    work = work_in(finished.path)
    with Path(f"{PLUG_IN}.py").open("a") as source:
        source.write("# Format 1 cannot tell this from a change of the loss.\n")
    status, out, err = sodlab(*its_command(finished))
    assert status == 1
    assert "stale=keep" in err
    assert "s_measure" not in out

    assert "s_measure" in run(*its_command(finished), "stale=keep")
    assert runs_in("outputs") == {finished.path}
    assert work_in(finished.path) == work


@pytest.mark.parametrize("name", FINISHED)
def test_it_is_evaluated_on_a_further_set(stored, run, name):
    finished = stored(name)
    work = work_in(finished.path)
    run("evaluate", finished.path, *FURTHER_SET)
    result = "synthetic_clutter.json"
    scored = finished.path / "results" / result
    assert_same_result(scored, finished.seen / result, SCORING_TOLERANCE)
    assert work_in(finished.path) == work


@pytest.mark.parametrize("name", FINISHED)
def test_it_predicts_and_so_does_its_checkpoint_alone(stored, run, name):
    finished = stored(name)
    shutil.copy(finished.path / "checkpoints/best.ckpt", "moved.ckpt")
    Path("backbone.pt").unlink()
    released = levels(finished.seen / "photo.png")
    assert np.ptp(released) > 10
    for model, out in ((finished.path, "by_run"), ("moved.ckpt", "by_checkpoint")):
        run("predict", model, "photo.png", "--out", out)
        assert np.abs(levels(f"{out}/photo.png") - released).max() <= 1


@pytest.mark.parametrize("name", STOPPED_AFTER)
def test_the_checkpoint_of_an_interrupted_one_predicts(stored, run, name):
    interrupted = stored(f"{name}_interrupted")
    run("predict", interrupted.path / "checkpoints/last.ckpt", "photo.png", "--out", "maps")
    saliency = levels("maps/photo.png")
    assert saliency.shape == (50, 70)
    assert np.ptp(saliency) > 0


# Tracing takes seconds, and the other runs have the same network.
@pytest.mark.parametrize("name", ["plain", "composites"])
def test_it_is_exported(stored, exported, name):
    session = onnxruntime.InferenceSession(exported(name))
    released = levels(stored(name).seen / "photo.png")
    images = levels("photo.png").astype(np.uint8)[None]
    (saliency,) = session.run(["saliency"], {"images": images})
    assert np.abs(saliency[0] * 255 - released).max() <= 1.5


def test_they_are_listed_and_compared(run, tmp_path):
    # Apart, since the runs on one and on two devices have one folder name.
    runs = [unpack(name, tmp_path / name) for name in FINISHED]
    folders = [f"{name}/outputs" for name in FINISHED]
    listing = run("status", ".")
    assert all(finished.path.parent.name in listing for finished in runs)

    run("compare", *folders, "--out", "comparison")
    rows = read_csv(Path("comparison/tables/scores.csv"))
    shown = [float(row["mean"]) for row in rows if row["score"] == "s_measure"]
    scores = [read_json(finished.path / RESULT)["scores"]["s_measure"] for finished in runs]
    assert sorted(shown) == pytest.approx(sorted(scores))
    assert Path("comparison/report.html").is_file()
