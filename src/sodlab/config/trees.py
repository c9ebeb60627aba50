"""The limits on a config's size, which aliases and interpolations can multiply without end."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from sodlab.errors import SodlabError

MOST_VALUES = 10_000
MOST_LEVELS = 32
LONGEST_TEXT = 10_000

TOO_MANY_VALUES = f"The config has more than {MOST_VALUES:,} values. Shorten it."
TOO_DEEP = f"The config is nested more than {MOST_LEVELS} levels deep. Flatten it."
TOO_LONG = f"The config has a value of more than {LONGEST_TEXT:,} characters. Shorten it."

_REFERENCE = re.compile(r"\$\{\s*(?:oc\.select:\s*)?(\.*)([\w.\[\]-]+)\s*[},]")


def checked_values(config: object) -> list[object]:
    """Return every value of a config, at any depth, or refuse a config that is too large."""
    values, level = [config], [config]
    for _ in range(MOST_LEVELS + 1):
        start = len(values)
        for value in level:
            if isinstance(value, dict | list | tuple | set):
                values.extend(value.values() if isinstance(value, dict) else value)
            elif isinstance(value, str | bytes) and len(value) > LONGEST_TEXT:
                raise SodlabError(TOO_LONG)
            if len(values) > MOST_VALUES:
                raise SodlabError(TOO_MANY_VALUES)
        if not (level := values[start:]):
            return values
    raise SodlabError(TOO_DEEP)


def check_interpolations(config: Any) -> None:
    """Refuse a config that would be too large once each `${key}` is replaced, or never end."""
    checked_values(config)
    nodes = dict(_nodes(config, ()))

    @cache
    def size(path: tuple[str, ...]) -> int:
        value = nodes.get(path)
        if isinstance(value, dict | list):
            parts = [(*path, str(key)) for key in _keys(value)]
        else:
            parts = [
                (*path[: -len(dots)], *re.findall(r"[\w-]+", key))  # without dots, from the top
                for dots, key in _REFERENCE.findall(str(value))
            ]
        return 1 + sum(map(size, parts))

    try:
        if size(()) > MOST_VALUES:
            raise SodlabError(TOO_MANY_VALUES)
    except RecursionError:
        raise SodlabError("A ${...} in the config leads back to itself. Break the loop.") from None


def _nodes(value: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    yield path, value
    if isinstance(value, dict | list):
        for key in _keys(value):
            yield from _nodes(value[key], (*path, str(key)))


def _keys(container: dict[Any, Any] | list[Any]) -> list[Any]:
    return list(container if isinstance(container, dict) else range(len(container)))
