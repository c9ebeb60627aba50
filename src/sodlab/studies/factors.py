"""The factors of a study: the settings in which its variants differ independently."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from sodlab.runs.record import Origin
from sodlab.studies.arguments import (
    INPAINTER,
    config_key,
)
from sodlab.studies.columns import (
    COMPONENTS,
    Column,
    RunSettings,
    across_kinds,
    columns_of,
    kind_of,
    node_of,
    with_one_spelling,
    without_paths,
)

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

    settings: RunSettings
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
        self._settings = without_paths({name: own.settings for name, own in self.recipes.items()})
        origins = [origin for recipe in recipes.values() for origin in recipe.origins]
        self._typed = {key for origin in origins for key in origin.overrides}
        self._first_typed: dict[tuple[str, str], float] = {}
        self.kinds = {key: self._names(key) for key in (*COMPONENTS, "inpainter")}

        swept = {name: set(self._swept_keys(name)) for name in self.recipes}
        found = dict(columns_of(self._settings, self.kinds, set().union(*swept.values())))
        if "inpainter" not in self._typed:
            del found["inpainter"]
        self.columns = {key: with_one_spelling(values) for key, values in found.items()}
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
        for key, values, is_unnamed in across_kinds(self._settings, self.kinds, named):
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
            value = kind_of(self._settings[name], key)
        return value if key in COMPONENTS else f"{self.as_typed(key)}={value}"

    def whole_name(self, name: str) -> str:
        """Name a variant's model, backbone, loss and policy."""
        return "-".join(kind_of(self._settings[name], key) for key in list(COMPONENTS)[:4])

    def as_typed(self, key: str) -> str:
        """Return a config key as a command line had it."""
        short = key.replace(INPAINTER, "inpainter", 1)
        return short if short in self._typed else key

    def _names(self, key: str) -> Column:
        """Name each variant's component. Equal ones get one name, whoever typed it."""
        nodes = {name: node_of(own, key) for name, own in self._settings.items()}
        having = [name for name, node in nodes.items() if node is not None]
        kinds = {name: kind_of(self._settings[name], key) for name in having}
        if key == "callbacks":  # a typed option may only observe, and so be no part of the variant
            return kinds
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
