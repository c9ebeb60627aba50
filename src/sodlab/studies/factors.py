"""The factors of a study: the settings in which its variants differ independently."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from sodlab.config.steps import step_name
from sodlab.runs.record import Origin
from sodlab.studies.arguments import (
    INPAINTER,
    class_name,
    common_arguments,
    comparable,
    config_key,
    leaves,
    plain_key,
)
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


def _items(node: Settings, key: str, kind: type) -> Any:
    """Return a node's list or mapping. A refused job may have anything in its place."""
    return node[key] if isinstance(node.get(key), kind) else ()


# In the order in which they make up a label. Each gives a component's short name.
COMPONENTS: dict[str, Callable[[Settings], object]] = {
    "model": _class,
    "backbone": lambda node: str(node.get("name") or _class(node)).partition(".")[0],
    "loss": lambda node: "_".join(_items(node, "terms", dict)) or _class(node),
    "augment": lambda node: node.get("name") or _class(node),
    "optimizer": _class,
    "scheduler": _class,
    "dataset": lambda node: node.get("images") or "+".join(node.get("sets", ())) or _class(node),
    "module": _class,
}
_DATA = "data_fingerprint"
_APART_FROM_PLAIN = (*COMPONENTS, _DATA, "epoch_size", "holdout", "code")
# These come with one of the others as a matter of course, and are no second cause of a gain.
_IMPLIED_BY = {
    "module": ("model",),
    "data": ("dataset",),
    "holdout": ("data", "val_fraction"),
}
# To sweep one of these is to sweep the component.
_NAMING_KEYS = {
    **{f"{key}._target_": key for key in COMPONENTS},
    **{f"{key}.name": key for key in ("backbone", "augment")},
    "dataset.images": "dataset",
    "inpainter._target_": "inpainter",
}


class Recipe(NamedTuple):
    """How a variant came about.

    Attributes:
        settings: What decided its weights.
        origins: The command lines that led to it, the earliest first.
        launched_at: When it joined the study. Below 0 if that was before there were records.
    """

    settings: Settings
    origins: Sequence[Origin] = ()
    launched_at: float = -1


class Factors(NamedTuple):
    """The settings in which variants differ, under the keys that the user typed.

    Attributes:
        independent: Those that were swept, or that set variants apart which the others do not.
        varying: By setting, the values that are not all equal.
        unnamed: Those of these settings that change along with others, and that labels lack.
    """

    independent: dict[str, Column]
    varying: dict[str, Column]
    unnamed: list[str]


class Differences:
    """Each setting that may set some variants apart, with its value for each of them.

    Args:
        recipes: The variants, by identity.

    Attributes:
        recipes: The same, in the order of their launches.
        kinds: Each component's name by variant: the option that was typed, or else its class.
        columns: By config key, in the order in which they make up a label.
        swept: By variant, the columns that its own launch swept.
    """

    def __init__(self, recipes: Mapping[str, Recipe]) -> None:
        self.recipes = dict(sorted(recipes.items(), key=lambda item: item[1].launched_at))
        self._settings = _without_paths({name: own.settings for name, own in self.recipes.items()})
        origins = [origin for recipe in recipes.values() for origin in recipe.origins]
        self._typed = {key for origin in origins for key in origin.overrides}
        self._first_typed: dict[tuple[str, str], float] = {}
        self.kinds = {key: self._names(key) for key in (*COMPONENTS, "inpainter")}

        swept = {name: set(self._swept_keys(name)) for name in self.recipes}
        found = dict(_columns(self._settings, self.kinds, set().union(*swept.values())))
        if "inpainter" not in self._typed:
            del found["inpainter"]
        self.columns = {key: _with_one_spelling(values) for key, values in found.items()}
        self.swept = {name: keys & self.columns.keys() for name, keys in swept.items()}

    def independent(self, names: Collection[str], given: Collection[str]) -> list[str]:
        """Return the `given` keys, and those that set any more of these variants apart."""
        chosen = set(given)
        groups = {name: tuple(self.columns[key].get(name) for key in chosen) for name in names}
        for key, values in self.columns.items():
            if len(set(groups.values())) == len(groups):
                break
            having = [name for name in names if name in values]
            # A setting that follows from earlier ones, as a model's backbone may, adds nothing.
            if len({(groups[n], values[n]) for n in having}) > len({groups[n] for n in having}):
                groups |= {name: (*groups[name], values[name]) for name in having}
                chosen.add(key)
        return [key for key in self.columns if key in chosen]

    def factors(self) -> Factors:
        """Tell the independent settings from those that follow from them."""
        keys = self.independent(self.recipes, set().union(*self.swept.values()))
        varying = {key: own for key, own in self.columns.items() if len(set(own.values())) > 1}
        unnamed = [
            key
            for key in varying
            if key not in keys
            and not any(other.startswith(_IMPLIED_BY.get(key, ())) for other in varying)
        ]
        named = {(name, key) for key in keys for name in self.columns[key]}
        for key, values, is_unnamed in _across_kinds(self._settings, self.kinds, named):
            varying[key] = values | varying.get(key, {})
            unnamed += [key] * (is_unnamed and key not in unnamed)
        if "inpainter" in varying:
            unnamed = [key for key in unnamed if not key.startswith(INPAINTER)]
        return Factors(
            {self.as_typed(key): self.columns[key] for key in keys},
            {self.as_typed(key): values for key, values in varying.items()},
            [self.as_typed(key) for key in unnamed],
        )

    def owner(self, key: str, name: str) -> str:
        """Return the name of the variant's component that a key is an argument of, if any."""
        top, dot, _ = key.partition(".")
        return self.kinds[top][name] if dot and top in COMPONENTS else ""

    def word(self, key: str, name: str) -> str:
        """Return what a variant's label says of a setting. A later launch's words do not count."""
        value = self.columns[key][name]
        if self._first_typed.get((key, value), -math.inf) > self.recipes[name].launched_at:
            value = _kind(self._settings[name], key)
        return value if key in COMPONENTS else f"{self.as_typed(key)}={value}"

    def whole_name(self, name: str) -> str:
        """Name a variant's model, backbone, loss and policy."""
        return "-".join(_kind(self._settings[name], key) for key in list(COMPONENTS)[:4])

    def as_typed(self, key: str) -> str:
        """Return a config key as a command line had it."""
        short = key.replace(INPAINTER, "inpainter", 1)
        return short if short in self._typed else key

    def _names(self, key: str) -> Column:
        """Name each variant's component. Equal ones get one name, whoever typed it."""
        nodes = {name: _node(own, key) for name, own in self._settings.items()}
        kinds = {name: _kind(self._settings[name], key) for name in nodes if nodes[name]}
        by_node: dict[str, str] = {}
        seen = set()
        for name, kind in kinds.items():
            for origin in self.recipes[name].origins:
                typed = {_NAMING_KEYS.get(typed) for typed in origin.overrides}
                # An option that was not typed may be overwritten by an experiment.
                is_chosen = key in origin.overrides or key == "inpainter"
                if (option := origin.choices.get(key)) and is_chosen and key not in typed:
                    by_node.setdefault(repr(nodes[name]), option)
                    seen.add((option, kind))
                    earliest = self._first_typed.get((key, option), math.inf)
                    self._first_typed[key, option] = min(earliest, origin.launched_at)

        def name_of(name: str) -> str:
            options = (origin.choices.get(key, "") for origin in self.recipes[name].origins)
            known = (option for option in options if (option, kinds[name]) in seen)
            return by_node.get(repr(nodes[name])) or next(known, kinds[name])

        return {name: name_of(name) for name in kinds}

    def _swept_keys(self, name: str) -> Iterator[str]:
        recipe = self.recipes[name]
        for origin in recipe.origins:
            if origin.launched_at <= recipe.launched_at:
                for key in origin.swept:
                    yield _NAMING_KEYS.get(key) or config_key(key, recipe.settings)


def _node(settings: Settings, key: str) -> Any:
    if key != "inpainter":
        return settings[key]
    composites = settings["augment"].get("composites")
    node = composites.get("inpainter") if isinstance(composites, dict) else None
    return node if isinstance(node, dict) else None


def _kind(settings: Settings, key: str) -> str:
    """Name a component from its config alone."""
    if key == "inpainter":
        return _class(_node(settings, key)).removesuffix("inpainter")
    return str(COMPONENTS[key](settings[key]))


def _with_one_spelling(values: Column) -> Column:
    """Spell 1 and 1.0 as the first variant does."""
    first: dict[object, str] = {}
    texts = dict.fromkeys(values.values())
    spelling = {text: first.setdefault(comparable(text), text) for text in texts}
    return {name: spelling[text] for name, text in values.items()}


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


def _columns(
    variants: Mapping[str, Settings], kinds: Mapping[str, Column], swept: Collection[str]
) -> Iterator[tuple[str, Column]]:
    """Yield what a label may name: components, the arguments of each kind, then the rest."""
    yield from kinds.items()

    arguments: dict[str, Column] = defaultdict(dict)
    for key in COMPONENTS:
        alike: dict[str, dict[str, Settings]] = defaultdict(dict)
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
    yield from _differing(plain, swept)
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


def _differing(
    nodes: Mapping[str, Settings], swept: Collection[str]
) -> Iterator[tuple[str, Column]]:
    """Yield the values that differ, and those of swept keys, whose other runs may yet come."""
    texts = {name: dict(leaves(node, "")) for name, node in nodes.items()}
    for key in dict.fromkeys(key for own in texts.values() for key in own):
        # That a variant lacks a whole step is said once, by the list of its steps' names.
        step = re.match(r".*\.steps\.[^.]+\.", key)
        having = [name for name, own in texts.items() if not step or f"{step[0]}_target_" in own]
        values = {name: texts[name].get(key, "unset") for name in having}
        distinct = set(values.values())
        if len(distinct) > 1 or (plain_key(key) in swept and distinct != {"null"}):
            yield key, values


def _across_kinds(
    variants: Mapping[str, Settings], names: Mapping[str, Column], named: set[tuple[str, str]]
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


def _named_by_policy(policies: Mapping[str, Settings], values: Column) -> set[str]:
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
