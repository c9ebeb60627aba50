"""Run every GPU test and benchmark, and write one report. Without a GPU, rehearse at toy size.

    python -m benchmarks.gpu_check [PART]...

Tests run side by side, in half of the time. Benchmarks then take turns, and each leaves what it
does not use of its share to the later ones. This process imports no torch, so it holds no GPU.
"""

import argparse
import os
import platform
import signal
import sys
import tempfile
import time
import tomllib
from importlib.util import find_spec
from pathlib import Path

from benchmarks.parts import FAULTS, Part, report, run_parts, summary

ROOT = Path(__file__).resolve().parents[1]
OFFLINE = {
    "HF_HUB_OFFLINE": "1",
    "NO_ALBUMENTATIONS_UPDATE": "1",
    "WANDB_ERROR_REPORTING": "false",
    "WANDB_MODE": "offline",
}
FIND_DEVICE = """
import torch
from sodlab.training.hardware import choose_device
device = choose_device("auto")
cudnn = torch.backends.cudnn.version()
print(f"torch {torch.__version__}, CUDA {torch.version.cuda}, cuDNN {cudnn}")
print("device:", torch.cuda.get_device_name(device) if device.type == "cuda" else "none")
"""
REHEARSAL = (
    "**There is no GPU. This was a rehearsal on the CPU at toy size, without code generation for "
    "`compile`. It says nothing about any GPU, and its timings mean nothing.**"
)


def tests(scratch: Path, *, toy: bool) -> list[Part]:
    """Return `sodlab doctor`, and a part for each file that has tests marked `gpu`."""
    success = "rehearsed" if toy else "passed"
    doctor = ("doctor", f"output_root='{scratch}'", f"data_root='{scratch}/none'")
    parts = [Part("doctor", _python("-m", "sodlab", *doctor), success)]
    for file in sorted((ROOT / "tests").rglob("test_*.py")):
        if "mark.gpu" in file.read_text():
            name = "-".join(file.relative_to(ROOT / "tests").with_suffix("").parts)
            options = ("-m", "gpu", "-v", "--tb=short", "--no-header", "-p", "no:cacheprovider")
            command = _python("-m", "pytest", file, *options, f"--basetemp={scratch / name}")
            parts.append(Part(name.removeprefix("gpu-"), command, success))
    return parts


def photographs(data: Path, *, toy: bool) -> Part:
    """Return the part that writes the benchmarks' data."""
    size = ("--count=40", "--shrink=6") if toy else ()
    return Part("photographs", _python("-m", "benchmarks.photographs", data, *size), "written")


def benchmarks(data: Path, *, toy: bool) -> list[Part]:
    """Return the benchmarks, the short ones first."""

    def part(name: str, share: float, *command: object, full: str = "", small: str = "") -> Part:
        arguments = (small if toy else full).split()
        return Part(name, _python(*command, *arguments), "rehearsed" if toy else "measured", share)

    def runs(name: str, share: float, *arguments: str, full: str = "", small: str = "") -> Part:
        command = ("-m", "benchmarks.training_runs", *arguments, f"data_root='{data}'")
        small = f"backbone.name=test_resnet model.width=0.1 {small} --rounds=1"
        return part(name, share, *command, "backbone.pretrained=false", full=full, small=small)

    scoring = ("benchmarks/scoring_in_memory.py", data / "maps", data / "masks")
    steps = ("-m", "benchmarks.training_steps")
    few_steps, tiny = "--repeats=1 --shrink=8", "image_size=32 batch_size=4 workers=1"
    peer = part("scoring-beside-peer", 3, *scoring, full="--repeats=2", small="--repeats=1")
    if not find_spec("py_sod_metrics"):
        peer.status = "skipped"
        peer.output = "PySODMetrics is not installed. test_scoring has its stored values."
    return [
        part("scoring", 2, *scoring, "--without-peer", small="--repeats=1"),
        peer,
        part("steps", 3, *steps, "poolnet", "loss", "layers", full="--repeats=20", small=few_steps),
        part("profile", 3, *steps, "profile", small=few_steps),
        runs("waiting-hflip", 4, "waiting", small=tiny),
        runs("poolnet-run", 6, "poolnet", full="--updates=10"),
        runs("unet-run", 6, "duts_cpu", full="train_fraction=0.25", small=f"{tiny} --updates=3"),
        runs("waiting-ida_hflip", 7, "waiting", "augment=ida_hflip", small=tiny),
    ]


def checkout_environment(scratch: Path) -> dict[str, str]:
    """Return the variables under which Python runs this checkout offline, even if not installed."""
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    (metadata := scratch / "site" / f"sodlab-{version}.dist-info").mkdir(parents=True)
    (metadata / "METADATA").write_text(f"Metadata-Version: 2.1\nName: sodlab\nVersion: {version}\n")
    inherited = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    paths = [ROOT / "src", metadata.parent, *(Path(path).absolute() for path in inherited)]
    return (
        os.environ
        | OFFLINE
        | {
            "PYTHONPATH": os.pathsep.join(map(str, paths)),
            "PYTHONUNBUFFERED": "1",
            "PYTEST_ADDOPTS": "",
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "TMPDIR": str(scratch),  # so that a part that is killed leaves nothing
        }
    )


def check(options: argparse.Namespace, scratch: Path) -> bool:
    """Run the chosen parts, bring the report up to date after each, and say whether none failed."""
    seconds, start = 60 * options.minutes, time.monotonic()
    environment = checkout_environment(scratch)
    machine = Part("machine", _python("-c", FIND_DEVICE), "found")
    parts, notes = [machine], []

    def save(part: Part | None = None) -> None:
        system = f"Python {platform.python_version()}, {len(os.sched_getaffinity(0))} cores"
        title = f"# GPU check\n\n{system}, {(time.monotonic() - start) / 60:.1f} minutes."
        options.report.write_text(report("\n\n".join([title, *notes]), parts))
        if part:
            print(f"{part.status:15} {part.name} ({part.seconds:.0f} s)", flush=True)

    def run(chosen: list[Part], limit: float) -> None:
        run_parts(chosen, limit, options.jobs, scratch, environment, save)

    save()
    run([machine], seconds / 4)
    if machine.status != machine.success:
        print(machine.output)
        return False
    device = machine.output.rpartition("device: ")[2].partition("\n")[0]
    toy, data = device == "none", scratch / "data"
    notes.append(REHEARSAL if toy else f"On {device}. The benchmarks' images are generated.")
    environment["SODLAB_REHEARSE_GPU"] = "1" if toy else ""

    first, timed = tests(scratch, toy=toy), benchmarks(data, toy=toy)
    if options.parts:
        names = [part.name for part in first + timed]
        if unknown := set(options.parts) - set(names):
            sys.exit(f"There is no part {min(unknown)}. Choose from: {' '.join(names)}.")
        notes.append(
            f"Left out: {', '.join(n for n in names if n not in options.parts) or 'none'}."
        )
        first, timed = ([p for p in kind if p.name in options.parts] for kind in (first, timed))
    first += [photographs(data, toy=toy)] * bool(timed)
    parts += first + timed
    save()

    run(first, start + seconds / 2 - time.monotonic())
    # With few cores the tests have queued for longer, which must not starve the benchmarks.
    end = max(start + seconds, time.monotonic() + seconds / 2)
    queue = [part for part in timed if part.status != "skipped"]
    for index, part in enumerate(queue):
        shares = sum(later.share for later in queue[index:])
        run([part], (end - time.monotonic()) * part.share / shares)
    print("", *notes, summary(parts), sep="\n")
    return not any(part.status in FAULTS for part in parts)


def _python(*arguments: object) -> list[str]:
    return [sys.executable, *map(str, arguments)]


def main() -> None:
    """Run the check that the command line describes."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help="by their names in the report; by default, all")
    parser.add_argument("--report", type=Path, default=ROOT / "outputs" / "gpu-check.md")
    parser.add_argument("--minutes", type=float, default=9.5)
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    if options.minutes <= 0 or options.jobs < 1:
        parser.error("--minutes and --jobs must be positive.")
    options.report = options.report.absolute()
    options.report.parent.mkdir(parents=True, exist_ok=True)
    os.chdir(ROOT)
    for stop in (signal.SIGTERM, signal.SIGHUP):  # so that the parts are killed too
        signal.signal(stop, lambda number, _: sys.exit(128 + number))
    with tempfile.TemporaryDirectory(prefix="gpu-", ignore_cleanup_errors=True) as scratch:
        has_passed = check(options, Path(scratch))
    print(f"The report is {options.report}.")
    sys.exit(not has_passed)


if __name__ == "__main__":
    main()
