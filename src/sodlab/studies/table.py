"""A study's results as one table: a row per run and test set, or per image."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from sodlab.errors import some_of
from sodlab.runs.override_values import as_number
from sodlab.runs.record import Which
from sodlab.runs.results import NO_POSTPROCESSING
from sodlab.runs.tables import Cell
from sodlab.studies.entries import Entry
from sodlab.studies.listing import Listing
from sodlab.studies.postprocessing import PostProcessingLabels, with_postprocessing
from sodlab.studies.runs import RunResult

EVERY_POSTPROCESSING = "all"


class Table(NamedTuple):
    """Plain rows, as `runs.tables.write_table` takes them.

    Attributes:
        header: `path`, `label`, `seed`, `set`, each factor, each score, and then `n`, `protocol`,
            `parameters`, `training_seconds` and what else some result has.
        rows: Numbers are numbers, and what a run lacks is `None`.
        results: The result behind each row.
        warnings: What is left out, and which rows must not be compared.
    """

    header: list[str]
    rows: list[list[Cell]]
    results: list[RunResult]
    warnings: list[str]


def results_table(
    listing: Listing,
    checkpoint: Which | None = None,
    postprocess: str = "",
    labels: PostProcessingLabels | None = None,
) -> Table:
    """Tabulate the finished runs' results.

    Args:
        listing: The runs.
        checkpoint: Whose results; by default, those of the tested one.
        postprocess: The label of a post-processing, or `all`. By default, the plain results.
        labels: Those of the post-processings, if the `listing` is only a part of its study.
    """
    label_of = labels or PostProcessingLabels.of(listing)
    found = [
        (entry, own)
        for entry in listing.entries
        if entry.run and entry.path not in listing.variants.copies
        for own in entry.run.results
        if (own.other_checkpoint or entry.run.config.checkpoint)
        == (checkpoint or entry.run.config.checkpoint)
        and postprocess in (label_of(own.result), EVERY_POSTPROCESSING)
    ]
    columns: dict[str, list[Cell]] = {
        "path": [str(entry.path) for entry, _ in found],
        "label": [with_postprocessing(entry.label, label_of(own.result)) for entry, own in found],
        "seed": [entry.seed for entry, _ in found],
        "set": [own.set_name for _, own in found],
    }
    if postprocess:
        columns["postprocess"] = [label_of(own.result) or NO_POSTPROCESSING for _, own in found]
    # The policy is there even before a second one is, so that a script lasts as the study grows.
    for key in dict.fromkeys([*listing.factors, "augment"]):
        columns.setdefault(key, typed_values(entry.value(key) for entry, _ in found))
    stored = [own for _, own in found]
    results = [own.result for own in stored]
    for score in dict.fromkeys(score for result in results for score in result.scores):
        columns.setdefault(score, [result.scores.get(score) for result in results])
    columns["n"] = [result.n for result in results]
    columns["protocol"] = [result.protocol for result in results]
    for key in ("parameters", "training_seconds"):
        columns[key] = [getattr(entry.record, key) for entry, _ in found]
    if any(result.trained_on for result in results):
        columns["trained_on"] = [result.trained_on for result in results]
    if any(result.corruption for result in results):
        for key, field in (("corruption", "kind"), ("severity", "severity")):
            columns[key] = [getattr(result.corruption, field, None) for result in results]
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    gaps = _gaps(listing, found, checkpoint, label_of, postprocess)
    warnings = [*_omissions(listing), *gaps, *mixtures(stored)]
    if hidden := sorted({own.set_name for own in stored if own.result.hide_f}):
        warnings.append(f"The F scores of {some_of(hidden)} mean nothing, as masks are empty.")
    return Table(list(columns), rows, stored, warnings)


def typed_values(texts: Iterable[str | None]) -> list[Cell]:
    """Return a setting's values as numbers or truth values, if all of them are."""
    values = [None if text in ("null", "unset") else text for text in texts]
    given = {text for text in values if text is not None}
    if given <= {"true", "false"}:
        return [None if text is None else text == "true" for text in values]
    if all(as_number(text) is not None for text in given):
        return [None if text is None else as_number(text) for text in values]
    return list(values)


def _omissions(listing: Listing) -> Iterator[str]:
    lacking = defaultdict(list)
    for entry in listing.entries:
        if entry.state == "unreadable":
            yield f"{entry.cause} It is left out."
        elif original := listing.variants.copies.get(entry.path):
            yield f"{entry.path} is left out, as it is a copy of {original}."
        elif entry.run and entry.run.foreign:
            files = some_of([own.file for own in entry.run.foreign])
            yield f"Results are left out, as other weights than their run's gave them: {files}."
        elif not (entry.run and entry.run.results):
            lacking["not scored" if entry.state == "finished" else entry.state].append(entry)
    if lacking:
        counts = ", ".join(f"{len(entries)} {state}" for state, entries in lacking.items())
        yield f"Runs without a result are left out: {counts}."
    for entry in listing.entries:
        if kept := listing.variants.repeats.get(entry.path):
            yield f"{entry.path} repeats the settings and the seed of {kept.folder.path}."
    if stale := [entry.path for entry in listing.entries if entry.state == "stale"]:
        yield f"These runs are stale, as their code has changed since: {some_of(stale)}."


def _gaps(
    listing: Listing,
    found: Iterable[tuple[Entry, RunResult]],
    checkpoint: Which | None,
    label_of: PostProcessingLabels,
    postprocess: str,
) -> Iterator[str]:
    """Name the scored runs that have no row, and the sets that only some runs have."""
    runs, sets = set(), Counter[str]()
    for entry, own in found:
        runs.add(entry.path)
        sets[with_postprocessing(own.set_name, label_of(own.result))] += 1
    scored = (entry.path for entry in listing.entries if entry.run and entry.run.results)
    if left := [path for path in scored if not (path in runs or path in listing.variants.copies)]:
        which = checkpoint or "tested"
        is_one_of_several = label_of.every and postprocess != EVERY_POSTPROCESSING
        result = f"{postprocess or 'plain'} result" if is_one_of_several else "result"
        yield f"Runs without a {result} of their {which} checkpoint are left out: {some_of(left)}."
    if partial := sorted(name for name, count in sets.items() if count < len(runs)):
        yield f"Only some runs have {some_of(partial)}, so means over all sets cannot be compared."


def mixtures(results: Iterable[RunResult]) -> Iterator[str]:
    """Name what makes rows incomparable, which `compare` would refuse."""
    images, protocols = defaultdict(set), defaultdict(set)
    for own in results:
        images[own.set_name].add((own.result.fingerprint, own.result.mask_fingerprint))
        protocols[own.result.family].add(own.result.protocol)
    for names in (names for names in protocols.values() if len(names) > 1):
        yield f"The rows follow different protocols: {some_of(sorted(names))}."
    for name in (name for name, kinds in images.items() if len(kinds) > 1):
        yield f"The rows of {name} were scored on different images, and cannot be compared."
