"""Tables for the terminal and for Markdown."""

import re
import shutil
import textwrap
from collections.abc import Sequence
from itertools import zip_longest

from sodlab.compare.tables.sheets import Heading, Name, Sheet, Value
from sodlab.console import escape_controls, print_table, show
from sodlab.markdown import escape_markdown, table_row

_WIDEST_CAPTION = 100
_RULES = {"l": ":---", "c": ":---:", "r": "---:"}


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
        numbers = row[sheet.labels :]
        stars = ("*" if isinstance(cell, Value) and cell.place == 1 else " " for cell in numbers)
        return [*row[: sheet.labels], *map(str.__add__, stars, numbers)]

    rows = [
        row
        for block in sheet.blocks
        for row in [[], *[[f"{block.title}:"]] * bool(block.title), *map(starred, block.rows)]
    ]
    show(sheet.title)
    print_table(starred(sheet.header), rows[1:], sheet.alignment.count("l"))
    show(*_wrap(sheet.caption), "")


def markdown(sheet: Sheet) -> str:
    """Return a table with its title, caption and notes, in GitHub's Markdown."""
    # Markdown has no cell that spans columns.
    groups = [title and f"{escape_markdown(title)}<br>" for title in sheet.groups]
    header = map("".join, zip_longest(groups, map(_cell, sheet.header), fillvalue=""))
    lines = [table_row(header), "|" + "".join(f"{_RULES[side]}|" for side in sheet.alignment)]
    for block in sheet.blocks:
        title = [f"*{escape_markdown(block.title.strip())}*", *[""] * (len(sheet.header) - 1)]
        lines += [table_row(title)] * bool(block.title)
        lines += [table_row(map(_cell, row)) for row in block.rows]
    paragraphs = "\n\n".join(map(_paragraph, [sheet.caption, *map(str, sheet.notes)]))
    return "\n".join([f"## {escape_markdown(sheet.title)}", "", *lines, "", paragraphs, ""])


def _cell(cell: str) -> str:
    if isinstance(cell, Heading):
        letter, lower, upper, _ = cell.symbol
        return f"{letter}{_tagged('sub', lower)}{_tagged('sup', upper)}{cell.arrow}"
    text = escape_markdown(cell)
    if isinstance(cell, Value) and cell.place:
        text = f"**{text}**" if cell.place == 1 else _tagged("ins", cell)
    return text + (_tagged("sup", cell.mark) if isinstance(cell, Value | Name) else "")


def _tagged(tag: str, text: str) -> str:
    return text and f"<{tag}>{escape_markdown(text)}</{tag}>"


def _paragraph(text: str) -> str:
    # A note can begin with a label, which must not open a list.
    return re.sub(r"^(\d+(?=[.)] )|(?=[-+] ))", r"\1\\", escape_markdown(text.strip()))
