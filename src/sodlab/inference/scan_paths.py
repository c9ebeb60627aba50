"""The order in which attention visits a saliency map (Itti, Koch and Niebur, TPAMI 1998).

A winner-take-all network of leaky integrate-and-fire neurons picks each fixation, and inhibition of
return sends it on. The constants are those of Walther and Koch's SaliencyToolbox, in SI units.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from sodlab.data.resizing import size_of
from sodlab.errors import SodlabError

# Level 4 of the pyramid of a 640×480 image.
_LONGER_SIDE = 40
_STEP = 1e-4
_MAP_CAPACITY, _MAP_LEAK = 5e-8, 1e-7
_MAP_GAIN, _MAP_BIAS = 1e-9, 1e-14
_WINNER_CAPACITY, _WINNER_LEAK, _WINNER_GAIN = 1e-9, 1e-8, 5e-8
_RESET, _THRESHOLD = -0.02, 0.001
_INHIBITION, _INHIBITION_DECAY = 0.1, 0.9999
_FOCUS_SIGMA = 0.15 * _LONGER_SIDE / 6
# What is too faint to fire within this many seconds is not worth a look.
_LONGEST_WAIT = 1.0

_COLOUR, _EDGE = (255, 221, 0), (0, 0, 0)


class Fixation(NamedTuple):
    """A pixel, `x` from the left and `y` from the top, and after how many `seconds` it wins."""

    x: int
    y: int
    seconds: float


def scan_path(saliency_map: np.ndarray, count: int = 7) -> list[Fixation]:
    """Return the first fixations on an (H, W) map of any scale, in their order.

    There are fewer than `count` once nothing has won for a second, and none on a constant map.

    Example:
        >>> saliency_map = np.zeros((40, 40))
        >>> saliency_map[10, 30], saliency_map[25, 5] = 1, 0.5
        >>> [(x, y) for x, y, _ in scan_path(saliency_map)]
        [(30, 10), (5, 25)]
    """
    if saliency_map.ndim != 2 or not saliency_map.size or not np.isfinite(saliency_map).all():
        raise SodlabError(f"Expected a finite map of (H, W), but got {saliency_map.shape}.")
    if saliency_map.min() == saliency_map.max():
        return []
    height, width = size_of(saliency_map)
    rows, columns = (max(_LONGER_SIDE * side // max(height, width), 1) for side in (height, width))
    cells = cv2.resize(saliency_map.astype(float), (columns, rows), interpolation=cv2.INTER_AREA)
    current = _MAP_GAIN * (cells - cells.min()) / (np.ptp(cells) or 1) + _MAP_BIAS

    potential, winners, inhibition = np.zeros((3, rows, columns))
    path: list[Fixation] = []
    seconds = 0.0
    while len(path) < count and seconds < (path[-1].seconds if path else 0) + _LONGEST_WAIT:
        seconds += _STEP
        potential += _STEP / _MAP_CAPACITY * (current - (_MAP_LEAK + inhibition) * potential)
        np.maximum(potential, 0, out=potential)
        inhibition *= _INHIBITION_DECAY
        winners += _STEP / _WINNER_CAPACITY * (_WINNER_GAIN * potential - _WINNER_LEAK * winners)
        if winners.max() > _THRESHOLD:
            row, column = divmod(int(winners.argmax()), columns)
            x, y = int((column + 0.5) * width / columns), int((row + 0.5) * height / rows)
            path.append(Fixation(x, y, seconds))
            winners[:] = _RESET
            inhibition += _INHIBITION * potential[row, column] * _focus(cells, row, column)
    return path


def draw_scan_path(image: np.ndarray, path: Sequence[Fixation]) -> np.ndarray:
    """Return an (H, W, 3) uint8 image with a numbered circle per fixation, joined in order."""
    picture = Image.fromarray(image)
    pen, radius = ImageDraw.Draw(picture), max(max(picture.size) // 28, 5)
    stroke = max(radius // 10, 1)
    # Dark beneath bright, so that it shows on any photograph.
    for colour, width in ((_EDGE, stroke + 2 * max(stroke // 2, 1)), (_COLOUR, stroke)):
        for start, end in pairwise(path):
            pen.line([start[:2], end[:2]], colour, width)
    font = ImageFont.load_default(1.3 * radius)
    # The first on top, where the path comes back to a place.
    for number, (x, y, _) in reversed(list(enumerate(path, 1))):
        pen.ellipse([x - radius, y - radius, x + radius, y + radius], _COLOUR, _EDGE, stroke)
        pen.text((x, y), str(number), _EDGE, font, anchor="mm")
    return np.asarray(picture)


def _focus(cells: np.ndarray, row: int, column: int) -> np.ndarray:
    """Return a Gaussian around a cell, less a faint and wide one that favours its neighbours."""
    y, x = np.indices(cells.shape)
    exponent = -((y - row) ** 2 + (x - column) ** 2) / (2 * _FOCUS_SIGMA**2)
    return np.exp(exponent) - 1e-4 * np.exp(exponent / 16)
