"""Telling that a file is unchanged, without reading it."""

import os
import sys
import time
from pathlib import Path

from sodlab.data.io.fingerprints import file_fingerprint

_SECOND = 10**9
# A file's times advance in ticks, and a second write within one tick would leave them as they are.
_FINE_TICK, _COARSE_TICK = _SECOND // 50, 2 * _SECOND
# An editor can restore the time of modification, but not that of the last change. Windows gives
# the time of creation in its place.
_HAS_CHANGE_TIMES = sys.platform != "win32"


def file_stamp(*files: Path) -> str | None:
    """Return text that any edit of the files changes; `None` if one is missing or just written."""
    try:
        if not _HAS_CHANGE_TIMES:
            return " ".join(map(file_fingerprint, files))
        states = [*map(os.stat, files)]
    except OSError:
        return None
    for state in states:
        tick = _FINE_TICK if state.st_ctime_ns % _SECOND else _COARSE_TICK
        if abs(time.time_ns() - state.st_ctime_ns) < tick:
            return None
    return " ".join([f"{s.st_size},{s.st_mtime_ns},{s.st_ctime_ns},{s.st_ino}" for s in states])
