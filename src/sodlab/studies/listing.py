"""The one reader of studies: it lists every run and waiting job under its variant's label."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from sodlab.config.identity import deciding_settings, hash_in_name
from sodlab.data.io.fingerprints import fingerprint_of
from sodlab.runs.override_values import comparable
from sodlab.runs.provenance import RESULTS_VERSION
from sodlab.studies.arguments import Argument, Node, flat_arguments
from sodlab.studies.entries import Entry, entries_below, entries_of
from sodlab.studies.factors import Differences, Recipe
from sodlab.studies.labels import label_variants, natural_order, printable
from sodlab.studies.runs import StoredRun
from sodlab.studies.states import settle_states
from sodlab.studies.variants import Variants, group_runs


class Listing(NamedTuple):
    """Some runs and jobs.

    Attributes:
        entries: In the order of their labels and seeds.
        factors: The keys that were swept, or that set variants apart, without `seed`.
        variants: The runs in their groups, but not imported weights.
        labels: By the key of each variant.
    """

    entries: list[Entry]
    factors: list[str]
    variants: Variants
    labels: dict[str, str]


def list_study(path: Path, *, with_debug_runs: bool = True) -> Listing:
    """List the runs and jobs at or below a path. One that is damaged is listed as `unreadable`."""
    entries = entries_below(path)
    if not with_debug_runs:
        entries = [entry for entry in entries if not (entry.config and entry.config.debug)]
    return _listing_of(entries)


def list_each_study(path: Path) -> dict[Path, Listing]:
    """List each study at or below a path apart, with factors and labels of its own."""
    by_study = defaultdict(list)
    for entry in entries_below(path):
        by_study[entry.study].append(entry)
    studies = sorted(by_study.values(), key=lambda entries: entries[0].path)
    return {_study_as_given(entries[0].path): _listing_of(entries) for entries in studies}


def list_runs(runs: Sequence[StoredRun]) -> Listing:
    """List runs that have been read already."""
    return _listing_of(entries_of(runs))


def _study_as_given(run: Path) -> Path:
    real = run.resolve().parent.parent
    return run.parent.parent if run.parent.parent.resolve() == real else real


def _listing_of(entries: list[Entry]) -> Listing:
    """Label the entries, and settle the states that depend on code and launches."""
    runs = [entry.run for entry in entries if entry.run and not entry.run.record.imported_sha256]
    variants = group_runs(runs, {entry.path: entry.origins for entry in entries})
    keys, recipes = dict(variants.keys), dict(variants.recipes)
    for entry, key, recipe in _planned_variants(entries, variants):
        keys[entry.path] = key
        recipes.setdefault(key, recipe)

    differences = Differences(recipes)
    labels, factors = label_variants(differences), differences.factors().independent
    swept = set()
    for entry in entries:
        if key := keys.get(entry.path, ""):
            entry.label = labels[key]
            entry.factors = {name: values[key] for name, values in factors.items() if key in values}
            entry.kinds = {name: own[key] for name, own in differences.kinds.items() if key in own}
        elif entry.run:
            entry.label = printable(entry.path.resolve().name)
        for typed in {typed for origin in entry.origins for typed in origin.swept} - {"seed"}:
            if entry.config or ".steps." not in typed:  # only a config names a step's position
                swept.add(differences.as_typed(entry.key_of(typed)))

    settle_states(entries)
    entries.sort(key=lambda e: (not e.label, natural_order(e.label), e.seed or 0, str(e.path)))
    return Listing(entries, [*factors, *sorted(swept - factors.keys())], variants, labels)


def _planned_variants(
    entries: Sequence[Entry], variants: Variants
) -> Iterator[tuple[Entry, str, Recipe]]:
    """Yield each job without a run, with its variant. What only a run records is guessed."""
    begun = [recipe.settings for recipe in variants.recipes.values()]
    known = {_arguments_of(settings["dataset"]): settings["data_fingerprint"] for settings in begun}
    by_folder = defaultdict(list)
    for path, key in variants.keys.items():
        by_folder[path.parent.name].append(key)
    for entry in entries:
        if entry.run or not entry.config:
            continue
        settings = deciding_settings(entry.config)
        wanted = _arguments_of(settings["dataset"])
        alike = (found for stored, found in known.items() if _is_same_set(wanted, stored))
        data = next(alike, fingerprint_of(wanted))
        key = hash_in_name(entry.path) or fingerprint_of(settings)[:10]
        key = max(by_folder[entry.path.parent.name], default=key)
        guessed = {"data_fingerprint": data, "results_version": RESULTS_VERSION}
        # Last, so that the runs' labels are those of a command that reads no waiting job.
        yield entry, key, Recipe(settings | guessed, entry.origins, math.inf)


def _arguments_of(dataset: Node) -> tuple[Argument, ...]:
    """Return a set's arguments, without the class, which a run's config adds to its job's."""
    return tuple(
        sorted(leaf for leaf in flat_arguments(dataset, "") if not leaf.key.endswith("_target_"))
    )


def _is_same_set(of_job: Sequence[Argument], of_run: Sequence[Argument]) -> bool:
    """Say whether a job has a run's set. The run's config has made the paths absolute."""

    def agree(typed: str, stored: str) -> bool:
        end = Path(typed).parts[-2:]
        return comparable(typed) == comparable(stored) or Path(stored).parts[-len(end) :] == end

    return len(of_job) == len(of_run) and all(
        ours.key == theirs.key and agree(ours.value, theirs.value)
        for ours, theirs in zip(of_job, of_run, strict=True)
    )
