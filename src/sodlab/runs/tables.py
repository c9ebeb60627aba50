"""CSV files, in which users' text stays text when a spreadsheet opens them."""

import csv
import io
from collections.abc import Collection, Iterable, Sequence
from operator import itemgetter
from pathlib import Path

from sodlab.atomic import write_atomically
from sodlab.errors import SodlabError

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


def read_table(path: Path, wanted: Collection[str]) -> dict[str, list[str]]:
    """Return those of the wanted columns that a table from `write_table` has, as text."""
    with path.open(encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
        rows = filter(None, csv.reader(file))
        try:
            header = next(rows, [])
            places = {name: place for place, name in enumerate(header) if name in wanted}
            # Taking the last cell too shows a short row, and always gives tuples.
            kept = list(map(itemgetter(*places.values(), len(header) - 1), rows))
        except (csv.Error, IndexError) as error:
            raise SodlabError(f"{path} is damaged ({error}). Restore or remove it.") from error
    return {name: [row[at].removeprefix("'") for row in kept] for at, name in enumerate(places)}


def _escaped(cell: Cell) -> Cell:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_ESCAPED_STARTS) else cell
