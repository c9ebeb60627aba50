"""Lining up the configs of variants: a column of values for each setting that may differ."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any

from sodlab.config.steps import step_name
from sodlab.nested import map_leaves
from sodlab.runs.override_values import comparable
from sodlab.studies.arguments import class_name, common_arguments, flat_arguments, plain_key
from sodlab.studies.short_names import is_path, short_names

RunSettings = Mapping[str, Any]
"""What decided a run's weights, as plain data.

Beside the config's keys, it has the training set's `data_fingerprint`, and may have a `holdout`, a
`results_version`, and the digests of the user's `code` by class.
"""
Column = dict[str, str]
"""A setting's value as text, for each variant that has the setting."""


def _class(node: RunSettings) -> str:
    return class_name(node).lower()


def _items(node: RunSettings, key: str, kind: type) -> Any:
    """Return a node's list or mapping. A refused job may have anything in its place."""
    return node[key] if isinstance(node.get(key), kind) else ()


# In the order in which they make up a label. Each gives a component's short name.
COMPONENTS: dict[str, Callable[[RunSettings], object]] = {
    "model": _class,
    "backbone": lambda node: str(node.get("name") or _class(node)).partition(".")[0],
    "loss": lambda node: "_".join(_items(node, "terms", dict)) or _class(node),
    "augment": lambda node: node.get("name") or _class(node),
    "optimizer": _class,
    "scheduler": _class,
    "dataset": lambda node: node.get("images") or "+".join(node.get("sets", ())) or _class(node),
    "module": _class,
    "callbacks": lambda node: "+".join(node) or "none",
}
_DATA = "data_fingerprint"
_OPTIONAL = ("epoch_size", "working_size", "holdout", "code")
_APART_FROM_PLAIN = (*COMPONENTS, _DATA, *_OPTIONAL)


def node_of(settings: RunSettings, key: str) -> Any:
    """Return a component's config. A policy without composites has no `inpainter`."""
    if key != "inpainter":
        return settings[key]
    composites = settings["augment"].get("composites")
    node = composites.get("inpainter") if isinstance(composites, dict) else None
    return node if isinstance(node, dict) else None


def kind_of(settings: RunSettings, key: str) -> str:
    """Name a component from its config alone."""
    if key == "inpainter":
        return _class(node_of(settings, key)).removesuffix("inpainter")
    return str(COMPONENTS[key](settings[key]))


def with_one_spelling(values: Column) -> Column:
    """Spell 1 and 1.0 as the first variant does."""
    first: dict[object, str] = {}
    texts = dict.fromkeys(values.values())
    spelling = {text: first.setdefault(comparable(text), text) for text in texts}
    return {name: spelling[text] for name, text in values.items()}


def without_paths(variants: Mapping[str, RunSettings]) -> dict[str, RunSettings]:
    """Give every path its short name. The same data in another folder is no difference."""
    datasets: dict[str, RunSettings] = {}
    variants = {
        name: {**settings, "dataset": datasets.setdefault(settings[_DATA], settings["dataset"])}
        for name, settings in variants.items()
    }

    def replaced(settings: RunSettings, of_path: Callable[[str, str], Any]) -> Any:
        def of_leaf(key: str, value: Any) -> Any:
            return of_path(key, value) if is_path(value) and key != "augment.name" else value

        return map_leaves(settings, of_leaf)

    paths = defaultdict(list)
    for settings in variants.values():
        replaced(settings, lambda key, path: paths[key].append(path))
    names = {key: short_names(values) for key, values in paths.items()}
    return {
        name: replaced(settings, lambda key, path: names[key][path])
        for name, settings in variants.items()
    }


def columns_of(
    variants: Mapping[str, RunSettings], kinds: Mapping[str, Column], swept: Collection[str]
) -> Iterator[tuple[str, Column]]:
    """Yield what a label may name: components, the arguments of each kind, then the rest."""
    yield from kinds.items()

    arguments: dict[str, Column] = defaultdict(dict)
    for key in COMPONENTS:
        alike: dict[str, dict[str, RunSettings]] = defaultdict(dict)
        for name, kind in kinds[key].items():
            alike[kind][name] = {key: variants[name][key]}
        for nodes in alike.values():
            for argument, values in _differing(nodes, swept):
                arguments[argument] |= values
    yield from arguments.items()

    plain = {
        name: {key: value for key, value in settings.items() if key not in _APART_FROM_PLAIN}
        for name, settings in variants.items()
    }
    yield from _differing(plain, {*swept, "fusion"})  # which names even a first run
    yield "data", {name: str(settings[_DATA])[:8] for name, settings in variants.items()}

    # A variant without one of these is comparable with every value of it.
    optional: dict[str, Column] = defaultdict(dict)
    for name, settings in variants.items():
        given = {key: settings[key] for key in _OPTIONAL if settings.get(key)}
        for key, value in flat_arguments(given, ""):
            optional[key][name] = value
    # But one policy with and without working copies is two treatments. Only a run knows which.
    reducing = [
        settings["augment"] for settings in variants.values() if settings.get("working_size")
    ]
    for name, settings in variants.items():
        if "working_size" in settings and settings["augment"] in reducing:
            optional["working_size"].setdefault(name, "null")
    yield from optional.items()


def _differing(
    nodes: Mapping[str, RunSettings], swept: Collection[str]
) -> Iterator[tuple[str, Column]]:
    """Yield the values that differ, and those of swept keys, whose other runs may yet come."""
    texts = {name: dict(flat_arguments(node, "")) for name, node in nodes.items()}
    for key in dict.fromkeys(key for own in texts.values() for key in own):
        # That a variant lacks a whole step is said once, by the list of its steps' names.
        step = re.match(r".*\.steps\.[^.]+\.", key)
        having = [name for name, own in texts.items() if not step or f"{step[0]}_target_" in own]
        values = {name: texts[name].get(key, "unset") for name in having}
        distinct = set(values.values())
        if len(distinct) > 1 or (plain_key(key) in swept and distinct != {"null"}):
            yield key, values


def across_kinds(
    variants: Mapping[str, RunSettings], names: Mapping[str, Column], named: set[tuple[str, str]]
) -> Iterator[tuple[str, Column, bool]]:
    """Yield each argument that differs between kinds of a component, and whether labels hide that.

    Args:
        variants: The settings by identity.
        names: Each component's name by identity.
        named: The (identity, key) of each value that a label shows.
    """
    for component in [key for key in COMPONENTS if key != "dataset"]:
        kinds = names[component]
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


def _named_by_policy(policies: Mapping[str, RunSettings], values: Column) -> set[str]:
    """Return the variants whose policy's name stands for its value of an argument.

    That is so where another policy has the same steps and another value, as `ida_gridmask_hflip`
    has beside `ida_gridmask_hflip_2to1`.
    """
    steps = {
        name: sorted(
            step_name(step) for step in _items(node, "steps", list) if isinstance(step, dict)
        )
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


def _distinct(values: Column, names: Iterable[str]) -> set[object]:
    """Return these variants' values, among which 1 and 1.0 are one."""
    return {comparable(values[name]) for name in names}
