"""Waiting for other processes."""

import errno
import os
import time
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from sodlab.atomic import confined
from sodlab.console import log
from sodlab.errors import SodlabError

_WITHOUT_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


def take_lock(file: Path, timeout: float = 0) -> AbstractContextManager[object]:
    """Take a lock that dies with its process, or raise `filelock.Timeout`. -1 waits for ever."""
    # filelock's fallback is a marker file, which outlives a process on another machine.
    lock = FileLock(confined(file), fallback_to_soft=False)
    try:
        return lock.acquire(timeout, poll_interval=1 if timeout < 0 else 0.05)
    except OSError as error:
        if error.errno not in _WITHOUT_LOCKS:
            raise
        raise SodlabError(
            f"The file system of {file.parent} has no locks, without which two jobs could write "
            "the same files. Choose a folder elsewhere, or have it mounted with locks: Lustre "
            "needs the option `flock`."
        ) from None


def wait_for_lock(file: Path, work: str) -> AbstractContextManager[object]:
    """Take a lock, and name its holder's `work` if that takes a while."""
    try:
        return take_lock(file, 1)
    except Timeout:
        log(f"Waiting for another process, which is {work}.")
        return take_lock(file, -1)


def is_locked(file: Path) -> bool:
    """Say whether a process holds a lock. None does where the file system has no locks."""
    if file.is_symlink() or not file.is_file():
        return False
    try:
        with suppress(SodlabError), take_lock(file):
            pass
    except Timeout:
        return True
    return False


def wait_until_orphaned(parent: int) -> None:
    """Return once the process that started this one is gone."""
    while os.getppid() == parent:
        time.sleep(0.2)
