"""A component's arguments as text, and those that components of different kinds have in common."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

Node = Mapping[str, Any]

# These say which component a node is, and so are not its arguments.
_NAMING = ("_target_", "name", "transform")


class Argument(NamedTuple):
    """A `value` as text, at a dotted `key` of the config."""

    key: str
    value: str


def leaves(value: object, key: str) -> Iterator[Argument]:
    """Yield every plain value below a key."""
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        value = dict(enumerate(value))
    if isinstance(value, dict):
        for name, item in value.items():
            yield from leaves(item, f"{key}.{name}" if key else name)
    elif isinstance(value, str):
        yield Argument(key, value.rpartition(".")[2] if key.endswith("_target_") else value)
    else:
        yield Argument(key, "null" if value is None else str(value).lower().replace(" ", ""))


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
            for argument in leaves(own, place):
                found[name + argument.key.removeprefix(place)][variant] = argument
            # A class that neither a backbone's nor a policy's name stands for.
            if place == "backbone" or place.endswith("composites.inpainter"):
                target = Argument(f"{place}._target_", class_name(part))
                found[target.key][variant] = target
    return found


def _parts(value: object, key: str) -> Iterator[tuple[str, Node]]:
    """Yield every component at or below a key, with its own key."""
    if isinstance(value, dict) and "_target_" in value:
        yield key, value
    if isinstance(value, dict | list):
        for name, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _parts(item, f"{key}.{name}")
