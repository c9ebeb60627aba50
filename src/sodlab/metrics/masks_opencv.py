"""Pixel work on the CPU, where OpenCV beats batched tensor operations several times over."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from sodlab.metrics.conventions import FOREGROUND_ABOVE
from sodlab.metrics.counting import count_pixels
from sodlab.metrics.masks import (
    BOUNDARY_OFFSETS,
    BOUNDARY_TOLERANCE,
    FAR,
    HALF_WEIGHT_DISTANCE,
    NEAR_OFFSETS,
    NEAR_REACH,
    SMOOTHING_RADIUS,
    SMOOTHING_TAPS,
    Masks,
)
from sodlab.metrics.shapes import MaskShape

_Box = tuple[slice, slice]

_TAPS = np.array(SMOOTHING_TAPS, dtype=np.float32)
_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
_DISC = np.zeros((2 * BOUNDARY_TOLERANCE + 1,) * 2, dtype=np.uint8)
_DISC[tuple(np.transpose(BOUNDARY_OFFSETS) + BOUNDARY_TOLERANCE)] = 1
# Row d lists the offsets of squared length d in the order of NEAR_OFFSETS, repeated to fill it.
_OFFSETS_BY_SQUARE = np.array(
    [
        np.resize([(dy, dx) for dy, dx in NEAR_OFFSETS if dy**2 + dx**2 == square] or 0, (8, 2))
        for square in range(2 * SMOOTHING_RADIUS**2 + 1)
    ]
)
_RIM_DISTANCE = (len(_OFFSETS_BY_SQUARE) - 0.5) ** 0.5


class OpenCVMasks(Masks[list[np.ndarray]]):
    """Masks in host memory, worked on one by one."""

    def __init__(self, masks: Sequence[Tensor], *, scale: bool) -> None:
        self._masks = [_Mask(_array(mask), scale=scale) for mask in masks]
        self.sizes = _tensor([mask.foreground.shape for mask in self._masks])
        self.centroids = _tensor([mask.centroid() for mask in self._masks])
        self.brightest = _tensor([mask.brightest for mask in self._masks])

    @cached_property
    def shapes(self) -> list[MaskShape]:
        return [MaskShape(mask.foreground) for mask in self._masks]

    def to_host(self, maps: list[np.ndarray]) -> list[np.ndarray]:
        return maps

    def arrange(self, maps: Sequence[Tensor]) -> list[np.ndarray]:
        return [_array(levels) for levels in maps]

    def histogram(self, maps: list[np.ndarray]) -> Tensor:
        each = self._each(maps, self.block_corners())
        return _tensor([count_pixels(levels, mask.foreground, at) for mask, levels, at in each])

    def grey_error(self, maps: list[np.ndarray], values: Tensor) -> Tensor:
        return _tensor([mask.grey_error(*rest) for mask, *rest in self._each(maps, values)])

    def weighted_errors(self, maps: list[np.ndarray], values: Tensor) -> Tensor:
        each = self._each(maps, values.float())
        return _tensor([mask.weighted_errors(*rest) for mask, *rest in each])

    def boundary_counts(self, maps: list[np.ndarray], marked: Tensor) -> Tensor:
        each = self._each(maps, marked.byte())
        return _tensor([mask.boundary_counts(*rest) for mask, *rest in each])

    def _each(
        self, maps: list[np.ndarray], rows: Tensor
    ) -> Iterator[tuple["_Mask", np.ndarray, np.ndarray]]:
        return zip(self._masks, maps, _array(rows), strict=True)


class _Geometry(NamedTuple):
    """What weighted F needs from a mask.

    Attributes:
        background_weights: (H, W) float32 weight of a false positive; 0 on the foreground.
        box: The foreground's box, grown by the smoothing radius.
        rim: Flat indices, within the box, of the background that smoothing can reach.
        nearest: Flat indices, within the box, of each rim pixel's nearest foreground.
    """

    background_weights: np.ndarray
    box: _Box
    rim: np.ndarray
    nearest: np.ndarray


class _Mask:
    def __init__(self, grey: np.ndarray, *, scale: bool) -> None:
        self.grey, self.brightest = grey, int(grey.max())
        self.white = self.brightest if scale and self.brightest else 255
        self.foreground = (grey > FOREGROUND_ABOVE * self.white // 255).view(np.uint8)

    def centroid(self) -> list[float]:
        per_row, per_column = (
            cv2.reduce(self.foreground, axis, cv2.REDUCE_SUM, dtype=cv2.CV_32S).ravel()
            for axis in (1, 0)
        )
        area = max(int(per_row.sum()), 1)
        return [int(sums @ np.arange(len(sums))) / area for sums in (per_row, per_column)]

    def grey_error(self, levels: np.ndarray, values: np.ndarray) -> float:
        truth = cv2.LUT(self.grey, np.arange(256) / self.white)
        return cv2.norm(cv2.LUT(levels, values), truth, cv2.NORM_L1)

    def weighted_errors(self, levels: np.ndarray, values: np.ndarray) -> tuple[float, float]:
        saliency = cv2.LUT(levels, values)
        if self._geometry is None:
            return 2 * _sum(saliency), 0
        weights, box, rim, nearest = self._geometry
        missed = 1 - saliency[box]
        missed.ravel()[rim] = missed.ravel()[nearest]
        smoothed = cv2.sepFilter2D(missed, -1, _TAPS, _TAPS, borderType=cv2.BORDER_CONSTANT)
        np.minimum(missed, smoothed, out=missed)
        saliency *= weights
        return _sum(saliency), _sum(missed, where=self.foreground[box])

    def boundary_counts(self, levels: np.ndarray, marked: np.ndarray) -> list[list[int]]:
        drawn, near_drawn = _boundary_and_surroundings(cv2.LUT(levels, marked))
        true, near_true = self._boundary
        return [
            [cv2.countNonZero(boundary & near_other), cv2.countNonZero(boundary)]
            for boundary, near_other in ((drawn, near_true), (true, near_drawn))
        ]

    @cached_property
    def _boundary(self) -> tuple[np.ndarray, np.ndarray]:
        return _boundary_and_surroundings(self.foreground)

    @cached_property
    def _geometry(self) -> _Geometry | None:
        left, top, width, height = cv2.boundingRect(self.foreground)
        if not width:
            return None
        tight = slice(top, top + height), slice(left, left + width)
        box, surroundings = _grow(tight, SMOOTHING_RADIUS), _grow(tight, FAR)
        distance = np.full(self.foreground.shape, FAR, dtype=np.float32)
        np.minimum(_distance_to(self.foreground[surroundings]), FAR, out=distance[surroundings])
        rim, nearest = _nearest_foreground(self.foreground[box], distance[box])

        # In place, since fresh memory costs more than this arithmetic does.
        weights = np.multiply(distance, -1 / HALF_WEIGHT_DISTANCE, out=distance)
        np.subtract(2, np.exp2(weights, out=weights), out=weights)
        np.copyto(weights[box], 0, where=self.foreground[box].view(bool))
        return _Geometry(weights, box, rim, nearest)


def _distance_to(foreground: np.ndarray) -> np.ndarray:
    # Intel's version is slower, and its last bits depend on where the array lies in memory, so
    # that no two runs would agree. The switch belongs to this thread.
    used_ipp = cv2.ipp.useIPP()
    cv2.ipp.setUseIPP(False)
    try:
        return cv2.distanceTransform(foreground ^ 1, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    finally:
        cv2.ipp.setUseIPP(used_ipp)


def _nearest_foreground(
    foreground: np.ndarray, distance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the flat indices of the rim, and those of its pixels' nearest foreground."""
    is_rim = (distance > 0) & (distance < _RIM_DISTANCE)
    rim = np.flatnonzero(is_rim)
    squares = np.rint(distance[is_rim] ** 2).astype(np.intp)

    # The distance leaves at most eight places for the nearest pixel: take the first.
    padded = _with_margin(foreground)
    candidates = (_OFFSETS_BY_SQUARE @ (padded.shape[1], 1)).take(squares, axis=0)
    candidates += np.flatnonzero(_with_margin(is_rim.view(np.uint8)).view(bool))[:, None]
    first = padded.take(candidates).view(bool).argmax(axis=1)
    return rim, rim + (_OFFSETS_BY_SQUARE @ (foreground.shape[1], 1)).take(8 * squares + first)


def _with_margin(pixels: np.ndarray) -> np.ndarray:
    margins = (NEAR_REACH,) * 4
    return cv2.copyMakeBorder(pixels, *margins, cv2.BORDER_CONSTANT, value=(0,))


def _grow(box: _Box, margin: int) -> _Box:
    rows, columns = (slice(max(side.start - margin, 0), side.stop + margin) for side in box)
    return rows, columns


def _boundary_and_surroundings(region: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    interior = cv2.erode(region, _CROSS, borderType=cv2.BORDER_CONSTANT, borderValue=(0,))
    boundary = region - interior
    return boundary, cv2.dilate(boundary, _DISC)


def _sum(pixels: np.ndarray, where: np.ndarray | None = None) -> float:
    # The values are not negative, and the norm accumulates in float64.
    return cv2.norm(pixels, cv2.NORM_L1, mask=where)


def _array(tensor: Tensor) -> np.ndarray:
    return np.ascontiguousarray(tensor.numpy())


def _tensor(rows: Sequence[Any]) -> Tensor:
    return torch.from_numpy(np.array(rows, dtype=np.float64))
