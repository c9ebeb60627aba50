"""The error for mistakes that the user can mend, and helpers that word it."""

import difflib
from collections.abc import Iterable, Sequence

__all__ = ["SodlabError"]


class SodlabError(ValueError):
    """A bad setting or file. The message names the cause and the remedy.

    Commands print it without a traceback, each argument on a line. A line break within an argument
    is spelled out, since it may come from a name.
    """

    def __str__(self) -> str:
        return "\n".join(map(str, self.args))


def lines_of(error: BaseException, prefix: str = "") -> list[str]:
    """Return an error's message line by line, with `prefix` before the first."""
    has_lines = isinstance(error, SodlabError) and len(error.args) > 1
    first, *rest = map(str, error.args) if has_lines else [describe(error)]
    return [f"{prefix}{first}", *rest]


def describe(error: BaseException) -> str:
    """Return an error's own message, without the traceback that a loader worker puts before it."""
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return str(error).rpartition(f"{__name__}.{SodlabError.__name__}: ")[2].strip()


def first_line(error: BaseException) -> str:
    """Return the start of a library's message, short enough to stand in brackets within ours."""
    return (describe(error) or type(error).__name__).splitlines()[0][:300].rstrip(".")


def check_within(name: str, value: float, lowest: float, highest: float, verb: str = "is") -> None:
    """Refuse a setting outside a closed range, or NaN."""
    if not lowest <= value <= highest:
        raise SodlabError(f"{name} must lie in [{lowest:,}, {highest:,}], but {verb} {value}.")


def first_few(items: Sequence[object], limit: int = 5) -> list[str]:
    """Return the first few items as text, and then a count of the rest."""
    rest = [f"and {len(items) - limit} more"] if len(items) > limit else []
    return [*map(str, items[:limit]), *rest]


def some_of(items: Sequence[object], limit: int = 5, separator: str = ", ") -> str:
    """Join the first few items, and count the rest."""
    return separator.join(first_few(items, limit))


def suggest(wrong: str, known: Iterable[str], limit: int = 30) -> str:
    """Return a sentence that offers the known name nearest to a misspelt one, or all of them."""
    names = sorted(known)
    if close := difflib.get_close_matches(wrong, names, n=1):
        return f"Did you mean '{close[0]}'?"
    return f"Choose from: {some_of(names, limit)}." if names else ""
