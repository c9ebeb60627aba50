"""The interface to all work on pixels, and the constants that its two implementations share.

`TensorMasks` runs on any device. `OpenCVMasks` gives the same numbers faster on the CPU.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Generic, TypeVar

import numpy as np
from torch import Tensor

from sodlab.metrics.shapes import MaskShape

Arranged = TypeVar("Arranged")


# Weighted F (Margolin et al., 2014) smooths errors with a 7×7 Gaussian of σ = 5, and a false
# positive's extra weight is half way to its limit at 5 pixels from the object.
SMOOTHING_RADIUS = 3
_BELL = [math.exp(-(step**2) / 50) for step in range(-SMOOTHING_RADIUS, SMOOTHING_RADIUS + 1)]
SMOOTHING_TAPS = [tap / sum(_BELL) for tap in _BELL]
HALF_WEIGHT_DISTANCE = 5
# From this distance on, the weight is within 2e-8 of its limit, and equals it in float32.
FAR = 128


def _offsets_within(squared_distance: int) -> list[tuple[int, int]]:
    reach = range(-math.isqrt(squared_distance), math.isqrt(squared_distance) + 1)
    offsets = sorted((dy**2 + dx**2, dx, dy) for dy in reach for dx in reach)
    return [(dy, dx) for squared, dx, dy in offsets if squared <= squared_distance]


# (dy, dx) to where a smoothed background pixel's nearest foreground can lie. They are nearest
# first, with ties in the order in which SciPy's distance transform, and so PySODMetrics, picks.
NEAR_OFFSETS = _offsets_within(2 * SMOOTHING_RADIUS**2)
NEAR_REACH = max(dy for dy, _ in NEAR_OFFSETS)

BOUNDARY_TOLERANCE = 3
BOUNDARY_OFFSETS = _offsets_within(BOUNDARY_TOLERANCE**2)


class Masks(ABC, Generic[Arranged]):
    """A batch of N masks. What depends on them alone is cached, and serves every method's maps.

    In every method `maps` is what `arrange` returned, and `values` is the (N, 256) saliency of
    each map's levels.

    Attributes:
        sizes: (N, 2) float64 height and width.
        centroids: (N, 2) float64 mean row and column of the foreground; 0 where there is none.
        brightest: (N,) float64 highest level of each mask.
    """

    sizes: Tensor
    centroids: Tensor
    brightest: Tensor

    def block_corners(self) -> Tensor:
        """Return the first row and column, (N, 2) int64, of the S-measure's last block."""
        return self.centroids.round().long() + 1

    @property
    @abstractmethod
    def shapes(self) -> list[MaskShape]:
        """The masks in host memory. This waits for the device."""

    @abstractmethod
    def to_host(self, maps: Arranged) -> list[np.ndarray]:
        """Return each map as a contiguous (H, W) array. This waits for the device."""

    @abstractmethod
    def arrange(self, maps: Sequence[Tensor]) -> Arranged:
        """Lay out one (H, W) uint8 map per mask, of that mask's size, as the masks are."""

    @abstractmethod
    def histogram(self, maps: Arranged) -> Tensor:
        """Count pixels by S-measure block, label and level: (N, 4, 2, 256) float64."""

    @abstractmethod
    def grey_error(self, maps: Arranged, values: Tensor) -> Tensor:
        """Sum the absolute difference from the grey mask: (N,) float64."""

    @abstractmethod
    def weighted_errors(self, maps: Arranged, values: Tensor) -> Tensor:
        """Sum weighted F's errors on the background and on the foreground: (N, 2) float64."""

    @abstractmethod
    def boundary_counts(self, maps: Arranged, marked: Tensor) -> Tensor:
        """Count boundary pixels, with the levels in `marked`, (N, 256) bool, as salient.

        Returns:
            (N, 2, 2) float64. For the map and then the mask: those within the tolerance of the
            other's boundary, and all of them.
        """
