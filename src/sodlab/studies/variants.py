"""Grouping runs into variants: those that differ only in their seed."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from sodlab.atomic import SUPERSEDED
from sodlab.data.io.fingerprints import fingerprint_of
from sodlab.runs.record import Origin
from sodlab.studies.arguments import flat_arguments
from sodlab.studies.factors import Recipe
from sodlab.studies.runs import StoredRun, with_code
from sodlab.studies.short_names import is_path

_HASH_LENGTH = 10
# Runs of one hash are seeds of one variant only if they agree in these too.
_BESIDE_THE_HASH = ("data_fingerprint", "holdout", "results_version", "code")
# Launch times for runs from before there were records. One without results has no say in labels.
_SCORED_BEFORE, _UNSCORED_BEFORE = -2, -1


class Variants(NamedTuple):
    """Runs, grouped under a short hash for each variant.

    Attributes:
        runs: Each variant's runs, one for each seed and in their order.
        recipes: How each variant came about.
        keys: The variant of each run folder, also of those that count for nothing.
        copies: By its folder, the run that a copy was made of.
        repeats: By the folder of a seed that was trained again, the run that counts.
    """

    runs: dict[str, list[StoredRun]]
    recipes: dict[str, Recipe]
    keys: dict[Path, str]
    copies: dict[Path, Path]
    repeats: dict[Path, StoredRun]


def group_runs(runs: Sequence[StoredRun], origins: Mapping[Path, Sequence[Origin]]) -> Variants:
    """Group runs, given the `origins` of each by its folder."""
    runs, copies = _without_copies(runs)
    runs = with_code(runs)
    keys = dict(zip((run.folder.path for run in runs), _variant_keys(runs), strict=True))
    seeds: dict[str, dict[int, StoredRun]] = defaultdict(dict)
    repeats = {}
    for run in runs:
        if (first := seeds[keys[run.folder.path]].setdefault(run.seed, run)) is not run:
            repeats[run.folder.path] = first
    groups = {key: [own[seed] for seed in sorted(own)] for key, own in seeds.items()}
    recipes = {key: _recipe(own, origins) for key, own in groups.items()}
    keys |= {copy: keys[original] for copy, original in copies.items()}
    return Variants(groups, recipes, keys, copies, repeats)


def _without_copies(runs: Sequence[StoredRun]) -> tuple[list[StoredRun], dict[Path, Path]]:
    """Keep, of the copies of a run, the one with most results, and say which are left out."""
    originals: dict[tuple[str, int, str], StoredRun] = {}
    copies = {}
    for run in sorted(runs, key=lambda run: (-len(run.results), run.identity is None)):
        key = run.record.tracker_id, run.seed, fingerprint_of(run.settings)
        if (first := originals.setdefault(key, run)) is not run:
            originals[key] = first._replace(identity=first.identity or run.identity)
            copies[run.folder.path] = first.folder.path
    return list(originals.values()), copies


def _variant_keys(runs: Sequence[StoredRun]) -> list[str]:
    """Return a short hash of each run's variant."""
    hashes = defaultdict(set)
    if not all(run.identity for run in runs):
        for run in runs:
            # Without its hash, nothing shows that a file such as the initial weights was the same.
            values = (value for _, value in flat_arguments(_portable(run), ""))
            if run.identity and not any(map(is_path, values)):
                hashes[fingerprint_of(_portable(run))].add(run.identity)

    def key_of(run: StoredRun) -> tuple[str, str]:
        settings = fingerprint_of(_portable(run))
        likely = min(hashes[settings]) if len(hashes[settings]) == 1 else settings[:_HASH_LENGTH]
        identity = run.identity or likely
        return identity, fingerprint_of([identity, *map(run.settings.get, _BESIDE_THE_HASH)])

    keys = list(map(key_of, runs))
    uses = Counter(identity for identity, _ in set(keys))
    return [identity if uses[identity] == 1 else whole[:_HASH_LENGTH] for identity, whole in keys]


def _portable(run: StoredRun) -> dict[str, Any]:
    """Return a run's settings without where its training set lay."""
    return run.settings | {"dataset": None}


def _recipe(runs: Sequence[StoredRun], origins: Mapping[Path, Sequence[Origin]]) -> Recipe:
    before = _SCORED_BEFORE if any(run.results for run in runs) else _UNSCORED_BEFORE
    times = [run.record.origin.launched_at if run.record.origin else before for run in runs]
    known = [origin for run in runs for origin in origins[run.folder.path]]
    known.sort(key=lambda origin: origin.launched_at)
    # A run that was trained anew keeps its place, which its job's record still knows.
    if known and (runs[0].folder.path.parent / SUPERSEDED).is_dir():
        times.append(known[0].launched_at)
    return Recipe(runs[0].settings, known, min(times))
