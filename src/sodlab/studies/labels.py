"""Naming variants after what varies between them."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from sodlab.studies.arguments import class_name, common_arguments, leaves
from sodlab.studies.short_names import is_path, short_names

Settings = Mapping[str, Any]
"""What decided a run's weights, as plain data.

Beside the config's keys, it has the training set's `data_fingerprint`, and may have a `holdout`, a
`results_version`, and the digests of the user's `code` by class.
"""
Column = dict[str, str]
"""A setting's value as text, for each variant that has the setting."""


def _class(node: Settings) -> str:
    return class_name(node).lower()


# In the order in which they make up a label. Each gives a component's short name.
_COMPONENTS: dict[str, Callable[[Settings], object]] = {
    "model": _class,
    "backbone": lambda node: str(node.get("name") or _class(node)).partition(".")[0],
    "loss": lambda node: "_".join(node.get("terms", [])) or _class(node),
    "augment": lambda node: node.get("name") or _class(node),
    "optimizer": _class,
    "scheduler": _class,
    "dataset": lambda node: node.get("images") or _class(node),
    "module": _class,
}
_DATA = "data_fingerprint"
_APART_FROM_PLAIN = (*_COMPONENTS, _DATA, "epoch_size", "holdout", "code")
# These come with one of the others as a matter of course, and are no second cause of a gain.
_IMPLIED_BY = {
    "module": ("model",),
    "data": ("dataset",),
    "holdout": ("data", "val_fraction"),
}


class Labels(NamedTuple):
    """The variants' labels, and the settings in which the variants differ.

    Attributes:
        labels: Each variant's label, by its identity.
        varying: By setting, the values that are not all equal.
        unnamed: Those of these settings that change along with others, and that labels lack.
    """

    labels: dict[str, str]
    varying: dict[str, Column]
    unnamed: list[str]


def label_variants(variants: Mapping[str, Settings]) -> Labels:
    """Give each variant, known by its identity, the fewest settings that set it apart."""
    variants = _without_paths(variants)
    varying = {key: values for key, values in _columns(variants) if len(set(values.values())) > 1}
    words: dict[str, tuple[str, ...]] = dict.fromkeys(variants, ())
    named: set[tuple[str, str]] = set()
    unnamed = []
    for key, values in varying.items():
        prefix = "" if key in _COMPONENTS else f"{key}="
        longer = words | {name: (*words[name], prefix + value) for name, value in values.items()}
        # A setting that follows from earlier ones, as a model's backbone may, adds nothing.
        if len({longer[name] for name in values}) > len({words[name] for name in values}):
            words = longer
            named |= {(name, key) for name in values}
        elif not any(other.startswith(_IMPLIED_BY.get(key, ())) for other in varying):
            unnamed.append(key)
    for key, values, is_unnamed in _across_kinds(variants, named):
        varying[key] = values | varying.get(key, {})
        unnamed += [key] * (is_unnamed and key not in unnamed)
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


def _without_paths(variants: Mapping[str, Settings]) -> dict[str, Settings]:
    """Give every path its short name. The same data in another folder is no difference."""
    datasets: dict[str, Settings] = {}
    variants = {
        name: {**settings, "dataset": datasets.setdefault(settings[_DATA], settings["dataset"])}
        for name, settings in variants.items()
    }

    def replaced(value: Any, key: str, of_path: Callable[[str, str], Any]) -> Any:
        if isinstance(value, dict):
            return {name: replaced(item, f"{key}.{name}", of_path) for name, item in value.items()}
        if isinstance(value, list):
            return [replaced(item, key, of_path) for item in value]
        return of_path(key, value) if is_path(value) and key != ".augment.name" else value

    paths = defaultdict(list)
    for settings in variants.values():
        replaced(settings, "", lambda key, path: paths[key].append(path))
    names = {key: short_names(values) for key, values in paths.items()}
    return {
        name: replaced(settings, "", lambda key, path: names[key][path])
        for name, settings in variants.items()
    }


def _kinds(variants: Mapping[str, Settings], key: str) -> Column:
    return {name: str(_COMPONENTS[key](settings[key])) for name, settings in variants.items()}


def _columns(variants: Mapping[str, Settings]) -> Iterator[tuple[str, Column]]:
    """Yield what a label may name: components, the arguments of each kind, then the rest."""
    kinds = {key: _kinds(variants, key) for key in _COMPONENTS}
    yield from kinds.items()

    arguments: dict[str, Column] = defaultdict(dict)
    for key, kind_of in kinds.items():
        for kind in dict.fromkeys(kind_of.values()):
            alike = {name: {key: variants[name][key]} for name in kind_of if kind_of[name] == kind}
            for argument, values in _differing(alike):
                arguments[argument] |= values
    yield from arguments.items()

    plain = {
        name: {key: value for key, value in settings.items() if key not in _APART_FROM_PLAIN}
        for name, settings in variants.items()
    }
    yield from _differing(plain)
    yield "data", {name: str(settings[_DATA])[:8] for name, settings in variants.items()}

    # A variant without one of these is comparable with every value of it.
    optional: dict[str, Column] = defaultdict(dict)
    for name, settings in variants.items():
        given = {
            key: settings[key] for key in ("epoch_size", "holdout", "code") if settings.get(key)
        }
        for key, value in leaves(given, ""):
            optional[key][name] = value
    yield from optional.items()


def _differing(nodes: Mapping[str, Settings]) -> Iterator[tuple[str, Column]]:
    texts = {name: dict(leaves(node, "")) for name, node in nodes.items()}
    for key in dict.fromkeys(key for own in texts.values() for key in own):
        values = {name: own.get(key, "unset") for name, own in texts.items()}
        if len(set(values.values())) > 1:
            yield key, values


def _across_kinds(
    variants: Mapping[str, Settings], named: set[tuple[str, str]]
) -> Iterator[tuple[str, Column, bool]]:
    """Yield each argument that differs between kinds of a component, and whether labels hide that.

    Args:
        variants: The settings by identity.
        named: The (identity, key) of each value that a label shows.
    """
    for component in [key for key in _COMPONENTS if key != "dataset"]:
        kinds = _kinds(variants, component)
        nodes = {name: settings[component] for name, settings in variants.items()}
        for key, arguments in common_arguments(component, nodes).items():
            values = {name: argument.value for name, argument in arguments.items()}
            shown = {name for name in values if (name, arguments[name].key) in named}
            if len({kinds[name] for name in values}) < 2 or len(_distinct(values, values)) < 2:
                continue
            is_inpainter = any(".inpainter." in argument.key for argument in arguments.values())
            if component == "augment" and not is_inpainter:
                shown |= _named_by_policy(nodes, values)
            hidden = _distinct(values, values.keys() - shown)
            is_unnamed = len(hidden) > 1 or not hidden <= _distinct(values, shown)
            # Where the labels have it all, it is in the table already.
            if is_unnamed or any((name, arguments[name].key) not in named for name in values):
                yield key, values, is_unnamed


def _named_by_policy(policies: Mapping[str, Settings], values: Column) -> set[str]:
    """Return the variants whose policy's name stands for its value of an argument.

    That is so where another policy has the same steps and another value, as `ida_gridmask_hflip`
    has beside `ida_gridmask_hflip_2to1`.
    """
    steps = {
        name: sorted(str(step.get("transform") or _class(step)) for step in node.get("steps", []))
        + ["composites"] * bool(node.get("composites"))
        for name, node in policies.items()
    }
    return {
        name
        for name in values
        for other in values
        if steps[name] == steps[other]
        and values[name] != values[other]
        and policies[name].get("name") != policies[other].get("name")
    }


def _distinct(values: Column, names: Iterable[str]) -> set[str]:
    """Return these variants' values, among which 1 and 1.0 are one."""
    return {values[name].removesuffix(".0") for name in names}


def _whole_name(settings: Settings) -> str:
    return "-".join(str(_COMPONENTS[key](settings[key])) for key in list(_COMPONENTS)[:4])
