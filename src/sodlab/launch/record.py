"""Writing a launch's jobs into the record of their study."""

import json
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from sodlab.atomic import given_folder, remove
from sodlab.config.settings import INCIDENTAL_KEYS
from sodlab.data.io.fingerprints import fingerprint_of
from sodlab.errors import SodlabError, lines_of
from sodlab.launch.jobs import LaunchedJob
from sodlab.runs.record import Origin
from sodlab.studies.jobs import JobFile, JobRecord, is_launch_alive, jobs_of, launch_lock
from sodlab.waiting import wait_for_lock


@contextmanager
def recorded(jobs: Sequence[LaunchedJob], launch: str) -> Iterator[None]:
    """Record the jobs that are new to their study, and mark the launch as alive for the block."""
    studies = {job.study for job in jobs if job.study}
    with ExitStack() as held:
        for study in studies:
            held.enter_context(given_folder(study))
            held.callback(_remove_lock, study, launch)
            held.enter_context(wait_for_lock(launch_lock(study, launch), "launching"))
        for number, job in enumerate(jobs):
            # Faulty settings name no study, so such a job goes with the others.
            if home := job.study or (min(studies) if len(studies) == 1 else None):
                file = JobFile(home, _key(job))
                job.job = job.job.model_copy(update={"file": file})
                if not file.path.exists():
                    record_job(job, number)
        for study in studies:
            _forget_replaced_jobs(study, jobs)
        yield


def record_job(job: LaunchedJob, number: int) -> None:
    """Write down what is known of a job. One that was launched before keeps its first origin."""
    file, origin, plan = job.job.file, job.job.origin, job.plan
    if not (file and origin and job.job.launch):
        return
    run = total_updates = None
    with suppress(OSError, SodlabError):
        earlier = file.read()
        origin, run, total_updates = earlier.origin, earlier.run, earlier.total_updates
    if plan:
        run = plan.folder.path.relative_to(file.study).as_posix()
        total_updates = plan.run.datamodule.planned_updates
    record = JobRecord(
        launch=job.job.launch,
        number=number,
        origin=origin,
        # By way of pydantic's JSON, which has null for the NaN that is about to be refused.
        config=json.loads(job.settings.model_dump_json()) if job.settings else None,
        run=run,
        total_updates=total_updates,
        refusal=" ".join(lines_of(job.refusal)) if job.refusal else None,
    )
    file.write(record)


def _key(job: LaunchedJob) -> str:
    """Name a job's file, alike for commands that differ only in what is incidental."""
    origin = job.job.origin
    assert origin
    typed = {**origin.choices, **origin.overrides}
    deciding = {
        key: value for key, value in typed.items() if key.partition(".")[0] not in INCIDENTAL_KEYS
    }
    return fingerprint_of(sorted(deciding.items()))[:16]


def _forget_replaced_jobs(study: Path, jobs: Sequence[LaunchedJob]) -> None:
    """Drop what an ended launch never began, where this one has a job with its swept values.

    That is how a command looks that was stopped or refused, and then corrected.
    """
    own = {job.job.file for job in jobs}
    origins = [job.job.origin for job in jobs if job.job.origin]
    for file in set(jobs_of(study)) - own:
        with suppress(OSError, SodlabError):
            record = file.read()
            if file.run_of(record) or is_launch_alive(study, record.launch):
                continue
            if any(_repeats(origin, record.origin) for origin in origins):
                remove(file.path)
            _remove_lock(study, record.launch)


def _repeats(new: Origin, old: Origin) -> bool:
    return all(new.overrides.get(key) == old.overrides.get(key) for key in old.swept)


def _remove_lock(study: Path, launch: str) -> None:
    with suppress(OSError):
        remove(launch_lock(study, launch))
