"""Checking the file system that will hold the runs or the caches."""

import os
import secrets
import shutil
from pathlib import Path

from sodlab.atomic import scratch_folder, write_atomically
from sodlab.doctor.outcome import Outcome
from sodlab.errors import SodlabError
from sodlab.waiting import is_locked, take_lock

# A run of BASNet keeps 1.4 GB of checkpoints.
_LEAST_BYTES, _AMPLE_BYTES = 10**9, 20 * 10**9


def check_space(root: Path, key: str) -> Outcome:
    """Check the free space below the folder that the setting `key` names."""
    free = shutil.disk_usage(_nearest_existing(root)).free
    found = f"{root} has {free / 1e9:,.1f} GB free."
    remedy = f"`sodlab train --plan` says what a sweep needs. Free some space, or change {key}."
    if free < _LEAST_BYTES:
        raise SodlabError(found, remedy)
    return Outcome("ok", found) if free >= _AMPLE_BYTES else Outcome("warning", f"{found} {remedy}")


def check_locks(root: Path, key: str) -> Outcome:
    """Write a file and take a lock as a run does, in a folder that is then deleted."""
    name = f".sodlab-doctor-{secrets.token_hex(8)}"
    try:
        with scratch_folder(_nearest_existing(root) / name) as folder:
            write_atomically(folder / "file", name)
            with take_lock(lock := folder / ".lock"):
                excludes = is_locked(lock)
            is_released = not is_locked(lock)
    except OSError as error:
        raise SodlabError(
            f"Nothing can be written below {root} ({error.strerror}).",
            f"Set {key} to a folder that you may write to.",
        ) from None
    if not (excludes and is_released):
        raise SodlabError(
            f"Locks below {root} do not work, so two jobs could write the same files.",
            f"Set {key} to a folder on another file system.",
        )
    return Outcome("ok", f"Files can be written and locked below {root}.")


def _nearest_existing(path: Path) -> Path:
    return next(place for place in (path, *path.parents) if os.path.lexists(place))
