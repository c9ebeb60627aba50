"""The table of scores that commands print."""

from collections.abc import Iterator, Mapping, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from sodlab.runs.results import Result

HEADLINE_SCORES = ("mae", "s_measure", "weighted_f", "max_f", "f_star", "mean_e")

_F_FAMILY = (
    *("weighted_f", "adaptive_f", "mean_f", "max_f", "fixed_f", "boundary_f"),
    *("f_star", "precision_star", "recall_star"),
)
# Wider than any table: on a narrow terminal, lines had better wrap than digits be cut.
_NO_WIDTH_LIMIT = 10_000


def print_scores(
    results: Mapping[str, Result], heading: str, scores: Sequence[str] = HEADLINE_SCORES
) -> None:
    """Print a row per result under its label, and below them what qualifies the scores."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    table.add_column(Text(heading))
    for column in ("n", *scores):
        table.add_column(column, justify="right")
    for label, result in results.items():
        table.add_row(Text(label), _count(result), *(_cell(result, score) for score in scores))

    console = Console(width=_NO_WIDTH_LIMIT, highlight=False)
    console.print(table)
    protocols = dict.fromkeys(result.protocol for result in results.values())
    console.print(Text(f"Protocol: {', '.join(protocols)}."))
    for label, result in results.items():
        if notes := "; ".join(_notes(result)):
            console.print(Text(f"{label}: {notes}."))


def _count(result: Result) -> str:
    if result.expected_n in (None, result.n):
        return str(result.n)
    return f"{result.n} of {result.expected_n}"


def _cell(result: Result, score: str) -> str:
    return "-" if result.hide_f and score in _F_FAMILY else f"{result.scores[score]:.4f}"


def _notes(result: Result) -> Iterator[str]:
    if result.expected_n not in (None, result.n):
        yield f"scored on {result.n} images, where the whole set has {result.expected_n}"
    if result.resized_maps:
        yield f"maps resized to their mask: {result.resized_maps}"
    if result.empty_masks:
        yield f"empty masks: {result.empty_masks}"
    if result.hide_f:
        yield "F scores are stored but not shown, as F means nothing on an empty mask"
