"""Time a whole `sodlab compare` process on a study of the IDA paper's size. Needs Linux.

    python -m benchmarks.comparing FOLDER

The study's scores are invented. It is written to FOLDER (about 350 MB) unless it is there already.
"""

import argparse
import csv
import time
from pathlib import Path

from benchmarks.scoring_folders import run
from tests.compare.studies import write_study

SETS = {
    "dut_omron": 5168,
    "thur15k": 6232,
    "pascal_s": 2205,
    "duts_te": 5017,
    "hku_is": 4447,
    "ecssd": 1000,
}
GAINS = {
    "none": 0,
    "hflip": 0.005,
    "gridmask": -0.001,
    "gridmask_hflip": 0.004,
    "anda": 0.001,
    "ida": 0.003,
    "ida_hflip": 0.007,
    "ida_gridmask_hflip": 0.012,
    **{f"ida_gridmask_hflip_{kind}": 0.008 for kind in ("2to1", "filtered", "ramp")},
}


def main() -> None:
    """Write the study if need be, compare it, and time merely parsing its tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    study = parser.parse_args().folder
    if not study.exists():
        write_study(study, GAINS, sets=SETS)

    print(
        f"{'':14} {'images':>7} {'seconds':>8} {'CPU s':>8} {'CPU ms an image':>15} {'peak MB':>9}"
    )
    command = ("-m", "sodlab", "compare", study, "--baseline", "hflip", "--extremes", "0")
    done = run("compare", sum(SETS.values()), *command)

    start = time.process_time()
    for table in study.rglob("*.images.csv"):
        with table.open(newline="") as file:
            sum(1 for _ in csv.reader(file))
    parsing = time.process_time() - start
    print(
        f"That is {done.cpu_seconds / parsing:.1f} times a bare pass of csv.reader over the rows."
    )


if __name__ == "__main__":
    main()
