"""A data set of one's own, whose samples are not files."""

import hashlib
from dataclasses import dataclass
from typing import Literal

import numpy as np

from sodlab.data import Inventory, SaliencySet

Colour = Literal["red", "any"]

_SIDE = 48


@dataclass(frozen=True)
class Ring:
    """A coloured ring on grey noise."""

    seed: int
    index: int
    colour: Colour

    @property
    def name(self) -> str:
        return f"ring_{self.index:04d}"

    def mask(self) -> np.ndarray:
        y, x, radius = self._random().uniform([14, 14, 8], [34, 34, 14])
        rows, columns = np.mgrid[:_SIDE, :_SIDE]
        distance = np.hypot(rows - y, columns - x)
        return ((radius / 2 < distance) & (distance < radius)) * np.uint8(255)

    def image(self) -> np.ndarray:
        random = self._random()
        image = random.randint(60, 160, (_SIDE, _SIDE, 3), dtype=np.uint8)
        channel = 0 if self.colour == "red" else random.randint(3)
        image[self.mask() > 0, channel] += 90
        return image

    def _random(self) -> np.random.RandomState:
        return np.random.RandomState([self.seed, self.index])


@dataclass(frozen=True)
class Rings(SaliencySet):
    """`count` rings. Sets with different seeds share none."""

    count: int
    seed: int
    colour: Colour

    def inspect(self, key: str) -> Inventory:
        if self.count < 1:
            return Inventory(faults=[f"It has no rings. Set {key}.count to 1 or more."])
        samples = [Ring(self.seed, index, self.colour) for index in range(self.count)]
        content = hashlib.sha256()
        for sample in samples:
            content.update(sample.image().tobytes() + sample.mask().tobytes())
        return Inventory(samples=samples, fingerprint=content.hexdigest())
