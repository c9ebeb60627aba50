"""The look of the tables that commands print."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from sodlab.console import show

# Wider than any table: on a narrow terminal, lines had better wrap than digits be cut.
_NO_WIDTH_LIMIT = 10_000


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], labels: int = 1) -> None:
    """Print plain text cells: `labels` columns to the left, and the rest to the right."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, name in enumerate(header):
        table.add_column(Text(name), justify="left" if index < labels else "right")
    for row in rows:
        table.add_row(*map(Text, row))
    console = Console(width=_NO_WIDTH_LIMIT, highlight=False)
    with console.capture() as drawn:
        console.print(table)
    show(drawn.get().removesuffix("\n"))
