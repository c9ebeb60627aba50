"""The disk cache of large photographs at a smaller size. It changes speed, and never a pixel."""

import math
import os
import re
import shutil
import time
import zlib
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import PIL

from sodlab.atomic import confined, given_folder, open_atomically, remove
from sodlab.console import warn
from sodlab.data.file_pairs import FilePair
from sodlab.data.io.fingerprints import fingerprint_of
from sodlab.data.reducing import is_large
from sodlab.data.resizing import Size
from sodlab.data.sets import Sample
from sodlab.errors import SodlabError

GIGABYTE = 10**9

# Part of each file's name. Raise it when the files change, or what is computed for them.
_FORMAT = 1
# Each has an equal part of the limit, so that a writer needs no lock and lists only one.
_SHARDS = 64
_LEFT_FOR_CHECKPOINTS = 5 * GIGABYTE
_CHECKSUM_BYTES = 4
_OWN_FILE = re.compile(r"[0-9a-f]{32}\.pixels|\.[0-9a-f]{16}\.partial")


@dataclass(frozen=True)
class SampleCache:
    """Keeps what is computed from large photographs' files, for any number of processes.

    An entry is named after the files' content. Whatever cannot be read or written is computed.

    Attributes:
        root: The folder of all caches. This one lies in its `samples`; `None` keeps nothing.
        limit: The most bytes that it may hold.
        opened_at: Only older entries are evicted. In a set that does not fit, each sample would
            otherwise push out another before its turn.
    """

    root: Path | None = None
    limit: float = 0
    opened_at: float = field(default_factory=time.time)

    def get_or_compute(
        self,
        sample: Sample,
        recipe: str,
        size: Size,
        channels: int,
        compute: Callable[[], np.ndarray],
    ) -> np.ndarray:
        """Return `compute()`, a (*size, channels) uint8 array that `recipe` names the making of.

        Raises:
            SodlabError: If one of the sample's files has changed since it was checked.
        """
        if not (file := self._file(sample, recipe, size)):
            return compute()
        if (pixels := _read(file, (*size, channels))) is not None:
            assert isinstance(sample, FilePair)
            sample.check_unchanged()
            return pixels
        pixels = np.ascontiguousarray(compute())
        with suppress(OSError, SodlabError):
            self._write(file, pixels)
        return pixels

    def entry_of(self, sample: Sample, recipe: str, size: Size, channels: int) -> dict[Path, int]:
        """Return the file in which `get_or_compute` keeps its result, if any, with its bytes."""
        file = self._file(sample, recipe, size)
        return {file: size[0] * size[1] * channels + _CHECKSUM_BYTES} if file else {}

    def warn_of_shortage(self, entries: Mapping[Path, int]) -> None:
        """Say so if some of a run's entries will find no room, since that slows it many times."""
        if not (self.root and (missing := sum(unwritten(entries).values()))):
            return
        slow = "Some large photographs will be decoded in each epoch, as"
        shards: Counter[Path] = Counter()
        for file, size in entries.items():
            shards[file.parent] += size
        if (needed := max(shards.values()) * _SHARDS) > self.limit:
            enough = math.ceil(needed / GIGABYTE)
            warn(f"{slow} the cache is too small for them. Set sample_cache_gb={enough}.")
            return
        with suppress(OSError):
            is_full = shutil.disk_usage(self.root).free < missing + _LEFT_FOR_CHECKPOINTS
            if is_full or not os.access(self.root, os.W_OK):
                warn(
                    f"{slow} {self.root} is read-only, or would have less than "
                    f"{_LEFT_FOR_CHECKPOINTS // GIGABYTE} GB free. Set cache_root to another disk."
                )

    def _file(self, sample: Sample, recipe: str, size: Size) -> Path | None:
        if not (self.root and self.limit and isinstance(sample, FilePair) and sample.metadata):
            return None
        found = sample.metadata
        if not (is_large(found.image_size, size) or is_large(found.mask_size, size)):
            return None
        # The bytes, how they are read, and what this release's reader has made of them.
        content = [found.image_digest, found.mask_digests]
        reading = [repr(sample.image_scale), repr(sample.mask_reading)]
        pixels = [found.thumbnail.digest.hex(), [mask.checksum for mask in found.masks]]
        name = fingerprint_of([_FORMAT, PIL.__version__, recipe, size, content, reading, pixels])
        return self.root / "samples" / f"{int(name[:2], 16) % _SHARDS:02d}" / f"{name[:32]}.pixels"

    def _write(self, file: Path, pixels: np.ndarray) -> None:
        assert self.root
        with given_folder(self.root):
            confined(file).parent.mkdir(parents=True, exist_ok=True)
            remove(file)  # a damaged one
            has_room = self._make_room(file.parent, pixels.nbytes + _CHECKSUM_BYTES)
            if not has_room or shutil.disk_usage(file.parent).free < _LEFT_FOR_CHECKPOINTS:
                return
            with open_atomically(file) as stream:
                stream.write(pixels.data)
                stream.write(_checksum(file, pixels))
            if not self._make_room(file.parent, 0):  # another writer has taken the same room
                remove(file)

    def _make_room(self, shard: Path, needed: int) -> bool:
        """Evict the oldest files, if that frees enough. Those of killed writers are among them."""
        files = []
        with os.scandir(shard) as entries:
            for entry in entries:
                with suppress(FileNotFoundError):
                    if _OWN_FILE.fullmatch(entry.name) and entry.is_file(follow_symlinks=False):
                        files.append((entry.stat().st_mtime, entry.stat().st_size, entry.name))
        excess = sum(size for _, size, _ in files) + needed - self.limit / _SHARDS
        older = sorted(file for file in files if file[0] < self.opened_at)
        if needed and excess > sum(size for _, size, _ in older):
            return False
        for _, size, name in older:
            if excess > 0:
                remove(shard / name)
                excess -= size
        return excess <= 0


def unwritten(entries: Mapping[Path, int]) -> dict[Path, int]:
    """Return those of the entries that the cache does not hold yet."""
    return {file: size for file, size in entries.items() if not os.path.lexists(file)}


def _read(file: Path, shape: tuple[int, int, int]) -> np.ndarray | None:
    with suppress(OSError):
        pixels = np.empty(shape, np.uint8)
        if file.stat().st_size == pixels.nbytes + _CHECKSUM_BYTES:
            with file.open("rb") as stream:
                stream.readinto(pixels.data)
                return pixels if stream.read() == _checksum(file, pixels) else None
    return None


def _checksum(file: Path, pixels: np.ndarray) -> bytes:
    return zlib.crc32(pixels.data, zlib.crc32(file.name.encode())).to_bytes(_CHECKSUM_BYTES)
