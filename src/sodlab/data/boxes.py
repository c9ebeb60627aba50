"""The bounding box of a mask's foreground."""

from typing import NamedTuple

import cv2
import numpy as np

from sodlab.metrics.conventions import FOREGROUND_ABOVE


class Box(NamedTuple):
    """A rectangle of whole pixels."""

    top: int
    left: int
    height: int
    width: int

    @property
    def window(self) -> tuple[slice, slice]:
        """The row and column slices that crop a picture to the box."""
        return slice(self.top, self.top + self.height), slice(self.left, self.left + self.width)


def foreground_of(mask: np.ndarray) -> np.ndarray:
    """Return where an (H, W) uint8 mask is foreground."""
    return mask > FOREGROUND_ABOVE


def bounding_box(mask: np.ndarray) -> Box | None:
    """Return the smallest box around all the foreground of an (H, W) uint8 mask, if it has any."""
    left, top, width, height = cv2.boundingRect(foreground_of(mask).view(np.uint8))
    return Box(top, left, height, width) if width else None
