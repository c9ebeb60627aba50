"""Time whole `sodlab status` and `sodlab.results` processes on studies of several sizes. Linux.

    python -m benchmarks.studies FOLDER

The studies' scores are invented. They are written to FOLDER unless they are there already.
"""

import argparse
from pathlib import Path

from benchmarks.scoring_folders import run
from tests.studies.sweeps import launch

SWEEP = "model=unet,dss augment=none,hflip,gridmask,ida,ida_gridmask_hflip epochs=5,10,20"
VARIANTS = 30
SETS = ("duts_te", "ecssd", "pascal_s")


def main() -> None:
    """Write each study if need be, with job records and without, and time reading it."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 10, 20])
    arguments = parser.parse_args()
    for recorded, kind in ((True, "with"), (False, "without")):
        print(f"\n{kind} job records")
        print(
            f"{'':14} {'runs':>7} {'seconds':>8} {'CPU s':>8} {'CPU ms a run':>15} {'peak MB':>9}"
        )
        for count in arguments.seeds:
            study = arguments.folder / f"{kind}-{count}"
            if not study.exists():
                seeds = ",".join(map(str, range(count)))
                launch(study, f"{SWEEP} seed={seeds}", recorded=recorded, sets=SETS)
            run("status", VARIANTS * count, "-m", "sodlab", "status", study)
            code = "import sodlab, sys; sodlab.results(sys.argv[1])"
            run("results", VARIANTS * count, "-c", code, study)


if __name__ == "__main__":
    main()
