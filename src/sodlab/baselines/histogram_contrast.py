"""HC: histogram contrast (Cheng et al., CVPR 2011)."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from sodlab.baselines.arrays import min_max_normalise, to_lab
from sodlab.baselines.regions import region_means

_LEVELS = 12
_COVERAGE = 0.95


class Palette(NamedTuple):
    """An image's frequent (n, 3) Lab `colours`, and the (H, W) `indices` of its pixels in them."""

    colours: np.ndarray
    indices: np.ndarray


def quantise_colours(image: np.ndarray, lab: np.ndarray) -> Palette:
    """Quantise RGB, keep the bins that cover 95% of the pixels, and merge the rest into those."""
    red, green, blue = np.moveaxis(image.astype(np.uint16) * _LEVELS // 256, -1, 0)
    bins = (red * _LEVELS + green) * _LEVELS + blue
    counts = np.bincount(bins.ravel())
    bins, counts = (np.cumsum(counts > 0) - 1)[bins], counts[counts > 0]
    colours = region_means(bins, lab)

    by_frequency = np.argsort(-counts, kind="stable")
    needed = np.searchsorted(np.cumsum(counts[by_frequency]), _COVERAGE * bins.size) + 1
    kept = colours[by_frequency[:needed]]
    return Palette(kept, cdist(colours, kept).argmin(axis=1)[bins])


def histogram_contrast(image: np.ndarray) -> np.ndarray:
    """Return each colour's mean distance to all pixels, smoothed among similar colours."""
    colours, indices = quantise_colours(image, to_lab(image))
    if len(colours) == 1:
        return np.zeros(indices.shape)
    distances = cdist(colours, colours)
    contrast = distances @ np.bincount(indices.ravel(), minlength=len(colours)) / indices.size

    nearest = np.argsort(distances, axis=1, kind="stable")[:, : max(len(colours) // 4, 2)]
    gaps = np.take_along_axis(distances, nearest, axis=1)
    weights = gaps.sum(axis=1, keepdims=True) - gaps
    return min_max_normalise(np.average(contrast[nearest], axis=1, weights=weights))[indices]
