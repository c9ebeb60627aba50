"""Decoding the commonest files quickly, with none of the reader's checks and conversions.

A set's check compares these with the full reading, and they are used only where both agree.
They give Pillow's decoders an array to fill: opening a small file and copying its pixels out take
as long as decoding it. OpenCV's decoders would print warnings on sound files.
"""

import io
import struct
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from sodlab.data.resizing import Size, size_of

_JPEG_SIGNATURE, _PNG_SIGNATURE = b"\xff\xd8\xff", b"\x89PNG\r\n\x1a\n"
# The end of a PNG file's header, if it has 8 bits of grey and is not interlaced.
_GREY_HEADER, _HEADER_END = bytes([8, 0, 0, 0, 0]), 29


def plain_image(content: bytes, size: Size) -> np.ndarray:
    """Return the pixels of a JPEG file of this size as they are stored, (H, W, 3) uint8."""
    pixels = np.zeros((*size, 4), np.uint8)
    _image_over(pixels, "RGBX").frombytes(content, "jpeg", "RGBX", "")
    return cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB)


def plain_mask(content: bytes, size: Size) -> np.ndarray:
    """Return the brightness of a PNG file of this size as it is stored, (H, W) uint8."""
    if not _is_grey(content):
        with Image.open(io.BytesIO(content), formats=["PNG"]) as opened:
            opened.info.pop("transparency", None)
            return np.array(opened.convert("L"))
    levels = np.zeros(size, np.uint8)
    _image_over(levels, "L").frombytes(_compressed_rows(content), "zip", "L")
    return levels


def plain_pair(image: bytes, mask: bytes, size: Size) -> np.ndarray:
    """Return `plain_image` with `plain_mask` as its fourth channel, (H, W, 4) uint8."""
    pair = np.empty((*size, 4), np.uint8)
    target = _image_over(pair, "RGBX")
    target.frombytes(image, "jpeg", "RGBX", "")
    if _is_grey(mask):
        target.frombytes(_compressed_rows(mask), "zip", "X")
    else:
        pair[..., 3] = plain_mask(mask, size)
    return pair


def is_plain_image(path: Path, image: np.ndarray) -> bool:
    """Say whether `plain_image` gives a file the pixels of its full reading."""
    return _agrees(path, _JPEG_SIGNATURE, plain_image, image)


def is_plain_mask(path: Path, levels: np.ndarray) -> bool:
    """Say whether `plain_mask` gives a file the levels of its full reading."""
    return _agrees(path, _PNG_SIGNATURE, plain_mask, levels)


def _agrees(
    path: Path, signature: bytes, decode: Callable[[bytes, Size], np.ndarray], pixels: np.ndarray
) -> bool:
    try:
        content = path.read_bytes()
        return content.startswith(signature) and np.array_equal(
            decode(content, size_of(pixels)), pixels
        )
    except (OSError, ValueError):
        return False


def _is_grey(png: bytes) -> bool:
    return png[:_HEADER_END].endswith(_GREY_HEADER)


def _compressed_rows(png: bytes) -> bytes:
    start, parts = len(_PNG_SIGNATURE), []
    while start + 8 <= len(png):
        length, kind = struct.unpack_from(">I4s", png, start)
        if kind == b"IDAT":
            parts.append(png[start + 8 : start + 8 + length])
        start += length + 12
    return b"".join(parts)


def _image_over(pixels: np.ndarray, mode: str) -> Image.Image:
    return Image.frombuffer(mode, size_of(pixels)[::-1], pixels, "raw", mode, 0, 1)
