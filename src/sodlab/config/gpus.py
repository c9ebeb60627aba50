"""Sharing a machine's GPUs among parallel jobs."""

import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

_VISIBLE = "CUDA_VISIBLE_DEVICES"


def visible_gpus() -> list[str]:
    """Return the GPUs that this process may use, as CUDA names them."""
    if _VISIBLE in os.environ:
        return [name for name in os.environ[_VISIBLE].replace(",", " ").split() if name != "-1"]
    import torch  # takes seconds, so only here

    return [str(index) for index in range(torch.cuda.device_count())]


def parallel_jobs(devices: int) -> int:
    """Return how many jobs of so many GPUs each fit on this machine, and at least 1."""
    return max(len(visible_gpus()) // devices, 1)


@contextmanager
def claimed_gpus(count: int) -> Iterator[dict[str, str]]:
    """Wait for GPUs that no other job of this user holds, and yield the environment to use them.

    Where the machine has too few, nothing is claimed: the job uses the CPU, or refuses.
    """
    gpus = visible_gpus()
    if len(gpus) < count:
        yield {}
        return
    locks = Path(tempfile.gettempdir()) / f"sodlab-gpus-{os.getuid()}"
    with ExitStack() as held:
        claimed: list[str] = []
        # One job gathers at a time, or two could each hold half of what they need for ever.
        with FileLock(locks / "gathering.lock"):
            while len(claimed) < count:
                for gpu in gpus:
                    if gpu not in claimed and len(claimed) < count:
                        with suppress(Timeout):
                            held.enter_context(FileLock(locks / f"{gpu.encode().hex()}.lock", 0))
                            claimed.append(gpu)
                time.sleep(0.2 * (len(claimed) < count))
        yield {_VISIBLE: ",".join(claimed)}
