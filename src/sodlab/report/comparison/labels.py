"""Naming variants after what varies between them."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from pathlib import PurePath
from typing import Any, NamedTuple

Settings = Mapping[str, Any]
"""What decides a run's weights, as plain data, with the training set's `data_fingerprint`."""

# In the order in which they make up a label. Each gives a component's short name.
_COMPONENTS: dict[str, Callable[[Settings], object]] = {
    "model": lambda node: _class_name(node),
    "backbone": lambda node: str(node.get("name") or _class_name(node)).partition(".")[0],
    "loss": lambda node: "_".join(node.get("terms", [])) or _class_name(node),
    "augment": lambda node: node.get("name") or _class_name(node),
    "optimizer": lambda node: _class_name(node),
    "scheduler": lambda node: _class_name(node),
    "dataset": lambda node: PurePath(node.get("images") or _class_name(node)).name,
    "module": lambda node: _class_name(node),
}
_DATA = "data_fingerprint"
# These come with the other as a matter of course, and are no second cause of a gain.
_IMPLIED_BY = {"module": "model", "data": "dataset"}


class Labels(NamedTuple):
    """What sets variants apart.

    Attributes:
        labels: Each variant's label, by its identity.
        varying: By setting, the values that are not all equal.
        unnamed: Those of these settings that change along with others, and are in no label.
    """

    labels: dict[str, str]
    varying: dict[str, dict[str, str]]
    unnamed: list[str]


def label_variants(variants: Mapping[str, Settings]) -> Labels:
    """Give each variant, known by its identity, the fewest settings that set it apart."""
    varying = {key: values for key, values in _columns(variants) if len(set(values.values())) > 1}
    words: dict[str, tuple[str, ...]] = dict.fromkeys(variants, ())
    unnamed = []
    for key, values in varying.items():
        prefix = "" if key in _COMPONENTS else f"{key}="
        longer = words | {name: (*words[name], prefix + value) for name, value in values.items()}
        # A setting that follows from earlier ones, as a model's backbone may, adds nothing.
        if len(set(longer.values())) > len(set(words.values())):
            words = longer
        elif not any(other.startswith(_IMPLIED_BY.get(key, ())) for other in varying):
            unnamed.append(key)
    labels = {name: " ".join(words[name]) or _whole_name(variants[name]) for name in variants}
    # What is left differs in the content of a file, such as the initial weights.
    uses = Counter(labels.values())
    labels = {name: f"{text} {name}" if uses[text] > 1 else text for name, text in labels.items()}
    return Labels({name: printable(text) for name, text in labels.items()}, varying, unnamed)


def printable(text: str) -> str:
    """Spell out line breaks, terminal codes and undecodable bytes."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def natural_order(label: str) -> list[str | float]:
    """Return a key that sorts `epochs=2` before `epochs=10`."""
    parts = re.split(r"(\d+(?:\.\d+)?(?:e-\d+)?)", label.casefold())
    return [float(part) if place % 2 else part for place, part in enumerate(parts)]


def _columns(variants: Mapping[str, Settings]) -> Iterator[tuple[str, dict[str, str]]]:
    """Yield each setting with its value by variant: components, their arguments, then the rest."""
    data = {name: str(settings[_DATA])[:8] for name, settings in variants.items()}
    # The same data in another folder is no difference.
    keys = [key for key in _COMPONENTS if key != "dataset" or len(set(data.values())) > 1]
    kinds = {
        key: {name: str(_COMPONENTS[key](one[key])) for name, one in variants.items()}
        for key in keys
    }
    yield from kinds.items()

    arguments: dict[str, dict[str, str]] = {}
    for key, kind_of in kinds.items():
        # Arguments are compared only between components of one kind.
        for kind in dict.fromkeys(kind_of.values()):
            alike = {name: {key: variants[name][key]} for name in kind_of if kind_of[name] == kind}
            for argument, values in _differing(alike):
                arguments.setdefault(argument, {}).update(values)
    yield from arguments.items()

    plain = {
        name: {key: value for key, value in one.items() if key not in (*_COMPONENTS, _DATA)}
        for name, one in variants.items()
    }
    yield from _differing(plain)
    yield "data", data


def _differing(nodes: Mapping[str, Settings]) -> Iterator[tuple[str, dict[str, str]]]:
    leaves = {name: dict(_leaves(node, "")) for name, node in nodes.items()}
    for key in dict.fromkeys(key for one in leaves.values() for key in one):
        values = {name: one.get(key, "unset") for name, one in leaves.items()}
        if len(set(values.values())) > 1:
            yield key, values


def _leaves(value: object, key: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        value = dict(enumerate(value))
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _leaves(item, f"{key}.{name}" if key else name)
    elif isinstance(value, str):
        yield key, value.rpartition(".")[2] if key.endswith("_target_") else value
    else:
        yield key, "null" if value is None else str(value).lower().replace(" ", "")


def _class_name(node: Settings) -> str:
    return str(node.get("_target_", "")).rpartition(".")[2].lower()


def _whole_name(settings: Settings) -> str:
    return "-".join(str(_COMPONENTS[key](settings[key])) for key in list(_COMPONENTS)[:4])
