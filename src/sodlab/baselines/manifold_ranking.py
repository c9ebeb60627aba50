"""MR: graph-based manifold ranking (Yang et al., CVPR 2013)."""

import numpy as np
from scipy.spatial.distance import cdist
from skimage import segmentation

from sodlab.baselines.arrays import min_max_normalise, to_lab
from sodlab.baselines.regions import adjacency, region_means, within_two_steps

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

    on_border = sides.max(axis=0)
    adjacent = within_two_steps(adjacency(labels)) | np.outer(on_border, on_border)
    np.fill_diagonal(adjacent, False)
    colours = region_means(labels, to_lab(image))
    weights = np.zeros((count, count))
    distances = min_max_normalise(cdist(colours, colours)[adjacent])
    weights[adjacent] = np.exp(-distances / _COLOUR_REACH)
    affinity = np.linalg.inv(np.diag(weights.sum(axis=1)) - _ALPHA * weights)
    np.fill_diagonal(affinity, 0)

    unlike_sides = np.prod([1 - min_max_normalise(affinity @ side) for side in sides], axis=0)
    return min_max_normalise(affinity @ (unlike_sides > unlike_sides.mean()))[labels]
