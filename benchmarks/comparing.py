"""Time a whole `sodlab compare` process, in this checkout and in another. Needs Linux.

    python -m benchmarks.comparing FOLDER --against CHECKOUT

CHECKOUT holds another commit, installed in its own `.venv`. It invents the study, so that both can
read it, and writes it to FOLDER (2.2 MB a run) unless it is there already.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.scoring_folders import run

SEEDS = 5
WRITE_STUDY = """
import runpy, sys
from pathlib import Path

study, policies, seeds, images = Path(sys.argv[1]), *map(int, sys.argv[2:])
gains = {"none": 0} | {f"policy{k}": k / 5000 for k in range(1, policies)}
write_study = runpy.run_path(str(next(Path("tests").glob("*/studies.py"))))["write_study"]
write_study(study, gains, range(seeds), {"duts_te": images})
"""


def main() -> None:
    """Write the study if need be, and compare it with each checkout."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--against", type=Path, required=True, metavar="CHECKOUT")
    parser.add_argument("--runs", type=int, default=300)
    parser.add_argument("--images", type=int, default=5000)
    arguments = parser.parse_args()
    study, other = arguments.folder.absolute(), arguments.against.absolute() / ".venv/bin/python"
    if not study.exists():
        sizes = map(str, (arguments.runs // SEEDS, SEEDS, arguments.images))
        subprocess.run([other, "-c", WRITE_STUDY, study, *sizes], cwd=arguments.against, check=True)

    print(
        f"{'':14} {'images':>7} {'seconds':>8} {'CPU s':>8} {'CPU ms an image':>15} {'peak MB':>9}"
    )
    done = []
    for label, python in (("the other", other), ("this", sys.executable)):
        with tempfile.TemporaryDirectory() as out:
            command = ("-m", "sodlab", "compare", study, "--extremes", "0", "--out", out)
            done.append(run(label, arguments.runs * arguments.images, *command, python=python))
    before, after = done
    print(
        f"This checkout takes {after.cpu_seconds / before.cpu_seconds:.2f} of the other's CPU "
        f"time, and {after.peak_megabytes / before.peak_megabytes:.2f} of its memory."
    )


if __name__ == "__main__":
    main()
