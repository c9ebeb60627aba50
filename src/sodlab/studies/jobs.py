"""The record of a study's sweeps: a file per job, in the study's `.jobs` folder.

A job's file is named after its overrides, so a repeated launch replaces it and any other adds to
the record. It names its run by a relative path, so the study can be moved.
"""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from pydantic import BaseModel, Field, field_validator

from sodlab.runs.documents import read_document, write_document
from sodlab.runs.folder import RunFolder, walk_study
from sodlab.runs.record import Origin
from sodlab.waiting import is_locked

_FOLDER = ".jobs"


class JobRecord(BaseModel):
    """One job of a sweep, from its launch on.

    Attributes:
        launch: The name of the last command that launched it.
        number: Its place in that sweep, from 0.
        origin: Its choices and overrides.
        config: Its resolved settings, unless they are faulty.
        run: Its run folder, from the study's, once that is known. It need not exist yet.
        total_updates: Its planned length.
        refusal: Why it cannot begin.
    """

    launch: str = Field(pattern=r"^\w+$")
    number: int
    origin: Origin
    config: dict[str, Any] | None = None
    run: str | None = None
    total_updates: int | None = None
    refusal: str | None = None

    @field_validator("run")
    @classmethod
    def _stay_in_study(cls, run: str | None) -> str | None:
        if run and (PurePosixPath(run).is_absolute() or ".." in PurePosixPath(run).parts):
            raise ValueError("it leads out of the study")
        return run


class JobFile(NamedTuple):
    """Where a job's record lies: in a `study`, under a `key`."""

    study: Path
    key: str

    @property
    def path(self) -> Path:
        return self.study / _FOLDER / f"{self.key}.json"

    def read(self) -> JobRecord:
        return read_document(self.path, JobRecord)

    def write(self, record: JobRecord) -> None:
        write_document(self.path, record)

    def run_of(self, record: JobRecord) -> RunFolder | None:
        """Return the job's run, if that has begun."""
        folder = RunFolder(self.study / record.run) if record.run else None
        return folder if folder and folder.has_record() else None


def jobs_of(study: Path) -> list[JobFile]:
    """Return the recorded jobs of one study. One from before there were records has none."""
    return [JobFile(study, file.stem) for file in sorted((study / _FOLDER).glob("[!.]*.json"))]


def jobs_below(path: Path) -> Iterator[JobFile]:
    """Yield the recorded jobs of every study at or below a path."""
    for place, _, _ in walk_study(path):
        yield from jobs_of(place)


def launch_lock(study: Path, launch: str) -> Path:
    """Return the file that a launch holds locked for as long as its command runs."""
    return study / _FOLDER / f".{launch}.lock"


def is_launch_alive(study: Path, launch: str) -> bool:
    """Say whether the command of a launch is still running."""
    return is_locked(launch_lock(study, launch))
