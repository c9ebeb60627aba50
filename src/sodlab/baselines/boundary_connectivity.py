"""RBD: saliency optimisation from robust background detection (Zhu et al., CVPR 2014)."""

import numpy as np
from scipy.sparse.csgraph import csgraph_from_dense, shortest_path
from scipy.spatial.distance import cdist
from skimage import filters, segmentation

from sodlab.baselines.arrays import min_max_normalise, to_lab
from sodlab.baselines.regions import adjacency, region_means, unit_positions, within_two_steps

_SUPERPIXEL_AREA, _COMPACTNESS = 600, 20
# The paper's images have about 200 superpixels, and the cost grows with the cube of their number.
_FEWEST_SUPERPIXELS, _MOST_SUPERPIXELS = 100, 500
_BORDER_WIDTH = 8
_SPATIAL_SIGMA = 0.4
_SURE_CONNECTIVITY, _SURE_BACKGROUND = 3, 1000
_BACKGROUND_WEIGHT, _LEAST_SMOOTHNESS = 5, 0.1


def boundary_connectivity(image: np.ndarray) -> np.ndarray:
    """Take what is well connected to the border as background, and what differs as the object."""
    wanted = np.clip(image[..., 0].size // _SUPERPIXEL_AREA, _FEWEST_SUPERPIXELS, _MOST_SUPERPIXELS)
    labels = segmentation.slic(image, wanted, _COMPACTNESS, start_label=0)
    if not labels.any() or (image == image[0, 0]).all():
        return np.zeros(labels.shape)
    colours = to_lab(region_means(labels, image)[None])[0]
    distances = cdist(colours, colours)
    neighbours, on_border = adjacency(labels), _on_border(labels)
    border_pairs = np.outer(on_border, on_border)
    noise, geodesic_sigma, smoothness_sigma = _colour_scales(distances, neighbours)

    lengths = np.where(neighbours | border_pairs, np.maximum(distances - noise, 0), np.inf)
    # A dense graph would lose its links of length 0.
    geodesic = shortest_path(csgraph_from_dense(lengths, null_value=np.inf), directed=False)
    spans = _gaussian(geodesic, geodesic_sigma)
    connectivity = spans @ on_border / np.sqrt(spans.sum(axis=1))
    background = 1 - np.exp(-(connectivity**2) / 2)

    centroids = region_means(labels, unit_positions(labels.shape))
    nearness = _gaussian(cdist(centroids, centroids), _SPATIAL_SIGMA)
    foreground = min_max_normalise((distances * nearness) @ background)
    foreground[foreground < filters.threshold_otsu(foreground)] = 0
    background[connectivity > _SURE_CONNECTIVITY] = _SURE_BACKGROUND

    linked = within_two_steps(neighbours) | border_pairs
    smoothness = linked * _gaussian(distances, smoothness_sigma) + _LEAST_SMOOTHNESS * neighbours
    diagonal = smoothness.sum(axis=1) + _BACKGROUND_WEIGHT * background + foreground
    return min_max_normalise(np.linalg.solve(np.diag(diagonal) - smoothness, foreground))[labels]


def _on_border(labels: np.ndarray) -> np.ndarray:
    """Return (n,) bool: which superpixels come near the image's edge."""
    # Narrower in a small image, or all of it would be border.
    width = np.clip(min(labels.shape) // 16, 1, _BORDER_WIDTH)
    strip = np.ones(labels.shape, bool)
    strip[width:-width, width:-width] = False
    return np.isin(np.arange(labels.max() + 1), labels[strip])


def _colour_scales(distances: np.ndarray, neighbours: np.ndarray) -> tuple[float, float, float]:
    """Return the colour distance that is only noise, and the σ of paths and of smoothness."""
    to_neighbour, within_two = (
        distances.min(axis=1, where=linked, initial=np.inf).mean()
        for linked in (neighbours, within_two_steps(neighbours))
    )
    steps = np.sort(distances[neighbours])
    strongest = steps[-max(round(len(steps) / 100), 1) :].mean()
    geodesic_sigma = max(5, min(10, 3 * to_neighbour, strongest / 10))
    # In a drawing, every superpixel has a neighbour of just its colour.
    return within_two, geodesic_sigma, max(1e-3, min(20, 3 * to_neighbour, strongest / 5))


def _gaussian(distances: np.ndarray, sigma: float) -> np.ndarray:
    return np.exp(-(distances**2) / (2 * sigma**2)) * (distances <= 3 * sigma)
