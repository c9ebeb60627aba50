"""Checking every data set before any work on it starts."""

from collections.abc import Mapping, Sequence

from sodlab.console import log
from sodlab.data.checks.cache import CheckCache
from sodlab.data.checks.samples import check_samples
from sodlab.data.sets import Inventory, SaliencySet
from sodlab.errors import SodlabError, first_few

_MOST_FAULTS_SHOWN = 10


def inspect_and_report(sets: Mapping[str, SaliencySet], cache: CheckCache) -> dict[str, Inventory]:
    """Inspect the sets, given by their config keys, and log their notes."""
    inventories = inspect_sets(sets, cache)
    for key, found in inventories.items():
        if found.official_count not in (None, len(found.samples)):
            log(f"{size_of_set(key, found)}.")
        for note in found.notes:
            log(f"{key}: {note}")
    return inventories


def inspect_sets(sets: Mapping[str, SaliencySet], cache: CheckCache) -> dict[str, Inventory]:
    """Inspect the sets silently, and raise one error that lists the faults of all."""
    with cache.activate():
        inventories = {key: check_samples(key, data.inspect(key)) for key, data in sets.items()}
    faults = [
        f"{key}: {fault}" for key, found in inventories.items() for fault in faults_of(key, found)
    ]
    if faults:
        more = ["`sodlab data check` lists them all."] if len(faults) > _MOST_FAULTS_SHOWN else []
        raise SodlabError(*first_few(faults, _MOST_FAULTS_SHOWN), *more)
    cache.save()
    return inventories


def size_of_set(key: str, inventory: Inventory) -> str:
    """Say how many pairs a set has, and how many it should."""
    count = len(inventory.samples)
    size = f"{key}: {count} {'pair' if inventory.has_masks else 'image'}{'s' * (count != 1)}"
    if inventory.layers:
        size += f" with {', '.join(inventory.layers)}"
    if clips := inventory.clip_numbers():
        size += f" in {max(clips) + 1} clip{'s' * (max(clips) > 0)}"
    if inventory.official_count in (None, count):
        return size
    return f"{size}, where the published set has {inventory.official_count}"


def faults_of(key: str, inventory: Inventory) -> Sequence[str]:
    """Return what stops a run. A test set may be all empty, as parts of SOC are."""
    if inventory.has_uniform_masks and key in ("dataset", "val_set") and not inventory.faults:
        return ["Its masks are all empty or all foreground. Check the folder and the encoding."]
    if not inventory.fingerprint and not inventory.faults:
        return ["Its inventory has no fingerprint, so its runs would pass for another set's."]
    return inventory.faults
