"""The files of one run. `docs/runs.md` describes them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout
from pydantic import BaseModel

from sodlab.atomic import remove_partial_files
from sodlab.errors import SodlabError
from sodlab.runs.documents import read_document, write_document
from sodlab.runs.results import result_files

# The loader workers of a killed run hold its lock until they notice, which takes five seconds.
_LOCK_WAIT_SECONDS = 15


class RunRecord(BaseModel):
    """The content of `run.json`."""

    status: Literal["running", "interrupted", "failed", "finished"]
    error: str | None = None
    updates: int
    total_updates: int
    precision: str
    tracker_id: str
    data_fingerprint: str
    imported_sha256: str | None = None  # of the file that `import-weights` made this run from
    code_fingerprint: str
    commit: str | None
    versions: dict[str, str]


@dataclass(frozen=True)
class RunFolder:
    """One seed of one config."""

    path: Path

    @classmethod
    def of(cls, study: Path, label: str, identity_hash: str, seed: int) -> "RunFolder":
        """Return the folder of a run. The hash finds it again, even under another label."""
        variant = min(study.glob(f"*-{identity_hash}"), default=study / f"{label}-{identity_hash}")
        return cls(variant / f"seed{seed}")

    @classmethod
    def existing(cls, path: Path) -> "RunFolder":
        """Return the run at a path that the user gave."""
        folder = cls(path)
        if not folder.has_record():
            below = min(path.glob("seed*/run.json"), default=None)
            example = below.parent if below else "outputs/<study>/<label>-<hash>/seed0"
            raise SodlabError(f"{path} is not a run folder. Give one such as {example}.")
        folder.record()  # refuses a newer format
        return folder

    @property
    def config_file(self) -> Path:
        return self.path / "config.yaml"

    @property
    def history_file(self) -> Path:
        return self.path / "history.csv"

    def checkpoint_file(self, which: Literal["best", "last"]) -> Path:
        return self.path / "checkpoints" / f"{which}.ckpt"

    def result_file(self, test_set: str) -> Path:
        return self.path / "results" / f"{test_set}.json"

    def maps_folder(self, test_set: str) -> Path:
        return self.path / "maps" / test_set

    def has_record(self) -> bool:
        return self._record_file.is_file()

    def record(self) -> RunRecord:
        return read_document(self._record_file, RunRecord)

    def write_record(self, record: RunRecord) -> None:
        write_document(self._record_file, record)

    def update_record(self, **changes: Any) -> None:
        self.write_record(self.record().model_copy(update=changes))

    def supersede_result(self, test_set: str) -> Path:
        """Move a result out of the way of a new one, and return where it went."""
        shelves = (self.path / "results" / "superseded" / str(number) for number in count(1))
        shelf = next(shelf for shelf in shelves if not shelf.exists())
        shelf.mkdir(parents=True)
        for file in filter(Path.exists, result_files(self.result_file(test_set))):
            file.rename(shelf / file.name)
        return shelf

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other processes out of the folder. The lock dies with its process."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(self.path / ".lock").acquire(timeout=_LOCK_WAIT_SECONDS)
        except Timeout:
            raise SodlabError(
                f"Another process is working in {self.path}. Wait for it to end, or stop it."
            ) from None
        with held:
            remove_partial_files(self.path)
            yield

    @property
    def _record_file(self) -> Path:
        return self.path / "run.json"
