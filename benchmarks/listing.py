"""Time the pairing of many files, and take the peak memory of checking a set. Needs Linux.

    python benchmarks/listing.py

Each row is a process of its own. The files are links to one pair, in a temporary folder.
"""

import argparse
import multiprocessing
import re
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from sodlab.data import FolderSet
from sodlab.data.findings import Findings

# Where an image and its mask lie, and whether a list chooses them.
LAYOUTS = {
    "two folders": ("images/{0}.jpg", "masks/{0}.png", False),
    "suffix _mask": ("images/{0}.jpg", "masks/{0}_mask.png", False),
    "one folder": ("all/{0}.jpg", "all/{0}.png", False),
    "by category": ("images/{1}/img/{0}.jpg", "masks/{1}/gt/{0}.png", False),
    "list of pairs": ("images/{0}.jpg", "masks/{0}.png", True),
}
# Width, height and number of pairs.
SETS = [(400, 300, 100), (400, 300, 5000), (7680, 4320, 10), (7680, 4320, 40)]
REPEATS = 3


def make_set(root: Path, layout: str, count: int, width: int, height: int) -> FolderSet:
    """Lay out `count` pairs of this size."""
    coarse = np.random.default_rng(0).integers(0, 256, (30, 40, 3), dtype=np.uint8)
    Image.fromarray(coarse).resize((width, height)).save(root / "0.jpg")
    mask = Image.fromarray(np.pad(np.full((100, 200), 255, np.uint8), 100))
    mask.rotate(10, Image.Resampling.BILINEAR).resize((width, height)).save(root / "1.png")

    *templates, is_listed = LAYOUTS[layout]
    pairs = [
        [template.format(f"scene_{i:06d}", i % 100) for template in templates] for i in range(count)
    ]
    for pair in pairs:
        for file, original in zip(pair, ("0.jpg", "1.png"), strict=True):
            (root / file).parent.mkdir(parents=True, exist_ok=True)
            (root / file).symlink_to(root / original)
    split = root / "pairs.lst" if is_listed else None
    if split:
        split.write_text("\n".join(map(" ".join, pairs)))
    images, masks = (root / template.partition("/")[0] for template in templates)
    return FolderSet(images=images, masks=masks, split=split)


def pair(folders: FolderSet) -> int:
    """List and pair the files."""
    return len(folders.find_pairs(Findings("dataset")))


def check(folders: FolderSet) -> int:
    """Do all that precedes a run: pair, decode and fingerprint the files."""
    return len(folders.inspect("dataset").samples)


def measure(work: Callable[[FolderSet], int], folders: FolderSet) -> tuple[int, float, float]:
    """Return the number of pairs, the CPU seconds taken, and this process's peak MiB."""
    start = time.process_time()
    count = work(folders)
    seconds = time.process_time() - start
    peak = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return count, seconds, int(peak[0]) / 1024


def row(label: str, work: Callable[[FolderSet], int], repeats: int, *recipe: Any) -> None:
    """Print the fastest of a few runs, each in a new process."""
    spawn = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as root,
        ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool,
    ):
        folders = make_set(Path(root), *recipe)
        runs = [pool.submit(measure, work, folders).result() for _ in range(repeats)]
    count, seconds, megabytes = min(runs)
    print(f"{label:<24}{count:>8}{seconds:>9.2f}{megabytes:>9.0f}", flush=True)


def main() -> None:
    """Print both tables."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--files", type=int, default=100_000, help="how many files to pair")
    files = parser.parse_args().files
    print(f"{'':<24}{'pairs':>8}{'CPU s':>9}{'peak MiB':>9}")
    for layout in LAYOUTS:
        row(f"pair: {layout}", pair, REPEATS, layout, files // 2, 8, 8)
    for width, height, count in SETS:
        row(f"check: {width}×{height}", check, 1, "two folders", count, width, height)


if __name__ == "__main__":
    main()
