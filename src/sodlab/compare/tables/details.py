"""The tables that give a comparison in full: verdicts, means, differences, ranks and settings."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby

from sodlab.compare.checks import whole_size
from sodlab.compare.design import Contrast
from sodlab.compare.statistics.analysis import POOLED, Analysis
from sodlab.compare.statistics.intervals import ERROR_RATE, POWER, Difference
from sodlab.compare.statistics.ranking import MEASURES
from sodlab.compare.statistics.verdicts import Verdict
from sodlab.compare.study import CURVE_SCORES, SeedScores
from sodlab.compare.tables.sheets import ABSENT, Block, Name, Sheet, Value, places_of
from sodlab.metrics.names import higher_is_better

_DECIMALS = 4


def verdicts_sheet(analysis: Analysis) -> Sheet:
    """Return the verdicts block by block, and then those across blocks."""
    display, primary, verdicts = analysis.display, analysis.primary, analysis.verdicts

    def row(contrast: Contrast, verdict: Verdict) -> list[str]:
        found = verdict.difference
        p_value = None if verdict.word == "no verdict" else found.p_value
        return [
            Name(display.contrast(contrast, in_block=True), contrast.labels),
            *(str(verdict), _seed_count(analysis, contrast.variants), f"{found.estimate:+.4f}"),
            "{:+.4f} to {:+.4f}".format(*ends) if (ends := found.interval) else ABSENT,
            ABSENT if p_value is None else "<0.001" if p_value < 0.001 else f"{p_value:.3f}",
            *(ABSENT if count is None else f"{count:,}" for count in (verdict.won, verdict.lost)),
            f"{verdict.detectable:.4f}" if verdict.detectable else ABSENT,
        ]

    def title(contrast: Contrast) -> str:
        return "Across blocks" if contrast.is_across_blocks else display.block(contrast.block)

    blocks = [
        Block([row(contrast, verdicts[contrast]) for contrast in own], name)
        for name, own in groupby(verdicts, title)
    ]
    sets = analysis.pooled_sets(primary)
    count = max((verdict.difference.comparisons for verdict in verdicts.values()), default=1)
    correction = f". They and p are corrected for {count} comparisons" if count > 1 else ""
    caption = (
        f"Each variant's {primary} minus the baseline's, over the {images_of(analysis, sets)}. "
        f"{'Higher' if higher_is_better(primary) else 'Lower'} is better. "
        f"Intervals have {1 - ERROR_RATE:.0%} confidence{correction}."
    )
    if primary in CURVE_SCORES:
        caption += f" They cover seeds only, as {primary} is no mean over images."
    else:
        caption += " They cover the choice of seeds and of test images. Won and lost count images."
    if analysis.design.by:
        caption += (
            f" Each block of {', '.join(analysis.design.by)} has its own baseline. A difference "
            "across blocks is the mean of theirs."
        )
    if any(verdict.word == "can't tell" for verdict in verdicts.values()):
        caption += (
            f" With a chance of {POWER:.0%}, this study shows a true difference as large as the "
            "detectable one, and the seeds needed show one as large as the measured one."
        )
    if not all(analysis.pooled[k].seeds for contrast in verdicts for k in contrast.labels):
        caption += " For a method without seeds, an interval holds for these very maps."
    header = ["variant", "verdict", "n", "difference", "interval", "p", "won", "lost", "detectable"]
    heading = f"Verdict (baseline: {display.baseline})"
    return Sheet("verdicts", heading, caption, header, blocks, 2, sets=sets)


def means_sheet(analysis: Analysis) -> Sheet:
    """Return every score's mean and deviation, with a column per set."""

    def cells(score: str, column: str) -> dict[str, str]:
        best = best_of(analysis.rival_scores(score, column), score)
        texts: dict[str, str] = {}
        for label, variant in analysis.seed_scores(score, column).items():
            text = f"{variant.mean:.4f}" + (
                "" if variant.deviation is None else f" ± {variant.deviation:.4f}"
            )
            texts[label] = Value(text + fewer_seeds(analysis, label, variant), int(label in best))
        return texts

    def size(column: str) -> str:
        count = analysis.image_count(analysis.sets_in(column))
        whole = None if column == POOLED else whole_size(analysis.study, column)
        return f"{count:,} of {whole:,}" if whole and count < whole else f"{count:,}"

    blocks = [Block([["images", "", "", *map(size, analysis.columns)]])]
    for score in analysis.scores:
        columns = [cells(score, column) for column in analysis.columns]
        rows = [
            [variant_name(analysis, label), _seed_count(analysis, [label])]
            + [column.get(label, ABSENT) for column in columns]
            for label in analysis.labels
            if any(label in column for column in columns)
        ]
        blocks += _headed(score, rows)
    caption = "Mean ± sample deviation over n seeds, with the best marked."
    if lower := [score for score in analysis.scores if not higher_is_better(score)]:
        caption += f" Lower is better for {', '.join(lower)}."
    caption += "".join(f" {note}" for note in _column_notes(analysis))
    header = ["score", "variant", "n", *map(analysis.display.test_set, analysis.columns)]
    return Sheet("means", "Means", caption, header, blocks, 2, sets=analysis.study.sets)


def differences_sheet(analysis: Analysis) -> Sheet:
    """Return every score's difference from the baseline, with a column per set."""
    study, display = analysis.study, analysis.display
    own_sets = {POOLED, *(name for label in analysis.baselines for name in study.results[label])}
    names = [name for name in analysis.columns if name in own_sets]
    blocks = []
    for score in analysis.scores:
        columns = [analysis.differences(score, name) for name in names]
        rows = [
            [Name(display.contrast(c), c.labels), _seed_count(analysis, c.variants)]
            + [_with_width(column[c]) if c in column else ABSENT for column in columns]
            for c in analysis.contrasts
            if any(c in column for column in columns)
        ]
        blocks += _headed(f"{score} (seeds only)" if score in CURVE_SCORES else score, rows)
    caption = (
        "Each variant minus its baseline, ± half the length of its interval. The runs' intervals "
        f"of one score and column hold together with {1 - ERROR_RATE:.0%} confidence. Those of the "
        "whole table do not, so a single cell is no verdict. A score that is no mean over images "
        "has intervals for seeds only."
    )
    header = ["score", "variant", "n", *map(display.test_set, names)]
    title = f"Differences (baseline: {display.baseline})"
    return Sheet("differences", title, caption, header, blocks, 2, sets=study.sets)


def ranking_sheet(analysis: Analysis) -> Sheet:
    """Return the average ranking, best first."""
    best = min((rank.average for rank in analysis.ranks.values()), default=None)
    rows = []
    for label, rank in analysis.ranks.items():
        average = Value(f"{rank.average:.2f}", int(rank.average == best))
        seeds = rank.by_seed
        spread = f"{min(seeds):.2f} to {max(seeds):.2f}" if len(seeds) > 1 else ABSENT
        places = (f"{place:g}" for place in rank.by_measure)
        rows.append([variant_name(analysis, label), average, spread, *places])
    sets = analysis.ranked_sets
    pooling = "pooled pixel counts" if analysis.pooling == "pixels" else "means over images"
    caption = (
        f"Ranks (1 is best) of the means over seeds, on the {images_of(analysis, sets)}. The last "
        f"seven measures are {pooling} at the threshold 0.5. Ranking one seed of each variant at "
        "a time gives the range over seeds."
    )
    header = ["variant", "average", "over seeds", *MEASURES]
    return Sheet("ranking", "Average ranking", caption, header, [Block(rows)], 1, sets=sets)


def variants_sheet(
    analysis: Analysis,
    varying: Mapping[str, Mapping[str, str]],
    updates: Mapping[str, Iterable[int]],
) -> Sheet:
    """Return each variant's `varying` settings, its seeds and the `updates` of its runs."""

    def numbers(values: Iterable[int]) -> str:
        return ", ".join(map(str, sorted(set(values)))) or ABSENT

    # This table is also the key to the labels, which notes and CSV files use.
    is_renamed = any(analysis.display.variant(label) != label for label in analysis.labels)
    words = {"label": {label: label for label in analysis.labels}} if is_renamed else {}
    columns = {**words, **varying}
    rows = [
        [
            variant_name(analysis, label),
            *(own.get(label, ABSENT) for own in columns.values()),
            *(numbers(analysis.study.seeds(label)), numbers(updates.get(label, ()))),
        ]
        for label in analysis.labels
    ]
    caption = "Every setting that differs between the runs, whether or not a label names it."
    header, sets = ["variant", *columns, "seeds", "updates"], analysis.study.sets
    return Sheet("variants", "Variants", caption, header, [Block(rows)], len(header) - 2, sets=sets)


def variant_name(analysis: Analysis, label: str) -> Name:
    """Return the cell that gives a variant's whole name."""
    return Name(analysis.display.variant(label), [label])


def best_of(variants: Mapping[str, SeedScores], score: str) -> set[str]:
    """Return the best of several variants, and any that a table shows as equal to it."""
    means = {label: variant.mean for label, variant in variants.items()}
    places = places_of(means, _DECIMALS, highest_first=higher_is_better(score))
    return {label for label, place in places.items() if place == 1}


def fewer_seeds(analysis: Analysis, label: str, variant: SeedScores) -> str:
    """Return what follows a mean over only some of a variant's seeds."""
    return f" (n={len(variant.seeds)})" * (len(variant.seeds) < len(analysis.study.seeds(label)))


def images_of(analysis: Analysis, sets: Sequence[str]) -> str:
    """Word a count such as `1,850 images of ECSSD, PASCAL-S`."""
    names = ", ".join(map(analysis.display.test_set, sets))
    return f"{analysis.image_count(sets):,} images of {names}"


def hidden_f_note(analysis: Analysis, scores: Sequence[str]) -> str:
    """Return a sentence on the sets where some of the scores are not shown, if there are any."""
    study = analysis.study
    shown = [set(study.sets_showing(score, list(study.sets))) for score in scores]
    hidden = [name for name in study.sets if not all(name in sets for sets in shown)]
    names = ", ".join(map(analysis.display.test_set, hidden))
    return names and f"F scores leave out {names}, as F means nothing on an empty mask."


def _headed(heading: str, rows: Sequence[Sequence[str]]) -> list[Block]:
    """Return rows as a block with a first column that holds a heading. No rows give no block."""
    return [Block([[heading * (not at), *row] for at, row in enumerate(rows)])] if rows else []


def _column_notes(analysis: Analysis) -> Iterator[str]:
    if POOLED in analysis.columns:
        names = ", ".join(map(analysis.display.test_set, analysis.shared_sets))
        yield f"The pooled sets are {names}, weighted by their images."
    if note := hidden_f_note(analysis, analysis.scores):
        yield note
    if POOLED in analysis.columns and (whole := [s for s in analysis.scores if s in CURVE_SCORES]):
        yield f"Pooling averages the sets' own {', '.join(whole)}."
    yield f"Protocol: {analysis.study.protocol}."


def _with_width(difference: Difference) -> str:
    width = "" if difference.half_width is None else f" ± {difference.half_width:.4f}"
    return f"{difference.estimate:+.4f}{width}"


def _seed_count(analysis: Analysis, labels: Sequence[str]) -> str:
    counts = sorted({len(analysis.study.seeds(label)) for label in labels})
    return f"{counts[0]} to {counts[-1]}" if len(counts) > 1 else str(counts[0] or ABSENT)
