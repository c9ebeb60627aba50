"""Caching the result of each file's check, so that only the first start decodes a set."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import ConfigDict, TypeAdapter, ValidationError

from sodlab.atomic import given_folder, write_atomically
from sodlab.data.io.fingerprints import fingerprint_of
from sodlab.errors import SodlabError

Entry = TypeVar("Entry")

_JSON = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")
_SECOND = 10**9
# A file's times advance in ticks, and a second write within one tick would leave them as they are.
_FINE_TICK, _COARSE_TICK = _SECOND // 50, 2 * _SECOND


def file_stamp(*files: Path) -> str | None:
    """Return the files' sizes, times and inodes as text; `None` if missing or just written."""
    try:
        states = [file.stat() for file in files]
    except OSError:
        return None
    for state in states:
        tick = _FINE_TICK if state.st_ctime_ns % _SECOND else _COARSE_TICK
        if abs(time.time_ns() - state.st_ctime_ns) < tick:
            return None
    return repr([(s.st_size, s.st_mtime_ns, s.st_ctime_ns, s.st_ino) for s in states])


class CacheTable(Generic[Entry]):
    """One set's cached results, kept in a JSON file. Any number of threads may use it.

    Args:
        file: The JSON file; `None` caches nothing. A damaged one is ignored.
        kind: The entries' type, which pydantic must be able to turn into JSON.
        version: Entries of another version are computed again.
    """

    def __init__(self, file: Path | None, kind: type[Entry], version: str) -> None:
        self._file, self._version = file, version
        self._format: TypeAdapter[Any] = TypeAdapter(dict[str, tuple[str, kind]], config=_JSON)  # type: ignore[valid-type]
        self._entries: dict[str, tuple[str, Entry]] = {}
        self._is_dirty = False
        with suppress(OSError, ValidationError):
            if file and file.is_file():
                self._entries = self._format.validate_json(file.read_bytes())

    def get_or_compute(self, key: object, stamp: str | None, compute: Callable[[], Entry]) -> Entry:
        """Return the entry stored under this key and stamp, or else compute and store it."""
        if self._file is None or stamp is None:
            return compute()
        name, stamp = fingerprint_of(key)[:32], fingerprint_of([stamp, self._version])[:32]
        if (entry := self._entries.get(name)) is None or entry[0] != stamp:
            entry = self._entries[name] = stamp, compute()
            self._is_dirty = True
        return entry[1]

    def save(self) -> None:
        """Write out what is new. A folder that cannot be written costs only time."""
        if self._file and self._is_dirty:
            with suppress(OSError, SodlabError):
                write_atomically(self._file, self._format.dump_json(self._entries))


class CheckCache:
    """A folder of tables, one per set.

    Args:
        folder: The cache's root. Tables lie in its `checks`; `None` caches nothing.
        version: Identifies the code that checks files.
        read_only: Whether new entries are never written.
    """

    def __init__(
        self, folder: Path | None = None, version: str = "", *, read_only: bool = False
    ) -> None:
        self._folder, self._version, self._is_read_only = folder, version, read_only
        self._tables: dict[str, CacheTable[Any]] = {}

    def table(self, subject: str, kind: type[Entry]) -> CacheTable[Entry]:
        """Return the table of a set, which `subject` names."""
        name = f"{fingerprint_of([subject, kind.__name__])[:16]}.json"
        if name not in self._tables:
            file = self._folder and self._folder / "checks" / name
            self._tables[name] = CacheTable(file, kind, self._version)
        return self._tables[name]

    def save(self) -> None:
        """Write the tables that have new entries."""
        if self._folder and not self._is_read_only:
            with given_folder(self._folder):
                for table in self._tables.values():
                    table.save()

    @contextmanager
    def activate(self) -> Iterator[None]:
        """Make this the `active_cache` in the block, since `SaliencySet.inspect` takes no cache."""
        token = _active_cache.set(self)
        try:
            yield
        finally:
            _active_cache.reset(token)


_active_cache: ContextVar[CheckCache] = ContextVar("active_cache")


def active_cache() -> CheckCache:
    """Return the cache of the enclosing `CheckCache.activate`, or one that stores nothing."""
    return _active_cache.get(CheckCache())
