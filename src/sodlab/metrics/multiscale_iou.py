"""Multiscale IoU, MSIoU (Ahmadzadeh et al., ICIP 2021), which weighs fine structure.

On grids with cells of 1, 2, 4, ... 512 pixels, it takes the share of the cells with an edge of the
mask that also have an edge of the map. The score is the area under those ten shares.
"""

from collections.abc import Sequence

import cv2
import numpy as np

_GRIDS = 10
_THRESHOLDS = 257  # the last marks nothing


def edge_grids(region: np.ndarray) -> list[np.ndarray]:
    """Mark, on each grid, the cells with a Sobel edge of an (H, W) uint8 `region` of 0 and 1."""
    across, down = (
        cv2.Sobel(region, cv2.CV_16S, dx, 1 - dx, borderType=cv2.BORDER_CONSTANT) for dx in (1, 0)
    )
    grids = [np.logical_or(across, down)]
    while len(grids) < _GRIDS:
        grids.append(_halve_rows(_halve_rows(grids[-1]).T).T)
    return grids


def multiscale_iou(marked: np.ndarray, true_grids: Sequence[np.ndarray]) -> float:
    """Score a thresholded map, (H, W) uint8 of 0 and 1, against its mask's `edge_grids`."""
    shares = [
        (np.count_nonzero(drawn & true) + 1) / (np.count_nonzero(true) + 1)
        for drawn, true in zip(edge_grids(marked), true_grids, strict=True)
    ]
    return float(np.trapezoid(shares, dx=1 / (_GRIDS - 1)))


def multiscale_iou_curve(bins: np.ndarray, true_grids: Sequence[np.ndarray]) -> np.ndarray:
    """Score `bins >= t` for t = 0..256, giving (257,). `bins` is (H, W) uint8."""
    present = np.unique(bins).tolist()
    # Thresholds between two levels of the map all mark the same pixels.
    regions = ((bins > level).view(np.uint8) for level in [-1, *present])
    scores = np.array([multiscale_iou(region, true_grids) for region in regions])
    return scores[np.searchsorted(present, np.arange(_THRESHOLDS))]


def _halve_rows(cells: np.ndarray) -> np.ndarray:
    """Merge pairs of rows from the last one up, as the grids start at the bottom right."""
    odd = len(cells) % 2
    merged = cells[1 - odd :: 2].copy(order="K")
    merged[odd:] |= cells[odd::2]
    return merged
