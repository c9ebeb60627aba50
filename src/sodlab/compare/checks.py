"""Checks of a study's results that give caveats: missing seeds, partial sets, overlap."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from sodlab.baselines import BASELINES
from sodlab.compare.caveats import Caveat, how_to_add, join_names, labels_by_value, who_has_what
from sodlab.compare.design import AGAINST_PLAIN, NO_BLOCKS
from sodlab.compare.finding.costs import PROFILED_COSTS, Costs
from sodlab.compare.finding.quoted import Quote
from sodlab.compare.names import set_key
from sodlab.compare.statistics.analysis import Analysis
from sodlab.compare.statistics.variances import unequal_variances
from sodlab.compare.study import Study
from sodlab.metrics.names import MASKS, extras_among

# PASCAL-S has a stray empty mask or two, where half of SOC's are empty.
_FEW_EMPTY_MASKS = 0.1
_SCORE_MORE = "`sodlab evaluate` scores a run on further sets."

Seeds = Mapping[str, Mapping[int, str]]
"""By label, each seed that was begun, with why it has no result, or else an empty text."""


def caveats_of(analysis: Analysis, begun: Seeds) -> Iterator[Caveat]:
    """Run every check on the loaded results, and yield its caveats."""
    study = analysis.study
    yield from _left_out(analysis, begun)
    yield from _incomplete_blocks(analysis)
    yield from _missing_seeds(study, begun)
    for name in study.sets:
        yield from _about_set(study, name)
        yield from _seen_in_training(study, name)
    yield from _oracles(study)
    yield from _shared_images(analysis)
    if unequal := unequal_variances(analysis.pooled):
        names = join_names(unequal.labels)
        yield Caveat(
            f"{analysis.primary} varies far more between the seeds of {names} (deviation "
            f"{unequal.deviation:.2g}) than between the others' ({unequal.rest:.2g}), as when "
            "a run has diverged.",
            labels=unequal.labels,
        )


def missing_baseline(analysis: Analysis) -> Iterator[Caveat]:
    """Say why several variants have no verdict."""
    if not analysis.baselines and len(analysis.labels) > 1:
        choices = join_names(map(repr, analysis.design.treatments.values()))
        yield Caveat(
            "There is no verdict, as there is not exactly one variant 'none' to be the baseline.",
            f"Choose one with --baseline: {choices}.",
        )


def cost_caveats(analysis: Analysis, costs: Costs, wanted: Collection[str]) -> Iterator[Caveat]:
    """Name the runs that lack a `wanted` cost, and timings that cannot be compared."""
    runs = [label for label in analysis.labels if analysis.study.seeds(label)]
    for cost, known in {
        "parameters": costs.parameters.keys(),
        "time": costs.seconds.keys(),
    }.items():
        if cost in wanted and (lacking := [label for label in runs if label not in known]):
            yield Caveat("", f"The runs of {join_names(lacking)} have not recorded their {cost}.")
    if not any(cost in wanted for cost in PROFILED_COSTS):
        return
    plain = [label for label in runs if not analysis.study.stored(label)[0].postprocess]
    if lacking := [label for label in plain if label not in costs.profiles]:
        advice = "`sodlab profile PATH` measures every run below a folder."
        yield Caveat("", f"The runs of {join_names(lacking)} have no profile. {advice}")
    if len(costs.conditions) > 1 and ("latency" in wanted or "memory" in wanted):
        yield Caveat(
            "The runs were profiled on different machines or with different settings, so each "
            "setup has its own columns of latency and memory.",
            "One `sodlab profile PATH...` measures them all alike.",
        )


def missing_extra_scores(analysis: Analysis) -> Iterator[Caveat]:
    """Name the variants that have not been asked for a score which the tables are to show."""
    lacking = [
        (score, label)
        for score in extras_among(analysis.scores)
        for label in analysis.labels
        if any(score not in stored.result.scores for stored in analysis.study.stored(label))
    ]
    if lacking:
        scores, labels = map(dict.fromkeys, zip(*lacking, strict=True))
        yield Caveat(
            f"Results of {join_names(labels)} lack {join_names(scores)}.",
            f"Score them {how_to_add(*scores)}.",
        )


def unshown_quotes(
    given: Sequence[Quote], on_sets: Sequence[Quote], scores: Sequence[str]
) -> Iterator[Caveat]:
    """Name the quoted methods that get no row, or whose max F is of the kind that is not shown."""
    shown = {quote.method for quote in on_sets if quote.score in scores}
    if lacking := [quote for quote in given if quote.method not in shown]:
        yield Caveat(
            "",
            f"The table of scores leaves out {join_names(q.method for q in lacking)}: their quotes "
            f"are of {join_names(q.score for q in lacking)} on "
            f"{join_names(q.test_set for q in lacking)}. Choose those with --scores, or give a set "
            "its benchmark's name, as in --name mine=ECSSD.",
        )
    for asked, other in [("max_f", "f_star"), ("f_star", "max_f")]:
        methods = dict.fromkeys(quote.method for quote in on_sets if quote.score == other)
        has_asked = {quote.method for quote in on_sets if quote.score == asked}
        hidden = [method for method in methods if method in shown - has_asked]
        if hidden and asked in scores and other not in scores:
            yield Caveat(
                "",
                f"The max F that is quoted for {join_names(hidden)} is {other}, not {asked}. Add "
                f"{other} to --scores to show it.",
            )


def whole_size(study: Study, name: str) -> int | None:
    """Return how many images a set should have, if that is not how many were scored."""
    whole = max(stored.result.expected_n or 0 for stored in study.on_set(name))
    return None if whole in (0, len(study.sets[name].names)) else whole


def _left_out(analysis: Analysis, begun: Seeds) -> Iterator[Caveat]:
    study = analysis.study
    if absent := [label for label in begun if label not in study.results]:
        text = f"Without a result on {join_names(study.sets)}, all tables leave out"
        yield Caveat(f"{text} {join_names(absent)}.", "Choose other --sets.")
    if apart := [name for name in study.sets if name not in analysis.shared_sets]:
        text = f"The verdict and the ranking leave out {join_names(apart)}"
        yield Caveat(f"{text}, which the baseline or some runs lack.", _SCORE_MORE)
    views = {k: study.stored(k)[0].view for k in analysis.labels if k not in analysis.rivals}
    judged = analysis.design.view
    if others := [k for k, view in views.items() if view.checkpoint == judged.checkpoint]:
        yield Caveat(
            f"{join_names(others)}: post-processed otherwise than the baseline, so neither judged "
            "nor ranked.",
            "A --baseline among those holds them against each other, and "
            f"`--baseline {AGAINST_PLAIN}` holds each against its plain result.",
            others,
        )
    if others := [k for k, view in views.items() if view.checkpoint != judged.checkpoint]:
        yield Caveat(
            f"{join_names(others)}: of the runs' other checkpoint, so neither judged nor ranked.",
            "A --baseline among those holds them against each other.",
            others,
        )
    unjudged = [label for label in analysis.rivals if label not in analysis.pooled]
    if unjudged and analysis.design.baselines:
        sets = join_names(analysis.pooled_sets(analysis.primary))
        yield Caveat(
            f"Without {analysis.primary} on all of {sets}, there is no verdict on "
            f"{join_names(unjudged)}."
        )
    unranked = [label for label in analysis.rivals if label not in analysis.measures]
    if analysis.ranked_sets and unranked:
        yield Caveat(
            f"For lack of a set or a score, the ranking leaves out {join_names(unranked)}."
        )


def _incomplete_blocks(analysis: Analysis) -> Iterator[Caveat]:
    design = analysis.design
    if not (design.by and design.baselines):
        return
    blocks = {name: labels for name, labels in design.blocks.items() if name}
    for name in (name for name in blocks if name not in design.baselines):
        yield Caveat(
            f"The block {name} has no single baseline {design.baseline}, so it gets no verdict "
            "and has no part in those across blocks.",
            f"Train it, or choose other blocks with --by. `--by {NO_BLOCKS}` makes none.",
        )
    within = [contrast for contrast in design.contrasts if not contrast.is_across_blocks]
    treatments = labels_by_value((c.name, design.treatments[c.name]) for c in within)
    for treatment, labels in treatments.items():
        own = {design.block_of[label] for label in labels}
        if missing := [name for name in design.baselines if name not in own]:
            fact = f"covers {len(own)} of {len(blocks)} blocks" if len(own) > 1 else "is left out"
            yield Caveat(
                f"{treatment} is missing from {join_names(missing)}, so its verdict across blocks "
                f"{fact}.",
                labels=labels,
            )
    if outside := design.blocks.get(""):
        yield Caveat(
            f"{join_names(outside)}: in no block, so without a difference from a baseline.",
            "A whole label as --baseline holds all against that variant.",
            outside,
        )


def _missing_seeds(study: Study, begun: Seeds) -> Iterator[Caveat]:
    every = {seed for seeds in begun.values() for seed in seeds}

    def lack(label: str) -> str:
        missing = sorted(every.difference(study.seeds(label)))
        reasons = {seed: f" ({reason})" for seed, reason in begun[label].items() if reason}
        without = join_names(f"{seed}{reasons.get(seed, '')}" for seed in missing)
        return f"{len(every) - len(missing)} of {len(every)} seeds, without seed {without}"

    runs = [label for label in study.results if study.seeds(label)]
    short = [(label, lack(label)) for label in runs if len(study.seeds(label)) < len(every)]
    for text, labels in labels_by_value(short).items():
        yield Caveat(f"{join_names(labels)}: {text}.", labels=labels)
    for name in study.sets:
        partial = [
            (label, f"{count} of {len(study.seeds(label))} seeds")
            for label in runs
            if 0 < (count := len(study.rows(label, [name]))) < len(study.seeds(label))
        ]
        for text, labels in labels_by_value(partial).items():
            yield Caveat(f"{join_names(labels)}: {text} on {name}.", _SCORE_MORE, labels, [name])


def _about_set(study: Study, name: str) -> Iterator[Caveat]:
    results = study.on_set(name)
    scored, empty = results[0].result.n, results[0].result.empty_masks
    if whole := whole_size(study, name):
        count = f"{scored} of {whole} images" if scored < whole else f"{scored} images, not {whole}"
        yield Caveat(f"{name} was scored on {count}.", sets=[name])
    if clips := results[0].result.clips:
        yield Caveat(
            f"{name} is averaged by clip. In intervals, in won and lost, and in pooling, each of "
            f"its {clips} clips counts as one image.",
            sets=[name],
        )
    if empty and study.family != MASKS:
        text = f"{empty} images of {name} have no {study.family.target}, and are left out."
        yield Caveat(text, sets=[name])
    elif empty > _FEW_EMPTY_MASKS * scored and not study.sets[name].hide_f:
        yield Caveat(
            f"{empty} of the {scored} masks of {name} are empty. F means nothing on them, yet they "
            "count in the F scores and the ranking.",
            "Leave the set out with --sets, or call it soc.",
            sets=[name],
        )
    resized = [(s.label, s.result.resized_maps) for s in results if s.result.maps]
    if resized := [(label, count) for label, count in resized if count]:
        text = f"Of {scored} maps of {name}, these were resized to their mask: "
        yield Caveat(f"{text}{who_has_what(resized)}.", labels=list(dict(resized)), sets=[name])
    for stored in results:
        label = stored.label
        if set_key(stored.set_name) != set_key(name):
            text = f"{label}'s set '{stored.set_name}' has the masks of {name}, and counts as it."
            yield Caveat(text, labels=[label], sets=[name])


def _seen_in_training(study: Study, name: str) -> Iterator[Caveat]:
    counts = [
        (stored.label, stored.result.trained_on)
        for stored in study.on_set(name)
        if stored.result.trained_on
        or (stored.result.trained_on is None and stored.result.model not in (None, *BASELINES))
    ]
    scored = len(study.sets[name].names)
    for count, labels in labels_by_value(counts).items():
        seen = f"trained or validated on {count} of {scored}"
        fact = seen if count else "not checked for training on"
        yield Caveat(f"{join_names(labels)}: {fact} images of {name}.", "", labels, [name])


def _oracles(study: Study) -> Iterator[Caveat]:
    # The label says so too, but --name may replace that.
    if labels := [k for k in study.results if any(s.result.oracle for s in study.stored(k))]:
        text = "GrabCut began at an oracle threshold, chosen on the test masks."
        yield Caveat(f"{join_names(labels)}: {text}", labels=labels)


def _shared_images(analysis: Analysis) -> Iterator[Caveat]:
    sets = analysis.shared_sets
    pool = analysis.study.pool(sets)
    sharing = [s for s, at in zip(sets, pool.places, strict=True) if pool.copies[at].max() > 1]
    if sharing:
        yield Caveat(
            f"The sets {join_names(sharing)} have the same {analysis.study.family.target} for "
            f"{pool.repeats} of their images. Each such image is pooled once, with its mean over "
            "those sets.",
            sets=sharing,
        )
