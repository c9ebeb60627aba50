"""Time the training loader and a run's start, beside a checkout of an earlier release.

    python benchmarks/loading.py CHECKOUT DUTS-TR/DUTS-TR-Image DUTS-TR/DUTS-TR-Mask

CHECKOUT is commit 1e25cdf. Times are CPU times, of one core, with collating. Needs Linux.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import cycle
from pathlib import Path

import numpy as np
from PIL import Image

Pairs = list[tuple[Path, Path]]

TODAY = Path(__file__).parents[1]
LARGE = (4000, 3000)
CROP = """\
_target_: sodlab.augment.Policy
name: crop
steps:
  - _target_: sodlab.augment.Albumentations
    transform: RandomResizedCrop
    arguments: {size: [256, 256], scale: [0.5, 1.0]}
  - _target_: sodlab.augment.Albumentations
    transform: ColorJitter
"""
TINY = (
    *("experiment=quickstart", "backbone.name=test_resnet", "model.widths=[8,8,8]", "logger=none"),
    *("image_size=32", "batch_size=4", "max_updates=1", "test_sets=[]"),
)


def folder_set(folder: Path) -> list[str]:
    """Return the overrides that train on a folder's `images` and `masks`."""
    places = [f"dataset.{kind}={folder / kind}" for kind in ("images", "masks")]
    return ["dataset=folder", *places, "++dataset.mask_encoding=graded"]


def linked_set(folder: Path, pairs: Pairs, count: int) -> list[str]:
    """Make a set of so many links to the pairs."""
    for number, pair in zip(range(count), cycle(pairs)):
        for kind, file in zip(("images", "masks"), pair, strict=True):
            (folder / kind).mkdir(parents=True, exist_ok=True)
            (folder / kind / f"{number:05d}{file.suffix}").symlink_to(file.resolve())
    return folder_set(folder)


def enlarged_set(folder: Path, pairs: Pairs) -> list[str]:
    """Make a set of 12-megapixel photographs. Noise gives the files the size of a camera's."""
    noise = np.random.default_rng(0).integers(-6, 7, (*LARGE[::-1], 1), np.int16)
    for kind in ("images", "masks"):
        (folder / kind).mkdir(parents=True)
    for number, (image, mask) in enumerate(pairs):
        pixels = np.asarray(Image.open(image).convert("RGB").resize(LARGE)) + noise
        photograph = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
        photograph.save(folder / f"images/{number}.jpg", quality=92)
        levels = Image.open(mask).convert("L").resize(LARGE, Image.Resampling.BILINEAR)
        levels.point(lambda level: 255 * (level > 128)).save(folder / f"masks/{number}.png")
    # Inpainting is not timed, and at this size it takes the release many seconds an image.
    return [*folder_set(folder), "inpainter=folder", f"inpainter.folder={folder}/images"]


def batch_maker(overrides: list[str]) -> tuple[int, Callable[[int], object]]:
    """Return the length of a policy's list, and what loads an epoch of it in batches of 16."""
    from sodlab.config.compose import compose_settings
    from sodlab.data.batches import TrainingBatch
    from sodlab.data.keys import SampleKey

    settings = compose_settings(overrides)
    if hasattr(TrainingBatch, "collate"):
        from sodlab.engine.data import planned_datamodule

        samples, collate = planned_datamodule(settings).train_samples, TrainingBatch.collate
    else:
        from sodlab.jobs.training_split import TrainingSplit

        from sodlab.config.assembly import data_sets

        found = data_sets(settings)["dataset"].inspect("dataset")
        samples, collate = TrainingSplit(settings, found).augmented(), TrainingBatch.joined

    def load(epoch: int) -> None:
        keys = [SampleKey(epoch, position) for position in range(len(samples))]
        for start in range(0, len(keys), 16):
            collate([samples[key] for key in keys[start : start + 16]])

    return len(samples), load


def serve() -> None:
    """Answer each line of overrides with the milliseconds a sample takes in its next epoch."""
    import cv2

    cv2.setNumThreads(0)
    answers, sys.stdout, works, epochs = sys.stdout, sys.stderr, {}, {}
    for line in sys.stdin:
        if line not in works:
            works[line], epochs[line] = batch_maker(json.loads(line)), 0
        (count, load), start = works[line], time.process_time()
        load(epochs[line])
        epochs[line] += 1
        print(1000 * (time.process_time() - start) / count, file=answers, flush=True)


def environment(checkout: Path) -> dict[str, str]:
    """Return the variables under which Python imports a checkout's sodlab."""
    return os.environ | {"PYTHONPATH": str(checkout.resolve() / "src"), "OMP_NUM_THREADS": "1"}


def time_samples(release: Path, works: dict[str, list[str]], root: Path, epochs: int) -> None:
    """Print each side's first epoch, and its best later one. The sides take turns."""
    (root / "conf/augment").mkdir(parents=True)
    (root / "conf/augment/crop.yaml").write_text(CROP)
    command = [sys.executable, Path(__file__).resolve(), "serve"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "cwd": root}
    with (
        subprocess.Popen(command, env=environment(release), **pipes) as theirs,
        subprocess.Popen(command, env=environment(TODAY), **pipes) as ours,
    ):
        print(f"{'ms a sample':30}{'release':>9}{'today':>9}{'ratio':>7}{'in epoch 1':>12}")
        for label, overrides in works.items():
            spent = np.empty((epochs, 2))
            for epoch, side in np.ndindex(spent.shape):
                process = (theirs, ours)[side]
                common = [f"output_root={root}/side{side}", "val_fraction=0", "checkpoint=last"]
                print(json.dumps([*overrides, *common]), file=process.stdin, flush=True)
                spent[epoch, side] = process.stdout.readline()
            (before, now), first = spent[1:].min(axis=0), spent[0, 0] / spent[0, 1]
            print(f"{label:30}{before:9.2f}{now:9.2f}{before / now:7.1f}{first:12.1f}", flush=True)


def run_seconds(checkout: Path, overrides: list[str], root: Path) -> float:
    """Return the CPU seconds of a new run of one update, with all its processes."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    places = [f"output_root={tempfile.mkdtemp(dir=root)}", f"cache_root={root}/cache"]
    command = [sys.executable, "-m", "sodlab", "train", *TINY, *places, *overrides]
    done = subprocess.run(command, env=environment(checkout), cwd=root, capture_output=True)
    if done.returncode:
        sys.exit(done.stderr.decode())
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def time_starts(release: Path, photographs: list[str], root: Path, rounds: int) -> None:
    """Print what runs on the photographs cost, beside runs on twenty scenes."""
    scenes, short = ["dataset.count=20"], ["+trainer.limit_val_batches=1"]
    first = run_seconds(TODAY, [*photographs, *short], root)
    turns = [
        [run_seconds(TODAY, [*data, *short], root) for data in (scenes, photographs)]
        for _ in range(rounds)
    ]
    print(f"Today's first run, which checks the files, took {first:.1f} s.")
    print(f"{'s for a run of one update':30}{'scenes':>9}{'files':>9}{'ratio':>7}")

    def show(label: str, few: float, many: float) -> None:
        print(f"{label:30}{few:9.1f}{many:9.1f}{many / few:7.2f}", flush=True)

    show("today", *np.min(turns, axis=0))
    unvalidated = ["val_fraction=0", "checkpoint=last"]  # the release cannot cut validation short
    theirs = [run_seconds(release, [*data, *unvalidated], root) for data in (scenes, photographs)]
    show("release", *theirs)


def main() -> None:
    """Make the sets, and time the works that are asked for."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in ("checkout", "images", "masks"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--only", choices=["ordinary", "large", "start"], action="append")
    parser.add_argument("--count", type=int, default=100, help="of ordinary photographs")
    parser.add_argument("--epochs", type=int, default=4)
    parser.add_argument("--rounds", type=int, default=2, help="of the starts")
    options = parser.parse_args()
    wanted = options.only or ["ordinary", "large", "start"]
    pairs = [
        (file, options.masks / f"{file.stem}.png") for file in sorted(options.images.iterdir())
    ]
    spread = pairs[:: max(len(pairs) // options.count, 1)][: options.count]
    with tempfile.TemporaryDirectory() as scratch:
        root, works = Path(scratch), {}
        if "ordinary" in wanted:
            data = linked_set(root / "ordinary", spread, len(spread))
            for policy in ("hflip", "ida_hflip", "ida_online", "crop"):
                works[policy] = [*data, f"augment={policy}"]
        if "large" in wanted:
            data = enlarged_set(root / "large", spread[:: max(len(spread) // 4, 1)])
            works["12 MP, hflip"] = [*data[:-2], "augment=hflip"]
            works["12 MP, ida_hflip"] = [*data, "augment=ida_hflip"]
            works["12 MP, crop"] = [*data[:-2], "augment=crop"]
        if works:
            time_samples(options.checkout, works, root, options.epochs)
        if "start" in wanted:
            data = linked_set(root / "many", pairs, 10_000)
            time_starts(options.checkout, data, root, options.rounds)


if __name__ == "__main__":
    serve() if sys.argv[1:] == ["serve"] else main()
