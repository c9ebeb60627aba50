"""Samples in memory, and policies applied to them."""

from typing import NamedTuple

import numpy as np

from sodlab.augment import Policy
from sodlab.augment.composite.base import TrainingSplit
from sodlab.augment.samples import AugmentedSamples
from sodlab.data.loading import PairLoader
from tests.data.files import box, photograph

FILTERED = (
    "augment=ida_gridmask_hflip_filtered",
    "augment.composites.drop=0.25",
    "epoch_size=list",
)


class Pair(NamedTuple):
    name: str
    pixels: np.ndarray
    levels: np.ndarray

    def image(self):
        return self.pixels

    def mask(self):
        return self.levels


def photographs(count):
    return [Pair(f"photo{seed}", photograph(seed), box()) for seed in range(count)]


def split_of(samples, cache_root=None, fingerprint="set"):
    return TrainingSplit(samples, fingerprint, PairLoader(), cache_root)


def lopsided(count):
    """Copies of an image that is white, and foreground, in one patch near its top left."""
    mask = np.zeros((32, 32), np.uint8)
    mask[3:15, 2:12] = 255
    return [Pair(f"copy{number}", np.dstack([mask] * 3), mask) for number in range(count)]


def under(steps, samples, *, seed=0, epochs=4):
    policy = Policy("test", steps)
    entries = policy.training_list(len(samples), [])
    return AugmentedSamples(samples, entries, policy, None, None, None, seed, epochs, len(entries))
