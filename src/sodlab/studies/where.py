"""Choosing runs with `--where KEY=VALUE`."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from sodlab.errors import SodlabError, some_of, suggest
from sodlab.runs.folder import RunFolder
from sodlab.runs.override_values import comparable, split_at_commas
from sodlab.studies.entries import STATES, Entry
from sodlab.studies.labels import natural_order
from sodlab.studies.listing import Listing, list_study

_MOST_SHOWN = 30
_STATES = (*STATES, "pruned")


class _Condition(NamedTuple):
    """That a `key` has one of the `values`, or if it `is_negated`, none of them."""

    key: str
    values: list[str]
    is_negated: bool

    def __str__(self) -> str:
        return f"{self.key}{'!' * self.is_negated}={','.join(self.values)}"


class Where:
    """Conditions that a run must all meet. Without any, it is false, and chooses every run.

    Args:
        conditions: Each is `KEY=VALUE`, `KEY=A,B` for either, or `KEY!=A,B` for neither. A key is
            a config group, a dotted setting, a factor, `label`, `state` or `path`.

    Example:
        >>> [condition.values for condition in Where(["augment=hflip,none", "seed!=0"]).conditions]
        [['hflip', 'none'], ['0']]
    """

    def __init__(self, conditions: Iterable[str] = ()) -> None:
        self.conditions = list(map(_parsed, conditions))

    def __bool__(self) -> bool:
        return bool(self.conditions)

    def choose(self, listing: Listing) -> Listing:
        """Keep the entries that match. An unknown key, or no match at all, is an error."""
        return listing._replace(entries=self.matching(listing.entries, listing.factors))

    def matching(self, entries: list[Entry], factors: Sequence[str]) -> list[Entry]:
        """Return the entries that match. An error names the `factors` as the likely keys."""
        chosen, met = entries, list[str]()
        for condition in self.conditions:
            key, wanted, is_negated = condition
            values = {entry.path: _values(entry, key) for entry in entries}
            if not any(values.values()):
                raise _unknown_key(key, entries, factors)
            having = {value: _having(key, value, values) for value in wanted}
            for value in wanted:
                # Or a slip of the hand would have `prune` take the very run that was to be spared.
                if is_negated and not having[value] and not (key == "state" and value in _STATES):
                    there = _listed(key, values.values())
                    raise SodlabError(f"No run has {key}={value} to leave out. {key} is: {there}.")
            matched = set().union(*having.values())
            if not (left := [entry for entry in chosen if (entry.path in matched) != is_negated]):
                among = f" among those with {' and '.join(met)}" * bool(met)
                there = _listed(key, (values[entry.path] for entry in chosen))
                raise SodlabError(f"No run has {condition}{among}. There, {key} is: {there}.")
            chosen = left
            met.append(str(condition))
        return chosen

    def runs_below(self, path: Path) -> list[RunFolder]:
        """Return the begun runs at or below a path that match."""
        entries = self.choose(list_study(path)).entries
        if not (runs := [RunFolder(entry.path) for entry in entries if entry.record]):
            raise SodlabError(f"No run below {path} that --where chooses has begun.")
        return runs


def _parsed(condition: str) -> _Condition:
    key, _, text = condition.partition("=")
    key, is_negated = key.removesuffix("!").strip(), key.endswith("!")
    values = split_at_commas(text)
    if not (key and values):
        raise SodlabError(f"--where takes KEY=VALUE, such as augment=hflip, but got '{condition}'.")
    is_quoted = re.compile(r"""(["']).*\1""").fullmatch
    values = [value[1:-1] if is_quoted(value) else value for value in values]
    return _Condition(key, values, is_negated)


def _having(key: str, wanted: str, values: Mapping[Path, set[str]]) -> set[Path]:
    """Return the runs with a value, given the `values` of each. A path has the runs below it."""
    if key == "path":
        folder = os.path.realpath(os.path.expanduser(wanted))  # noqa: PTH111 (never raises)
        return {path for path in values if path.resolve().is_relative_to(folder)}
    value = comparable(wanted)
    return {path for path, own in values.items() if value in map(comparable, own)}


def _listed(key: str, values: Iterable[set[str]]) -> str:
    there = sorted(set().union(*values), key=natural_order)
    return some_of(there, 3 if key == "path" else _MOST_SHOWN) or "never set"


def _values(entry: Entry, key: str) -> set[str]:
    """Return all that an entry answers to under a key."""
    if key == "state":
        return {entry.state, *["pruned"] * entry.is_pruned}
    if key == "path":
        return {str(entry.path)}
    if key == "label":
        return {entry.label} - {""}
    found = {entry.value(key), entry.settings.get(entry.key_of(key))}
    # Jobs that differ in an option which changes nothing share one run, and it answers to each.
    for origin in entry.origins:
        if key not in entry.kinds or key in origin.overrides:
            found.add(origin.choices.get(key))
    return {value for value in found if value is not None}


def _unknown_key(key: str, entries: Sequence[Entry], factors: Sequence[str]) -> SodlabError:
    usual = list(dict.fromkeys([*factors, "seed", "state", "label", "path"]))
    every = {name for entry in entries for name in (*entry.kinds, *entry.settings)}
    hint = suggest(key, {*usual, *every})
    return SodlabError(
        f"No run has a setting '{key}'. {f'{hint} ' * hint.startswith('Did')}--where takes "
        f"{some_of(usual, _MOST_SHOWN)}, any config group, and any key of a run's config.yaml."
    )
