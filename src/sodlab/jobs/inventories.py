"""Checking every data set before any work on it starts."""

from collections.abc import Mapping

from sodlab.console import tell
from sodlab.data.sets import Inventory, SaliencySet
from sodlab.errors import SodlabError, some_of

_MOST_FAULTS_SHOWN = 10


def take_inventories(sets: Mapping[str, SaliencySet]) -> dict[str, Inventory]:
    """Inspect the sets, given by their config keys, and report all their faults at once."""
    inventories = {key: one.inspect(key) for key, one in sets.items()}
    faults = [f"{key}: {fault}" for key, found in inventories.items() for fault in found.faults]
    faults += [
        f"{key}: its masks are all empty or all foreground. Check the folder and the encoding."
        for key, found in inventories.items()
        if found.has_uniform_masks and key == "dataset" and not found.faults
    ]
    if faults:
        more = "\n`sodlab data check` lists them all." if len(faults) > _MOST_FAULTS_SHOWN else ""
        raise SodlabError(some_of(faults, _MOST_FAULTS_SHOWN, "\n") + more)
    for key, found in inventories.items():
        for note in found.notes:
            tell(f"{key}: {note}")
    return inventories
