"""Naming variants after what varies between them, in words that last as the study grows."""

import re
from collections import Counter, defaultdict
from itertools import groupby

from sodlab.studies.factors import Differences, Recipe


def label_variants(differences: Differences) -> dict[str, str]:
    """Give each variant, known by its identity, the fewest settings that set it apart.

    Launches are taken in turn, and none changes a label. So where all earlier labels pass over a
    setting, a later one names only another value: `hflip`, and then `dss hflip`.
    """
    recipes, columns = differences.recipes, differences.columns
    labels: dict[str, str] = {}
    keys: list[str] = []
    # The values so far, and those that labels leave out, by key and the component that owns it.
    seen: dict[tuple[str, str], set[str]] = defaultdict(set)
    passed_over: dict[tuple[str, str], set[str]] = defaultdict(set)
    for _, launch in groupby(recipes, key=lambda name: recipes[name].launched_at):
        new = list(launch)
        swept = {key for name in new for key in differences.swept[name]}
        keys = differences.independent([*labels, *new], {*keys, *swept})
        if not (keys or labels):
            keys = _keys_of_first(recipes[new[0]])

        cells = [
            (name, key, (key, differences.owner(key, name)), values[name])
            for key, values in columns.items()
            for name in new
            if name in values
        ]
        for _, _, place, value in cells:
            seen[place].add(value)
        named: dict[str, list[str]] = {name: [] for name in new}
        for name, key, place, value in cells:
            # An argument that varies only in another policy, or another model, says nothing.
            is_idle = place[1] and len(seen[place]) == 1 and key not in differences.swept[name]
            if key in keys and not is_idle and passed_over[place] != {value}:
                named[name].append(key)
        texts = {name: _text(differences, name, named[name]) for name in new}
        for name in _ambiguous(texts, labels):
            named[name] = [key for key in keys if name in columns[key]]
            texts[name] = _text(differences, name, named[name])
        # What is left differs in the content of a file, such as the initial weights.
        texts |= {name: f"{texts[name]} {name}" for name in _ambiguous(texts, labels)}
        labels |= texts
        for name, key, place, value in cells:
            if key not in named[name]:
                passed_over[place].add(value)
    return labels


def printable(text: str) -> str:
    """Spell out line breaks, terminal codes and undecodable bytes."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def natural_order(label: str) -> list[str | float]:
    """Return a key that sorts `epochs=2` before `epochs=10`."""
    parts = re.split(r"(\d+(?:\.\d+)?(?:e-\d+)?)", label.casefold())
    return [float(part) if place % 2 else part for place, part in enumerate(parts)]


def _keys_of_first(recipe: Recipe) -> list[str]:
    """Name a study's first variant after the options typed for it, as others may follow."""
    if recipe.launched_at < 0:
        return []
    typed = recipe.origins[0].overrides
    usual = "fusion" if recipe.settings.get("fusion") else "augment"
    return [next((key for key in ("augment", "loss", "model") if key in typed), usual)]


def _text(differences: Differences, name: str, keys: list[str]) -> str:
    words = " ".join(differences.word(key, name) for key in keys)
    return printable(words or differences.whole_name(name))


def _ambiguous(texts: dict[str, str], earlier: dict[str, str]) -> list[str]:
    uses = Counter([*texts.values(), *earlier.values()])
    return [name for name, text in texts.items() if uses[text] > 1]
