"""Timing passes, and naming the machine that they were timed on."""

import hashlib
import platform
import re
import time
from collections.abc import Callable
from pathlib import Path

import torch

from sodlab.runs.profile import Conditions

_SECONDS = 3
_FEWEST_PASSES, _MOST_PASSES = 3, 100
_GPU_WARM_UP = 10  # passes, until its clock has risen


def time_passes(run: Callable[[], object], device: torch.device, passes: int | None) -> list[float]:
    """Return the seconds of each of so many `passes`, or else of those that fit a few seconds."""

    def timed() -> float:
        start = time.perf_counter()
        run()
        if device.type != "cpu":
            torch.accelerator.synchronize(device)
        return time.perf_counter() - start

    for _ in range(_GPU_WARM_UP * (device.type != "cpu")):
        timed()
    seconds = [timed() for _ in range(passes or _FEWEST_PASSES)]
    while not passes and len(seconds) < _MOST_PASSES and sum(seconds) < _SECONDS:
        seconds.append(timed())
    return seconds


def conditions_of(device: torch.device, batch_size: int, precision: str) -> Conditions:
    """Describe this machine, without its name."""
    return Conditions(
        machine=hashlib.sha256(platform.node().encode()).hexdigest()[:6],
        device=device.type,
        hardware=_hardware(device),
        threads=torch.get_num_threads(),
        batch_size=batch_size,
        precision=precision,
        torch=str(torch.__version__),
    )


def _hardware(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    if device.type == "mps":
        return "Apple MPS"
    linux = Path("/proc/cpuinfo")
    named = linux.exists() and re.search(r"^model name\s*: (.+)", linux.read_text(), re.MULTILINE)
    return named[1] if named else f"{platform.processor() or platform.machine()} CPU"
