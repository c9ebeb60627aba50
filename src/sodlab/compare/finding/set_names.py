"""Deciding which results are on one test set, whatever their writers called it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from sodlab.compare.names import set_key
from sodlab.compare.study import StoredResult
from sodlab.errors import SodlabError, suggest

Groups = dict[str, list[StoredResult]]


def sets_called(name: str, known: Collection[str]) -> list[str]:
    """Return the set of exactly this name, or else those that are spelled much like it."""
    return [name] if name in known else [s for s in known if set_key(s) == set_key(name)]


def group_by_set(stored: Sequence[StoredResult], only_sets: Sequence[str]) -> Groups:
    """Group results by their set's name, for all sets or some. Saved maps may go by their masks."""
    groups = _by_name(stored)
    _move_saved_maps(groups, list(groups), list(groups))
    if only_sets:
        chosen = list(dict.fromkeys(s for name in only_sets for s in _sets_meant(name, groups)))
        # Masks that fit several sets may fit only one of those that are left.
        _move_saved_maps(groups, [name for name in groups if name not in chosen], chosen)
        groups = {name: groups[name] for name in chosen}
    return groups


def _by_name(stored: Sequence[StoredResult]) -> Groups:
    # Names that one model has side by side are of different sets, however alike.
    uses = Counter((result.label, result.seed, set_key(result.set_name)) for result in stored)
    alike = {key for (*_, key), count in uses.items() if count > 1}
    groups = defaultdict(list)
    # Runs come first, so that they name the sets.
    for result in sorted(stored, key=lambda result: result.result.maps is not None):
        key = set_key(result.set_name)
        groups[key, result.set_name if key in alike else ""].append(result)
    return {group[0].set_name: group for group in groups.values()}


def _move_saved_maps(groups: Groups, sources: Sequence[str], targets: Sequence[str]) -> None:
    """Move saved maps whose set's name matches no target to the one that has their masks."""
    uses = Counter((s.label, s.result.mask_fingerprint) for group in groups.values() for s in group)
    for name in reversed(sources):
        for maps in [stored for stored in groups[name] if stored.result.maps]:
            masks = maps.result.mask_fingerprint
            fitting = [
                k for k, (first, *_) in groups.items() if first.result.mask_fingerprint == masks
            ]
            of_models = [k for k in fitting if not groups[k][0].result.maps]
            fitting = [k for k in of_models or fitting if k in targets and k != name]
            # Sets can share their masks and differ in their photographs. Then only names count.
            if name in of_models or len(fitting) != 1 or uses[maps.label, masks] > 1:
                continue
            if all(other.label != maps.label for other in groups[fitting[0]]):
                groups[fitting[0]].append(maps)
                groups[name].remove(maps)
        if not groups[name]:
            del groups[name]


def _sets_meant(name: str, groups: Groups) -> list[str]:
    """Return the sets that the user means, by any name that a result has for them."""
    aliases = {result.set_name: own for own, group in groups.items() for result in group}
    aliases |= {own: own for own in groups}
    if not (found := sets_called(name, aliases)):
        raise SodlabError(f"No result is on a test set '{name}'. {suggest(name, groups)}")
    return [aliases[alias] for alias in found]
