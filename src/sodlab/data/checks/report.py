"""Reporting everything that is wrong with the sets, and the photographs that they share."""

from collections.abc import Mapping
from itertools import combinations_with_replacement

from sodlab.console import show
from sodlab.data.checks.duplicates import DuplicateIndex
from sodlab.data.checks.inventories import faults_of, size_of_set
from sodlab.data.checks.samples import check_samples
from sodlab.data.sets import Inventory, SaliencySet
from sodlab.errors import SodlabError


def check_sets(sets: Mapping[str, SaliencySet]) -> None:
    """Print a report on the sets, given by their config keys, and fail if a run would."""
    inventories, faults = {}, 0
    for key, data_set in sets.items():
        inventories[key] = inventory = check_samples(key, data_set.inspect(key))
        set_faults = faults_of(key, inventory)
        faults += len(set_faults)
        forms = ", ".join(f"{form} ({count})" for form, count in inventory.mask_forms.items())
        show(f"{size_of_set(key, inventory)}." + (f" Masks: {forms}." if forms else ""))
        for kind, lines in (("Fault", set_faults), ("Note", inventory.notes)):
            for line in lines:
                show(f"  {kind}: {line}")
    for key, inventory in list(inventories.items()):
        inventories |= {f"{key}.{own}": found for own, found in inventory.second_sets().items()}
    _report_copies(inventories)
    if faults:
        raise SodlabError(f"Faults that would stop a run: {faults}. They are listed above.")
    show("No fault would stop a run.")


def _report_copies(inventories: Mapping[str, Inventory]) -> None:
    samples = {key: inventory.samples for key, inventory in inventories.items()}
    indexes = {
        key: DuplicateIndex(inventory.thumbnails, inventory.clip_numbers())
        for key, inventory in inventories.items()
    }
    is_clean = True
    for first, second in combinations_with_replacement(samples, 2):
        if first == second and first.startswith("dataset."):
            continue  # a second set is not split, and may well consist of turned copies
        copies = [
            f"  {samples[first][theirs].name} = {samples[second][ours].name}"
            for ours, theirs in indexes[second].copies_in(indexes[first])
        ]
        if copies:
            is_clean = False
            where = f"{first} holds twice" if first == second else f"{first} and {second} share"
            show(f"Photographs that {where} ({len(copies)}):", *copies)
            is_tested_companion = first.startswith("test_sets.") and second.startswith("dataset.")
            if is_tested_companion or (first != second and "val_set" in (first, second)):
                show("  `train` needs overlap=drop or keep.")
            elif first == "dataset" and second.startswith("test_sets."):
                show("  Unless both are published sets, `train` needs overlap=drop or keep.")
    if is_clean and any(samples.values()):
        show("No photograph was found twice.")
