"""Telling what `train` would do with a run's settings, without doing it."""

from typing import Literal, NamedTuple

from sodlab.config.settings import Settings
from sodlab.config.staleness import staleness
from sodlab.engine.attempts import reason_to_start_over
from sodlab.engine.data import RunData, data_key
from sodlab.engine.opening import locate
from sodlab.engine.run import Run
from sodlab.errors import SodlabError
from sodlab.runs.folder import RunFolder
from sodlab.studies.jobs import Job

State = Literal["new", "resumable", "stale", "running", "unscored", "finished"]


class Plan(NamedTuple):
    """What a job would find.

    Attributes:
        run: Its checked settings.
        folder: Where its run lies, or would begin.
        state: A `finished` job has nothing to do, and an `unscored` one nothing to train.
        updates_left: How many it would train.
        reason: Why the folder's content would be archived, if it would.
    """

    run: Run
    folder: RunFolder
    state: State
    updates_left: int = 0
    reason: str | None = None


class Planner:
    """Plans any number of jobs, and checks each set only once.

    Args:
        checks_hardware: False where the jobs will run on other machines.
        read_only: Whether even the cache of file checks stays as it is.
    """

    def __init__(self, *, checks_hardware: bool = True, read_only: bool = False) -> None:
        self._checks_hardware, self._is_read_only = checks_hardware, read_only
        self._data: dict[str, RunData | SodlabError] = {}

    def plan(self, settings: Settings, job: Job) -> Plan:
        """Return what the job would find, or raise the error with which it would be refused."""
        run = Run(settings, job, self._data_of)
        if self._checks_hardware:
            run.checked_device()
        place, wanted = locate(run)
        folder, total = place.folder, run.datamodule.planned_updates
        record = folder.record() if folder.has_record() else None
        left = record.total_updates - record.updates if record else total
        if record and folder.is_locked() and not settings.fresh:
            return Plan(run, folder, "running", left)
        if not record and folder.checkpoint_file("last").exists() and not settings.fresh:
            return Plan(run, folder, "resumable", left)  # from the record in that checkpoint

        reason = reason_to_start_over(folder, settings, run.code, job.launch)
        if reason or not (record and folder.has_work()):
            run.refuse_unfair_start()
            is_stale = record and reason and reason == staleness(record, settings, run.code)
            return Plan(run, wanted.folder, "stale" if is_stale else "new", total, reason)
        if record.status != "finished":
            return Plan(run, folder, "resumable", left)
        return Plan(run, folder, "unscored" if _has_loose_ends(run, folder) else "finished")

    def _data_of(self, settings: Settings) -> RunData:
        key = data_key(settings)
        if key not in self._data:
            try:
                self._data[key] = RunData(settings, read_only=self._is_read_only)
            except SodlabError as error:
                self._data[key] = error
        if isinstance(data := self._data[key], SodlabError):
            raise data
        return data


def _has_loose_ends(run: Run, folder: RunFolder) -> bool:
    """Say whether a finished run lacks a result or a count, or is to adopt today's code."""
    record, test_sets = folder.record(), run.data.test_sets
    if staleness(record, run.settings, run.code) or (run.code and record.user_code is None):
        return True
    # Reading every run's weights would take longer than all the rest of a plan.
    checkpoint = folder.checkpoint_file(run.settings.checkpoint)
    is_touched = checkpoint.exists() and checkpoint.stat().st_mtime > folder.recorded_at()
    pipelines = [None, run.pipeline] if run.pipeline else [None]
    every = (run.results(folder, pipeline, verifies=is_touched) for pipeline in pipelines)
    return any(results.unscored(test_sets) or results.uncounted(test_sets) for results in every)
