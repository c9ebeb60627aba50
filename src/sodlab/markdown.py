"""Writing users' text into Markdown such that it shows as it is."""

import re
from collections.abc import Iterable

# An underscore between letters is plain text already, and reads better without a backslash.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$!#@{}]|:(?=\S)|(?<=www)\.|(?<![^\W_])_|_(?![^\W_])")


def escape_markdown(text: str) -> str:
    """Escape what would become markup, a link or an emoji within a line."""
    return _MARKUP.sub(r"\\\g<0>", text)


def table_row(cells: Iterable[str]) -> str:
    """Return a table's line, of cells that are escaped already."""
    return f"| {' | '.join(cells)} |"
