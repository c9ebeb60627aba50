"""`sodlab status`: where the runs and jobs below a folder stand, for people and for scripts."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import starmap
from pathlib import Path
from statistics import median
from typing import Any

from sodlab.console import print_table, show, warn
from sodlab.errors import some_of
from sodlab.metrics.names import FAMILIES, KNOWN_SCORES, select_scores
from sodlab.runs.results import Result
from sodlab.runs.score_table import F_FAMILY
from sodlab.studies.entries import STATES, Entry
from sodlab.studies.listing import Listing, list_each_study
from sodlab.studies.pace import Pace, describe_duration
from sodlab.studies.postprocessing import PostProcessingLabels, with_postprocessing
from sodlab.studies.runs import RunResult
from sodlab.studies.table import mixtures, typed_values
from sodlab.studies.where import Where

_LONGEST_CAUSE = 1000
_LONGEST_VALUE = 60
_TO_COME = ("running", "queued")


def print_status(path: Path, where: Where, score: str | None, *, as_json: bool) -> None:
    """Print a table per study, then the cause of each fault, the time left and a count per state.

    Args:
        path: A study, a run, or any folder above.
        where: Chooses the rows.
        score: The one that is shown for each test set; by default, the set's primary one.
        as_json: Whether to print one JSON object instead, with every score.
    """
    if score is not None:
        select_scores([score], KNOWN_SCORES)
    whole = list_each_study(path)
    every = [entry for listing in whole.values() for entry in listing.entries]
    factors = [key for listing in whole.values() for key in listing.factors]
    entries = where.matching(every, factors)
    chosen = {entry.path for entry in entries}
    studies = {
        study: listing._replace(entries=own)
        for study, listing in whole.items()
        if (own := [entry for entry in listing.entries if entry.path in chosen])
    }
    labels = {study: PostProcessingLabels.of(listing) for study, listing in whole.items()}
    done = sum(entry.state == "finished" for entry in entries)
    seconds = _seconds_left(entries, every)
    if as_json:
        runs = [run for study in studies for run in _as_json(studies[study], labels[study])]
        content = {"finished": done, "total": len(entries), "seconds_left": seconds, "runs": runs}
        show(*json.dumps(content, indent=2, allow_nan=False).split("\n"))
        return

    for study, listing in studies.items():
        if len(studies) > 1:
            show(str(study))
        _print_table(listing, labels[study], score)
        if len(studies) > 1:
            show()
    if families := {own.result.family for entry in entries for own in _clean_results(entry)}:
        primaries = [family.primary for family in FAMILIES if family in families]
        show(f"Test scores are {score or ' or '.join(primaries)}.")
    progress = f"{done} of {len(entries)}"
    progress += f", {describe_duration(seconds)} left" if seconds else " finished"
    is_under_way = any(entry.state in _TO_COME for entry in entries)
    show(*_causes(entries), *_advice(entries), *[progress] * is_under_way, _counts(entries))


def _print_table(listing: Listing, label_of: PostProcessingLabels, score: str | None) -> None:
    entries = listing.entries
    is_imported = any(entry.record and entry.record.imported_sha256 for entry in entries)
    has_labels = is_imported or not listing.factors
    shown = [own for entry in entries for own in _clean_results(entry)]
    sets = sorted({(own.set_name, label_of(own.result)) for own in shown})
    rows = []
    for entry in entries:
        record = entry.record
        results = {(s.set_name, label_of(s.result)): s.result for s in _clean_results(entry)}
        values = [*[entry.label] * has_labels, *map(entry.value, listing.factors)]
        best = [f"{name:.40} {value:.4f}" for name, value in record.best.items()] if record else []
        total = _total_updates(entry)
        rows.append(
            [
                *(_shortened(value or "-") for value in values),
                "-" if entry.seed is None else str(entry.seed),
                entry.state + ", pruned" * entry.is_pruned,
                f"{_updates_done(entry)}/{total}" if total else "-",
                some_of(best) or "-",
                *(_score_cell(results.get(name), score) for name in sets),
                str(entry.path) if _has_folder(entry) else "-",
            ]
        )
    header = [*["variant"] * has_labels, *listing.factors, "seed", "state", "updates"]
    header += ["best on validation", *starmap(with_postprocessing, sets), "folder"]
    print_table(header, rows, labels=len(header))
    for mixture in mixtures(shown):
        warn(mixture)
    if seen := sorted({own.set_name for own in shown if own.result.trained_on}):
        warn(f"Some runs were trained on images of {some_of(seen)}.")


def _as_json(listing: Listing, label_of: PostProcessingLabels) -> Iterator[dict[str, Any]]:
    entries = listing.entries
    values = {key: typed_values(entry.value(key) for entry in entries) for key in listing.factors}
    for place, entry in enumerate(entries):
        record = entry.record
        scores: dict[str, dict[str, dict[str, float]]] = defaultdict(dict)
        for own in _tested(entry):
            scores[label_of(own.result)][own.set_name] = own.result.scores
        yield {
            "path": str(entry.path) if _has_folder(entry) else None,
            "label": entry.label or None,
            "seed": entry.seed,
            "state": entry.state,
            "pruned": entry.is_pruned,
            "cause": entry.cause or None,
            "settings": {key: column[place] for key, column in values.items()},
            "updates": _updates_done(entry),
            "total_updates": _total_updates(entry),
            "stopped_by": record and record.stopped_by,
            "best": record.best if record else {},
            "scores": scores.pop("", {}),
            "postprocessed": scores,
            "started_at": record and record.started_at,
            "training_seconds": record and record.training_seconds,
            "job_files": [str(job.file.path) for job in entry.jobs],
            "launch_is_running": entry.is_launched,
        }


def _has_folder(entry: Entry) -> bool:
    return entry.path.is_dir()


def _tested(entry: Entry) -> list[RunResult]:
    """Return the results of the checkpoint that a run is tested with."""
    found = entry.run.results if entry.run and entry.state != "queued" else []
    return [own for own in found if not own.other_checkpoint]


def _clean_results(entry: Entry) -> list[RunResult]:
    return [own for own in _tested(entry) if not own.result.corruption]


def _score_cell(result: Result | None, score: str | None) -> str:
    if not result:
        return "-"
    score = score or result.family.primary
    if score not in result.scores or (result.hide_f and score in F_FAMILY):
        return "-"
    return f"{result.scores[score]:.4f}"


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_VALUE else f"{text[: _LONGEST_VALUE - 3]}..."


def _total_updates(entry: Entry) -> int | None:
    if entry.record:
        return entry.record.total_updates
    return next((job.record.total_updates for job in reversed(entry.jobs)), None)


def _updates_done(entry: Entry) -> int:
    """Count the saved updates. A finished run that is queued again starts over."""
    if not entry.record or (entry.state, entry.record.status) == ("queued", "finished"):
        return 0
    return entry.record.updates


def _seconds_left(entries: Sequence[Entry], every: Sequence[Entry]) -> float | None:
    """Estimate the running and queued entries, with as many side by side as there are now."""
    to_come = [entry for entry in entries if entry.state in _TO_COME and entry.config]
    if not to_come:
        return None
    pace = Pace((entry.config, entry.record) for entry in every if entry.config and entry.record)
    lengths = {entry.label: total for entry in every if (total := _total_updates(entry))}
    usual = round(median(lengths.values())) if lengths else 0
    estimates = []
    for entry in to_come:
        assert entry.config
        total = _total_updates(entry) or entry.config.max_updates or lengths.get(entry.label, usual)
        estimate = pace.seconds(entry.config, max(total - _updates_done(entry), 0))
        if estimate is None:
            return None
        estimates.append(estimate)
    running = sum(entry.state == "running" for entry in every)
    return max(sum(estimates) / max(running, 1), *estimates)


def _causes(entries: Sequence[Entry]) -> Iterator[str]:
    """Yield each cause once, after the runs and jobs that have it."""
    by_cause = defaultdict(list)
    for entry in entries:
        if entry.state == "unreadable":
            yield entry.cause
        elif entry.cause:
            by_cause[entry.cause[:_LONGEST_CAUSE]].append(_name(entry))
        elif entry.record and entry.record.stopped_by and entry.state == "finished":
            by_cause[f"stopped by {entry.record.stopped_by:.200}"].append(_name(entry))
        if entry.run and entry.run.foreign:
            files = some_of([own.file for own in entry.run.foreign])
            yield f"Not shown, as other weights than the run's gave them: {files}."
    for cause, names in by_cause.items():
        yield f"{some_of(names, 3, '; ')}: {cause}"


def _name(entry: Entry) -> str:
    if _has_folder(entry):
        return str(entry.path)
    origin = entry.jobs[-1].record.origin
    keys = [key for key in origin.swept if key in origin.overrides] or list(origin.overrides)
    return " ".join(f"{key}={origin.overrides[key]}" for key in keys) or str(entry.path)


def _advice(entries: Sequence[Entry]) -> Iterator[str]:
    if count := sum(entry.state == "queued" and not entry.is_launched for entry in entries):
        jobs = "1 job is" if count == 1 else f"{count} jobs are"
        yield f"{jobs} queued, but no launch is running for that. Repeat the sweep's command."


def _counts(entries: Sequence[Entry]) -> str:
    counts = Counter(entry.state for entry in entries)
    text = ", ".join(f"{counts[state]} {state}" for state in STATES if state in counts)
    pruned = sum(entry.is_pruned for entry in entries)
    return f"{text} ({pruned} pruned)" if pruned else text
