"""Finding the pictures below a folder."""

import errno
import os
import re
import stat
import unicodedata
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from sodlab.data.io.pictures import EXTENSIONS
from sodlab.errors import SodlabError

MAX_DEPTH = 100
MAX_ENTRIES = 5_000_000


def list_pictures(
    folder: Path,
    pattern: str = "*",
    *,
    without: Path | None = None,
    extensions: tuple[str, ...] = EXTENSIONS,
    beside: Iterable[str] = (),
) -> list[str]:
    """Return the sorted POSIX paths, relative to `folder`, of the pictures at any depth.

    Hidden files, files of other types, pipes and devices are passed over. A folder that links
    lead to is listed once, under its own name if it lies below `folder`.

    Args:
        folder: Where to look.
        pattern: A shell pattern for the relative path, in which `*` also crosses folders.
        without: A subfolder to leave out.
        extensions: The types to list, in lower case.
        beside: The files that these are to be paired with. Their folders are listed in any case,
            so that `masks/fog` may be a link to `masks/clear`.
    """
    needed = {file[: s.end()] for file in map(casefolded, beside) for s in re.finditer("/", file)}
    wanted = casefolded(pattern)
    return sorted(
        file
        for file in _walk(folder, without, needed)
        if file.lower().endswith(extensions)
        and (pattern == "*" or fnmatchcase(casefolded(file), wanted))
    )


def casefolded(name: str) -> str:
    """Return a name without what file systems change: letter case and the form of accents."""
    return unicodedata.normalize("NFC", name).casefold()


def stem_of(file: str) -> str:
    """Return a listed path without its extension."""
    return file.rpartition(".")[0]


def is_hidden(name: str) -> bool:
    """Say whether a file or folder belongs to the operating system or an archiver."""
    return name.startswith(".") or name in ("__MACOSX", "@eaDir")


def is_vacant(folder: Path) -> bool:
    """Say whether there is nothing at a path but, at most, an empty folder."""
    return not any(folder.iterdir()) if folder.is_dir() else not folder.exists()


def _walk(root: Path, without: Path | None, needed: Collection[str]) -> Iterator[str]:
    top = os.path.realpath(root)
    left_out = {os.path.realpath(without)} - {top} if without else set()
    visited: set[str] = set()
    pending, count = deque([("", top)]), 0
    while pending:
        prefix, folder = pending.popleft()
        if folder in left_out or (folder in visited and casefolded(prefix) not in needed):
            continue
        visited.add(folder)
        if prefix.count("/") > MAX_DEPTH:
            raise SodlabError(f"{root} has folders more than {MAX_DEPTH} deep. Check the path.")
        plain, linked = [], []
        for entry in _entries(folder):
            if (count := count + 1) > MAX_ENTRIES:
                raise SodlabError(f"{root} holds more than {MAX_ENTRIES:,} files. Check the path.")
            try:
                if entry.is_dir() and entry.is_symlink():
                    linked.append((f"{prefix}{entry.name}/", os.path.realpath(entry)))
                elif entry.is_dir():
                    plain.append((f"{prefix}{entry.name}/", entry.path))
                elif entry.is_file() or stat.S_ISREG(entry.stat().st_mode):
                    yield prefix + entry.name
            except OSError as error:
                # A link to nothing stands for a lost file, which its reader will name.
                if error.errno != errno.ELOOP:
                    yield prefix + entry.name
        # Links wait for all plain folders, and the order is the same on every file system.
        pending.extendleft(sorted(plain, reverse=True))
        pending.extend(sorted(linked))


def _entries(folder: str) -> Iterator[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            yield from (entry for entry in entries if not is_hidden(entry.name))
    except OSError as error:
        raise SodlabError(f"{folder} cannot be listed: {error.strerror}.") from error
