"""Starting a DataLoader's worker processes, and tying their lives to their parent's."""

import multiprocessing
import os
import signal
import sys
import threading
from functools import partial
from typing import Any

import cv2

from sodlab.waiting import wait_until_orphaned

# Not Python's default, which from 3.14 is a fork server: its workers are not the trainer's
# children, and import torch anew. Windows has no fork, and macOS's libraries crash after one.
START_METHOD = "fork" if sys.platform == "linux" else "spawn"


def worker_options(count: int, *, persistent: bool) -> dict[str, Any]:
    """Return the arguments of a `DataLoader` with `count` workers.

    Workers that are not `persistent` end with each epoch, unless starting them imports torch.
    """
    if not count:
        return {}
    is_forked = START_METHOD == "fork"
    return {
        "num_workers": count,
        "multiprocessing_context": START_METHOD,
        "persistent_workers": persistent or not is_forked,
        "worker_init_fn": partial(_set_up_worker, is_forked=is_forked),
    }


def _set_up_worker(worker: int, *, is_forked: bool) -> None:
    cv2.setNumThreads(0)  # or each worker would start a thread for every core
    _follow_parent(is_forked)


def _follow_parent(is_forked: bool) -> None:
    """Have a worker end with its parent alone: training needs its loader until it has saved."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    parent = multiprocessing.parent_process()
    assert parent
    assert parent.pid
    # Forked siblings hold each other's pipes open, and on Windows a parent's id outlives it.
    wait = partial(wait_until_orphaned, parent.pid) if is_forked else parent.join

    def exit_when_orphaned() -> None:
        wait()
        os._exit(1)  # left to torch, it would wait for ever

    watches = [exit_when_orphaned]
    if hasattr(signal, "sigwaitinfo"):
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        watches.append(partial(_exit_when_terminated, parent.pid))
    elif hasattr(os, "setpgid"):
        # macOS cannot tell who has sent a signal, so keep clear of those that go to the group.
        os.setpgid(0, 0)
    for watch in watches:
        threading.Thread(target=watch, daemon=True).start()


def _exit_when_terminated(parent: int) -> None:
    """Heed the parent's own SIGTERM. As Python exits, it sends one and then waits for ever."""
    while signal.sigwaitinfo([signal.SIGTERM]).si_pid != parent:
        pass
    os._exit(0)
