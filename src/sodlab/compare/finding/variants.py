"""Grouping runs into labelled variants, and noting what makes them unequal."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from sodlab.compare.caveats import Caveat, join_names, labels_by_value, who_has_what
from sodlab.compare.finding.runs import Run, with_code, with_counts, with_defaults
from sodlab.compare.study import StoredResult
from sodlab.data.io.fingerprints import fingerprint_of
from sodlab.runs.tables import read_table
from sodlab.studies.arguments import leaves
from sodlab.studies.labels import label_variants, natural_order, printable
from sodlab.studies.short_names import is_path

NO_AUGMENTATION = "none"
_HASH_LENGTH = 10
# Runs of one hash are seeds of one variant only if they agree in these too.
_BESIDE_THE_HASH = ("data_fingerprint", "holdout", "results_version", "code")

Variants = dict[str, list[Run]]


class Inventory(NamedTuple):
    """The stored results that were found, and what is known about their variants.

    Attributes:
        results: By label and seed.
        varying: Each setting that differs, with its value by label.
        seeds: By label, each seed that was begun, with why it has no result, or else "".
        default_baseline: The one variant without augmentation, if there is exactly one.
        caveats: Warnings about the runs.
    """

    results: list[StoredResult]
    varying: dict[str, dict[str, str]]
    seeds: dict[str, dict[int, str]]
    default_baseline: str | None
    caveats: list[Caveat]


def as_variants(runs: Sequence[Run]) -> Inventory:
    """Return the runs' results by label and seed."""
    runs, copies = _without_copied_runs(runs)
    groups, repeats = _group_runs(with_counts(with_code(runs)))
    scored = {key: seeds for key, seeds in groups.items() if any(run.results for run in seeds)}
    # A variant without any result has no say in the others' labels.
    labels, varying, unnamed = label_variants(_settings_of(scored))
    lost = label_variants(_settings_of(groups)).labels if groups.keys() - scored else {}
    lost = {key: label for key, label in lost.items() if key not in scored}
    variants = {
        labels[key]: scored[key] for key in sorted(scored, key=lambda k: natural_order(labels[k]))
    }

    results: list[StoredResult] = []
    seeds: dict[str, dict[int, str]] = {}
    family: dict[str, list[str]] = {}  # a variant's label, and that of its other checkpoint
    for label, own in variants.items():
        labelled = [_with_label(stored, label) for run in own for stored in run.results]
        results += sorted(labelled, key=lambda stored: stored.label)
        family[label] = sorted({stored.label for stored in labelled})
        seeds |= {name: {run.seed: run.why_unscored for run in own} for name in family[label]}
    by_setting = {
        printable(setting): {
            name: printable(value) for key, value in values.items() for name in family[labels[key]]
        }
        for setting, values in varying.items()
    }

    caveats = [
        *_unscored_caveats({lost[key]: groups[key] for key in lost}, variants),
        *_repeat_caveats([((labels | lost)[key], run, kept) for key, run, kept in repeats]),
        *(caveat for label, own in variants.items() for caveat in foreign_results(label, own)),
        *(
            _second_difference(key, {labels[k]: v for k, v in varying[key].items()})
            for key in unnamed
        ),
        *_unequal_training(variants),
    ]
    caveats = [
        caveat._replace(labels=[name for label in caveat.labels for name in family.get(label, [])])
        for caveat in caveats
    ]
    policies = {key: own[0].settings["augment"].get("name") for key, own in groups.items()}
    plain = [key for key, policy in policies.items() if policy == NO_AUGMENTATION]
    # One without results still counts, or the baseline would depend on which runs failed.
    plain = [key for key in plain if labels.get(key) == NO_AUGMENTATION] or plain
    baseline = labels.get(plain[0]) if len(plain) == 1 else None
    return Inventory(results, by_setting, seeds, baseline, [*copies, *caveats])


def _without_copied_runs(runs: Sequence[Run]) -> tuple[list[Run], list[Caveat]]:
    """Keep, of the copies of a run, the one with most results, and say which are left out."""
    originals: dict[tuple[str, int, str], Run] = {}
    caveats = []
    for run in sorted(runs, key=lambda run: (-len(run.results), run.identity is None)):
        key = run.record.tracker_id, run.seed, fingerprint_of(run.settings)
        if (first := originals.setdefault(key, run)) is not run:
            originals[key] = first._replace(identity=first.identity or run.identity)
            advice = f"{run.folder.path} is left out, as it is a copy of {first.folder.path}."
            caveats.append(Caveat("", advice))
    return list(originals.values()), caveats


def foreign_results(label: str, runs: Sequence[Run]) -> Iterator[Caveat]:
    """Yield a caveat for each run that holds results of other weights than its own."""
    for run in runs:
        if run.foreign:
            sets = join_names(stored.set_name for stored in run.foreign)
            yield Caveat(
                f"{label}: results of seed {run.seed} on {sets} are left out, as other weights "
                "than the run's gave them.",
                f"Remove {join_names(stored.file for stored in run.foreign)}, and score the run "
                "again with `sodlab evaluate`.",
                [label],
            )


def _group_runs(runs: Sequence[Run]) -> tuple[Variants, list[tuple[str, Run, Run]]]:
    """Return each variant's runs by a short hash, and (hash, run, run kept) for repeated seeds."""
    hashes = defaultdict(set)
    for run in runs:
        # Without its hash, nothing shows that a file such as the initial weights was the same.
        if run.identity and not any(is_path(value) for _, value in leaves(_portable(run), "")):
            hashes[fingerprint_of(_portable(run))].add(run.identity)

    def key_of(run: Run) -> tuple[str, str]:
        settings = fingerprint_of(_portable(run))
        likely = min(hashes[settings]) if len(hashes[settings]) == 1 else settings[:_HASH_LENGTH]
        identity = run.identity or likely
        return identity, fingerprint_of([identity, *map(run.settings.get, _BESIDE_THE_HASH)])

    keys = list(map(key_of, runs))
    uses = Counter(identity for identity, _ in set(keys))
    groups: dict[str, dict[int, Run]] = defaultdict(dict)
    repeats = []
    for (identity, whole), run in zip(keys, runs, strict=True):
        key = identity if uses[identity] == 1 else whole[:_HASH_LENGTH]
        if (first := groups[key].setdefault(run.seed, run)) is not run:
            repeats.append((key, run, first))
    return {key: [own[seed] for seed in sorted(own)] for key, own in groups.items()}, repeats


def _portable(run: Run) -> dict[str, Any]:
    """Return a run's settings without where its training set lay."""
    return run.settings | {"dataset": None}


def _settings_of(variants: Variants) -> dict[str, dict[str, Any]]:
    return with_defaults({key: runs[0].settings for key, runs in variants.items()})


def _with_label(stored: StoredResult, label: str) -> StoredResult:
    which = stored.other_checkpoint
    return stored._replace(label=f"{label}@{which}" if which else label)


def _unscored_caveats(lost: Variants, scored: Variants) -> Iterator[Caveat]:
    """Yield a caveat per variant without results, and advice that lists every such run."""
    for label, runs in lost.items():
        reasons = join_names(run.why_unscored for run in runs)
        yield Caveat(f"{label} is left out, with 0 of {len(runs)} seeds ({reasons}).")
    every = [run for runs in [*lost.values(), *scored.values()] for run in runs]
    if unfinished := [run for run in every if run.record.status != "finished"]:
        places = join_names(f"{run.folder.path} ({run.record.status})" for run in unfinished)
        yield Caveat("", f"Unfinished runs are left out: {places}.")
    finished = [run for run in every if run.record.status == "finished"]
    if places := join_names(run.folder.path for run in finished if not run.results):
        advice = f"Runs without a test result are left out: {places}."
        yield Caveat("", f"{advice} `sodlab evaluate` scores them.")


def _repeat_caveats(repeats: Sequence[tuple[str, Run, Run]]) -> Iterator[Caveat]:
    for label, run, kept in repeats:
        yield Caveat(
            f"{label}: seed {run.seed} was trained again, and counts once.",
            f"{run.folder.path} is left out, as it repeats {kept.folder.path}.",
            [label],
        )


def _second_difference(setting: str, values: Mapping[str, str]) -> Caveat:
    pairs = sorted(values.items(), key=lambda pair: natural_order(pair[0]))
    return Caveat(
        f"The variants also differ in {setting}: {who_has_what(pairs)}.",
        "Their labels do not name that, and a gain may come from there.",
        list(values),
    )


def _unequal_training(variants: Variants) -> Iterator[Caveat]:
    def unequal(trait: Callable[[Run], Any], fact: str, advice: str = "") -> list[Caveat]:
        pairs = [
            (label, trait(run)) for label, runs in variants.items() for run in runs if run.results
        ]
        pairs = sorted((pair for pair in pairs if pair[1]), key=lambda pair: pair[1])
        if len(labels_by_value(pairs)) < 2:
            return []
        return [Caveat(f"{fact}: {who_has_what(pairs)}.", advice, list(dict(pairs)))]

    yield from unequal(
        lambda run: run.record.updates,
        "The runs had unequal numbers of updates",
        "A gain may come from the longer training alone. Use epoch_size=split, or max_updates.",
    ) or unequal(
        _candidates,
        "The best checkpoint was chosen among unequal numbers of epochs",
        "More epochs are more chances of a lucky one. checkpoint=last treats all alike.",
    )
    yield from unequal(
        lambda run: run.record.precision, "The runs were trained in different precisions"
    )


def _candidates(run: Run) -> int:
    """Count the epochs that validation chose the tested checkpoint from; 0 if it did not."""
    if run.settings["checkpoint"] != "best" or not run.folder.history_file.exists():
        return 0
    return len(read_table(run.folder.history_file, ["updates"]).get("updates", []))
