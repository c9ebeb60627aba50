"""Reading a CSV file as a person types it or a spreadsheet saves it."""

import csv
import io
from collections.abc import Mapping, Sequence
from pathlib import Path

from sodlab.errors import SodlabError, first_line

_SEPARATORS = ",;\t|"

Row = tuple[int, dict[str, str]]
"""A line's number, and its cells by column."""


def read_rows(
    path: Path,
    needed: Sequence[str],
    optional: Sequence[str] = (),
    *,
    synonyms: Mapping[str, str] | None = None,
    most_bytes: int = 1_000_000,
) -> list[Row]:
    """Return the rows below the line that names the needed columns, in any order and letter case.

    That line also shows the separator. Lines above it, empty rows and other columns are skipped.
    White space within a cell becomes one space. `synonyms` gives, for a column that is missing,
    another name that it may have.
    """
    if not path.is_file():
        raise SodlabError(f"There is no CSV file {path}. Check the path.")
    if path.stat().st_size > most_bytes:
        raise SodlabError(
            f"{path} is too large: it has more than {most_bytes:,} bytes. Choose a CSV file with "
            "fewer rows."
        )
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise SodlabError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from None
    for separator in _SEPARATORS:
        lines = _lines(path, text, separator)
        for place, (_, cells) in enumerate(lines):
            titles = _as_header(cells)
            meant = {other: own for own, other in (synonyms or {}).items() if own not in titles}
            if set(needed) <= set(header := [meant.get(title, title) for title in titles]):
                # Files that were joined repeat their header.
                below = [line for line in lines[place + 1 :] if _as_header(line[1]) != titles]
                return _rows(path, header, below, [*needed, *optional])
    raise SodlabError(
        f"{path} has no line that names the columns {', '.join(needed)}. Add one above the rows, "
        "with commas, semicolons or tabs between the names."
    )


def _lines(path: Path, text: str, separator: str) -> list[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        lines = [(reader.line_num, [" ".join(cell.split()) for cell in row]) for row in reader]
    except csv.Error as error:
        raise SodlabError(f"{path} is no CSV file ({first_line(error)}). Save it as one.") from None
    return [(number, cells) for number, cells in lines if not _is_blank(cells)]


def _is_blank(cells: Sequence[str]) -> bool:
    """Say whether a row is empty or a comment. `#1` with further cells is a name."""
    return not any(cells) or (cells[0].startswith("#") and not any(cells[1:]))


def _as_header(cells: Sequence[str]) -> list[str]:
    return [cell.casefold() for cell in cells]


def _rows(
    path: Path, header: list[str], lines: Sequence[tuple[int, list[str]]], columns: Sequence[str]
) -> list[Row]:
    if twice := [column for column in columns if header.count(column) > 1]:
        raise SodlabError(f"{path} has two columns '{twice[0]}'. Remove one.")
    rows = []
    for number, cells in lines:
        # A comma without quotes shifts the cells that follow it. pandas names no first column.
        if any(cell for at, cell in enumerate(cells) if at and not "".join(header[at : at + 1])):
            raise SodlabError(
                f"{path}, line {number}: a cell has no column. Put a text or a number that holds "
                "the separator in double quotes, or name the column."
            )
        row = dict(zip(header, cells, strict=False))
        rows.append((number, {column: row.get(column, "") for column in columns}))
    if not rows:
        raise SodlabError(f"{path} has no rows below the names of its columns. Add some.")
    return rows
