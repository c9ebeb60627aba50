"""Splitting a table that is wider than a two-column paper, between its groups of columns."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from sodlab.compare.tables.sheets import ABSENT, DIFFERENCE, Heading, Name, Sheet

PADDING = 4
"""On each side of a cell. Like all lengths here, it is in points, for type of 8 points."""

# LaTeX's two-column article has 469, and CVPR's has 496. What is a little wider is shrunk.
_PAGE = 500
_NARROW = frozenset(" .,:;'!|()[]-ijlftr")


def split_columns(sheet: Sheet) -> list[Sheet]:
    """Return the fewest parts that fit, about equally wide, each with the names of the rows."""
    if not sheet.groups:
        return [sheet]
    columns = zip(sheet.header, *sheet.rows, strict=True)
    widths = [max(map(_width, cells)) + 2 * PADDING for cells in columns]
    room = max(_PAGE - widths[0], _PAGE / 2)

    # A group stays together, unless it is too wide by itself.
    units: list[tuple[list[int], float]] = []
    for title, places in groupby(range(1, len(widths)), sheet.groups.__getitem__):
        group = list(places)
        width = max(sum(widths[at] for at in group), _width(title) + 2 * PADDING)
        is_whole = title and width <= room
        units += [(group, width)] if is_whole else _single_columns(sheet, group, widths)
    fewest = len(_fill(units, room))
    while room > 0 and len(_fill(units, room - PADDING)) == fewest > 1:
        room -= PADDING
    return [_with_columns(sheet, [0, *part]) for part in _fill(units, room)]


def _single_columns(
    sheet: Sheet, places: Sequence[int], widths: Sequence[float]
) -> list[tuple[list[int], float]]:
    """Return each column as a unit, but a difference together with its score."""
    units: list[list[int]] = []
    for at in places:
        if units and sheet.header[at] == DIFFERENCE:
            units[-1].append(at)
        else:
            units.append([at])
    return [(unit, sum(widths[at] for at in unit)) for unit in units]


def _fill(units: Sequence[tuple[list[int], float]], room: float) -> list[list[int]]:
    parts: list[list[int]] = []
    used = 0.0
    for places, width in units:
        if not parts or used + width > room:
            parts.append([])
            used = 0
        parts[-1] += places
        used += width
    return parts


def _with_columns(sheet: Sheet, places: Sequence[int]) -> Sheet:
    def chosen(cells: Sequence[str]) -> list[str]:
        return [cells[at] for at in places]

    blocks = []
    for block in sheet.blocks:
        # A quoted method often has only some of the sets.
        if rows := [row for row in map(chosen, block.rows) if set(row[1:]) != {ABSENT}]:
            blocks.append(block._replace(rows=rows))
    return replace(sheet, header=chosen(sheet.header), groups=chosen(sheet.groups), blocks=blocks)


def _width(cell: str) -> float:
    """Estimate a cell's width in Computer Modern, which is wider than Times."""
    if isinstance(cell, Heading):
        letter, lower, upper, _ = cell.symbol
        return 6.5 * len(letter) + 4.5 * max(len(lower), len(upper)) + 7
    mark = cell.mark if isinstance(cell, Name) else ""
    return sum(2.8 if c in _NARROW else 6.3 if c.isupper() else 4.6 for c in cell) + 3.5 * len(mark)
