"""RC: region contrast, with the centre and border priors of Cheng et al., TPAMI 2015."""

import numpy as np
from scipy.spatial.distance import cdist
from skimage import segmentation

from sodlab.baselines.histogram_contrast import palette_of
from sodlab.baselines.measures import means_by, stretched, to_lab

_SEGMENT_SCALE, _SEGMENT_BLUR, _SMALLEST_SEGMENT = 50, 0.5, 200
_SPATIAL_REACH = 0.4
_CENTRE_BIAS = 9
_BORDER_SHARE = 0.4


def region_contrast(image: np.ndarray) -> np.ndarray:
    """Return each region's colour distance to the others, weighted by their size and nearness."""
    lab = to_lab(image)
    # scikit-image divides the scale by 255, for images in [0, 1].
    regions = segmentation.felzenszwalb(lab / 255, _SEGMENT_SCALE, _SEGMENT_BLUR, _SMALLEST_SEGMENT)
    sizes = np.bincount(regions.ravel())

    colours, indices = palette_of(image, lab)
    cells = (regions * len(colours) + indices).ravel()
    counts = np.bincount(cells, minlength=len(sizes) * len(colours)).reshape(len(sizes), -1)
    histograms = counts / sizes[:, None]
    colour_distances = histograms @ cdist(colours, colours) @ histograms.T
    np.fill_diagonal(colour_distances, 0)

    places = (np.moveaxis(np.indices(regions.shape), 0, -1) + 0.5) / regions.shape - 0.5
    centroids = means_by(regions, places)
    nearness = np.exp(-cdist(centroids, centroids) / _SPATIAL_REACH)
    contrast = (nearness * colour_distances) @ sizes / regions.size

    off_centre = means_by(regions, np.hypot(places[..., :1], places[..., 1:]))[:, 0]
    contrast *= np.exp(-_CENTRE_BIAS * off_centre**2)
    contrast[_lie_along_ends(regions) | _lie_along_ends(regions.T)] = 0
    return stretched(contrast)[regions]


def _lie_along_ends(regions: np.ndarray) -> np.ndarray:
    """Say of each region whether it meets the first or last row along much of its own width."""
    count, width = regions.max() + 1, regions.shape[1]
    occupied = np.zeros((count, width), dtype=bool)
    occupied[regions, np.arange(width)] = True
    contact = np.bincount(regions[[0, -1]].ravel(), minlength=count)
    return contact > _BORDER_SHARE * occupied.sum(axis=1)
