"""GridMask (Chen et al., 2020): a regular grid of square holes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from sodlab.augment.schedules import Epoch, Scheduled, check_order, check_range, value_at
from sodlab.augment.steps import MEAN_COLOUR, BatchStep, Colour, check_colour, erase
from sodlab.data.resizing import Size


class Grid(NamedTuple):
    """Kept bands of width `band`, every `period` pixels from `top` and `left`, turned by `angle`.

    The angle is in degrees, anticlockwise.
    """

    period: int
    band: int
    top: int
    left: int
    angle: int = 0


_NO_HOLES = Grid(period=1, band=1, top=0, left=0)


def holes(grids: Sequence[Grid], size: Size, device: torch.device) -> Tensor:
    """Return (N, H, W) bool: the pixels that lie in no band of their image's grid."""
    table = torch.tensor(grids, dtype=torch.float32).to(device, non_blocking=True)
    period, band, top, left, angle = table.T[..., None, None]
    rows, columns = (torch.arange(side, dtype=torch.float32, device=device) for side in size)
    rows = rows[:, None]
    if any(grid.angle for grid in grids):
        middle_row, middle_column = (size[0] - 1) / 2, (size[1] - 1) / 2
        y, x = rows - middle_row, columns - middle_column
        sine, cosine = angle.deg2rad().sin(), angle.deg2rad().cos()
        rows = (middle_row + y * cosine + x * sine).round()
        columns = (middle_column + x * cosine - y * sine).round()
    return ((rows - top) % period >= band) & ((columns - left) % period >= band)


@dataclass(frozen=True, kw_only=True)
class GridMask(BatchStep):
    """Erases a grid of squares from each image, and leaves its mask alone.

    Attributes:
        probability: That an image gets a grid.
        keep: The kept share of a period, so that about (1 − keep)² of the image is erased.
        min_period: The shortest period, as a share of the image's shorter side.
        max_period: The share that periods stay below. The defaults give the authors' 96 to 224
            pixels on a 400×300 image.
        max_angle: The grid is turned by whole degrees, from 0 to this.
        fill: The holes' RGB colour. The default is ImageNet's mean, which normalising makes 0.

    Example:
        >>> images, masks = torch.zeros(1, 3, 64, 64).byte(), torch.zeros(1, 1, 64, 64).byte()
        >>> step, randoms = GridMask(probability=1), [np.random.default_rng(0)]
        >>> images, masks = step.on_batch(images, masks, randoms, Epoch(0, 1))
        >>> bool(images.any()), bool(masks.any())
        (True, False)
    """

    probability: Scheduled = 0.5
    keep: Scheduled = 0.6
    min_period: Scheduled = 0.32
    max_period: Scheduled = 0.75
    max_angle: Scheduled = 0.0
    fill: Colour = MEAN_COLOUR

    def __post_init__(self) -> None:
        for name in ("probability", "keep", "min_period", "max_period"):
            check_range(name, getattr(self, name), 0, 1)
        check_range("max_angle", self.max_angle, 0, 360)
        check_colour("fill", self.fill)
        check_order("min_period", self.min_period, "max_period", self.max_period)

    def draw(self, size: Size, random: np.random.Generator, epoch: Epoch) -> Grid:
        """Choose the grid of one image."""
        if random.random() >= value_at(self.probability, epoch):
            return _NO_HOLES
        shortest = max(round(value_at(self.min_period, epoch) * min(size)), 2)
        beyond = max(int(value_at(self.max_period, epoch) * min(size)), shortest + 1)
        period = int(random.integers(shortest, beyond))
        top, left = random.integers(period, size=2).tolist()
        angle = int(random.integers(int(value_at(self.max_angle, epoch)), endpoint=True))
        band = math.ceil(round(value_at(self.keep, epoch) * period, 9))  # 0.55 × 100 exceeds 55
        return Grid(period, band, top, left, angle)

    def on_batch(
        self, images: Tensor, masks: Tensor, randoms: Sequence[np.random.Generator], epoch: Epoch
    ) -> tuple[Tensor, Tensor]:
        size = (images.shape[2], images.shape[3])
        erased = holes([self.draw(size, random, epoch) for random in randoms], size, images.device)
        return erase(images, erased, self.fill, epoch), masks
