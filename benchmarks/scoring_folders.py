"""Time whole `sodlab score` processes, and take their peak memory. Needs Linux.

    python benchmarks/scoring_folders.py MAPS MASKS --peer              # beside a serial script
    python benchmarks/scoring_folders.py MAPS MASKS --counts 5000 50000
    python benchmarks/scoring_folders.py MAPS MASKS --counts 20 --size 3840 2160

The files are repeated, as links, up to each count. `docs/benchmarks.md` says how to install
PySODMetrics, which only `--peer` needs.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

from PIL import Image

NAMES = "mae,s_measure,weighted_f,adaptive_f,mean_f,max_f,adaptive_e,mean_e,max_e"


class Run(NamedTuple):
    """What a finished process took and printed."""

    seconds: float
    cpu_seconds: float
    peak_megabytes: float
    output: bytes


def run(label: str, count: int, *arguments: str | Path, python: str | Path = sys.executable) -> Run:
    """Run Python with these arguments, and print a row."""
    start = time.perf_counter()
    with subprocess.Popen([python, *arguments], stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{label} failed.")
    seconds = time.perf_counter() - start
    done = Run(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output)
    print(
        f"{label:14} {count:7} {done.seconds:8.1f} {done.cpu_seconds:8.1f} "
        f"{1000 * done.cpu_seconds / count:15.2f} {done.peak_megabytes:9.0f}",
        flush=True,
    )
    return done


def repeat(files: list[Path], folder: Path, count: int, size: list[int] | None) -> Path:
    """Fill a new folder with `count` files."""
    folder.mkdir()
    for index, file in zip(range(count), cycle(files)):
        copy = folder / f"{index:06}.png"
        if size:
            Image.open(file).resize(size, Image.Resampling.BILINEAR).save(copy)
        else:
            copy.symlink_to(file.resolve())
    return folder


def main() -> None:
    """Run the benchmark that the command line describes."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("maps", type=Path, help="a folder of PNG maps")
    parser.add_argument("masks", type=Path, help="a folder of masks with the same names and sizes")
    parser.add_argument("--counts", type=int, nargs="+", default=[5000], help="numbers of maps")
    parser.add_argument("--size", type=int, nargs=2, help="resize to this width and height first")
    parser.add_argument("--peer", action="store_true", help="also run PySODMetrics")
    arguments = parser.parse_args()
    if not (mask_files := sorted(arguments.masks.glob("*.png"))):
        parser.error(f"{arguments.masks} holds no PNG file.")
    map_files = [arguments.maps / file.name for file in mask_files]

    print(f"{len(os.sched_getaffinity(0))} cores.")
    print(f"{'':14} {'maps':>7} {'wall s':>8} {'CPU s':>8} {'CPU ms per map':>15} {'peak MiB':>9}")
    for count in arguments.counts:
        with tempfile.TemporaryDirectory() as scratch:
            maps = repeat(map_files, Path(scratch, "maps"), count, arguments.size)
            masks = repeat(mask_files, Path(scratch, "masks"), count, arguments.size)
            result = Path(scratch, "result.json")
            command = ["-m", "sodlab", "score", maps, masks, "--scores", NAMES, "--json", result]
            ours = run("sodlab", count, *command)
            if arguments.peer:
                script = Path(__file__).with_name("scoring_peer.py")
                theirs = run("PySODMetrics", count, script, maps, masks)
                scores = json.loads(result.read_text())["scores"]
                gap = max(abs(scores[name] - x) for name, x in json.loads(theirs.output).items())
                print(
                    f"{theirs.seconds / ours.seconds:.1f} times faster by the clock, and "
                    f"{theirs.cpu_seconds / ours.cpu_seconds:.1f} times in CPU time. "
                    f"Largest difference in a score: {gap:.1e}."
                )


if __name__ == "__main__":
    main()
