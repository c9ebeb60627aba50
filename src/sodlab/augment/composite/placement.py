"""Step 5: choosing where on the background an object goes."""

import numpy as np

from sodlab.augment.composite.descriptor import bin_map, describe, texture_codes, unit
from sodlab.augment.composite.sizing import Cutout
from sodlab.data.boxes import Box, foreground_of
from sodlab.data.resizing import Size, size_of


def uniform_box(size: Size, frame: Size, random: np.random.Generator) -> Box:
    """Draw a box of this size uniformly within the frame, as ANDA places its objects."""
    top, left = random.integers(np.subtract(frame, size), endpoint=True).tolist()
    return Box(top, left, *size)


def patches(size: Size, frame: Size) -> list[Box]:
    """Tile the frame, row by row. The last row and column are moved in, flush with the border."""
    tops, lefts = (
        [min(start, whole - side) for start in range(0, whole, side)]
        for side, whole in zip(size, frame, strict=True)
    )
    return [Box(top, left, *size) for top in tops for left in lefts]


def most_distant_patch(cutout: Cutout, background: np.ndarray, codes: np.ndarray) -> Box:
    """Return the first of the patches that are least like the object, where IDA places it.

    Args:
        cutout: The object, at its final size.
        background: (H, W, 3) uint8 RGB.
        codes: The background's `texture_codes`, from which each patch's are cut.
    """
    own = describe(bin_map(cutout.image, texture_codes(cutout.image)), foreground_of(cutout.mask))
    bins = bin_map(background, codes)
    boxes = patches(size_of(cutout.mask), size_of(background))
    theirs = np.stack([describe(bins[:, *box.window]) for box in boxes])
    return boxes[int((unit(theirs) * unit(own)).sum(axis=1).argmin())]
