"""Counting a map's pixels by S-measure block, label and level, on the CPU.

Most pixels of a good map are exactly right: 0 on the background and 255 on the object. Pixels are
therefore compared eight at a time, as 64-bit words, and only words with a wrong one are counted.
"""

from itertools import product

import cv2
import numpy as np

# calcHist returns float32, which counts exactly up to 2²⁴ pixels.
_WORDS_AT_ONCE = 2**24 // 8


def count_pixels(levels: np.ndarray, foreground: np.ndarray, corner: np.ndarray) -> np.ndarray:
    """Return (4, 2, 256) float64 counts.

    Args:
        levels: A contiguous (H, W) uint8 map.
        foreground: Its contiguous uint8 mask of 0 and 1.
        corner: The first row and column of the last block.
    """
    # A pixel's cell is twice its block's number, plus its label.
    doubled_blocks, cell_sizes = np.empty_like(foreground), []
    halves = [(slice(split), slice(split, None)) for split in corner.tolist()]
    for number, block in enumerate(product(*halves)):
        doubled_blocks[block] = 2 * number
        part = foreground[block]
        on_object = cv2.countNonZero(part) if part.size else 0
        cell_sizes += [part.size - on_object, on_object]

    pixels = [plane.ravel() for plane in (doubled_blocks, foreground, levels)]
    in_words = levels.size // 8 * 8
    blocks, labels, words = (plane[:in_words].view(np.uint64) for plane in pixels)
    wrong = np.flatnonzero(words != labels * 255)

    counts = np.zeros((8, 256))
    for start in range(0, len(wrong), _WORDS_AT_ONCE):
        chosen = wrong[start : start + _WORDS_AT_ONCE]
        planes = [blocks.take(chosen) | labels.take(chosen), words.take(chosen)]
        rows = [plane.view(np.uint8)[None] for plane in planes]
        counts += cv2.calcHist(rows, [0, 1], None, [8, 256], [0, 8, 0, 256])
    for block, label, level in zip(*(plane[in_words:].tolist() for plane in pixels), strict=True):
        counts[block + label, level] += 1

    right = cell_sizes - counts.sum(axis=1)
    counts[0::2, 0] += right[0::2]
    counts[1::2, 255] += right[1::2]
    return counts.reshape(4, 2, 256)
