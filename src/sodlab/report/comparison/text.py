"""Tables for the terminal and for Markdown."""

import re
import shutil
import textwrap
from collections.abc import Sequence

from sodlab.report.comparison.sheets import Best, Sheet
from sodlab.report.tables import print_table

# An underscore between letters is plain text already, and reads better without a backslash.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$!#@]|:(?=\S)|(?<=www)\.|(?<![^\W_])_|_(?![^\W_])")
_WIDEST_CAPTION = 100


def print_sheet(sheet: Sheet) -> None:
    """Print a table with its title and caption, and a star before each best cell."""

    def starred(row: Sequence[str]) -> list[str]:
        numbers = (("*" if isinstance(cell, Best) else " ") + cell for cell in row[sheet.labels :])
        return [*row[: sheet.labels], *numbers]

    rows = [row for block in sheet.blocks for row in [[], *map(starred, block)]]
    print(sheet.title)
    print_table(starred(sheet.header), rows[1:], sheet.flush_left)
    width = min(shutil.get_terminal_size().columns, _WIDEST_CAPTION)
    print(textwrap.fill(sheet.caption, width, break_on_hyphens=False), end="\n\n")


def markdown(sheet: Sheet) -> str:
    """Return a table with its title and caption, in GitHub's Markdown."""

    def line(row: Sequence[str]) -> str:
        cells = (f"**{_escaped(c)}**" if isinstance(c, Best) else _escaped(c) for c in row)
        return f"| {' | '.join(cells)} |"

    rule = "|" + ":---|" * sheet.flush_left + "---:|" * (len(sheet.header) - sheet.flush_left)
    rows = [line(row) for block in sheet.blocks for row in block]
    parts = [f"## {_escaped(sheet.title)}", "", line(sheet.header), rule, *rows, ""]
    return "\n".join([*parts, _escaped(sheet.caption), ""])


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text)
