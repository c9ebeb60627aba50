"""The one place where files are written, moved and deleted.

A file appears whole or not at all, and no link leads a write out of the folder that was given.
"""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import BinaryIO

from sodlab.errors import SodlabError

SUPERSEDED = "superseded"
"""The name of the folders that keep what has been replaced."""

_PARTIAL = ".partial"
_TOKEN_BYTES = 8
# Of the whole process, since a command writes from several threads.
_given_folders: list[Path] = []


@contextmanager
def given_folder(folder: Path) -> Iterator[None]:
    """Keep what is written below a folder within it. The folder itself may be a link."""
    _given_folders.append(absolute := folder.absolute())
    try:
        yield
    finally:
        _given_folders.remove(absolute)


def confined(path: Path) -> Path:
    """Return a path to write to, unless it is a link or lies behind one in a `given_folder`."""
    absolute = path.absolute()
    given = (folder for folder in _given_folders if folder in absolute.parents)
    place = max(given, key=lambda folder: len(folder.parts), default=absolute.parent)
    for part in absolute.relative_to(place).parts:
        if part == "..":
            raise SodlabError(f"{path} is not written, as its name leads out of {place}.")
        if (place := place / part).is_symlink():
            raise SodlabError(
                f"{place} is a link, and sodlab writes nothing through a link that it was not "
                "given. Move the link away, or give the command the link itself."
            )
    return path


@contextmanager
def open_atomically(path: Path) -> Iterator[BinaryIO]:
    """Yield a file that replaces `path` once the block ends without an error."""
    confined(path).parent.mkdir(parents=True, exist_ok=True)
    # A sibling, because a rename is atomic only within one file system.
    partial = path.with_name(f".{secrets.token_hex(_TOKEN_BYTES)}{_PARTIAL}")
    try:
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        if error.filename in (None, str(partial)):
            error.filename, error.filename2 = str(path), None
        raise
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, content: str | bytes) -> None:
    """Replace `path` with bytes, or with UTF-8 text."""
    with open_atomically(path) as file:
        file.write(encoded(content) if isinstance(content, str) else content)


def encoded(text: str) -> bytes:
    """Return UTF-8. A file name that is not UTF-8, and so came as surrogates, keeps its bytes."""
    return text.encode(errors="surrogateescape")


def remove(file: Path) -> None:
    """Delete a file, if it is there."""
    confined(file).unlink(missing_ok=True)


@contextmanager
def scratch_folder(folder: Path) -> Iterator[Path]:
    """Yield an empty folder, and delete it afterwards. The caller holds a lock on its name."""
    shutil.rmtree(confined(folder), ignore_errors=True)  # left by a process that was killed
    folder.mkdir(parents=True)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yield an empty folder that replaces `path`, or what it links to, if the block succeeds."""
    target = path.resolve()
    with scratch_folder(target.with_name(f"{_PARTIAL}-{secrets.token_hex(_TOKEN_BYTES)}")) as work:
        (new := work / "new").mkdir()
        yield new
        if target.exists():
            target.rename(work / "old")
        new.rename(target)


def move(source: Path, target: Path) -> None:
    """Move a file or a folder to where there is nothing, or an empty folder."""
    if confined(target).is_dir():
        target.rmdir()
    confined(source).rename(target)


def archive(paths: dict[str, Path], parent: Path) -> Path:
    """Move what exists of `paths` to a new folder in `parent/superseded`, and return that.

    Args:
        paths: Files or folders, by the relative path that each is to have there.
        parent: Where the archive is kept.
    """
    moved = {name: confined(path) for name, path in paths.items() if os.path.lexists(path)}
    folders = (parent / SUPERSEDED / str(number) for number in count(1))
    folder = confined(next(folder for folder in folders if not os.path.lexists(folder)))
    for name, path in moved.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.rename(folder / name)
    return folder


def remove_partial_files(folder: Path) -> None:
    """Delete what killed writers left below a folder that nobody is writing to."""
    for partial in folder.rglob(f".{'[0-9a-f]' * 2 * _TOKEN_BYTES}{_PARTIAL}"):
        partial.unlink()
