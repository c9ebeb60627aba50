"""Writing files so that they appear whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

_PARTIAL = ".partial"


@contextmanager
def open_atomically(path: Path) -> Iterator[BinaryIO]:
    """Yield a file that replaces `path` once the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # A sibling, because a rename is atomic only within one file system.
    partial = path.with_name(f".{secrets.token_hex(8)}{_PARTIAL}")
    try:
        with partial.open("wb") as file:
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


def write_atomically(path: Path, text: str) -> None:
    """Replace `path` with UTF-8 text."""
    with open_atomically(path) as file:
        # A file name that is not UTF-8 reaches Python as surrogates; write its bytes back.
        file.write(text.encode(errors="surrogateescape"))


def remove_partial_files(folder: Path) -> None:
    """Delete what killed writers left below a folder that nobody is writing to."""
    for partial in folder.rglob(f".*{_PARTIAL}"):
        partial.unlink()
