"""Keyed randomness: every draw follows from the seed and the position, never from a stream.

A run therefore repeats with any number of workers, and resumes exactly.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np


class Purpose(IntEnum):
    """What a random draw is for, which gives it its own stream. Results depend on the values."""

    WEIGHTS = 0
    ORDER = 1
    SAMPLE = 2
    BATCH = 3
    CROP = 4
    COMPOSITE = 5
    CALLBACK = 6
    EPOCH = 7
    COMPANION = 8


def keyed_generator(seed: int, purpose: Purpose, *position: int) -> np.random.Generator:
    """Return the generator for one purpose and position."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(purpose, *position)))


def keyed_seed(seed: int, purpose: Purpose, *position: int) -> int:
    """Return a seed for torch, for one purpose and position."""
    return int(keyed_generator(seed, purpose, *position).integers(2**63))


class SampleKey(NamedTuple):
    """The index of a training sample: its position, and the epoch, which workers cannot see."""

    epoch: int
    position: int
