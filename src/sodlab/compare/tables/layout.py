"""What the tables in a paper's layout share: short numbers, best and second, and blocks of rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import ROUND_HALF_UP, Decimal
from typing import NamedTuple

from sodlab.compare.statistics.analysis import Analysis
from sodlab.compare.statistics.intervals import ERROR_RATE
from sodlab.compare.study import CURVE_SCORES, SeedScores
from sodlab.compare.tables.details import fewer_seeds
from sodlab.compare.tables.sheets import ABSENT, Block, Name, Note, Sheet, Value, places_of
from sodlab.metrics.names import higher_is_better

SIGNIFICANT = "*"


class Column(NamedTuple):
    """The `cells` by label, under a `heading`, under the title of their `group`, and a `note`."""

    group: str
    heading: str
    cells: Mapping[str, str]
    note: str = ""


@dataclass(frozen=True)
class Layout:
    """How a paper's tables look.

    Attributes:
        scores: The scores in each group of columns.
        digits: How many follow the point.
        deviations: Whether a mean has its ±.
        significance: Whether a difference whose interval leaves out 0 is marked.
        costs: Further columns, from `COSTS`.
    """

    scores: Sequence[str]
    digits: int = 3
    deviations: bool = False
    significance: bool = True
    costs: Sequence[str] = ()

    def of_score(self, score: str) -> "Layout":
        """Return the layout of a score's cells. Clicks run into thousands, so get fewer digits."""
        return replace(self, digits=max(self.digits - 2, 1)) if score == "hce" else self

    def number(self, value: float, *, signed: bool = False) -> str:
        """Write a number as the field does: `.866`."""
        # As a reader would round a quoted .0365, whichever side of it the nearest float lies.
        exact = Decimal(repr(float(value)))
        rounded = exact.quantize(Decimal(10) ** -self.digits, ROUND_HALF_UP)
        sign = "-" if rounded < 0 else "+" if signed and rounded else ""
        return sign + f"{abs(rounded):f}".removeprefix("0")

    def means(
        self, analysis: Analysis, variants: Mapping[str, SeedScores], *, highest_first: bool
    ) -> dict[str, Value]:
        """Return a cell per variant, with the best and second of each block's rivals marked."""
        places: dict[str, int] = {}
        for block, labels in analysis.blocks.items():
            rivals = [label for label in labels if label in variants and label in analysis.rivals]
            if block or not analysis.design.by:
                means = {label: float(self.number(variants[label].mean)) for label in rivals}
                places |= places_of(means, self.digits, highest_first=highest_first)
        cells = {}
        for label, variant in variants.items():
            text = self.number(variant.mean)
            if self.deviations and variant.deviation is not None:
                text += f" ± {self.number(variant.deviation)}"
            cells[label] = Value(text + fewer_seeds(analysis, label, variant), places.get(label, 0))
        return cells

    def marked_means(self, analysis: Analysis, score: str, column: str) -> dict[str, Value]:
        """Return `means` in one of the analysis's columns, with significant differences marked."""
        variants = analysis.seed_scores(score, column)
        cells = self.of_score(score).means(
            analysis, variants, highest_first=higher_is_better(score)
        )
        for contrast, difference in analysis.differences(score, column).items():
            has_seeds = all(variants[label].seeds for label in contrast.labels)
            if self.significance and has_seeds and not contrast.is_across_blocks:
                cells[contrast.name].mark = SIGNIFICANT * difference.excludes_zero
        return cells

    def sheet(
        self,
        analysis: Analysis,
        names: tuple[str, str],
        caption: str,
        columns: Sequence[Column],
        sets: Sequence[str],
    ) -> Sheet:
        """Return a table with a row per variant that has a cell. `names` are its name and title."""
        blocks, display = [], analysis.display
        for block, labels in analysis.blocks.items():
            rows = [
                [
                    Name(display.brief(display.treatment(label)), [label]),
                    *(c.cells.get(label, ABSENT) for c in columns),
                ]
                for label in labels
                if any(label in column.cells for column in columns)
            ]
            blocks += [Block(rows, display.brief(display.block(block)))] * bool(rows)
        cells = [cell for column in columns for cell in column.cells.values()]
        values = [cell for cell in cells if isinstance(cell, Value)]
        notes = [Note("", text) for text in dict.fromkeys(c.note for c in columns) if text]
        if any(value.mark for value in values):
            text = (
                f"Differs from its baseline ({analysis.display.baseline}) with "
                f"{1 - ERROR_RATE:.0%} confidence, corrected within its column only."
            )
            if whole := [score for score in self.scores if score in CURVE_SCORES]:
                text += f" For {', '.join(whole)}, that covers the seeds but not the images."
            notes.append(Note(SIGNIFICANT, text))
        return Sheet(
            *names,
            " ".join(filter(None, [caption, *self._legend(analysis, values)])),
            ["Method", *(column.heading for column in columns)],
            blocks,
            labels=1,
            groups=["", *(column.group for column in columns)],
            notes=notes,
            sets=sets,
        )

    def _legend(self, analysis: Analysis, values: Sequence[Value]) -> Iterator[str]:
        counts = sorted({len(analysis.study.seeds(label)) for label in analysis.labels} - {0})
        if counts and counts[-1] > 1:
            seeds = f"{counts[0]} to {counts[-1]}" if len(counts) > 1 else counts[0]
            yield f"Mean{' ± deviation' * self.deviations} over {seeds} seeds."
        elif counts:
            yield "One seed."
        if places := {value.place for value in values} - {0}:
            best = "The best of each block" if analysis.design.by else "The best"
            yield f"{best} is bold{', and the second underlined' * (2 in places)}."
