"""Which photographs are large, and the reduced copies that stand in for them."""

import math

import numpy as np
from PIL import Image

from sodlab.data.file_pairs import FilePair
from sodlab.data.resizing import Size, resize_input, size_of
from sodlab.data.sets import Sample

# No image of a bundled training set has more. Hashes depend on both numbers.
_MOST_ORDINARY_PIXELS = 2**19
_LEAST_SAVING = 2


def checked_size(sample: Sample) -> Size | None:
    """Return the size of a sample's mask, if the check of its files has recorded that."""
    return sample.metadata.mask_size if isinstance(sample, FilePair) and sample.metadata else None


def is_large(size: Size, needed: Size = (0, 0)) -> bool:
    """Say whether a picture has many pixels, and at least twice as many as are `needed`."""
    pixels = math.prod(size)
    return pixels > _MOST_ORDINARY_PIXELS and pixels >= _LEAST_SAVING * math.prod(needed)


def working_copy_size(sample: Sample, side: int | None) -> Size | None:
    """Return the size of a sample's working copy, whose shorter side is `side`, if it gets one."""
    if not (side and (size := checked_size(sample)) and is_large(size)):
        return None
    reduced = shrunk(size, side / min(size))
    return reduced if is_large(size, reduced) else None


def shrunk(size: Size, scale: float) -> Size:
    """Return a size times a factor, which counts as 1 at most."""
    height, width = (max(round(side * min(scale, 1)), 1) for side in size)
    return height, width


def working_copy(image: np.ndarray, mask: np.ndarray, size: Size) -> tuple[np.ndarray, np.ndarray]:
    """Reduce an (H, W, 3) uint8 image and its (H, W) uint8 mask, which will be resized again."""
    return reduced_image(image, size), resize_input(mask, size)  # a cubic would move graded labels


def reduced_image(image: np.ndarray, size: Size) -> np.ndarray:
    """Reduce an (H, W, 3) uint8 image bicubically, so that a second resize adds no more blur."""
    if size_of(image) == size:
        return image
    return np.array(Image.fromarray(image).resize(size[::-1], Image.Resampling.BICUBIC))
