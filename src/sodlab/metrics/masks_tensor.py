"""Pixel work as batched tensor operations that never wait for the device."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from sodlab.metrics.conventions import FOREGROUND_ABOVE
from sodlab.metrics.masks import (
    BOUNDARY_OFFSETS,
    FAR,
    HALF_WEIGHT_DISTANCE,
    NEAR_OFFSETS,
    SMOOTHING_RADIUS,
    SMOOTHING_TAPS,
    Masks,
)
from sodlab.metrics.shapes import MaskShape


class TensorMasks(Masks[Tensor]):
    """Masks padded to one size, (N, H, W), on their own device."""

    def __init__(self, masks: Sequence[Tensor], *, scale: bool) -> None:
        device = masks[0].device
        sizes = [tuple(mask.shape) for mask in masks]
        self._shape = (max(height for height, _ in sizes), max(width for _, width in sizes))
        self.sizes = torch.tensor(sizes, dtype=torch.float64).to(device, non_blocking=True)
        self._rows = torch.arange(self._shape[0], device=device)[:, None]
        self._columns = torch.arange(self._shape[1], device=device)
        heights, widths = self.sizes[:, :, None, None].unbind(dim=1)
        self._inside = (self._rows < heights) & (self._columns < widths)

        self._grey = self.arrange(masks)
        brightest = self._grey.amax(dim=(1, 2), keepdim=True).long()
        self.brightest = brightest.flatten().double()
        self._white = torch.where((brightest > 0) & scale, brightest, 255)
        self._foreground = self._grey > FOREGROUND_ABOVE * self._white // 255

        per_row, per_column = self._foreground.sum(dim=2), self._foreground.sum(dim=1)
        moments = [(per_row * self._rows.T).sum(dim=1), (per_column * self._columns).sum(dim=1)]
        area = per_row.sum(dim=1, keepdim=True)
        self.centroids = torch.stack(moments, dim=1).double() / area.clamp(min=1)

    @cached_property
    def shapes(self) -> list[MaskShape]:
        return list(map(MaskShape, self.to_host(self._foreground.byte())))

    def to_host(self, maps: Tensor) -> list[np.ndarray]:
        padded = zip(maps.cpu().numpy(), self.sizes.long().tolist(), strict=True)
        return [np.ascontiguousarray(levels[:height, :width]) for levels, (height, width) in padded]

    def arrange(self, maps: Sequence[Tensor]) -> Tensor:
        if all(levels.shape == self._shape for levels in maps):
            return torch.stack(list(maps))
        padded = maps[0].new_zeros(len(maps), *self._shape)
        for canvas, levels in zip(padded, maps, strict=True):
            canvas[: levels.shape[0], : levels.shape[1]] = levels
        return padded

    def histogram(self, maps: Tensor) -> Tensor:
        corner_rows, corner_columns = self.block_corners()[:, :, None, None].unbind(dim=1)
        cells = (self._rows >= corner_rows) * 1024 + (self._columns >= corner_columns) * 512
        cells = (cells + self._foreground * 256 + maps).flatten(1)
        # scatter_add_, because bincount waits for the device.
        counts = cells.new_zeros(len(cells), 2048)
        counts.scatter_add_(1, cells, self._inside.flatten(1).long())
        return counts.view(-1, 4, 2, 256).double()

    def grey_error(self, maps: Tensor, values: Tensor) -> Tensor:
        error = (self._look_up(maps, values) - self._grey / self._white.double()).abs()
        return (error * self._inside).sum(dim=(1, 2))

    def weighted_errors(self, maps: Tensor, values: Tensor) -> Tensor:
        saliency = self._look_up(maps, values.float())
        missed = 1 - saliency
        spread = missed.flatten(1).gather(1, self._nearest_foreground).view_as(missed)
        smoothed = _smooth(spread * self._inside)
        errors = [saliency * self._background_weights, missed.minimum(smoothed) * self._foreground]
        return torch.stack([error.sum(dim=(1, 2), dtype=torch.float64) for error in errors], dim=1)

    def boundary_counts(self, maps: Tensor, marked: Tensor) -> Tensor:
        drawn = _boundary(self._look_up(maps, marked) & self._inside)
        true, near_true = self._boundary_and_surroundings
        pixels = [drawn & near_true, drawn, true & _surroundings(drawn), true]
        return torch.stack([kind.sum(dim=(1, 2)) for kind in pixels], dim=1).view(-1, 2, 2).double()

    @cached_property
    def _background_weights(self) -> Tensor:
        weights = 2 - torch.exp2(-_distance_to(self._foreground) / HALF_WEIGHT_DISTANCE)
        return weights * (self._inside & ~self._foreground)

    @cached_property
    def _nearest_foreground(self) -> Tensor:
        """(N, H·W) flat index of each pixel's nearest foreground if that is near, else its own."""
        width = self._shape[1]
        step = torch.zeros_like(self._foreground, dtype=torch.int32)
        farthest_first = NEAR_OFFSETS[::-1]
        views = _shifts(self._foreground, farthest_first)
        for (dy, dx), found in zip(farthest_first, views, strict=True):
            step.masked_fill_(found, dy * width + dx)
        return (self._rows * width + self._columns + step).flatten(1)

    @cached_property
    def _boundary_and_surroundings(self) -> tuple[Tensor, Tensor]:
        boundary = _boundary(self._foreground)
        return boundary, _surroundings(boundary)

    def _look_up(self, maps: Tensor, table: Tensor) -> Tensor:
        return table.gather(1, maps.flatten(1).long()).view_as(self._grey)


def _shifts(images: Tensor, offsets: Sequence[tuple[int, int]]) -> Iterator[Tensor]:
    """Yield the (N, H, W) images shifted by each (dy, dx), padded with zeros."""
    rows, columns = (max(abs(step) for step in axis) for axis in zip(*offsets, strict=True))
    padded = F.pad(images, (columns, columns, rows, rows))
    for dy, dx in offsets:
        yield padded.narrow(1, rows + dy, images.shape[1]).narrow(2, columns + dx, images.shape[2])


def _smooth(images: Tensor) -> Tensor:
    # Sums of shifts, because autocast and TF32 would cost a convolution its precision.
    steps = range(-SMOOTHING_RADIUS, SMOOTHING_RADIUS + 1)
    for offsets in ([(step, 0) for step in steps], [(0, step) for step in steps]):
        total = torch.zeros_like(images)
        for tap, view in zip(SMOOTHING_TAPS, _shifts(images, offsets), strict=True):
            total.add_(view, alpha=tap)
        images = total
    return images


def _distance_to(foreground: Tensor) -> Tensor:
    """Return the Euclidean distance to the foreground, exact up to `FAR` and capped there."""
    height, width = foreground.shape[1:]
    rows = torch.arange(height, dtype=torch.int32, device=foreground.device)[:, None]
    above = rows - torch.where(foreground, rows, -FAR).cummax(dim=1).values
    below = torch.where(foreground, rows, height + FAR).flip(1).cummin(dim=1).values.flip(1) - rows
    vertical = above.minimum(below).clamp(max=FAR).short() ** 2

    reach = min(FAR, width)
    padded = F.pad(vertical, (reach, reach), value=FAR**2)
    squared = vertical
    for dx in range(1, reach):
        left, right = padded.narrow(2, reach - dx, width), padded.narrow(2, reach + dx, width)
        squared = squared.minimum(left.minimum(right).add_(dx**2))  # int16 holds 128² + 127²
    return squared.float().sqrt()


def _boundary(regions: Tensor) -> Tensor:
    up, down, left, right = _shifts(regions, [(-1, 0), (1, 0), (0, -1), (0, 1)])
    return regions & ~(up & down & left & right)


def _surroundings(boundary: Tensor) -> Tensor:
    near = torch.zeros_like(boundary)
    for view in _shifts(boundary, BOUNDARY_OFFSETS):
        near |= view
    return near
