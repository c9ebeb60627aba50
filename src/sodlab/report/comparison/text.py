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
    rows: list[list[str]] = []
    for block in sheet.blocks:
        rows += [[f"*{cell}" if isinstance(cell, Best) else cell for cell in row] for row in block]
        rows.append([])
    print(sheet.title)
    print_table(sheet.header, rows[:-1], sheet.labels)
    width = min(shutil.get_terminal_size().columns, _WIDEST_CAPTION)
    print(textwrap.fill(sheet.caption, width, break_on_hyphens=False), end="\n\n")


def markdown(sheet: Sheet) -> str:
    """Return a table with its title and caption, in GitHub's Markdown."""

    def line(row: Sequence[str]) -> str:
        cells = (f"**{_escaped(c)}**" if isinstance(c, Best) else _escaped(c) for c in row)
        return f"| {' | '.join(cells)} |"

    rule = "|" + ":---|" * sheet.labels + "---:|" * (len(sheet.header) - sheet.labels)
    rows = [line(row) for block in sheet.blocks for row in block]
    parts = [f"## {_escaped(sheet.title)}", "", line(sheet.header), rule, *rows, ""]
    return "\n".join([*parts, _escaped(sheet.caption), ""])


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text)
