"""What `sodlab prune` leaves in the place of what it frees, so that no hash changes.

A checkpoint enters other runs' hashes by the digest of its file. A deleted one leaves that digest
in `pruned.json`. One that lost its optimizer state carries it in its zip comment, and so anywhere.
"""

import hashlib
import os
import re
from pathlib import Path

from pydantic import BaseModel

from sodlab.data.io.fingerprints import file_fingerprint
from sodlab.errors import SodlabError
from sodlab.runs.documents import read_document, write_document
from sodlab.runs.folder import RunFolder

_NOTE = "pruned.json"
_MARK = re.compile(rb"sodlab-pruned ([0-9a-f]{64}) ([0-9a-f]{64})")
_MARK_LENGTH = len("sodlab-pruned") + 2 * 65
_CHUNK = 1 << 20


class PrunedNote(BaseModel):
    """The `checkpoint_fingerprint` of each `deleted` file of a run, by its name."""

    deleted: dict[str, str] = {}


def note_deletion(file: Path) -> None:
    """Record that a checkpoint is about to be deleted."""
    deleted = _deleted(file.parent) | {file.name: checkpoint_fingerprint(file)}
    write_document(file.with_name(_NOTE), PrunedNote(deleted=deleted))


def is_deleted(file: Path) -> bool:
    """Say whether a checkpoint is missing because it was pruned."""
    return not file.exists() and file.name in _deleted(file.parent)


def refuse_deleted(file: Path) -> None:
    """Stop a command that needs a checkpoint which was pruned."""
    if is_deleted(file):
        raise SodlabError(
            f"The weights in {file} were pruned. Restore the file from a copy, or train the run "
            "anew by adding fresh=true to its command."
        )


def is_pruned(run: RunFolder) -> bool:
    """Say whether pruning has freed anything of a run."""
    files = (run.checkpoint_file("best"), run.checkpoint_file("last"))
    return any(is_deleted(file) or (file.is_file() and _mark(file)) for file in files)


def marked(archive: bytes, fingerprint: str) -> bytes:
    """Return a zip archive without a comment with one that names the file which it replaces."""
    body = archive[:-2] + _MARK_LENGTH.to_bytes(2, "little")  # an archive ends in that length
    return body + f"sodlab-pruned {fingerprint} {hashlib.sha256(body).hexdigest()}".encode()


def checkpoint_fingerprint(file: Path) -> str:
    """Return the SHA-256 of a file, as it was before any pruning."""
    if is_deleted(file):
        return _deleted(file.parent)[file.name]
    if mark := _mark(file):
        digest, left = hashlib.sha256(), file.stat().st_size - _MARK_LENGTH
        with file.open("rb") as content:
            while chunk := content.read(min(left, _CHUNK)):
                digest.update(chunk)
                left -= len(chunk)
        if digest.hexdigest() == mark[2].decode():  # or else it has been edited since
            return mark[1].decode()
    return file_fingerprint(file)


def _deleted(folder: Path) -> dict[str, str]:
    note = folder / _NOTE
    return read_document(note, PrunedNote).deleted if note.exists() else {}


def _mark(file: Path) -> re.Match[bytes] | None:
    with file.open("rb") as content:
        content.seek(max(os.fstat(content.fileno()).st_size - _MARK_LENGTH, 0))
        return _MARK.fullmatch(content.read(_MARK_LENGTH))
