"""A run small enough to train in a second, and ways to read what it leaves."""

import csv
import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import torch
from PIL import Image

from sodlab.config.compose import compose_settings
from sodlab.data.synthetic import Scene
from sodlab.engine.train import train
from sodlab.runs.folder import RunFolder
from sodlab.studies.jobs import Job

# 16 training scenes and 4 for validation, so four batches an epoch.
TINY = (
    "experiment=quickstart",
    "backbone.name=test_resnet",
    "model.widths=[8,8,8]",
    "image_size=32",
    "dataset.count=20",
    "val_fraction=0.2",
    "batch_size=4",
    "epochs=2",
    "trainer.precision=32",
    "logger=none",
    "test_sets=[synthetic_clean]",
    "test_sets.synthetic_clean.count=5",
)


def overrides(*changes):
    """Return TINY with these overrides in place of its own."""
    keys = {change.partition("=")[0] for change in changes}
    if "test_sets" in keys:
        keys.add("test_sets.synthetic_clean.count")
    if "~model.widths" in keys:
        keys.add("model.widths")
    if "dataset" in keys:
        keys.add("dataset.count")
    return [*(default for default in TINY if default.partition("=")[0] not in keys), *changes]


def tiny_settings(root, *changes):
    return compose_settings(overrides(f"output_root='{root}'", *changes))


def train_tiny(root, *changes, launch=None):
    return train(tiny_settings(root, *changes), Job(launch=launch))


def copy_run(run, root):
    """Copy a run, with all else below its output root, to another output root."""
    source = run.path.parents[2]
    shutil.copytree(source, root, dirs_exist_ok=True)
    return RunFolder(root / run.path.relative_to(source))


def write_scenes(folder, count, seed=0, name="scene_{:05d}"):
    for kind in ("images", "masks"):
        (folder / kind).mkdir(parents=True, exist_ok=True)
    for index in range(count):
        scene, file = Scene(seed, index, "clean"), f"{name.format(index)}.png"
        Image.fromarray(scene.image()).save(folder / "images" / file)
        Image.fromarray(scene.mask()).save(folder / "masks" / file)
    return folder


def own_set(folder):
    return "dataset=folder", f"dataset.images={folder}/images", f"dataset.masks={folder}/masks"


def own_test_set(folder):
    return "test_sets=[]", f"+test_sets.own={{images:{folder}/images,masks:{folder}/masks}}"


def load(folder, which="last"):
    return torch.load(folder.checkpoint_file(which), weights_only=True)


def same_weights(first, second, which="last"):
    ours, theirs = load(first, which)["state_dict"], load(second, which)["state_dict"]
    return ours.keys() == theirs.keys() and all(torch.equal(ours[n], theirs[n]) for n in ours)


def history(folder):
    with folder.history_file.open(newline="") as file:
        rows = list(csv.DictReader(file))
    return [{name: float(value) for name, value in row.items() if value} for row in rows]


def batches_in(log):
    """Return what `tests.probes.ProbeModule` wrote to `PROBE_LOG`, an entry per batch."""
    return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def wandb_files(folder):
    return sorted(folder.path.glob("wandb/offline-run-*/run-*.wandb"))


def read_wandb(what, file, *options):
    """Return what W&B's own reader finds in an offline run."""
    command = [Path(sys.executable).with_name("wandb"), "leet", what, file, *options]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def wandb_curve(file, name):
    """Return a logged value's (updates, value) points."""
    read = read_wandb("history", file, "--keys", f"{name},trainer/global_step")
    assert read["axes"][name] == "trainer/global_step"
    return [(row["trainer/global_step"], row[name]) for row in read["rows"] if name in row]
