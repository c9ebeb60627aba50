"""CSV files, in which users' text stays text when a spreadsheet opens them."""

import csv
import io
import warnings
from collections.abc import Collection, Iterable, Iterator, Sequence
from operator import itemgetter
from pathlib import Path
from typing import TextIO

import numpy as np

from sodlab.atomic import write_atomically
from sodlab.errors import first_line
from sodlab.runs.documents import damaged, remedy_for
from sodlab.runs.limits import check_file

Cell = str | float | None

_MOST_BYTES = 1_000_000_000
_MOST_LINES = 2_000_000
_LONGEST_LINE = 100_000
# The apostrophe is escaped too, so that a reader can always drop a leading one.
_ESCAPED_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


def write_table(path: Path, header: Sequence[str], rows: Iterable[Iterable[Cell]]) -> None:
    """Save a `table_text`."""
    write_atomically(path, table_text(header, rows))


def table_text(header: Sequence[str], rows: Iterable[Iterable[Cell]]) -> str:
    """Return rows as CSV, with their numbers unrounded. `None` leaves a cell empty."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_escaped, header))
    writer.writerows(map(_escaped, row) for row in rows)
    return text.getvalue()


def read_table(path: Path, wanted: Collection[str]) -> dict[str, list[str]]:
    """Return those of the wanted columns that a table from `write_table` has, as text."""
    check_file(path, _MOST_BYTES, remedy_for(path))
    with path.open(encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
        rows = filter(None, csv.reader(_lines(file)))
        try:
            header = next(rows, [])
            places = {name: place for place, name in enumerate(header) if name in wanted}
            # Taking the last cell too shows a short row, and always gives tuples.
            kept = list(map(itemgetter(*places.values(), len(header) - 1), rows))
        except (csv.Error, IndexError) as error:
            raise damaged(path, str(error)) from error
    return {name: [row[at].removeprefix("'") for row in kept] for at, name in enumerate(places)}


def read_images(
    path: Path, wanted: Collection[str], may_be_empty: Collection[str]
) -> tuple[list[str], dict[str, np.ndarray]]:
    """Return a long table's column `name`, and those of the wanted columns of numbers that it has.

    It takes under half the time of `read_table`. An empty cell, where one may be, gives NaN.
    """
    check_file(path, _MOST_BYTES, remedy_for(path))
    with (
        path.open(encoding="utf-8-sig", errors="surrogateescape", newline="") as file,
        warnings.catch_warnings(action="ignore"),  # about a table without rows
    ):
        lines = _lines(file)
        try:
            header = next(filter(None, csv.reader(lines)), [])
            if "name" not in header:
                raise ValueError("it has no column of names")
            places = {name: place for place, name in enumerate(header) if name in wanted}
            rows = np.loadtxt(
                lines,
                # Taking the last cell too shows a short row.
                [("name", object), *((name, float) for name in places), ("last cell", "U1")],
                usecols=[header.index("name"), *places.values(), len(header) - 1],
                converters={places[name]: _number_or_nan for name in places.keys() & may_be_empty},
                delimiter=",",
                quotechar='"',
                comments=None,
                ndmin=1,
            )
        except (csv.Error, ValueError) as error:
            raise damaged(path, first_line(error)) from error
    names = [name.removeprefix("'") for name in rows["name"].tolist()]
    return names, {name: rows[name] for name in places}


def _number_or_nan(cell: str) -> float:
    return float(cell or "nan")


def _lines(file: TextIO) -> Iterator[str]:
    for _ in range(_MOST_LINES + 1):
        if not (line := file.readline(_LONGEST_LINE + 1)):
            return
        if len(line) > _LONGEST_LINE:
            raise csv.Error(f"a line has more than {_LONGEST_LINE:,} characters")
        yield line
    raise csv.Error(f"it has more than {_MOST_LINES:,} lines")


def _escaped(cell: Cell) -> Cell:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_ESCAPED_STARTS) else cell
