"""MR: graph-based manifold ranking (Yang et al., CVPR 2013)."""

import numpy as np
from scipy.spatial.distance import cdist
from skimage import segmentation

from sodlab.baselines.arrays import min_max_normalise, region_means, to_lab

_SUPERPIXELS, _COMPACTNESS = 200, 20
_COLOUR_REACH = 0.1
_ALPHA = 0.99


def manifold_ranking(image: np.ndarray) -> np.ndarray:
    """Rank superpixels by their unlikeness to the four sides, then by likeness to the best."""
    labels = segmentation.slic(image, _SUPERPIXELS, _COMPACTNESS, start_label=0)
    count = labels.max() + 1
    if count == 1 or (image == image[0, 0]).all():
        return np.zeros(labels.shape)
    borders = (labels[0], labels[-1], labels[:, 0], labels[:, -1])
    sides = np.array([np.isin(np.arange(count), border) for border in borders])

    adjacent = _adjacency(labels, sides.max(axis=0))
    colours = region_means(labels, to_lab(image))
    weights = np.zeros((count, count))
    distances = min_max_normalise(cdist(colours, colours)[adjacent])
    weights[adjacent] = np.exp(-distances / _COLOUR_REACH)
    affinity = np.linalg.inv(np.diag(weights.sum(axis=1)) - _ALPHA * weights)
    np.fill_diagonal(affinity, 0)

    unlike_sides = np.prod([1 - min_max_normalise(affinity @ side) for side in sides], axis=0)
    return min_max_normalise(affinity @ (unlike_sides > unlike_sides.mean()))[labels]


def _adjacency(labels: np.ndarray, on_border: np.ndarray) -> np.ndarray:
    """Return (n, n) bool: neighbours, their neighbours, and all pairs on the border."""
    touching = np.eye(len(on_border), dtype=np.float32)
    for first, second in ((labels[1:], labels[:-1]), (labels[:, 1:], labels[:, :-1])):
        touching[first, second] = touching[second, first] = 1
    adjacent = (touching @ touching > 0) | np.outer(on_border, on_border)
    np.fill_diagonal(adjacent, False)
    return adjacent
