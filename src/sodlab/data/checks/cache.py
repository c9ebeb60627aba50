"""Remembering what a look at each file found, so that only the first start decodes a set."""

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

Entry = TypeVar("Facts")

_JSON = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")
_SECOND = 10**9
# A file's times advance in ticks, and a second write within one tick would leave them as they are.
_FINE_TICK, _COARSE_TICK = _SECOND // 50, 2 * _SECOND


def file_stamp(*files: Path) -> str | None:
    """Return what changes whenever one of the files does; `None` if that cannot be relied on."""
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
    """The facts about one set's samples. Any number of threads may use it.

    Args:
        file: Where earlier facts lie, if anywhere. A damaged file only costs a new look.
        kind: The facts' type, which pydantic must be able to turn into JSON.
        version: Facts that were found under another version are forgotten.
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
        """Return the facts that were found under this key and stamp, or else `compute` them."""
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
        folder: The cache, in whose `checks` they lie; `None` remembers nothing.
        version: Of the code that looks at files.
        read_only: Whether what is new stays in this process.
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
        """Write out what is new."""
        if self._folder and not self._is_read_only:
            with given_folder(self._folder):
                for table in self._tables.values():
                    table.save()

    @contextmanager
    def activate(self) -> Iterator[None]:
        """Serve the sets that are inspected in the block, whose `inspect` takes only a key."""
        token = _active_cache.set(self)
        try:
            yield
        finally:
            _active_cache.reset(token)


_active_cache: ContextVar[CheckCache] = ContextVar("active_cache")


def active_cache() -> CheckCache:
    """Return the cache of the enclosing `CheckCache.in_use`, or one that remembers nothing."""
    return _active_cache.get(CheckCache())
