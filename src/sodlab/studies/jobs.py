"""The record of a study's sweeps: a file per job, in the study's `.jobs` folder.

A job's file is named after its overrides, so a repeated launch replaces it and any other adds to
the record. It names its run by a relative path, so the study can be moved.
"""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from pydantic import BaseModel, Field, field_validator

from sodlab.atomic import given_folder
from sodlab.errors import SodlabError, lines_of
from sodlab.runs.documents import read_document, write_document
from sodlab.runs.folder import RunFolder, walk_study
from sodlab.runs.record import Origin
from sodlab.waiting import is_locked

_FOLDER = ".jobs"
_POLICY_KEYS = ("augment", "inpainter")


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


class Job(BaseModel, frozen=True):
    """What a launch tells a run, beside its settings.

    Attributes:
        launch: Names the command, so that a requeued job is not started over.
        origin: Its choices and overrides.
        file: Its record, if it is a job of a sweep.
        is_prerequisite: Whether another run's policy has asked for it.
    """

    launch: str | None = None
    origin: Origin | None = None
    file: JobFile | None = None
    is_prerequisite: bool = False

    def record_run(self, folder: RunFolder) -> None:
        """Note in the sweep's record where the run has begun."""
        if self.file and folder.path.is_relative_to(self.file.study):
            self._update(run=folder.path.relative_to(self.file.study).as_posix(), refusal=None)

    def record_refusal(self, error: BaseException) -> None:
        """Note in the sweep's record why the run cannot begin."""
        self._update(refusal=" ".join(lines_of(error)))

    def prerequisite(self, policy: str) -> "Job":
        """Return the job of the run that differs from this one only in its policy."""
        origin = self.origin
        if origin:
            kept = {k: v for k, v in origin.overrides.items() if not k.startswith(_POLICY_KEYS)}
            origin = Origin(
                choices={k: v for k, v in origin.choices.items() if k != "inpainter"}
                | {"augment": policy},
                overrides=kept | {"augment": policy},
                swept=[key for key in origin.swept if key in (*kept, "augment")],
                launched_at=origin.launched_at,
            )
        return Job(launch=self.launch, origin=origin, is_prerequisite=True)

    def _update(self, **changes: str | None) -> None:
        # A record that is lost or damaged must not cost a run, nor bring a deleted study back.
        if self.file:
            with suppress(OSError, SodlabError), given_folder(self.file.study):
                self.file.write(self.file.read().model_copy(update=changes))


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
