"""Digests that follow the content of files, and not their place."""

import hashlib
import json
from pathlib import Path

from sodlab.data.io.listing import list_pictures
from sodlab.data.io.pictures import check_file_size
from sodlab.data.threads import map_in_threads


def fingerprint_of(content: object) -> str:
    """Return the SHA-256 of plain data, whatever the order of its mappings' keys."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def file_fingerprint(path: Path) -> str:
    """Return a file's SHA-256."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def picture_fingerprint(path: Path) -> str:
    """Return the SHA-256 of a file, unless that is too large to be a picture."""
    check_file_size(path)
    return file_fingerprint(path)


def pictures_fingerprint(folder: Path) -> str:
    """Return a digest of the names and content of the pictures below a folder."""
    names = sorted(list_pictures(folder))
    digests = list(map_in_threads(picture_fingerprint, (folder / name for name in names)))
    return fingerprint_of([names, digests])
