"""Compare the CPU time of repeating a finished sweep with that of repeating one of its jobs.

    python benchmarks/repeating.py

The jobs are tiny, and are trained first, in a temporary folder.
"""

import argparse
import io
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import redirect_stderr, redirect_stdout

from sodlab.config.compose import compose_sweep
from sodlab.engine.train import train

TINY = (
    *("experiment=quickstart", "backbone.name=test_resnet", "model.widths=[8,8,8]", "logger=none"),
    *("image_size=32", "dataset.count=20", "epochs=1", "test_sets=[synthetic_clean]"),
    "test_sets.synthetic_clean.count=5",
)


def repeat(overrides: list[str]) -> tuple[float, float]:
    """Return the CPU seconds of a launch with its processes, and the seconds to its first line."""

    def cpu_seconds() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before, start = cpu_seconds(), time.monotonic()
    command = [sys.executable, "-m", "sodlab", "train", "-m", *overrides]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as launch:
        assert launch.stdout
        launch.stdout.readline()
        first_line = time.monotonic() - start
        if b"Training on" in (printed := launch.stdout.read()) or launch.wait():
            sys.exit(printed.decode())
    return cpu_seconds() - before, first_line


def main() -> None:
    """Train the sweep, and repeat it."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10, help="of each of three policies")
    seeds = parser.parse_args().seeds
    with tempfile.TemporaryDirectory() as root:
        common = [*TINY, f"output_root={root}"]
        sweep = [*common, "augment=none,hflip,gridmask", f"seed=range({seeds})"]
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            for settings in compose_sweep(sweep):
                train(settings)
        single, _ = repeat([*common, "augment=none", "seed=0"])
        whole, first_line = repeat(sweep)
    print(f"1 job: {single:.1f} s of CPU. {3 * seeds} jobs: {whole:.1f} s, {whole / single:.2f} ×.")
    print(f"The launch of {3 * seeds} jobs printed its first line after {first_line:.1f} s.")


if __name__ == "__main__":
    main()
