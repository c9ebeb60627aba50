"""Telling the values that label a mask's regions from those that only smooth its edges."""

from functools import cached_property

import cv2
import numpy as np

_NEIGHBOURS = np.ones((3, 3), np.uint8)
# With fewer, an edge cannot be told from thin objects that lie along another.
_FEWEST_EDGE_VALUES = 3


class Regions:
    """The distinct `values` of an (H, W) integer picture, in rising order, and how each lies."""

    def __init__(self, pixels: np.ndarray) -> None:
        # Only the order of the values matters, and OpenCV counts no more than 16 bits.
        if pixels.dtype == np.uint8:
            self._names, self._ranks = np.arange(256), np.ascontiguousarray(pixels)
        else:
            self._names = np.unique(pixels)[: 2**16 - 1]
            ranks = np.searchsorted(self._names[:-1], pixels)
            self._ranks = ranks.astype(np.uint16)
        lowest, highest = int(self._ranks.min()), int(self._ranks.max())
        self._extremes = {rank: self._ranks == rank for rank in (lowest, highest)}
        self._is_inner = ~(self._extremes[lowest] | self._extremes[highest])
        self._counts = self._count(np.ones_like(self._is_inner))
        self.values: np.ndarray = self._names[self._counts > 0]

    @cached_property
    def flat(self) -> np.ndarray:
        """The (H, W) pixels whose 3×3 neighbourhood has one value."""
        return self._lowest_near == self._highest_near

    @cached_property
    def filling(self) -> np.ndarray:
        """The values that fill such a neighbourhood somewhere."""
        return self._names[self._count(self.flat) > 0]

    @cached_property
    def standing_out(self) -> np.ndarray:
        """The values that somewhere have nothing brighter beside them, as no edge's has."""
        return self._names[self._count(self._ranks == self._highest_near) > 0]

    @cached_property
    def is_blurred(self) -> bool:
        """Whether most values lie mostly on slopes, as on soft edges and in photographs."""
        inner_values = len(self.values) - 2
        if inner_values < _FEWEST_EDGE_VALUES:
            return False
        on_slope = (self._lowest_near < self._ranks) & (self._ranks < self._highest_near)
        edge_values = np.count_nonzero(2 * self._count(on_slope) > self._counts)
        return bool(edge_values >= _FEWEST_EDGE_VALUES and 2 * edge_values > inner_values)

    @cached_property
    def _lowest_near(self) -> np.ndarray:
        return cv2.erode(self._ranks, _NEIGHBOURS)

    @cached_property
    def _highest_near(self) -> np.ndarray:
        return cv2.dilate(self._ranks, _NEIGHBOURS)

    def _count(self, chosen: np.ndarray) -> np.ndarray:
        # Most of a mask is black or white, and comparing is much faster than a histogram.
        bins = len(self._names)
        counts = np.zeros(bins)
        if (inner := self._ranks[self._is_inner & chosen]).size:
            counts += cv2.calcHist([inner[None]], [0], None, [bins], [0, bins]).ravel()
        for rank, pixels in self._extremes.items():
            counts[rank] = np.count_nonzero(pixels & chosen)
        return counts
