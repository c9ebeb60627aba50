"""Short names for paths, without the name of any user or host."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise

# A folder in one of these is usually named after its owner.
_HOMES = ("home", "homes", "users", "scratch")
_SEPARATOR = re.compile(r"[/\\]+")


def is_path(value: object) -> bool:
    """Say whether a setting's value may be a path or an address, on any system."""
    return isinstance(value, str) and bool(_SEPARATOR.search(value))


def short_names(paths: Iterable[str]) -> dict[str, str]:
    """Name each path by its last part, or its last two. What is still alike gets a number."""
    parts = {path: _public_end(path) for path in sorted(set(paths))}
    uses = Counter(end[-1] for end in parts.values())
    names = {
        path: "/".join(end[-2:]) if uses[end[-1]] > 1 else end[-1] for path, end in parts.items()
    }
    uses, seen = Counter(names.values()), Counter[str]()
    for path, name in names.items():
        if uses[name] > 1:
            seen[name] += 1
            names[path] = f"{name}#{seen[name]}"
    return names


def _public_end(path: str) -> list[str]:
    """Return the parts of a path that follow any user's or host's name."""
    is_address = "://" in path or path.startswith(("\\\\", "//"))
    if "://" in path:
        path = path.partition("://")[2].partition("?")[0]
    parts = [part for part in _SEPARATOR.split(path) if part][is_address:]
    user = os.path.basename(os.path.expanduser("~"))  # noqa: PTH111, PTH119 (never raises)
    private = [
        place
        for place, (parent, part) in enumerate(pairwise(["", *parts]))
        if parent.casefold() in _HOMES or part == user or part.startswith("~") or ":" in part
    ]
    return parts[max(private, default=-1) + 1 :] or ["folder"]
