"""A table as people read it, before any format."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from sodlab.compare.names import SYMBOLS, Symbol
from sodlab.metrics.names import higher_is_better

ABSENT = "-"
TICK = "✓"
DIFFERENCE = "Δ"


class Value(str):
    """A number, which may end in ` ± ` and a spread.

    Attributes:
        place: 1 for the best of its column, 2 for the second, and otherwise 0.
        mark: A superscript.
    """

    place: int
    mark: str

    def __new__(cls, text: str, place: int = 0, mark: str = "") -> Self:
        cell = super().__new__(cls, text)
        cell.place, cell.mark = place, mark
        return cell


class Name(str):
    """The cell that names a row.

    Attributes:
        labels: The variants that the row's numbers depend on, with its own first.
        mark: A superscript.
        link: Where it leads on the page.
    """

    labels: Sequence[str]
    mark: str
    link: str

    def __new__(cls, text: str, labels: Sequence[str] = (), mark: str = "", link: str = "") -> Self:
        cell = super().__new__(cls, text)
        cell.labels, cell.mark, cell.link = labels, mark, link
        return cell


class Heading(str):
    """A score's name, which formats that can will set as its `symbol` with an arrow."""

    @property
    def symbol(self) -> Symbol:
        return SYMBOLS[self]

    @property
    def arrow(self) -> str:
        return "↑" if higher_is_better(self) else "↓"


class Note(NamedTuple):
    """A `text` below a table. One that bears on all rows has an empty `mark`."""

    mark: str
    text: str

    def __str__(self) -> str:
        return f"({self.mark}) {self.text}" if self.mark else self.text


class Block(NamedTuple):
    """Some `rows` between two rules, under a `title` unless that is empty."""

    rows: Sequence[Sequence[str]]
    title: str = ""


@dataclass(frozen=True)
class Sheet:
    """A table of text.

    Attributes:
        name: Its files' stem.
        title: A few words.
        caption: What a reader must know about the cells.
        header: The columns' names.
        blocks: Groups of rows.
        labels: How many columns, from the left, hold words. The rest hold numbers.
        groups: In a paper's layout, the title above each column. Equal neighbours share theirs.
        notes: What stands below it.
        sets: The test sets that it draws on.
    """

    name: str
    title: str
    caption: str
    header: Sequence[str]
    blocks: Sequence[Block]
    labels: int
    groups: Sequence[str] = ()
    notes: Sequence[Note] = ()
    sets: Collection[str] = ()

    @property
    def rows(self) -> Iterator[Sequence[str]]:
        return (row for block in self.blocks for row in block.rows)

    @property
    def alignment(self) -> str:
        """A letter per column: l, c or r. Numbers stand left if some may end in a ±."""
        has_spreads = any(" ± " in cell for row in self.rows for cell in row)
        numbers = "c" if self.groups else "l" if has_spreads else "r"
        return ("l" * self.labels).ljust(len(self.header), numbers)


def places_of(means: Mapping[str, float], digits: int, *, highest_first: bool) -> dict[str, int]:
    """Return 1 for the best of several means and 2 for the second. Those that look alike tie."""
    shown = {label: round(mean, digits) for label, mean in means.items()}
    # Of two, the second would only be the worse. After two that tie for the best, none is second.
    leading = sorted(shown.values(), reverse=highest_first)[: min(len(shown) - 1, 2)]
    return {label: leading.index(mean) + 1 for label, mean in shown.items() if mean in leading}
