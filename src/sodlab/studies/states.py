"""The states that a run's own record cannot tell: stale, and queued again by a later launch."""

from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

from sodlab.config.staleness import staleness
from sodlab.config.user_code import digest_from_source, trained_targets
from sodlab.runs.record import RunRecord
from sodlab.studies.entries import Entry
from sodlab.studies.jobs import is_launch_alive
from sodlab.studies.runs import StoredRun


def settle_states(entries: Iterable[Entry]) -> None:
    """Update each entry's state from today's code, and from the launches that still run."""
    digest, is_alive = cache(digest_from_source), cache(_is_alive)
    for entry in entries:
        entry.is_launched = any(is_alive(job.file.study, job.record.launch) for job in entry.jobs)
        if entry.run:
            _mark_if_stale(entry, entry.run, digest)
            _apply_latest_job(entry, entry.run.record, is_alive)


def _mark_if_stale(entry: Entry, run: StoredRun, digest: Callable[[str], str | None]) -> None:
    record = run.record
    if record.imported_sha256:
        return
    targets = record.user_code or [
        target
        for target in (trained_targets(run.settings) if record.trusted_code else ())
        if target.partition(".")[0] in record.trusted_code
    ]
    code = {target: found for target in targets if (found := digest(target))}
    if reason := staleness(record, run.config, code):
        entry.state = "stale" if entry.state == "finished" else entry.state
        entry.cause = entry.cause or f"It is stale, as {reason}."


def _apply_latest_job(
    entry: Entry, record: RunRecord, is_alive: Callable[[Path, str], bool]
) -> None:
    """Show that a launch after the run's own was refused, or has queued the run again."""
    if not entry.jobs or entry.state == "running":
        return
    file, job = entry.jobs[-1]
    if job.launch in (record.launch, record.resumed_by):
        return
    config = job.config or {}
    is_done = entry.state == "finished" or (entry.state, config.get("stale")) == ("stale", "keep")
    if job.refusal:
        entry.cause = job.refusal
    elif is_alive(file.study, job.launch) and (config.get("fresh") or not is_done):
        entry.state, entry.cause = "queued", ""


def _is_alive(study: Path, launch: str) -> bool:
    try:
        return is_launch_alive(study, launch)
    except OSError:  # another user's folder
        return True
