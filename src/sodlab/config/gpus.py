"""Counting GPUs and what goes with them, for the configs of launchers."""

import os

VISIBLE_VARIABLE = "CUDA_VISIBLE_DEVICES"


def visible_gpus() -> list[str]:
    """Return the GPUs that this process may use, as CUDA names them."""
    if VISIBLE_VARIABLE in os.environ:
        return [
            name for name in os.environ[VISIBLE_VARIABLE].replace(",", " ").split() if name != "-1"
        ]
    import torch  # takes seconds, so only here

    return [str(index) for index in range(torch.cuda.device_count())]


def parallel_jobs(devices: int) -> int:
    """Return how many jobs of so many GPUs each fit on this machine, and at least 1."""
    return max(len(visible_gpus()) // devices, 1)


def times(share: int, devices: int) -> int:
    """Return what so many devices get together, of which each gets a `share`."""
    return int(share) * int(devices)
