"""Checksums within output files, so that a command replaces only what it wrote and nobody edited.

A seal names the command and the digest of the rest of the file, where the format has room for it.
"""

import hashlib
import zlib
from collections.abc import Sequence
from pathlib import Path

from sodlab.atomic import confined
from sodlab.errors import SodlabError, some_of

_LARGEST_FILE = 2**31
_START = b"sodlab "
_LONGEST_END = 256
_PNG_END = 12  # the bytes of the chunk that must come last


def add_seal(content: bytes, suffix: str, command: str) -> bytes:
    """Return the content of a `.png`, `.pdf`, `.svg`, `.html`, `.md` or `.onnx` file, sealed."""
    text = _START + f"{command} {hashlib.sha256(content).hexdigest()}".encode()
    match suffix.lower():
        case ".png":
            chunk = b"tEXtComment\0" + text
            seal = (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4)
            return content[:-_PNG_END] + seal + content[-_PNG_END:]
        case ".pdf":
            return content + b"%" + text + b"\n"
        case ".onnx":
            # Protobuf takes fields in any order. This is the sixth, `doc_string`.
            return content + bytes([6 << 3 | 2, len(text)]) + text
    return content + b"<!-- " + text + b" -->\n"


def is_sealed(path: Path, command: str) -> bool:
    """Say whether a file is just as the command wrote it."""
    if not path.is_file() or path.stat().st_size > _LARGEST_FILE:
        return False
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - _LONGEST_END, 0))
        if _START + command.encode() not in file.read():
            return False  # without reading all of a stranger's file
    content = path.read_bytes()
    end = len(content) - _PNG_END * (path.suffix.lower() == ".png")
    start = end - len(add_seal(b"", path.suffix, command))
    return add_seal(content[:start] + content[end:], path.suffix, command) == content


def refuse_to_replace(path: Path, command: str) -> None:
    """Raise if `path` exists and is anything but the command's own unedited file."""
    if confined(path).exists() and not is_sealed(path, command):
        raise foreign_files_error([path], command)


def foreign_files_error(paths: Sequence[Path], command: str) -> SodlabError:
    """Return the error for existing files that a command must not replace."""
    return SodlabError(
        f"{some_of(paths)} is not from `sodlab {command}`, or has been edited, so it is not "
        "replaced. Move it away, or change --out."
    )
