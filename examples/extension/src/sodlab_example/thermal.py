"""A layer of one's own, and a data set that has it."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from torch import Tensor

from sodlab.augment import Transform
from sodlab.data import Inventory, Layer
from sodlab_example.data import Ring, Rings

_ROOM, _BODY = 20, 37


class Temperature(Layer):
    """A thermal image, (H, W, 1) in degrees Celsius. Its files are `.npy`."""

    extensions = (".npy",)

    def read(self, path: Path, size: tuple[int, int]) -> np.ndarray:
        return np.load(path)

    def moved(self, values: Tensor, transform: Transform) -> Tensor:
        return transform.planes(values - _ROOM) + _ROOM  # so that a filled border is not freezing

    def as_input(self, values: Tensor) -> Tensor:
        return ((values - _ROOM) / (_BODY - _ROOM)).clamp(0, 1)

    def shown(self, values: np.ndarray) -> np.ndarray:
        return super().shown((values - _ROOM) / (_BODY - _ROOM))


@dataclass(frozen=True)
class WarmRing(Ring):
    """A ring at body temperature, in the dark."""

    def image(self) -> np.ndarray:
        return self._random().randint(0, 20, (*self.mask().shape, 3), dtype=np.uint8)

    def layer(self, name: str) -> np.ndarray:
        return np.where(self.mask() > 0, _BODY, _ROOM)


class WarmRings(Rings):
    """Rings that only their layer `temperature` shows."""

    def inspect(self, key: str) -> Inventory:
        rings = super().inspect(key)
        return replace(
            rings,
            samples=[WarmRing(self.seed, index, self.colour) for index in range(self.count)],
            fingerprint=f"warm {rings.fingerprint}",
            layers={"temperature": Temperature()},
        )
