"""Describing the regions of a segmentation, whose (H, W) `labels` use all of 0 to n - 1."""

import numpy as np


def region_means(labels: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the (n, d) means of (H, W, d) values within each region."""
    flat = labels.ravel()
    sums = [np.bincount(flat, channel.ravel()) for channel in np.moveaxis(values, -1, 0)]
    return np.stack(sums, axis=1) / np.bincount(flat)[:, None]


def region_histograms(labels: np.ndarray, bins: np.ndarray, bin_count: int) -> np.ndarray:
    """Return each region's histogram of (H, W) `bins`, as (n, bin_count) rows that sum to 1."""
    cells = (labels * bin_count + bins).ravel()
    counts = np.bincount(cells, minlength=(labels.max() + 1) * bin_count).reshape(-1, bin_count)
    return counts / counts.sum(axis=1, keepdims=True)


def unit_positions(size: tuple[int, ...]) -> np.ndarray:
    """Return the (H, W, 2) row and column of each pixel's centre, in the unit square."""
    return (np.moveaxis(np.indices(size), 0, -1) + 0.5) / size


def adjacency(labels: np.ndarray) -> np.ndarray:
    """Return (n, n) bool: which regions share an edge of a pixel. None is its own neighbour."""
    touching = np.zeros((labels.max() + 1,) * 2, bool)
    for first, second in ((labels[1:], labels[:-1]), (labels[:, 1:], labels[:, :-1])):
        touching[first, second] = touching[second, first] = True
    np.fill_diagonal(touching, False)
    return touching


def within_two_steps(adjacent: np.ndarray) -> np.ndarray:
    """Add the neighbours' neighbours to an (n, n) bool adjacency."""
    steps = adjacent.astype(np.float32)
    return (adjacent | (steps @ steps > 0)) & ~np.eye(len(steps), dtype=bool)


def chi_squared(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return ½ Σ (a - b)² / (a + b) of histograms along the last axis, which broadcast.

    It lies in [0, 1] where each histogram sums to 1.
    """
    total = first + second
    return ((first - second) ** 2 / np.where(total > 0, total, 1)).sum(axis=-1) / 2
