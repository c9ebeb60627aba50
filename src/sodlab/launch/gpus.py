"""Sharing a machine's GPUs among parallel jobs."""

import itertools
import os
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from sodlab.config.gpus import VISIBLE_VARIABLE, visible_gpus
from sodlab.console import log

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
    with ExitStack() as held:
        # One job gathers at a time, or two could each hold half of what they need for ever.
        with ExitStack() as turn:
            _gather(["gathering"], 1, turn, gives_up)
            claimed = _gather(gpus, count, held, gives_up)
        yield {VISIBLE_VARIABLE: ",".join(claimed)}


def _gather(
    names: Sequence[str], count: int, held: ExitStack, gives_up: Callable[[], bool]
) -> list[str]:
    """Take the locks of `count` of the names as they become free, and return those names."""
    locks = Path(tempfile.gettempdir()) / f"sodlab-gpus-{os.getuid()}"
    taken: list[str] = []
    for attempt in itertools.count():
        if len(taken) == count or gives_up():
            break
        time.sleep(0.2 * bool(attempt))
        if attempt == _SILENT_ATTEMPTS:
            log("Waiting for a GPU that another of your sodlab jobs holds.")
        for name in names:
            if name not in taken and len(taken) < count:
                with suppress(Timeout):
                    held.enter_context(FileLock(locks / f"{name.encode().hex()}.lock", 0))
                    taken.append(name)
    return taken
