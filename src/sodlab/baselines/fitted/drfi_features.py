"""DRFI's 93 features of a region: 29 of contrast, 29 of backgroundness and 35 properties."""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from sodlab.baselines.arrays import min_max_normalise, to_lab
from sodlab.baselines.regions import adjacency, chi_squared, region_histograms, unit_positions

FEATURE_COUNT = 93

_BLUR = 0.5
_SPATIAL_REACH = 0.4
_COLOUR_LEVELS = 8
_FILTER_RADIUS, _ANGLES = 9, 6
_NARROW, _WIDE = np.sqrt(2), 3 * np.sqrt(2)
# Where the channels lie among a pixel's values: RGB, Lab, HSV and the 15 responses come first.
_APPEARANCE, _WITH_PATTERN, _POSITION = slice(24), slice(25), slice(25, 27)


class _Description(NamedTuple):
    """Each region's `means` and `variances` of the pixels' values, and its five `histograms`."""

    means: np.ndarray
    variances: np.ndarray
    histograms: list[np.ndarray]


class RegionFeatures:
    """Describes an image's pixels once, and then the regions of any segmentation of it.

    Args:
        image: (H, W, 3) uint8 RGB.
        border: The width of the strip along its sides that stands for the background.
    """

    def __init__(self, image: np.ndarray, border: int) -> None:
        blurred = cv2.GaussianBlur(image, (0, 0), _BLUR)
        rgb = np.divide(blurred, 255, dtype=np.float32)
        # Each channel in [0, 1].
        lab = (to_lab(blurred) + np.array([0, 128, 128])) / [100, 255, 255]
        hsv = cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV) / np.array([360, 1, 1])
        grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
        responses = np.dstack(
            [min_max_normalise(abs(cv2.filter2D(grey, -1, kernel))) for kernel in texture_filters()]
        )
        patterns = local_binary_patterns(grey)

        values = np.dstack([rgb, lab, hsv, responses, patterns / 255, unit_positions(grey.shape)])
        self._moments = np.dstack([values, values**2]).reshape(grey.size, -1)
        bins = [*map(_colour_bins, (rgb, lab, hsv)), responses.argmax(axis=-1), patterns]
        # Numbered anew, since bins that the image never fills add nothing to a χ² but work.
        self._bins = [(np.bincount(own.ravel()) > 0).cumsum()[own] - 1 for own in bins]

        inner = np.zeros(grey.shape, np.intp)
        inner[border:-border, border:-border] = 1
        self._strip_and_rest = self._describe(inner)

    def __call__(self, labels: np.ndarray) -> np.ndarray:
        """Return the (n, 93) float32 features of (H, W) labels, which use all of 0 to n - 1."""
        regions = self._describe(labels)
        centroids = regions.means[:, _POSITION] * labels.shape / max(labels.shape)
        nearness = np.exp(-cdist(centroids, centroids, "sqeuclidean") / _SPATIAL_REACH)
        # A region at a time: all pairs of histograms at once would leave the processor's cache.
        contrast = [
            weights @ _differences(regions, regions, region) / weights.sum()
            for region, weights in enumerate(nearness)
        ]
        backgroundness = _differences(regions, self._strip_and_rest, 0)
        return np.hstack([contrast, backgroundness, _properties(labels, regions)], dtype=np.float32)

    def _describe(self, labels: np.ndarray) -> _Description:
        flat = labels.ravel()
        shares = 1 / np.bincount(flat)[flat]
        averaging = sparse.csc_array((shares, flat, np.arange(flat.size + 1)))
        means, squares = np.hsplit(averaging @ self._moments, 2)
        histograms = [
            region_histograms(labels, bins, bins.max() + 1).astype(np.float32)
            for bins in self._bins
        ]
        return _Description(means, (squares - means**2).clip(0), histograms)


def _differences(regions: _Description, others: _Description, other: int) -> np.ndarray:
    """Return the (n, 29) differences of each region from one of the `others`."""
    of_means = abs(regions.means[:, _APPEARANCE] - others.means[other, _APPEARANCE])
    pairs = zip(regions.histograms, others.histograms, strict=True)
    return np.column_stack([of_means, *(chi_squared(own, their[other]) for own, their in pairs)])


def _properties(labels: np.ndarray, regions: _Description) -> np.ndarray:
    """Return each region's place, shape, variances and size, as (n, 35)."""
    height, width = labels.shape
    rows, columns = np.mgrid[:height, :width]
    top, bottom = _percentiles(labels, rows, height)
    left, right = _percentiles(labels, columns, width)
    extent = [top / height, bottom / height, left / width, right / width]
    aspect_ratio = (right - left + 1) / (bottom - top + 1)

    padded = np.pad(labels, 1, constant_values=-1)
    around = padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]
    on_outline = np.any([labels != neighbours for neighbours in around], axis=0)
    perimeter = np.bincount(labels[on_outline]) / (height + width)

    area = np.bincount(labels.ravel()) / labels.size
    place_and_shape = [regions.means[:, _POSITION], *extent, perimeter, aspect_ratio]
    return np.column_stack(
        [*place_and_shape, regions.variances[:, _WITH_PATTERN], area, adjacency(labels) @ area]
    )


def _percentiles(labels: np.ndarray, coordinates: np.ndarray, length: int) -> list[np.ndarray]:
    """Return each region's 10th and 90th percentile of a coordinate."""
    cumulative = region_histograms(labels, coordinates, length).cumsum(axis=1)
    return [(cumulative < share).sum(axis=1) for share in (0.1, 0.9)]


def _colour_bins(colours: np.ndarray) -> np.ndarray:
    levels = (colours * _COLOUR_LEVELS).astype(np.intp).clip(0, _COLOUR_LEVELS - 1)
    return levels @ _COLOUR_LEVELS ** np.arange(3)


def local_binary_patterns(grey: np.ndarray) -> np.ndarray:
    """Return each pixel's code of 0 to 255, with a bit for each neighbour that is no darker."""
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(grey, 1, "edge"), (3, 3))
    neighbours = np.delete(windows.reshape(*grey.shape, 9), 4, axis=-1)
    return np.packbits(neighbours >= grey[..., None], axis=-1)[..., 0]


@cache
def texture_filters() -> np.ndarray:
    """Return (15, 19, 19) of Leung and Malik's filters: edges, bars, a blob and two spots."""
    y, x = np.indices((2 * _FILTER_RADIUS + 1,) * 2) - _FILTER_RADIUS
    edges, bars = [], []
    for angle in np.arange(_ANGLES) * np.pi / _ANGLES:
        along = (x * np.cos(angle) + y * np.sin(angle)) / _WIDE
        across = (y * np.cos(angle) - x * np.sin(angle)) / _NARROW
        gaussian = np.exp(-(along**2 + across**2) / 2)
        edges.append(across * gaussian)
        bars.append((across**2 - 1) * gaussian)
    narrow, wide = ((x**2 + y**2) / (2 * sigma**2) for sigma in (_NARROW, _WIDE))
    spots = [(radial - 1) * np.exp(-radial) for radial in (narrow, wide)]
    filters = np.array([*edges, *bars, np.exp(-narrow), *spots])
    filters -= filters.mean(axis=(1, 2), keepdims=True)
    return (filters / abs(filters).sum(axis=(1, 2), keepdims=True)).astype(np.float32)
