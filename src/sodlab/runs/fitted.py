"""The files of a fitted baseline. `docs/fitted.md` describes them."""

from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from pydantic import BaseModel

from sodlab.atomic import write_atomically
from sodlab.data.io.fingerprints import fingerprint_of
from sodlab.data.io.scales import Scale
from sodlab.errors import SodlabError
from sodlab.runs.documents import read_document, remedy_for, write_document
from sodlab.runs.model_folder import ModelFolder, present, read_tensors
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


class FittedFolder(ModelFolder):
    """A folder that `sodlab fit-baseline` writes. Its results lie in it, as a run's do."""

    mark = _MARK

    @property
    def files(self) -> tuple[Path, Path]:
        return self.record_file, self.arrays_file

    @property
    def record_file(self) -> Path:
        return self.path / "fitted_baseline.json"

    @property
    def arrays_file(self) -> Path:
        return self.path / "fitted_baseline.safetensors"

    def record(self) -> FittedRecord:
        return read_document(present(self.record_file, remedy_for(self.record_file)), FittedRecord)

    def arrays(self, record: FittedRecord) -> dict[str, np.ndarray]:
        """Read the record's arrays, which are still a stranger's data."""
        file, digest = self.arrays_file, record.arrays_sha256
        return read_tensors(file, digest, safetensors.numpy.load, _MOST_BYTES, remedy_for(file))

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
