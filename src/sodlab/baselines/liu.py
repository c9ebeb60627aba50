"""Learning to detect a salient object (Liu et al., CVPR 2007), with the paper's learnt weights."""

from itertools import product

import cv2
import numpy as np
from scipy.special import softmax

from sodlab.baselines.arrays import gaussian_pyramid, min_max_normalise
from sodlab.baselines.minimum_cut import minimum_cut
from sodlab.baselines.regions import chi_squared, unit_positions
from sodlab.data.boxes import bounding_box
from sodlab.data.reducing import shrunk
from sodlab.data.resizing import resize_input, size_of
from sodlab.inference.size_limit import resize_saliency

_WEIGHTS = (0.24, 0.54, 0.22)
# The longer side of the paper's images, and that at which colours are counted.
_SIDE, _COARSE_SIDE = 400, 100
_PYRAMID_LEVELS, _WINDOW = 6, (9, 9)
_COLOUR_LEVELS = 4
_RECTANGLE_SIZES, _ASPECT_RATIOS = np.linspace(0.1, 0.7, 7), (0.5, 0.75, 1, 1.5, 2)
_COMPONENTS, _LEAST_VARIANCE = 6, 1e-4
_EM_STEPS, _EM_PIXELS = 15, 3000


def liu(image: np.ndarray) -> np.ndarray:
    """Return the weighted sum of a local, a regional and a global feature."""
    return min_max_normalise(resize_saliency(_features(_at_most(image, _SIDE)), size_of(image)))


def liu_cut(image: np.ndarray) -> np.ndarray:
    """Return the CRF's best labels, 0 or 1: they follow the features, and change at edges."""
    small = _at_most(image, _SIDE)
    down, across = ((np.diff(small / 255, axis=axis) ** 2).sum(axis=2) for axis in (0, 1))
    if not (total := down.sum() + across.sum()):
        return np.zeros(size_of(image))
    beta = (down.size + across.size) / (2 * total)
    labels = minimum_cut(2 * _features(small) - 1, np.exp(-beta * down), np.exp(-beta * across))
    return resize_saliency(labels, size_of(image)).round()


def liu_box(image: np.ndarray) -> np.ndarray:
    """Return the filled box around the cut, which the paper compares with box labels."""
    filled = np.zeros(size_of(image))
    if box := bounding_box(liu_cut(image).astype(np.uint8) * 255):
        filled[box.window] = 1
    return filled


def _features(image: np.ndarray) -> np.ndarray:
    coarse = _at_most(image, _COARSE_SIDE)
    features = (_multi_scale_contrast(image), _centre_surround(coarse), _colour_spread(image))
    stretched = [resize_saliency(min_max_normalise(part), size_of(image)) for part in features]
    return np.average(stretched, axis=0, weights=_WEIGHTS)


def _multi_scale_contrast(image: np.ndarray) -> np.ndarray:
    """Sum each pixel's squared distances to those around it, over a Gaussian pyramid."""
    total = np.zeros(size_of(image))
    for level in gaussian_pyramid(image.astype(np.float64), _PYRAMID_LEVELS):
        squares = level**2 - 2 * level * cv2.blur(level, _WINDOW) + cv2.blur(level**2, _WINDOW)
        total += cv2.resize(squares.sum(axis=2), total.shape[::-1])
    return total


def _centre_surround(image: np.ndarray) -> np.ndarray:
    """Find each pixel's most distinct rectangle, and spread its χ² over the pixels within it."""
    size = size_of(image)
    bins = (image // (256 // _COLOUR_LEVELS)) @ _COLOUR_LEVELS ** np.arange(3)
    is_in_bin = bins[..., None] == np.unique(bins)
    integral = np.pad(is_in_bin, ((1, 0), (1, 0), (0, 0))).cumsum(0).cumsum(1).astype(np.float32)
    radii = [
        np.rint(share * min(size) / 2 * np.sqrt([1 / ratio, ratio])).astype(int)
        for share, ratio in product(_RECTANGLE_SIZES, _ASPECT_RATIOS)
    ]
    distinctness = np.array([_against_frame(integral, radius) for radius in radii])
    winners, total = distinctness.argmax(axis=0), np.zeros(size)
    for index, radius in enumerate(radii):
        down, across = (_bell(reach) for reach in radius)
        votes = distinctness[index] * (winners == index)
        total += cv2.sepFilter2D(votes, -1, across, down, borderType=cv2.BORDER_CONSTANT)
    return total


def _against_frame(integral: np.ndarray, radius: np.ndarray) -> np.ndarray:
    """Return the χ² between the rectangle around each pixel and a frame of equal area.

    It is 0 where the frame leaves the image: a clipped one would make the corners salient.
    """
    size = np.subtract(size_of(integral), 1)
    outer = np.maximum(np.rint((radius + 0.5) * np.sqrt(2) - 0.5).astype(int), radius + 1)
    distances, (rows, columns) = np.zeros(size), size - 2 * outer
    if rows <= 0 or columns <= 0:
        return distances

    def counts(reach: np.ndarray) -> np.ndarray:
        (top, left), (bottom, right) = outer - reach, outer + reach + 1
        strips = integral[bottom : bottom + rows] - integral[top : top + rows]
        return strips[:, right : right + columns] - strips[:, left : left + columns]

    inside = counts(radius)
    frame = counts(outer) - inside
    centres = np.s_[outer[0] : -outer[0], outer[1] : -outer[1]]
    distances[centres] = chi_squared(inside / inside[0, 0].sum(), frame / frame[0, 0].sum())
    return distances


def _bell(reach: int) -> np.ndarray:
    """Return a Gaussian with a peak of 1 over a rectangle's side, of which σ is a third."""
    return np.exp(-0.5 * (3 * np.arange(-reach, reach + 1) / (2 * reach + 1)) ** 2)


def _colour_spread(image: np.ndarray) -> np.ndarray:
    """Favour the colours that are gathered in one place, and near the centre."""
    membership = _colour_memberships(image)
    weights = membership / membership.sum(axis=1, keepdims=True)
    offsets = (unit_positions(size_of(image)) - 0.5).reshape(-1, 2) * size_of(image)
    variance = (weights @ offsets**2 - (weights @ offsets) ** 2).sum(axis=1)
    off_centre = weights @ np.hypot(*offsets.T)
    scores = (1 - min_max_normalise(variance)) * (1 - min_max_normalise(off_centre))
    return (scores @ membership).reshape(size_of(image))


def _colour_memberships(image: np.ndarray) -> np.ndarray:
    """Fit a Gaussian mixture to the colours, and return p(component | pixel), as (k, H·W)."""
    colours = image.reshape(-1, 3) / 255
    # At random, since every k-th pixel would be a few whole columns at some widths.
    sample = colours[np.random.RandomState(0).permutation(len(colours))[:_EM_PIXELS]]
    count = min(_COMPONENTS, len(np.unique(sample, axis=0)))
    if count == 1:
        return np.ones((1, len(colours)))
    cv2.setRNGSeed(0)  # of this thread
    until = (cv2.TERM_CRITERIA_MAX_ITER, _EM_STEPS, 0)
    _, clusters, _ = cv2.kmeans(np.float32(sample), count, None, until, 1, cv2.KMEANS_PP_CENTERS)  # type: ignore[call-overload]
    membership = np.eye(count)[:, clusters.ravel()]
    for points in [*[sample] * _EM_STEPS, colours]:
        membership = softmax([_log_density(points, sample, own) for own in membership], axis=0)
    return membership


def _log_density(points: np.ndarray, sample: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Fit one component to a weighted sample, and return its log prior and density at points."""
    mean = weights @ sample / weights.sum()
    covariance = (sample - mean).T * weights @ (sample - mean) / weights.sum()
    root = np.linalg.cholesky(covariance + _LEAST_VARIANCE * np.eye(3))
    whitened = np.linalg.inv(root) @ (points - mean).T
    return np.log(weights.mean() / root.diagonal().prod()) - (whitened**2).sum(axis=0) / 2


def _at_most(image: np.ndarray, longer_side: int) -> np.ndarray:
    return resize_input(image, shrunk(size_of(image), longer_side / max(size_of(image))))
