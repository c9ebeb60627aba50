"""Sharing a machine's GPUs among parallel jobs."""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import Timeout

from sodlab.config.gpus import VISIBLE_VARIABLE, visible_gpus
from sodlab.console import log
from sodlab.data.io.fingerprints import fingerprint_of
from sodlab.waiting import take_lock

_SILENT_ATTEMPTS = 25


@contextmanager
def claimed_gpus(
    count: int, gives_up: Callable[[], bool] = lambda: False
) -> Iterator[dict[str, str]]:
    """Wait for GPUs that no other job of this user holds, and yield the environment to use them.

    Where the machine has too few, nothing is claimed: the job uses the CPU, or refuses. Once
    `gives_up` is true the wait ends, and the caller must start no job.
    """
    gpus = visible_gpus()
    if len(gpus) < count:
        yield {}
        return
    names = dict(zip(_uuids(gpus), gpus, strict=True))
    with ExitStack() as held:
        # Jobs that see the same GPUs take turns, so that small ones cannot starve a large one.
        with ExitStack() as turn:
            _gather([f"turn at {sorted(names)}"], 1, turn, gives_up)
            claimed = _gather([*names], min(count, len(names)), held, gives_up)
        yield {VISIBLE_VARIABLE: ",".join(names[uuid] for uuid in claimed)}


def _uuids(gpus: Sequence[str]) -> list[str]:
    """Name GPUs alike for every process: each Slurm allocation on a node has its own GPU 0."""
    listed = []
    with suppress(OSError, subprocess.SubprocessError):
        query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
        listed = subprocess.check_output(query, text=True, timeout=60).split()
    by_index = {str(index): uuid for index, uuid in enumerate(listed)}
    # CUDA also takes the beginning of a UUID.
    return [
        by_index.get(name) or next((uuid for uuid in listed if uuid.startswith(name)), name)
        for name in gpus
    ]


def _gather(
    names: Sequence[str], count: int, held: ExitStack, gives_up: Callable[[], bool]
) -> list[str]:
    """Take the locks of `count` of the names once so many are free, and return those names."""
    user = os.getuid() if hasattr(os, "getuid") else "own"  # Windows has a folder per user
    locks = Path(tempfile.gettempdir()) / f"sodlab-gpus-{user}"
    attempts = 0
    while not gives_up():
        # All or none, or two jobs could each hold half of what they need for ever.
        with ExitStack() as tried:
            taken = []
            for name in names:
                with suppress(Timeout):
                    tried.enter_context(take_lock(locks / f"{fingerprint_of(name)}.lock"))
                    taken.append(name)
                if len(taken) == count:
                    held.enter_context(tried.pop_all())
                    return taken
        if (attempts := attempts + 1) == _SILENT_ATTEMPTS:
            log("Waiting for a GPU that another of your sodlab jobs holds.")
        time.sleep(0.2)
    return []
