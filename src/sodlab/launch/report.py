"""What a launch prints: its plan, and its summary."""

import os
import shlex
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from rich.filesize import decimal

from sodlab.config.settings import Settings
from sodlab.config.text import read_settings
from sodlab.console import log, print_table, show
from sodlab.errors import SodlabError, lines_of, some_of
from sodlab.launch.jobs import LaunchedJob
from sodlab.runs.folder import runs_below
from sodlab.runs.record import RunRecord
from sodlab.studies.pace import Pace, describe_duration


def describe_job_count(count: int) -> str:
    """Return a text such as `1 job` or `12 jobs`."""
    return f"{count:,} job{'s' * (count != 1)}"


def describe_states(states: Iterable[str]) -> str:
    """Return a text such as `8 new, 4 finished`."""
    return ", ".join(f"{count} {state}" for state, count in Counter(states).items())


def log_refusals(jobs: Iterable[LaunchedJob]) -> None:
    """Print each cause of a refusal once, with the jobs that have it."""
    causes: dict[tuple[str, ...], list[str]] = {}
    for job in jobs:
        if job.refusal:
            causes.setdefault(tuple(lines_of(job.refusal)), []).append(job.name)
    for cause, names in causes.items():
        log(f"Refused: {some_of(names, separator='; ')}", *(f"  {line}" for line in cause))


def _print_jobs(jobs: Sequence[LaunchedJob], columns: dict[str, list[str]]) -> None:
    """Print a row per job: its swept values, the `columns`, and its run folder."""
    keys = list(dict.fromkeys(key for job in jobs for key in job.swept_values))
    rows = []
    for position, job in enumerate(jobs):
        folder = job.plan.folder.path if job.plan else None
        cells = [column[position] for column in columns.values()]
        values = [job.swept_values.get(key, "-") for key in keys]
        rows.append([*values, *cells, _short_path(folder)])
    header = [*keys, *columns, "run folder"]
    print_table(header, rows, labels=len(header))


def print_plan(jobs: Sequence[LaunchedJob], disk: Counter[str], at_once: int) -> None:
    """Print what each job would do, and what they would cost together."""
    plans = [job.plan if job.state != "refused" else None for job in jobs]
    updates = [f"{plan.updates_left:,}" if plan else "-" for plan in plans]
    states = [job.state + " (prerequisite)" * job.job.is_prerequisite for job in jobs]
    _print_jobs(jobs, {"state": states, "updates": updates})
    log_refusals(jobs)
    # Jobs that differ in nothing that is trained share a run.
    runs = {plan.folder: plan for plan in plans if plan}.values()
    for reason, count in Counter(plan.reason for plan in runs if plan.reason).items():
        show(f"To be archived and trained again, as {reason}: {count}.")
    show(f"{describe_job_count(len(jobs))}: {describe_states(job.state for job in jobs)}.")
    if not (left := [plan for plan in runs if plan.updates_left]):
        show("Nothing would be trained.")
        return

    show(f"Updates: {sum(plan.updates_left for plan in left):,}.")
    parts = ", ".join(f"{decimal(size)} for {use}" for use, size in disk.most_common() if size)
    place = next(path for path in left[0].folder.path.parents if path.exists())
    free = decimal(shutil.disk_usage(place).free)
    show(f"Disk: about {decimal(disk.total())} ({parts}), of {free} free.")
    pace = Pace(_timed_runs({job.study for job in jobs if job.study}))
    seconds = [pace.seconds(plan.run.settings, plan.updates_left) for plan in left]
    if known := [estimate for estimate in seconds if estimate is not None]:
        at_once = min(at_once, len(known))
        partly = f" for {len(known)} of the {len(left)} runs" * (len(known) < len(left))
        show(f"Time: {describe_duration(sum(known) / at_once)}{partly}, {at_once} at a time.")
    else:
        show("Time: unknown until a run of this size has trained in the study.")


def print_summary(jobs: Sequence[LaunchedJob], outcomes: list[str], seconds: float) -> None:
    """Print how each job of a sweep has ended, and raise an error unless all have finished."""
    _print_jobs(jobs, {"outcome": outcomes})
    took = describe_duration(seconds)
    show(f"{describe_job_count(len(jobs))} in {took}: {describe_states(outcomes)}.")
    is_fresh = any(job.settings and job.settings.fresh for job in jobs)
    studies = [job.study for job in jobs if job.study]
    place = shlex.quote(_short_path(Path(os.path.commonpath(studies)))) if studies else ""
    if all(outcome.startswith("finished") for outcome in outcomes):
        log(f"See the scores with `sodlab status {place}`, or `sodlab compare {place}`.")
        return
    raise SodlabError(
        "Not every job of the sweep finished. Each has printed its cause"
        f"{f', and `sodlab status {place}` repeats it' * bool(place)}. The same command does what "
        f"is left{' without fresh=true' * is_fresh}."
    )


def _timed_runs(studies: Iterable[Path]) -> Iterator[tuple[Settings, RunRecord]]:
    for run in (run for study in studies for run in runs_below(study)):
        with suppress(SodlabError, OSError):
            if (record := run.record()).training_seconds:
                yield read_settings(run.config_file), record


def _short_path(path: Path | None) -> str:
    """Return a path as the user can type it from here."""
    if path and path.is_relative_to(here := Path.cwd()):
        return str(path.relative_to(here))
    return str(path or "-")
