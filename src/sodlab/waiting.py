"""Waiting for other processes."""

import os
import time
from contextlib import AbstractContextManager
from pathlib import Path

from filelock import FileLock, Timeout

from sodlab.atomic import confined
from sodlab.console import log


def wait_for_lock(file: Path, work: str) -> AbstractContextManager[object]:
    """Take a lock, and name its holder's `work` if that takes a while. It dies with its process."""
    lock = FileLock(confined(file))
    try:
        return lock.acquire(timeout=1)
    except Timeout:
        log(f"Waiting for another process, which is {work}.")
        return lock.acquire(poll_interval=1)


def is_locked(file: Path) -> bool:
    """Say whether a process holds a lock."""
    if file.is_symlink() or not file.is_file():
        return False
    try:
        with FileLock(file, timeout=0):
            return False
    except Timeout:
        return True


def wait_until_orphaned(parent: int) -> None:
    """Return once the process that started this one is gone."""
    while os.getppid() == parent:
        time.sleep(0.2)
