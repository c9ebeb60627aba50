"""Mosaic (Bochkovskiy et al., 2020): four images in the frame of one."""

from dataclasses import dataclass

import numpy as np

from sodlab.augment.composite.base import Composite, TrainingSplit
from sodlab.augment.composite.from_split import SplitComposites, draw_partners
from sodlab.augment.composite.placement import uniform_box
from sodlab.augment.schedules import Epoch, Scheduled, check_range, value_at
from sodlab.data.boxes import Box
from sodlab.data.resizing import Size, size_of
from sodlab.data.stacking import resize_stacked, unstack


@dataclass(frozen=True, kw_only=True)
class Mosaic(SplitComposites):
    """Divides a sample's frame into four tiles, for itself and three other training images.

    Each image keeps its proportions: it is scaled to cover its tile, and cropped at random.

    Attributes:
        share: The probability with which a sample becomes a mosaic.
        max_shift: How far from the centre the tiles may meet, as a share of each side.

    Example:
        >>> len(Mosaic(share=1).entries(10, range(10)))
        10
    """

    share: Scheduled = 0.5
    max_shift: Scheduled = 0.2

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range("max_shift", self.max_shift, 0, 0.5)

    def make(
        self, split: TrainingSplit, source: int, random: np.random.Generator, epoch: Epoch
    ) -> Composite:
        pairs = [split.stacked(at) for at in (source, *draw_partners(split, source, 3, random))]
        mosaic, shift = np.empty_like(pairs[0]), value_at(self.max_shift, epoch)
        height, width = size_of(mosaic)
        row, column = (
            round(side * (0.5 + random.uniform(-shift, shift))) for side in (height, width)
        )
        tiles = [
            Box(top, left, bottom - top, right - left)
            for top, bottom in ((0, row), (row, height))
            for left, right in ((0, column), (column, width))
        ]
        for tile, index in zip(tiles, random.permutation(4), strict=True):
            if tile.height and tile.width:
                mosaic[tile.window] = _covering(pairs[index], (tile.height, tile.width), random)
        return Composite(*unstack(mosaic))


def _covering(pair: np.ndarray, size: Size, random: np.random.Generator) -> np.ndarray:
    """Resize to `size` one of the largest crops of an (H, W, 4) pair that have its proportions."""
    height, width = size_of(pair)
    scale = min(height / size[0], width / size[1])
    crop = max(round(scale * size[0]), 1), max(round(scale * size[1]), 1)
    box = uniform_box(crop, (height, width), random)
    return resize_stacked(np.ascontiguousarray(pair[box.window]), size)
