"""Downscaling large images for the baselines and GrabCut, whose cost grows with the pixels."""

import math

import numpy as np

from sodlab.data.resizing import resize_input, size_of

# Above any benchmark image, so that those are taken as they are.
_MOST_PIXELS = 1_000_000
_LONGEST_SIDE = 4000


def limit_size(picture: np.ndarray) -> np.ndarray:
    """Downscale a uint8 image or map to at most a million pixels, and 4,000 on a side."""
    height, width = size_of(picture)
    scale = min(math.sqrt(_MOST_PIXELS / (height * width)), _LONGEST_SIDE / max(height, width))
    if scale >= 1:
        return picture
    return resize_input(picture, (max(int(scale * height), 1), max(int(scale * width), 1)))
