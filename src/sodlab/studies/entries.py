"""Reading a study's runs and recorded jobs, and matching each job to its run."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from sodlab.config.identity import hash_in_name
from sodlab.config.settings import Settings, checked_settings
from sodlab.errors import SodlabError, describe
from sodlab.runs.folder import RunFolder, runs_below
from sodlab.runs.override_values import as_number
from sodlab.runs.pruning import is_pruned
from sodlab.runs.record import Origin, RunRecord
from sodlab.studies.arguments import config_key, flat_arguments, plain_key
from sodlab.studies.jobs import JobFile, JobRecord, jobs_below, jobs_of
from sodlab.studies.runs import StoredRun, read_run

STATES = (
    *("finished", "stale", "running", "queued", "interrupted", "dead", "failed", "refused"),
    "unreadable",
)


class RecordedJob(NamedTuple):
    """A job's `record`, and its `file`."""

    file: JobFile
    record: JobRecord

    @property
    def path(self) -> Path:
        """Its run's folder, begun or not, or else its own file."""
        return self.file.study / self.record.run if self.record.run else self.file.path


@dataclass
class Entry:
    """A run, or a job whose run has not begun.

    Attributes:
        path: The run's folder, begun or not. A job that has none yet has its own file.
        state: One of `STATES`.
        cause: Why it is stale, failed, refused or unreadable.
        run: The run, if it has begun and can be read.
        record: Its `run.json`, if that can be read.
        config: Its settings, unless they are faulty.
        jobs: The recorded jobs that lead to it, the latest last.
        is_launched: Whether the command of one of those is still running.
        is_pruned: Whether `sodlab prune` has freed any of it.
        label: Its variant's.
        factors: Its value of each of the study's factors that it has.
        kinds: The name of each of its components, such as `{"loss": "hybrid"}`.
    """

    path: Path
    state: str
    cause: str = ""
    run: StoredRun | None = None
    record: RunRecord | None = None
    config: Settings | None = None
    jobs: list[RecordedJob] = field(default_factory=list)
    is_launched: bool = False
    is_pruned: bool = False
    label: str = ""
    factors: dict[str, str] = field(default_factory=dict)
    kinds: dict[str, str] = field(default_factory=dict)

    @property
    def study(self) -> Path:
        """The real folder of its study: two levels up from a run, as from a job's file."""
        return self.path.resolve().parent.parent

    @property
    def origins(self) -> list[Origin]:
        """The command lines that led to it."""
        own = [self.record.origin] if self.record and self.record.origin else []
        return [*own, *(job.record.origin for job in self.jobs)]

    @property
    def seed(self) -> int | None:
        if self.config:
            return self.config.seed
        typed = as_number(self.settings.get("seed", ""))
        return typed if isinstance(typed, int) else self.record.seed if self.record else None

    @cached_property
    def settings(self) -> dict[str, str]:
        """Every setting as text, by its `plain_key`. A faulty job has only what was typed."""
        if not self.config:
            typed = [pair for origin in self.origins for pair in origin.overrides.items()]
            return {plain_key(key): value for key, value in typed}
        config = self.config.model_dump(mode="json")
        return {"test_sets": f"[{','.join(config['test_sets'])}]"} | dict(
            flat_arguments(config, "")
        )

    def key_of(self, typed: str) -> str:
        """Return what a key from a command line is called in `settings`."""
        return config_key(typed, vars(self.config)) if self.config else plain_key(typed)

    def value(self, key: str) -> str | None:
        """Return its value of a factor, a config group or a setting; `None` if it has none."""
        if key in self.factors or key in self.kinds:
            return self.factors.get(key) or self.kinds.get(key)
        if (value := self.settings.get(self.key_of(key))) is not None:
            return value
        # Such as `experiment`. An inpainter that its policy never uses is none of the run's.
        options = {origin.choices.get(key) for origin in self.origins}
        return options.pop() if len(options) == 1 and key != "inpainter" else None


def entries_below(path: Path) -> list[Entry]:
    """Return an entry for each run, each job without a run and each damaged file below a path."""
    if not path.is_dir():
        raise SodlabError(f"There is no folder {path}. Name a study, such as outputs/quickstart.")
    entries = list(map(_read_entry, runs_below(path)))
    inner = list(jobs_below(path))
    jobs, damaged = _read_jobs(inner)
    # A variant's or a run's folder has its jobs in the study above.
    real, known = path.resolve(), {file.study.resolve() for file in inner}
    outer = _jobs_in({*real.parents[:2], *(entry.study for entry in entries)} - known)
    below = [job for job in outer if job.record.run and job.path.is_relative_to(real)]
    entries += _attach_jobs(entries, [*jobs, *outer], [*jobs, *below]) + damaged
    if not entries:
        raise SodlabError(f"There is no run below {path}.")
    return entries


def entries_of(runs: Sequence[StoredRun]) -> list[Entry]:
    """Return an entry for each run that has been read already, with the jobs that led to it."""
    entries = list(map(_entry_of, runs))
    _attach_jobs(entries, _jobs_in({entry.study for entry in entries}), [])
    return entries


def _read_entry(folder: RunFolder) -> Entry:
    try:
        return _entry_of(read_run(folder))
    except (SodlabError, OSError) as error:
        entry = Entry(folder.path, "unreadable", describe(error))
    with suppress(SodlabError, OSError):
        entry.record = folder.record()
    return entry


def _entry_of(run: StoredRun) -> Entry:
    record, folder = run.record, run.folder
    entry = Entry(folder.path, record.status, record.error or "", run, record, run.config)
    # In another user's folder, the lock cannot be tried.
    with suppress(SodlabError, OSError):
        if record.status == "running" and not folder.is_locked():
            status = folder.record().status  # the run may have ended since
            entry.state = "dead" if status == "running" else status
        entry.is_pruned = is_pruned(folder)
    return entry


def _jobs_in(studies: Iterable[Path]) -> list[RecordedJob]:
    files: list[JobFile] = []
    for study in sorted(studies):
        with suppress(OSError):
            files += jobs_of(study)
    return _read_jobs(files)[0]


def _read_jobs(files: Iterable[JobFile]) -> tuple[list[RecordedJob], list[Entry]]:
    """Return the jobs in the order of their launches, and an entry for each damaged file."""
    jobs, damaged = [], []
    for file in files:
        try:
            jobs.append(RecordedJob(file, file.read()))
        except (SodlabError, OSError) as error:
            fault = describe(error).partition(" Restore it")[0]
            cause = f"{fault} Remove it. Repeating its sweep writes it anew."
            damaged.append(Entry(file.path, "unreadable", cause))
    return sorted(jobs, key=lambda job: job.record.origin.launched_at), damaged


def _attach_jobs(
    entries: Sequence[Entry], jobs: Sequence[RecordedJob], listed: Sequence[RecordedJob]
) -> list[Entry]:
    """Add each job to its run's entry. Return new entries for the `listed` jobs without a run."""
    by_place: dict[object, Entry] = {}
    for entry in entries:
        by_place[real := entry.path.resolve()] = entry
        if entry.run and entry.run.identity:  # which outlasts a renamed folder
            by_place.setdefault((real.parent.parent, entry.run.identity, entry.run.seed), entry)

    waiting, wanted = [], {job.file for job in listed}
    for job in jobs:
        real = job.path.resolve()
        renamed = real.parent.parent, hash_in_name(real), (job.record.config or {}).get("seed")
        found = by_place.get(real) or (isinstance(renamed[2], int) and by_place.get(renamed))
        if not found and job.file in wanted:
            found = by_place[real] = Entry(job.path, "queued")
            waiting.append(found)
        if found:
            found.jobs.append(job)
    for entry in waiting:
        record = entry.jobs[-1].record
        if record.refusal:
            entry.state, entry.cause = "refused", record.refusal
        with suppress(SodlabError):
            entry.config = checked_settings(record.config)
    return waiting
