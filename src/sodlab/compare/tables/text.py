"""Tables for the terminal and for Markdown."""

import re
import shutil
import textwrap
from collections.abc import Sequence

from sodlab.compare.tables.sheets import Best, Sheet
from sodlab.console import escape_controls, print_table, show

# An underscore between letters is plain text already, and reads better without a backslash.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$!#@]|:(?=\S)|(?<=www)\.|(?<![^\W_])_|_(?![^\W_])")
_WIDEST_CAPTION = 100


def print_sheets(sheets: Sequence[Sheet]) -> None:
    """Print tables, and below the last the notes of all."""
    for sheet in sheets:
        _print_sheet(sheet)
    if notes := dict.fromkeys(note for sheet in sheets for note in sheet.notes):
        show("Notes", *(line for note in notes for line in _wrap(str(note), "  ")), "")


def _wrap(text: str, indent: str = "") -> list[str]:
    width = min(shutil.get_terminal_size().columns, _WIDEST_CAPTION)
    return textwrap.wrap(
        escape_controls(text), width, subsequent_indent=indent, break_on_hyphens=False
    )


def _print_sheet(sheet: Sheet) -> None:
    """Print a table with its title and caption, and a star before each best cell."""

    def starred(row: Sequence[str]) -> list[str]:
        numbers = (("*" if isinstance(cell, Best) else " ") + cell for cell in row[sheet.labels :])
        return [*row[: sheet.labels], *numbers]

    rows = [row for block in sheet.blocks for row in [[], *map(starred, block)]]
    show(sheet.title)
    print_table(starred(sheet.header), rows[1:], sheet.flush_left)
    show(*_wrap(sheet.caption), "")


def markdown(sheet: Sheet) -> str:
    """Return a table with its title, caption and notes, in GitHub's Markdown."""

    def line(row: Sequence[str]) -> str:
        cells = (f"**{_escape(c)}**" if isinstance(c, Best) else _escape(c) for c in row)
        return f"| {' | '.join(cells)} |"

    rule = "|" + ":---|" * sheet.flush_left + "---:|" * (len(sheet.header) - sheet.flush_left)
    rows = [line(row) for block in sheet.blocks for row in block]
    parts = [f"## {_escape(sheet.title)}", "", line(sheet.header), rule, *rows, ""]
    paragraphs = [sheet.caption, *map(str, sheet.notes)]
    return "\n".join([*parts, "\n\n".join(map(_paragraph, paragraphs)), ""])


def _paragraph(text: str) -> str:
    # A note can begin with a label, which must not open a list.
    return re.sub(r"^(\d+(?=[.)] )|(?=[-+] ))", r"\1\\", _escape(text.strip()))


def _escape(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text)
