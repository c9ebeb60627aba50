"""Step 2: describing the colour and texture of an object or a background by 256 numbers."""

import math
from functools import cache

import cv2
import numpy as np

from sodlab.data.boxes import Box

LENGTH = 256

_RADIUS = 3
_POINTS = 24
_BINS = 64
# Whole weights with this sum keep every product exact in float32, so ties are the same everywhere.
_WEIGHT_SUM = 2**15


def texture_codes(image: np.ndarray) -> np.ndarray:
    """Return the (H, W) uint8 local binary patterns of an (H, W, 3) uint8 RGB image.

    They are the rotation-invariant uniform ones (Ojala et al., 2002): of 24 points on a circle of
    radius 3, the number that are at least as bright as the centre, or 25 if those points do not
    form one arc. Outside the image all is black.
    """
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    darker, changes, previous = np.zeros_like(grey), np.zeros_like(grey), None
    for kernel in _centre_minus_point():
        is_darker = cv2.filter2D(grey, -1, kernel, borderType=cv2.BORDER_CONSTANT) > 0
        darker += is_darker.view(np.uint8)
        if previous is not None:
            changes += (is_darker ^ previous).view(np.uint8)
        previous = is_darker
    return np.maximum(_POINTS - darker, (changes > 2).view(np.uint8) * np.uint8(_POINTS + 1))


def bin_map(image: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Return (4, H, W) uint8: each pixel's bin, of 64, in hue, saturation, value and texture."""
    colours = cv2.cvtColor(image, cv2.COLOR_RGB2HSV_FULL) // (256 // _BINS)
    return np.stack([*cv2.split(colours), codes])


def describe(bins: np.ndarray, foreground: np.ndarray | None = None) -> np.ndarray:
    """Return the four histograms of a `bin_map` in a row, (256,) float64, each with a sum of 1.

    With an (H, W) bool `foreground`, only its pixels count. If there are none, all is 0.
    """
    mask = None if foreground is None else foreground.view(np.uint8)
    counts = np.concatenate(
        [cv2.calcHist([plane], [0], mask, [_BINS], [0, _BINS]) for plane in bins], dtype=np.float64
    ).ravel()
    return counts / max(counts[:_BINS].sum(), 1)


def describe_object(image: np.ndarray, foreground: np.ndarray, box: Box) -> np.ndarray:
    """Describe the (H, W) bool `foreground` of an image, all of which lies in `box`."""
    # With this rim, the object's texture codes are those that it has in the whole image.
    top, left = max(box.top - _RADIUS, 0), max(box.left - _RADIUS, 0)
    rimmed = Box(top, left, box.height + 2 * _RADIUS, box.width + 2 * _RADIUS).window
    return describe(bin_map(image[rimmed], texture_codes(image[rimmed])), foreground[rimmed])


def unit(descriptors: np.ndarray) -> np.ndarray:
    """Scale (..., 256) descriptors to length 1, so that a dot product is their cosine."""
    lengths = np.linalg.norm(descriptors, axis=-1, keepdims=True)
    return descriptors / np.where(lengths > 0, lengths, 1)


@cache
def _centre_minus_point() -> list[np.ndarray]:
    """Return, for each point on the circle, the filter that samples it bilinearly."""
    offsets, kernels = np.arange(-_RADIUS, _RADIUS + 1), []
    for point in range(_POINTS):
        angle = 2 * math.pi * point / _POINTS
        rows = np.maximum(1 - abs(offsets + _RADIUS * math.sin(angle)), 0)
        columns = np.maximum(1 - abs(offsets - _RADIUS * math.cos(angle)), 0)
        kernel = -np.rint(np.outer(rows, columns) * _WEIGHT_SUM)
        kernel[_RADIUS, _RADIUS] = -kernel.sum()
        kernels.append(kernel.astype(np.float32))
    return kernels
