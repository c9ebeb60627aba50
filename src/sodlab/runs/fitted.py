"""The files of a fitted baseline. `docs/fitted.md` describes them."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from pydantic import BaseModel

from sodlab.atomic import write_atomically
from sodlab.data.io.fingerprints import fingerprint_of
from sodlab.data.io.scales import Scale
from sodlab.errors import SodlabError, first_line
from sodlab.runs.documents import damaged, read_document, remedy_for, write_document
from sodlab.runs.limits import check_file
from sodlab.runs.published import is_marked
from sodlab.runs.record import Holdout

_MARK = "sodlab_baseline"
_MOST_BYTES = 2_000_000_000


class FittedRecord(BaseModel, frozen=True):
    """What a fitted baseline's JSON file holds.

    Attributes:
        sodlab_baseline: The method. This key starts both files, by which either marks its folder.
        options: The method's own settings.
        image_scale: On which it reads images of more than 8 bits.
        arrays_sha256: Of the file with what it has learnt.
        config: The settings that chose its training images and test sets.
        data_fingerprint: The training set's.
        val_fingerprint: That of the `val_set`.
        holdout: How it departs from the plain split.
        versions: Of the libraries that fitted it.
    """

    sodlab_baseline: str
    options: dict[str, Any]
    image_scale: Scale
    arrays_sha256: str
    config: dict[str, Any]
    data_fingerprint: str
    val_fingerprint: str | None
    holdout: Holdout
    versions: dict[str, str]

    @property
    def identity(self) -> str:
        """The digest of all that decides a map."""
        parts = self.sodlab_baseline, self.options, self.image_scale, self.arrays_sha256
        return fingerprint_of(parts)


@dataclass(frozen=True)
class FittedFolder:
    """A folder that `sodlab fit-baseline` writes. Its results lie in it, as a run's do."""

    path: Path

    @classmethod
    def at(cls, path: Path) -> "FittedFolder | None":
        """Return the fitted baseline that a path means: its folder, or one of its two files."""
        folder = cls(path if path.is_dir() else path.parent)
        files = folder.record_file, folder.arrays_file
        is_meant = path in (folder.path, *files)
        return folder if is_meant and any(is_marked(file, _MARK) for file in files) else None

    @property
    def record_file(self) -> Path:
        return self.path / "fitted_baseline.json"

    @property
    def arrays_file(self) -> Path:
        return self.path / "fitted_baseline.safetensors"

    def record(self) -> FittedRecord:
        return read_document(_present(self.record_file), FittedRecord)

    def arrays(self, record: FittedRecord) -> dict[str, np.ndarray]:
        """Read the record's arrays, which are still a stranger's data."""
        file = _present(self.arrays_file)
        check_file(file, _MOST_BYTES, remedy_for(file))
        if hashlib.sha256(content := file.read_bytes()).hexdigest() != record.arrays_sha256:
            raise damaged(file, "it is not the one that was fitted")
        try:
            return safetensors.numpy.load(content)
        except MemoryError:
            raise
        except Exception as error:  # the library's own, or NumPy's for an odd type or shape
            raise damaged(file, first_line(error)) from error

    def write(self, record: FittedRecord, packed_arrays: bytes) -> None:
        write_atomically(self.arrays_file, packed_arrays)
        write_document(self.record_file, record)


def pack(arrays: dict[str, np.ndarray], method: str) -> bytes:
    """Return the content of an `arrays_file`. Equal arrays give equal bytes."""
    dense = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    if len(content := safetensors.numpy.save(dense, {_MARK: method})) > _MOST_BYTES:
        raise SodlabError(
            f"What {method} has learnt takes more than {_MOST_BYTES:,} bytes, which no command "
            "would load. Fit a smaller one."
        )
    return content


def _present(file: Path) -> Path:
    if not file.exists():
        raise SodlabError(f"{file} is missing. {remedy_for(file)}")
    return file
