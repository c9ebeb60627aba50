"""Putting a comparison's caveats below the tables that they bear on."""

from collections.abc import Sequence
from dataclasses import replace
from string import ascii_lowercase

from sodlab.compare.caveats import Caveat
from sodlab.compare.tables.sheets import Name, Note, Sheet


def with_notes(
    sheets: Sequence[Sheet], caveats: Sequence[Caveat], labels: Sequence[str]
) -> list[Sheet]:
    """Return the sheets with their caveats. One on only some of the `labels` marks their rows."""
    # A caveat has the same mark in every table.
    marks = (letter + str(lap or "") for lap in range(len(caveats)) for letter in ascii_lowercase)
    marked = [
        (next(marks) if caveat.labels and set(labels).difference(caveat.labels) else "", caveat)
        for caveat in caveats
    ]
    return [
        _annotate(sheet, [pair for pair in marked if pair[1].bears_on_sets(sheet.sets)])
        for sheet in sheets
    ]


def _annotate(sheet: Sheet, marked: Sequence[tuple[str, Caveat]]) -> Sheet:
    shown = {label for row in sheet.rows for label in _labels(row)}
    marked = [(mark, caveat) for mark, caveat in marked if not mark or caveat.singles_out(shown)]
    notes = [*(Note(mark, caveat.text) for mark, caveat in marked), *sheet.notes]
    sheet = replace(sheet, notes=sorted(notes, key=lambda note: bool(note.mark)))
    if not any(mark for mark, _ in marked):
        return sheet

    def with_marks(row: Sequence[str]) -> list[str]:
        marks = [mark for mark, caveat in marked if mark and caveat.singles_out(_labels(row))]
        if not sheet.groups:
            return [*row, ", ".join(marks)]
        # A paper's table has no room for a column of them, and may be split.
        name, *cells = row
        assert isinstance(name, Name)
        return [Name(name, name.labels, name.mark or ",".join(marks), name.link), *cells]

    blocks = [block._replace(rows=list(map(with_marks, block.rows))) for block in sheet.blocks]
    return replace(sheet, header=[*sheet.header, *["notes"] * (not sheet.groups)], blocks=blocks)


def _labels(row: Sequence[str]) -> list[str]:
    return [label for cell in row if isinstance(cell, Name) for label in cell.labels]
