"""A component's arguments as text, and those that components of different kinds have in common."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from sodlab.config.steps import step_name

Node = Mapping[str, Any]

INPAINTER = "augment.composites.inpainter"
"""Where a policy has what the config group `inpainter` chose."""

# These say which component a node is, and so are not its arguments.
_NAMING = ("_target_", "name", "transform")


class Argument(NamedTuple):
    """A `value` as text, at a dotted `key` of the config."""

    key: str
    value: str


def flat_arguments(value: object, key: str) -> Iterator[Argument]:
    """Flatten a config below a key into text. Steps go by their names, whose list is a value."""
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        value = _by_name(value, key)
        if key.endswith(".steps"):
            yield Argument(key, f"[{','.join(value)}]")
    if isinstance(value, dict):
        for name, item in value.items():
            yield from flat_arguments(item, f"{key}.{name}" if key else name)
    elif isinstance(value, str):
        yield Argument(key, value.rpartition(".")[2] if key.endswith("_target_") else value)
    else:
        yield Argument(key, _as_typed(value))


def plain_key(typed: str) -> str:
    """Return a key without what does not count: its `+`, and the spelling of a step's name."""
    key = typed.lstrip("+~")
    key = re.sub(r"(?<=\.steps\.)[^.]+", lambda name: name[0].replace("_", "").lower(), key)
    return re.sub(r"^inpainter(?=\.)", INPAINTER, key)


def config_key(typed: str, config: Node) -> str:
    """Return the `plain_key` that a key means in a config, where it may give a step's position."""
    key, steps = plain_key(typed), config["augment"].get("steps")
    if (found := re.match(r"augment\.steps\.(\d{1,9})(?=\.|$)", key)) and isinstance(steps, list):
        names = list(_by_name(steps, ".steps"))[int(found[1]) :]
        return plain_key(f"augment.steps.{names[0]}{key[found.end() :]}") if names else key
    return key


def class_name(node: Node) -> str:
    """Return the name of a node's class, without its module."""
    return str(node.get("_target_", "")).rpartition(".")[2]


def common_arguments(key: str, nodes: Mapping[str, Node]) -> dict[str, dict[str, Argument]]:
    """Line up the arguments of each variant's component `key`, whatever its class.

    A step or loss term is known by its class, since its place in a list differs between policies.
    So the result has keys such as `optimizer.lr` and `augment.HorizontalFlip.probability`.
    """
    found: dict[str, dict[str, Argument]] = defaultdict(dict)
    for variant, node in nodes.items():
        seen = Counter[str]()
        steps: dict[str, str] = {}
        for place, part in _parts(node, key):
            kind = part.get("transform") or class_name(part)
            if part is node:
                name = key
            elif step := next((step for step in steps if place.startswith(f"{step}.")), None):
                name = f"{steps[step]}{place.removeprefix(step)}.{kind}"  # such as a schedule
            else:
                seen[kind] += 1
                name = f"{key}.{kind}" + f"#{seen[kind]}" * (seen[kind] > 1)
                if ".steps." in place:
                    steps[place] = name
            own = {k: v for k, v in part.items() if k not in _NAMING and not any(_parts(v, k))}
            for argument in flat_arguments(own, place):
                found[name + argument.key.removeprefix(place)][variant] = argument
            # A class that neither a backbone's nor a policy's name stands for.
            if place == "backbone" or place.endswith("composites.inpainter"):
                target = Argument(f"{place}._target_", class_name(part))
                found[target.key][variant] = target
    return found


def _as_typed(value: object) -> str:
    """Spell a plain value or a list as a command line does."""
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_as_typed, value))}]"
    if isinstance(value, bool):
        return str(value).lower()
    return "null" if value is None else str(value)


def _parts(value: object, key: str) -> Iterator[tuple[str, Node]]:
    """Yield every component at or below a key, with its own key."""
    if isinstance(value, dict) and "_target_" in value:
        yield key, value
    if isinstance(value, dict | list):
        for name, item in (value if isinstance(value, dict) else _by_name(value, key)).items():
            yield from _parts(item, f"{key}.{name}")


def _by_name(items: list[Any], key: str) -> dict[str, Any]:
    """Key a list's items by position, or steps by name. A name's second step is `name#2`."""
    named, seen = {}, Counter[str]()
    for place, item in enumerate(items):
        is_step = key.endswith(".steps") and isinstance(item, dict)
        name = (is_step and step_name(item).replace("_", "")) or str(place)
        seen[name] += 1
        named[name + f"#{seen[name]}" * (seen[name] > 1)] = item
    return named
