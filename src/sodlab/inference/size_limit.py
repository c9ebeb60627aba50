"""Downscaling large images for what costs by the pixel: the baselines, GrabCut and the CRF."""

import math

import numpy as np
from PIL import Image

from sodlab.data.resizing import Size, resize_input, size_of

# Above any benchmark image, so that those are taken as they are.
_MOST_PIXELS = 1_000_000
_LONGEST_SIDE = 4000


def limit_size(picture: np.ndarray) -> np.ndarray:
    """Downscale a uint8 image or map to at most a million pixels, and 4,000 on a side."""
    size = limited_size(size_of(picture))
    return picture if size == size_of(picture) else resize_input(picture, size)


def limited_size(size: Size) -> Size:
    """Return the size to which `limit_size` takes a picture."""
    height, width = size
    scale = min(math.sqrt(_MOST_PIXELS / (height * width)), _LONGEST_SIDE / max(height, width))
    if scale >= 1:
        return size
    return max(int(scale * height), 1), max(int(scale * width), 1)


def resize_saliency(saliency: np.ndarray, size: Size) -> np.ndarray:
    """Resize (H, W) saliency in [0, 1], as float32: bilinearly, with antialiasing."""
    values = saliency.astype(np.float32, copy=False)
    if values.shape == size:
        return values
    resized = Image.fromarray(values).resize(size[::-1], Image.Resampling.BILINEAR)
    return np.asarray(resized).clip(0, 1)
