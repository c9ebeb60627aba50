"""The ways in which pictures change size."""

from typing import Literal

import cv2
import numpy as np
from PIL import Image

Size = tuple[int, int]
"""Height and width."""

ImageSize = int | Size
"""The side of a square, or height and width."""

InputResize = Literal["antialiased", "bilinear", "truncated", "opencv"]
"""sodlab's own resize of a network's input, and those of papers' test scripts."""


def as_size(size: ImageSize) -> Size:
    """Return the height and width that an `ImageSize` stands for."""
    return (size, size) if isinstance(size, int) else (size[0], size[1])


def size_of(picture: np.ndarray) -> Size:
    """Return an array's height and width."""
    return picture.shape[0], picture.shape[1]


def resize_input(picture: np.ndarray, size: Size) -> np.ndarray:
    """Resize a uint8 image or mask for a network: bilinearly, with antialiasing."""
    return np.array(Image.fromarray(picture).resize(size[::-1], Image.Resampling.BILINEAR))


def resize_test_input(image: np.ndarray, size: Size, method: InputResize) -> np.ndarray:
    """Resize a uint8 image by one of the methods. `bilinear` gives float32, and the rest uint8."""
    if method == "antialiased":
        return resize_input(image, size)
    source = image if method == "opencv" else image.astype(np.float32)
    resized = cv2.resize(source, size[::-1], interpolation=cv2.INTER_LINEAR)
    return resized.astype(np.uint8) if method == "truncated" else resized


def resize_map(saliency_map: np.ndarray, size: Size) -> np.ndarray:
    """Resize an (H, W) uint8 map to its mask: bilinearly, rounded to 8 bits."""
    if saliency_map.shape == size:
        return saliency_map
    # In floating point, because OpenCV's 8-bit arithmetic differs between builds.
    resized = cv2.resize(
        saliency_map.astype(np.float32), size[::-1], interpolation=cv2.INTER_LINEAR
    )
    return np.rint(resized).astype(np.uint8)
