"""A comparison's tables as people read them, before any format."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from string import ascii_lowercase
from typing import NamedTuple

from sodlab.compare.caveats import Caveat
from sodlab.compare.checks import whole_size
from sodlab.compare.statistics.analysis import POOLED, Analysis
from sodlab.compare.statistics.intervals import ERROR_RATE, POWER, Difference
from sodlab.compare.statistics.ranking import MEASURES
from sodlab.compare.statistics.verdicts import comparison_count
from sodlab.compare.study import CURVE_SCORES, SeedScores
from sodlab.metrics.names import higher_is_better

ABSENT = "-"
_DECIMALS = 4


class Best(str):
    """A cell that is marked as the best of its column."""


class Note(NamedTuple):
    """A caveat's `text` below a table. One that bears on all rows has an empty `mark`."""

    mark: str
    text: str

    def __str__(self) -> str:
        return f"({self.mark}) {self.text}" if self.mark else self.text


@dataclass(frozen=True)
class Sheet:
    """A table of text.

    Attributes:
        name: Its files' stem.
        title: A few words.
        caption: What a reader must know about the cells.
        header: The columns' names.
        blocks: Groups of rows, with a rule between them.
        labels: How many columns, from the left, hold words. The rest hold numbers.
        notes: The caveats below it.
    """

    name: str
    title: str
    caption: str
    header: Sequence[str]
    blocks: Sequence[Sequence[Sequence[str]]]
    labels: int
    notes: Sequence[Note] = ()

    @property
    def flush_left(self) -> int:
        """How many columns are set to the left: all, if only some numbers may end in a ±."""
        has_spreads = any(" ± " in cell for block in self.blocks for row in block for cell in row)
        return len(self.header) if has_spreads else self.labels


def sheets_of(
    analysis: Analysis, varying: Mapping[str, Mapping[str, str]], caveats: Sequence[Caveat]
) -> list[Sheet]:
    """Return every table that has a row, with the caveats that bear on it."""
    every_set, baseline = list(analysis.study.sets), analysis.baseline
    # Each with the sets that it draws on, and the variant that all its rows depend on.
    sheets: list[tuple[Sheet, Sequence[str], str | None]] = [
        (_scores(analysis), every_set, None),
        (_ranking(analysis), analysis.ranked_sets, None),
        (_variants(analysis, varying), every_set, None),
    ]
    if baseline is not None:
        pooled_sets = analysis.pooled_sets(analysis.primary)
        sheets.insert(0, (_verdicts(analysis, baseline), pooled_sets, baseline))
        sheets.insert(2, (_differences(analysis, baseline), every_set, baseline))

    # A caveat has the same mark in every table.
    marks = (letter + str(lap or "") for lap in range(len(caveats)) for letter in ascii_lowercase)
    everyone = set(analysis.labels)
    marked = [
        (next(marks) if caveat.labels and everyone.difference(caveat.labels) else "", caveat)
        for caveat in caveats
    ]
    return [
        _with_notes(sheet, [pair for pair in marked if pair[1].bears_on_sets(sets)], base)
        for sheet, sets, base in sheets
        if any(sheet.blocks)
    ]


def _with_notes(sheet: Sheet, marked: Sequence[tuple[str, Caveat]], baseline: str | None) -> Sheet:
    column = sheet.header.index("variant")
    shown = [baseline, *(row[column] for block in sheet.blocks for row in block)]
    marked = [(mark, caveat) for mark, caveat in marked if not mark or caveat.singles_out(shown)]
    notes = [Note(mark, caveat.text) for mark, caveat in marked]
    sheet = replace(sheet, notes=sorted(notes, key=lambda note: bool(note.mark)))
    if not any(note.mark for note in notes):
        return sheet

    def marks_of(row: Sequence[str]) -> str:
        sides = [row[column], baseline]
        return ", ".join(mark for mark, caveat in marked if mark and caveat.singles_out(sides))

    blocks = [[[*row, marks_of(row)] for row in block] for block in sheet.blocks]
    return replace(sheet, header=[*sheet.header, "notes"], blocks=blocks)


def _verdicts(analysis: Analysis, baseline: str) -> Sheet:
    rows = [
        [
            *(label, str(verdict), _seed_count(analysis, label)),
            f"{verdict.difference.estimate:+.4f}",
            "{:+.4f} to {:+.4f}".format(*ends) if (ends := verdict.difference.interval) else ABSENT,
        ]
        for label, verdict in analysis.verdicts.items()
    ]
    primary, pooled = analysis.primary, analysis.pooled
    sets, count = analysis.pooled_sets(primary), comparison_count(pooled, baseline)
    correction = f", corrected for {count} comparisons" if count > 1 else ""
    caption = (
        f"Each variant's {primary} minus the baseline's, over the "
        f"{_image_count(analysis, sets):,} images of {', '.join(sets)}. "
        f"{'Higher' if higher_is_better(primary) else 'Lower'} is better. "
        f"Intervals have {1 - ERROR_RATE:.0%} confidence{correction}."
    )
    if pooled[baseline].images is None:
        caption += f" They cover seeds only, as {primary} is no mean over images."
    else:
        caption += " They cover the choice of seeds and of test images."
    caption += " All variants are assumed to vary equally between seeds."
    if any(verdict.word == "can't tell" for verdict in analysis.verdicts.values()):
        caption += (
            f" The seeds needed give a verdict with a chance of {POWER:.0%}, if the true "
            "difference is the measured one."
        )
    if not all(variant.has_seeds for variant in pooled.values()):
        caption += " For a method without seeds, an interval holds for these very maps."
    header = ["variant", "verdict", "n", "difference", "interval"]
    return Sheet("verdicts", f"Verdict (baseline: {baseline})", caption, header, [rows], 2)


def _scores(analysis: Analysis) -> Sheet:
    def cells(score: str, column: str) -> dict[str, str]:
        variants = analysis.seed_scores(score, column)
        best = best_of(analysis.rival_scores(score, column), score)
        texts = {}
        for label, variant in variants.items():
            text = f"{variant.mean:.4f}" + (
                "" if variant.deviation is None else f" ± {variant.deviation:.4f}"
            )
            if len(variant.scores) < len(analysis.study.seeds(label)):
                text += f" (n={len(variant.scores)})"
            texts[label] = Best(text) if label in best else text
        return texts

    def size(column: str) -> str:
        count = _image_count(analysis, analysis.sets_in(column))
        whole = None if column == POOLED else whole_size(analysis.study, column)
        return f"{count:,} of {whole:,}" if whole and count < whole else f"{count:,}"

    counts = ["images", "", "", *map(size, analysis.columns)]
    caption = "Mean ± sample deviation over n seeds, with the best marked."
    if lower := [score for score in analysis.scores if not higher_is_better(score)]:
        caption += f" Lower is better for {', '.join(lower)}."
    caption += "".join(f" {note}" for note in _column_notes(analysis))
    blocks = [[counts], *_blocks(analysis, analysis.columns, cells, str)]
    header = ["score", "variant", "n", *analysis.columns]
    return Sheet("scores", "Scores", caption, header, blocks, 2)


def best_of(variants: Mapping[str, SeedScores], score: str) -> set[str]:
    """Return the best of several variants, and any that a table shows as equal to it."""
    shown = {label: round(variant.mean, _DECIMALS) for label, variant in variants.items()}
    best = (max if higher_is_better(score) else min)(shown.values(), default=None)
    return {label for label in shown if shown[label] == best and len(shown) > 1}


def _differences(analysis: Analysis, baseline: str) -> Sheet:
    def cells(score: str, column: str) -> dict[str, str]:
        return {
            k: _with_width(difference)
            for k, difference in analysis.differences(score, column).items()
        }

    def heading(score: str) -> str:
        return f"{score} (seeds only)" if score in CURVE_SCORES else score

    caption = (
        "Each variant minus the baseline, ± half the length of its interval. The runs' intervals "
        f"of one score and column hold together with {1 - ERROR_RATE:.0%} confidence. Those of the "
        "whole table do not, so a single cell is no verdict. A score that is no mean over images "
        "has intervals for seeds only."
    )
    own_sets = analysis.study.results[baseline]
    columns = [name for name in analysis.columns if name == POOLED or name in own_sets]
    header = ["score", "variant", "n", *columns]
    blocks = _blocks(analysis, columns, cells, heading)
    return Sheet("differences", f"Differences (baseline: {baseline})", caption, header, blocks, 2)


def _ranking(analysis: Analysis) -> Sheet:
    best = min((rank.average for rank in analysis.ranks.values()), default=None)
    rows = []
    for label, rank in analysis.ranks.items():
        average = (Best if rank.average == best else str)(f"{rank.average:.2f}")
        seeds = rank.by_seed
        spread = f"{min(seeds):.2f} to {max(seeds):.2f}" if len(seeds) > 1 else ABSENT
        rows.append([label, average, spread, *(f"{place:g}" for place in rank.by_measure)])
    sets = analysis.ranked_sets
    pooling = "pooled pixel counts" if analysis.pooling == "pixels" else "means over images"
    caption = (
        f"Ranks (1 is best) of the means over seeds, on the {_image_count(analysis, sets):,} "
        f"images of {', '.join(sets)}. The last seven measures are {pooling} at the threshold "
        "0.5. Ranking one seed of each variant at a time gives the range over seeds."
    )
    header = ["variant", "average", "over seeds", *MEASURES]
    return Sheet("ranking", "Average ranking", caption, header, [rows], 1)


def _variants(analysis: Analysis, varying: Mapping[str, Mapping[str, str]]) -> Sheet:
    def numbers(values: Sequence[int]) -> str:
        return ", ".join(map(str, sorted(set(values)))) or ABSENT

    rows = []
    for label in analysis.labels:
        runs = {stored.folder for stored in analysis.study.stored(label) if stored.seed is not None}
        settings = [values.get(label, ABSENT) for values in varying.values()]
        updates = [run.record().updates for run in runs if run]
        rows.append([label, *settings, numbers(analysis.study.seeds(label)), numbers(updates)])
    caption = "Every setting that differs between the runs, whether or not a label names it."
    header = ["variant", *varying, "seeds", "updates"]
    return Sheet("variants", "Variants", caption, header, [rows], 1 + len(varying))


def _blocks(
    analysis: Analysis,
    names: Sequence[str],
    cells: Callable[[str, str], Mapping[str, str]],
    heading: Callable[[str], str],
) -> list[list[list[str]]]:
    """Return a block per score that has any cell, with a row per variant that has one."""
    blocks = []
    for score in analysis.scores:
        columns = [cells(score, column) for column in names]
        labels = [label for label in analysis.labels if any(label in column for column in columns)]
        rows = [
            ["", label, _seed_count(analysis, label), *(c.get(label, ABSENT) for c in columns)]
            for label in labels
        ]
        if rows:
            rows[0][0] = heading(score)
            blocks.append(rows)
    return blocks


def _column_notes(analysis: Analysis) -> Iterator[str]:
    study = analysis.study
    if POOLED in analysis.columns:
        yield f"The pooled sets are {', '.join(analysis.shared_sets)}, weighted by their images."
    shown = [set(study.sets_showing(score, list(study.sets))) for score in analysis.scores]
    if hidden := [name for name in study.sets if not all(name in sets for sets in shown)]:
        yield f"F scores leave out {', '.join(hidden)}, as F means nothing on an empty mask."
    if POOLED in analysis.columns and (whole := [s for s in analysis.scores if s in CURVE_SCORES]):
        yield f"Pooling averages the sets' own {', '.join(whole)}."
    yield f"Protocol: {study.protocol}."


def _with_width(difference: Difference) -> str:
    width = "" if difference.half_width is None else f" ± {difference.half_width:.4f}"
    return f"{difference.estimate:+.4f}{width}"


def _seed_count(analysis: Analysis, label: str) -> str:
    return str(len(analysis.study.seeds(label)) or ABSENT)


def _image_count(analysis: Analysis, sets: Sequence[str]) -> int:
    return analysis.study.pool(sets).size if sets else 0
