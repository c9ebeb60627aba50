"""Measuring the most memory that a pass's tensors take at once."""

import os
from collections.abc import Callable
from itertools import accumulate
from typing import Any

import torch
from torch.autograd.profiler import profile


def peak_allocation(run: Callable[[], object], device: torch.device) -> int | None:
    """Return the most bytes that torch's allocator has out during a call, beyond those before it.

    That includes what operators take for themselves. Apple's MPS keeps no peak, and gives `None`.
    """
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        before = torch.cuda.memory_allocated(device)
        run()
        return torch.cuda.max_memory_allocated(device) - before
    if device.type != "cpu":
        return None
    # The CPU's allocator keeps no peak either, but reports each allocation and release.
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # or it prints an error for the lack of a GPU
    recorder: Any = profile(profile_memory=True)
    with recorder:
        run()
    events = [event for event in recorder.kineto_results.events() if event.name() == "[memory]"]
    events.sort(key=lambda event: event.start_ns())
    return max(accumulate((event.nbytes() for event in events), initial=0))
