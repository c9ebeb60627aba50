"""Checking the samples of any set, a user's too: their shapes, types, levels and names."""

from collections import Counter
from dataclasses import replace

import numpy as np

from sodlab.console import Progress
from sodlab.data.checks.cache import active_cache
from sodlab.data.file_pairs import FilePair
from sodlab.data.findings import named
from sodlab.data.resizing import size_of
from sodlab.data.sets import Inventory, Sample
from sodlab.data.threads import map_in_threads
from sodlab.data.thumbnails import Thumbnail, thumbnail
from sodlab.errors import SodlabError


def check_samples(key: str, inventory: Inventory) -> Inventory:
    """Return the inventory with each sample's thumbnail, and any further faults."""
    if inventory.thumbnails and len(inventory.thumbnails) == len(inventory.samples):
        return inventory  # a joined set, whose members have been checked
    table = active_cache().table(inventory.fingerprint, tuple[Thumbnail, int])

    def inspect(sample: Sample) -> tuple[Thumbnail, int]:
        if isinstance(sample, FilePair) and sample.metadata:
            return sample.metadata.thumbnail, 255
        stamp = inventory.fingerprint
        return table.get_or_compute(
            sample.name, stamp, lambda: _inspect_sample(key, sample, inventory)
        )

    thumbnails, highest = [], 0
    is_checked = all(
        isinstance(sample, FilePair) and sample.metadata for sample in inventory.samples
    )
    with Progress(f"Hashing {key}", len(inventory.samples)) as progress:
        for small, level in (map if is_checked else map_in_threads)(inspect, inventory.samples):
            thumbnails.append(small)
            highest = max(highest, level)
            progress.advance()

    faults = list(inventory.faults)
    if highest == 1:
        faults.append("Its masks hold only 0 and 1, so they would be empty. Scale them by 255.")
    names = Counter(sample.name for sample in inventory.samples)
    if repeated := [name for name, count in names.items() if count > 1]:
        faults.append(f"Names that several samples have {named(repeated)}. Give each its own.")
    return replace(inventory, faults=faults, thumbnails=thumbnails)


def _inspect_sample(key: str, sample: Sample, inventory: Inventory) -> tuple[Thumbnail, int]:
    """Return a sample's thumbnail and the highest level of its mask."""
    image, mask = sample.image(), sample.mask()
    if (image.shape[2:], mask.ndim) != ((3,), 2) or not image.dtype == mask.dtype == np.uint8:
        raise SodlabError(
            f"{key}: {sample.name} must give image and mask as (H, W, 3) and (H, W) uint8, but "
            f"gives {image.shape} {image.dtype} and {mask.shape} {mask.dtype}."
        )
    if inventory.layers and not hasattr(sample, "layer"):
        raise SodlabError(f"{key} has layers, so its samples need a method layer(name).")
    for name, layer in inventory.layers.items():
        source = f"{key}: the layer {name} of {sample.name}"
        layer.checked(layer.load(sample, name), source, size_of(image))
    small = thumbnail(image)
    # Scenes are so plain that different ones may look alike.
    return Thumbnail(small.digest) if getattr(sample, "is_generated", False) else small, int(
        mask.max()
    )
