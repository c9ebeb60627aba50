"""Choosing runs with `--where KEY=VALUE`."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from sodlab.errors import SodlabError, some_of, suggest
from sodlab.runs.folder import RunFolder
from sodlab.studies.arguments import comparable
from sodlab.studies.labels import natural_order
from sodlab.studies.listing import Entry, Listing, list_study

_MOST_SHOWN = 30
# A comma parts alternatives, unless it is in quotes or brackets.
_ALTERNATIVE = re.compile(r"""(?:"[^"]*"|'[^']*'|\[[^\]]*\]|[^,])+""")


class Where:
    """Conditions that a run must all meet. Without any, it is false, and chooses every run.

    Args:
        conditions: Each is `KEY=VALUE`, or `KEY=A,B` for either. A key is a config group, a dotted
            setting, a factor, `label` or `state`.

    Example:
        >>> Where(["augment=hflip,none", "optimizer.lr=1e-3"]).conditions
        [('augment', ['hflip', 'none']), ('optimizer.lr', ['1e-3'])]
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
        for key, wanted in self.conditions:
            values = {entry.path: _values(entry, key) for entry in entries}
            if not any(values.values()):
                raise _unknown_key(key, entries, factors)
            alternatives = set(map(comparable, wanted))
            left = [e for e in chosen if alternatives & set(map(comparable, values[e.path]))]
            condition = f"{key}={','.join(wanted)}"
            if not left:
                there = {value for entry in chosen for value in values[entry.path]}
                among = f" among those with {' and '.join(met)}" * bool(met)
                listed = some_of(sorted(there, key=natural_order), _MOST_SHOWN) or "never set"
                raise SodlabError(f"No run has {condition}{among}. There, {key} is: {listed}.")
            chosen = left
            met.append(condition)
        return chosen

    def runs_below(self, path: Path) -> list[RunFolder]:
        """Return the begun runs at or below a path that match."""
        entries = self.choose(list_study(path)).entries
        if not (runs := [RunFolder(entry.path) for entry in entries if entry.record]):
            raise SodlabError(f"No run below {path} that --where chooses has begun.")
        return runs


def _parsed(condition: str) -> tuple[str, list[str]]:
    key, _, text = condition.partition("=")
    values = [value.strip() for value in _ALTERNATIVE.findall(text)]
    if not (key.strip() and values):
        raise SodlabError(f"--where takes KEY=VALUE, such as augment=hflip, but got '{condition}'.")
    is_quoted = re.compile(r"""(["']).*\1""").fullmatch
    return key.strip(), [value[1:-1] if is_quoted(value) else value for value in values]


def _values(entry: Entry, key: str) -> set[str]:
    """Return all that an entry answers to under a key."""
    if key == "state":
        return {entry.state, *["pruned"] * entry.is_pruned}
    if key == "label":
        return {entry.label} - {""}
    found = {entry.value(key), entry.settings.get(entry.key_of(key))}
    # Jobs that differ in an option which changes nothing share one run, and it answers to each.
    for origin in entry.origins:
        if key not in entry.kinds or key in origin.overrides:
            found.add(origin.choices.get(key))
    return {value for value in found if value is not None}


def _unknown_key(key: str, entries: Sequence[Entry], factors: Sequence[str]) -> SodlabError:
    usual = list(dict.fromkeys([*factors, "seed", "state", "label"]))
    every = {name for entry in entries for name in (*entry.kinds, *entry.settings)}
    hint = suggest(key, {*usual, *every})
    return SodlabError(
        f"No run has a setting '{key}'. {f'{hint} ' * hint.startswith('Did')}--where takes "
        f"{some_of(usual, _MOST_SHOWN)}, any config group, and any key of a run's config.yaml."
    )
