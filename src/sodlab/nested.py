"""Walking plain data that is nested in dicts and lists, such as a config."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any


def leaves(data: Mapping[Any, Any], *, into_lists: bool = False) -> Iterator[tuple[str, Any]]:
    """Yield each leaf's dotted key and value. `into_lists` numbers the items of lists of dicts.

    Example:
        >>> dict(leaves({"steps": [{"keep": 0.5}], "size": [3, 4]}, into_lists=True))
        {'steps.0.keep': 0.5, 'size': [3, 4]}
    """
    for key, value in data.items():
        if into_lists and isinstance(value, list) and any(isinstance(v, Mapping) for v in value):
            value = dict(enumerate(value))
        if isinstance(value, Mapping):
            inner = leaves(value, into_lists=into_lists)
            yield from ((f"{key}.{name}", leaf) for name, leaf in inner)
        else:
            yield str(key), value


def map_leaves(value: Any, change: Callable[[str, Any], Any], key: str = "") -> Any:
    """Copy data, with `change(key, leaf)` for each leaf. Keys are dotted, and pass over lists."""
    if isinstance(value, dict):
        prefix = f"{key}." if key else ""
        return {name: map_leaves(item, change, f"{prefix}{name}") for name, item in value.items()}
    if isinstance(value, list):
        return [map_leaves(item, change, key) for item in value]
    return change(key, value)


def with_paths_moved(value: Any, old: Path, new: Path) -> Any:
    """Copy the config of some sets, with the paths below the folder `old` moved to `new`."""
    # Not within lists: the paths in `other_layouts` are relative to their set.
    if isinstance(value, dict):
        return {key: with_paths_moved(inner, old, new) for key, inner in value.items()}
    if isinstance(value, str) and Path(value).is_relative_to(old):
        return (new / Path(value).relative_to(old)).as_posix()
    return value
