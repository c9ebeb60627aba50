"""Warnings about a comparison, each tied to the variants and test sets that it concerns."""

from collections.abc import Collection, Iterable
from typing import NamedTuple, TypeVar

from sodlab.errors import some_of

Value = TypeVar("Value")

_MOST_NAMES = 20


class Caveat(NamedTuple):
    """A reason to doubt some of a comparison's numbers.

    Attributes:
        text: The fact, for the page and the tables. As those are shared, it holds no path.
        advice: Paths and remedies, for the terminal alone.
        labels: The variants that it bears on. Without any, it bears on all.
        sets: The same for test sets.
    """

    text: str
    advice: str = ""
    labels: Collection[str] = ()
    sets: Collection[str] = ()

    def bears_on_sets(self, sets: Iterable[str]) -> bool:
        return not self.sets or any(name in self.sets for name in sets)

    def singles_out(self, labels: Iterable[str | None]) -> bool:
        return any(label in self.labels for label in labels)


def join_names(names: Iterable[object], separator: str = ", ") -> str:
    """Join names for a sentence, each once."""
    return some_of(list(dict.fromkeys(names)), _MOST_NAMES, separator)


def how_to_add(*scores: str) -> str:
    """Name the commands that take scores which are off by default."""
    names = ",".join(scores)
    return (
        f"with `sodlab evaluate PATH 'extra_scores=[{names}]'`, or saved maps with "
        f"`sodlab score --scores all,{names}`"
    )


def labels_by_value(pairs: Iterable[tuple[str, Value]]) -> dict[Value, list[str]]:
    """Turn (label, value) pairs into the labels that have each value."""
    found: dict[Value, list[str]] = {}
    for label, value in dict.fromkeys(pairs):
        found.setdefault(value, []).append(label)
    return found


def who_has_what(pairs: Iterable[tuple[str, object]]) -> str:
    """Word (label, value) pairs as in `1200 for hflip, none; 2400 for ida`."""
    groups = labels_by_value(pairs).items()
    return join_names((f"{value} for {join_names(labels)}" for value, labels in groups), "; ")
