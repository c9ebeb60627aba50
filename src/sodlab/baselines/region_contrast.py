"""RC: region contrast (Cheng et al., CVPR 2011), and the priors of its version in TPAMI 2015."""

import numpy as np
from scipy.spatial.distance import cdist
from skimage import segmentation

from sodlab.baselines.arrays import min_max_normalise, to_lab
from sodlab.baselines.histogram_contrast import quantise_colours
from sodlab.baselines.regions import region_histograms, region_means, unit_positions

_SEGMENT_SCALE, _SEGMENT_BLUR, _SMALLEST_SEGMENT = 50, 0.5, 200
_SPATIAL_REACH = 0.4
_CENTRE_BIAS = 9
_BORDER_SHARE = 0.4


def region_contrast(image: np.ndarray, *, priors: bool = True) -> np.ndarray:
    """Return each region's colour distance to the others, weighted by their size and nearness.

    The `priors` favour the centre, and take what lies along the border as background.
    """
    lab = to_lab(image)
    # scikit-image divides the scale by 255, for images in [0, 1].
    regions = segmentation.felzenszwalb(lab / 255, _SEGMENT_SCALE, _SEGMENT_BLUR, _SMALLEST_SEGMENT)
    sizes = np.bincount(regions.ravel())

    colours, indices = quantise_colours(image, lab)
    histograms = region_histograms(regions, indices, len(colours))
    colour_distances = histograms @ cdist(colours, colours) @ histograms.T
    np.fill_diagonal(colour_distances, 0)

    positions = unit_positions(regions.shape) - 0.5
    centroids = region_means(regions, positions)
    nearness = np.exp(-cdist(centroids, centroids) / _SPATIAL_REACH)
    contrast = (nearness * colour_distances) @ sizes / regions.size

    if priors:
        off_centre = region_means(regions, np.hypot(positions[..., :1], positions[..., 1:]))[:, 0]
        contrast *= np.exp(-_CENTRE_BIAS * off_centre**2)
        contrast[_touches_top_or_bottom(regions) | _touches_top_or_bottom(regions.T)] = 0
    return min_max_normalise(contrast)[regions]


def _touches_top_or_bottom(regions: np.ndarray) -> np.ndarray:
    """Return (n,) bool: whether each region meets the first or last row over much of its width."""
    count, width = regions.max() + 1, regions.shape[1]
    occupied = np.zeros((count, width), dtype=bool)
    occupied[regions, np.arange(width)] = True
    contact = np.bincount(regions[[0, -1]].ravel(), minlength=count)
    return contact > _BORDER_SHARE * occupied.sum(axis=1)
