"""Step 4: scaling an object so that its box covers a given share of the background."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from sodlab.data.resizing import Size, size_of


class Cutout(NamedTuple):
    """What lies in an object's box: an (h, w, 3) uint8 `image` and its (h, w) uint8 `mask`."""

    image: np.ndarray
    mask: np.ndarray


def resized(
    cutout: Cutout, frame: Size, area: float, fallback: float, random: np.random.Generator
) -> Cutout:
    """Scale a cutout to `area`, a share of the frame, keeping its proportions.

    If it would not fit, it gets a quarter turn either way where that matches the frame's
    orientation, and `fallback` times the largest scale that fits.
    """
    (height, width), (rows, columns) = size_of(cutout.mask), frame
    scale = math.sqrt(area * rows * columns / (height * width))
    if scale * height > rows or scale * width > columns:
        if (width >= height) != (columns >= rows):
            turns = 1 if random.random() < 0.5 else -1
            cutout = Cutout(*(np.rot90(picture, turns) for picture in cutout))
            height, width = width, height
        scale = fallback * min(rows / height, columns / width)
    size = (max(round(scale * width), 1), max(round(scale * height), 1))
    # The exact variants sample both at the same points, and give the same bytes on every machine.
    return Cutout(
        cv2.resize(cutout.image, size, interpolation=cv2.INTER_LINEAR_EXACT),
        cv2.resize(cutout.mask, size, interpolation=cv2.INTER_NEAREST_EXACT),
    )
