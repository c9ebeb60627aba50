"""Finding the pictures below a folder."""

import os
import unicodedata
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from sodlab.data.pictures import EXTENSIONS
from sodlab.errors import SodlabError


def list_pictures(
    folder: Path,
    pattern: str = "*",
    *,
    without: Path | None = None,
    extensions: tuple[str, ...] = EXTENSIONS,
) -> list[str]:
    """Return the sorted POSIX paths, relative to `folder`, of the pictures at any depth.

    Hidden files, and files of other types, are passed over.

    Args:
        folder: Where to look.
        pattern: A shell pattern for the relative path, in which `*` also crosses folders.
        without: A subfolder to leave out.
        extensions: The types to list, in lower case.
    """
    visited = {folder.resolve()} | ({without.resolve()} if without else set())
    wanted = comparable(pattern)
    return sorted(
        file
        for file in _walk(folder, "", visited)
        if file.lower().endswith(extensions)
        and (pattern == "*" or fnmatchcase(comparable(file), wanted))
    )


def comparable(name: str) -> str:
    """Return a name without what file systems change: letter case and the form of accents."""
    return unicodedata.normalize("NFC", name).casefold()


def stem_of(file: str) -> str:
    """Return a listed path without its extension."""
    return file.rpartition(".")[0]


def is_hidden(name: str) -> bool:
    """Say whether a file or folder belongs to the operating system or an archiver."""
    return name.startswith(".") or name in ("__MACOSX", "@eaDir")


def _walk(folder: Path, prefix: str, ancestors: set[Path]) -> Iterator[str]:
    try:
        entries = list(os.scandir(folder))
    except OSError as error:
        raise SodlabError(f"{folder} cannot be listed: {error.strerror}.") from error
    for entry in entries:
        if is_hidden(entry.name):
            continue
        if not entry.is_dir():
            yield prefix + entry.name
        elif (real := Path(entry.path).resolve()) not in ancestors:  # links can form a loop
            yield from _walk(real, f"{prefix}{entry.name}/", ancestors | {real})
