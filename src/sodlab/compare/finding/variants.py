"""Runs as the labelled variants of a comparison, with notes on what makes them unequal."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from sodlab.compare.caveats import Caveat, join_names, labels_by_value, who_has_what
from sodlab.compare.finding.runs import stored_results, with_counts, with_defaults, with_suffix
from sodlab.compare.study import StoredResult
from sodlab.config.targets import targets_in
from sodlab.runs.tables import read_table
from sodlab.studies.factors import Differences, Recipe
from sodlab.studies.labels import natural_order, printable
from sodlab.studies.listing import Listing, list_runs
from sodlab.studies.postprocessing import PostProcessingLabels
from sodlab.studies.runs import StoredRun
from sodlab.studies.where import Where

NO_AUGMENTATION = "none"
_CHOSEN_BY_MODEL = ("model", "backbone", "loss", "module")

Variants = dict[str, list[StoredRun]]


class StoredStudy(NamedTuple):
    """The stored results that were found, and what is known about their variants.

    Attributes:
        results: By label and seed.
        varying: Each setting that differs, with its value by label.
        seeds: By label, each seed that was begun, with why it has no result, or else "".
        default_baseline: The one variant without augmentation, if there is exactly one.
        caveats: Warnings about the runs.
        factors: By label, its value of each independent factor that it has. The policy is always
            there, as `augment`, and the keys of what belongs to a policy start with `augment.`.
        parameters: By label, the size of the network, where it is recorded.
        training_seconds: By label, the mean over the seeds that recorded it.
        listing: The chosen runs, for `studies.table.results_table`.
    """

    results: list[StoredResult]
    varying: dict[str, dict[str, str]]
    seeds: dict[str, dict[int, str]]
    default_baseline: str | None
    caveats: list[Caveat]
    factors: dict[str, dict[str, str]]
    parameters: dict[str, int]
    training_seconds: dict[str, float]
    listing: Listing


def as_variants(runs: Sequence[StoredRun], where: Where | None = None) -> StoredStudy:
    """Return the runs' results by label and seed. Choosing some with `where` changes no label."""
    listing = list_runs(with_counts(runs))
    label_of = PostProcessingLabels.of(listing)
    listing = where.choose(listing) if where else listing
    chosen = {entry.path for entry in listing.entries}
    labels, grouping = listing.labels, listing.variants
    groups = {
        key: own
        for key in sorted(grouping.runs, key=lambda key: natural_order(labels[key]))
        if (own := [run for run in grouping.runs[key] if run.folder.path in chosen])
    }
    scored = [key for key, own in groups.items() if any(run.results for run in own)]
    variants = {labels[key]: groups[key] for key in scored}
    lost = {labels[key]: own for key, own in groups.items() if labels[key] not in variants}
    settings = with_defaults({key: dict(grouping.recipes[key].settings) for key in scored})
    recipes = {key: grouping.recipes[key]._replace(settings=settings[key]) for key in scored}
    differences = Differences(recipes)
    independent, varying, unnamed = differences.factors()

    results: list[StoredResult] = []
    seeds: dict[str, dict[int, str]] = {}
    family: dict[str, list[str]] = {}  # a variant's label, alone and with each suffix
    for label, own in variants.items():
        labelled = [with_suffix(s, label_of) for run in own for s in stored_results(run, label)]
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
        *_unscored_caveats(lost, variants),
        *_repeat_caveats(listing),
        *(caveat for label, own in variants.items() for caveat in foreign_results(label, own)),
        *_second_differences(
            {key: {labels[k]: v for k, v in varying[key].items()} for key in unnamed},
            {labels[k]: model for k, model in independent.get("model", {}).items()},
        ),
        *_unequal_training(variants),
    ]
    caveats = [
        caveat._replace(labels=[name for label in caveat.labels for name in family.get(label, [])])
        for caveat in caveats
    ]
    copies = [
        Caveat("", f"{copy} is left out, as it is a copy of {original}.")
        for copy, original in grouping.copies.items()
        if copy in chosen
    ]
    policies = {key: own[0].settings["augment"].get("name") for key, own in groups.items()}
    plain = [key for key, policy in policies.items() if policy == NO_AUGMENTATION]
    # One without results still counts, or the baseline would depend on which runs failed.
    plain = [key for key in plain if key in scored and labels[key] == NO_AUGMENTATION] or plain
    baseline = labels[plain[0]] if len(plain) == 1 and plain[0] in scored else None

    columns = {"augment": differences.columns["augment"]} | {
        _factor_key(key, recipes): values for key, values in independent.items() if key in varying
    }
    factors, parameters, seconds = {}, {}, {}
    for key in scored:
        records = [run.record for run in groups[key] if run.results]
        for name in family[labels[key]]:
            factors[name] = {
                printable(factor): printable(values[key])
                for factor, values in columns.items()
                if key in values
            }
            if sizes := [record.parameters for record in records if record.parameters]:
                parameters[name] = sizes[0]
            if times := [record.training_seconds for record in records if record.training_seconds]:
                seconds[name] = fmean(times)
    caveats = [*copies, *caveats]
    return StoredStudy(
        results, by_setting, seeds, baseline, caveats, factors, parameters, seconds, listing
    )


def foreign_results(label: str, runs: Sequence[StoredRun]) -> Iterator[Caveat]:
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


def _factor_key(key: str, recipes: Mapping[str, Recipe]) -> str:
    """Put a setting that only some policies have below `augment`."""
    top, _, rest = key.partition(".")
    if top == "code":
        others = [{**recipe.settings, "augment": None} for recipe in recipes.values()]
        is_policys = not any(f".{target}".endswith(f".{rest}") for target in targets_in(others))
    else:
        is_policys = top in ("inpainter", "epoch_size", "working_size")
    return f"augment.{key}" if is_policys else key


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


def _repeat_caveats(listing: Listing) -> Iterator[Caveat]:
    for entry in listing.entries:
        if kept := listing.variants.repeats.get(entry.path):
            yield Caveat(
                f"{entry.label}: seed {kept.seed} was trained again, and counts once.",
                f"{entry.path} is left out, as it repeats {kept.folder.path}.",
                [entry.label],
            )


def _second_differences(
    unnamed: Mapping[str, Mapping[str, str]], models: Mapping[str, str]
) -> Iterator[Caveat]:
    """Name the settings that labels lack. Those that come with each model share one caveat."""

    def follows_model(setting: str) -> bool:
        pairs = {(models.get(label), value) for label, value in unnamed[setting].items()}
        return setting.partition(".")[0] in _CHOSEN_BY_MODEL and len(pairs) == len(dict(pairs))

    following = list(filter(follows_model, unnamed)) if models else []
    if len(following) > 1:
        yield Caveat(
            f"The models also differ in {join_names(following)}.",
            "A gain of one model over another may come from there. The report has the values.",
        )
    for setting, values in unnamed.items():
        if len(following) == 1 or setting not in following:
            yield _second_difference(setting, values)


def _second_difference(setting: str, values: Mapping[str, str]) -> Caveat:
    pairs = sorted(values.items(), key=lambda pair: natural_order(pair[0]))
    return Caveat(
        f"The variants also differ in {setting}: {who_has_what(pairs)}.",
        "Their labels do not name that, and a gain may come from there.",
        list(values),
    )


def _unequal_training(variants: Variants) -> Iterator[Caveat]:
    def unequal(trait: Callable[[StoredRun], Any], fact: str, advice: str = "") -> list[Caveat]:
        pairs = [
            (label, trait(run)) for label, runs in variants.items() for run in runs if run.results
        ]
        pairs = sorted((pair for pair in pairs if pair[1]), key=lambda pair: pair[1])
        if len(labels_by_value(pairs)) < 2:
            return []
        return [Caveat(f"{fact}: {who_has_what(pairs)}.", advice, list(dict(pairs)))]

    stops_early = any(run.record.stopped_by for runs in variants.values() for run in runs)
    remedy = "Some stopped early." if stops_early else "Use epoch_size=split, or max_updates."
    yield from unequal(
        lambda run: run.record.updates,
        "The runs had unequal numbers of updates",
        f"A gain may come from the longer training alone. {remedy}",
    ) or unequal(
        _candidates,
        "The best checkpoint was chosen among unequal numbers of epochs",
        "More epochs are more chances of a lucky one. checkpoint=last treats all alike.",
    )
    yield from unequal(
        lambda run: run.record.precision, "The runs were trained in different precisions"
    )


def _candidates(run: StoredRun) -> int:
    """Count the epochs that validation chose the tested checkpoint from; 0 if it did not."""
    if run.settings["checkpoint"] != "best" or not run.folder.history_file.exists():
        return 0
    column = f"val/{run.config.monitor}"
    return sum(map(bool, read_table(run.folder.history_file, [column, "updates"]).get(column, [])))
