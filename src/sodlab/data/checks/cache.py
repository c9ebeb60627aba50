"""Caching the result of each file's check, so that only the first start decodes a set."""

import gc
import hashlib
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

    def get(self, key: object, stamp: str | None) -> Entry | None:
        """Return the entry stored under this stamp and this key, which is plain data."""
        stored, entry = self._entries.get(_digest(key), (None, None))
        return entry if stamp is not None and stored == _digest([stamp, self._version]) else None

    def get_or_compute(self, key: object, stamp: str | None, compute: Callable[[], Entry]) -> Entry:
        """Return that entry, or else compute and store it."""
        if self._file is None or stamp is None:
            return compute()
        if (entry := self.get(key, stamp)) is None:
            entry = compute()
            self._entries[_digest(key)] = _digest([stamp, self._version]), entry
            self._is_dirty = True
        return entry

    def save(self) -> None:
        """Write out what is new. A folder that cannot be written costs only time."""
        if self._file and self._is_dirty:
            with suppress(OSError, SodlabError):
                write_atomically(self._file, self._format.dump_json(self._entries))


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]


@contextmanager
def collector_paused() -> Iterator[None]:
    """Make many lasting objects without garbage collections, which would each scan all of torch."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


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
