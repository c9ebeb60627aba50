"""The small grey copy of an image by which its duplicates are found."""

import hashlib
from typing import NamedTuple

import cv2
import numpy as np

SIDE = 32


class Thumbnail(NamedTuple):
    """The `digest` of an image's pixels, and its 32×32 `grey` levels row by row.

    One without levels matches only an image with the very same pixels.
    """

    digest: bytes
    grey: bytes = b""


def pixels_digest(image: np.ndarray) -> bytes:
    """Return the SHA-256 of an array's shape and values."""
    digest = hashlib.sha256(repr(image.shape).encode())
    digest.update(np.ascontiguousarray(image).data)
    return digest.digest()


def thumbnail(image: np.ndarray) -> Thumbnail:
    """Reduce an (H, W, 3) uint8 RGB image to its digest and 32×32 grey levels."""
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    small = cv2.resize(grey, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    return Thumbnail(pixels_digest(image)[:16], small.tobytes())
