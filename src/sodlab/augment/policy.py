"""A policy: augmentation steps applied in order."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np


@runtime_checkable
class Step(Protocol):
    """One augmentation. All its randomness comes from the generator that it is given."""

    def __call__(
        self, image: np.ndarray, mask: np.ndarray, random: np.random.Generator, epoch: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return an augmented (H, W, 3) uint8 image and its (H, W) uint8 mask."""


@dataclass(frozen=True)
class Policy:
    """A step made of steps.

    Attributes:
        name: What run folders and the tracker call it.
        steps: What it applies, in order.
    """

    name: str
    steps: Sequence[Step]

    def __call__(
        self, image: np.ndarray, mask: np.ndarray, random: np.random.Generator, epoch: int
    ) -> tuple[np.ndarray, np.ndarray]:
        # A generator each, so that how much one step draws does not move the others.
        for step, own_random in zip(self.steps, random.spawn(len(self.steps)), strict=True):
            image, mask = step(image, mask, own_random, epoch)
        return image, mask
