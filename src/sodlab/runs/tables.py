"""CSV files, in which users' text stays text when a spreadsheet opens them."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path

from sodlab.atomic import write_atomically

Cell = str | float | None

# The apostrophe is escaped too, so that a reader can always drop a leading one.
_ESCAPED_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


def write_table(path: Path, header: Sequence[str], rows: Iterable[Iterable[Cell]]) -> None:
    """Save rows with their numbers unrounded. `None` leaves a cell empty."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_escaped, header))
    writer.writerows(map(_escaped, row) for row in rows)
    write_atomically(path, text.getvalue())


def _escaped(cell: Cell) -> Cell:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_ESCAPED_STARTS) else cell
