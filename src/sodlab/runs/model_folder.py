"""What the folders of a published model and of a fitted baseline share."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Self, TypeVar

from sodlab.errors import SodlabError, first_line
from sodlab.runs.limits import check_file

Tensors = TypeVar("Tensors")

_MARKED_BYTES = 100


@dataclass(frozen=True)
class ModelFolder(ABC):
    """A folder with a JSON file and a safetensors file, either of which tells what it is.

    Attributes:
        mark: The key at the start of both files.
    """

    path: Path
    mark: ClassVar[str]

    @classmethod
    def at(cls, path: Path) -> Self | None:
        """Return the model that a path means: its folder, or one of its two files."""
        folder = cls(path if path.is_dir() else path.parent)
        is_meant = path in (folder.path, *folder.files)
        return folder if is_meant and any(map(cls._is_marked, folder.files)) else None

    @property
    @abstractmethod
    def files(self) -> tuple[Path, Path]:
        """The JSON file, and the safetensors file."""

    @classmethod
    def _is_marked(cls, file: Path) -> bool:
        if not file.is_file():
            return False
        with file.open("rb") as stream:
            return f'"{cls.mark}"'.encode() in stream.read(_MARKED_BYTES)


def present(file: Path, remedy: str) -> Path:
    """Return a file that a model needs, or say that it is missing."""
    if not file.exists():
        raise SodlabError(f"{file} is missing. {remedy}")
    return file


def read_tensors(
    file: Path, sha256: str, load: Callable[[bytes], Tensors], most_bytes: int, remedy: str
) -> Tensors:
    """Load a safetensors file, if it has the digest that its JSON file gives."""
    check_file(present(file, remedy), most_bytes, remedy)
    if hashlib.sha256(content := file.read_bytes()).hexdigest() != sha256:
        raise SodlabError(f"{file} is damaged, or is not the one that was saved. {remedy}")
    try:
        return load(content)
    except MemoryError:
        raise
    except Exception as error:  # the library's own, or torch's or NumPy's for an odd type or shape
        raise SodlabError(f"{file} is damaged ({first_line(error)}). {remedy}") from error
