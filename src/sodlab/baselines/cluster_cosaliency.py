"""CBCS: cluster-based co-saliency (Fu, Cao and Tu, TIP 2013)."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np
from scipy.cluster.vq import vq
from scipy.spatial.distance import cdist

from sodlab.baselines.arrays import to_lab
from sodlab.baselines.priors import zeros
from sodlab.data.resizing import resize_input, size_of
from sodlab.inference.groups import Group
from sodlab.inference.size_limit import limit_size, resize_saliency

_SIDE = 200
_OWN_CLUSTERS = 6
_FEWEST_SHARED_CLUSTERS, _MOST_SHARED_CLUSTERS = 10, 30
_MOST_FITTED_PIXELS = 10 * _SIDE**2
_STOP = (cv2.TERM_CRITERIA_MAX_ITER | cv2.TERM_CRITERIA_EPS, 100, 0.05)
_TO_CENTRE = np.hypot(*(np.indices((_SIDE, _SIDE)) - (_SIDE - 1) / 2)).ravel()


class _Clusters(NamedTuple):
    """The (K, 3) Lab `centres` of some images' pixels, and the saliency of each, in [0, 1]."""

    centres: np.ndarray
    saliency: np.ndarray

    def map_of(self, colours: np.ndarray) -> np.ndarray:
        painted = self.saliency[_nearest(colours, self.centres)].reshape(_SIDE, _SIDE)
        return cv2.GaussianBlur(painted, (3, 3), sigmaX=3)


def cluster_cosaliency(group: Group) -> Callable[[np.ndarray], np.ndarray]:
    """Cluster a group's colours, and return the function that gives each of its images a map.

    A map is not stretched, so an image without the common object stays dark.
    """
    colours = group.map(lambda image: _colours(limit_size(image)))  # as a baseline gets it
    if not colours:  # none can be read, so none will be predicted
        return zeros
    count = min(max(2 * len(colours), _FEWEST_SHARED_CLUSTERS), _MOST_SHARED_CLUSTERS)
    return partial(_cosaliency, _cluster(colours, count))


def _cosaliency(shared: _Clusters, image: np.ndarray) -> np.ndarray:
    colours = _colours(image)
    own = _cluster([colours], _OWN_CLUSTERS)
    return resize_saliency(own.map_of(colours) * shared.map_of(colours), size_of(image)).clip(0, 1)


def _colours(image: np.ndarray) -> np.ndarray:
    """Return the rounded Lab colours of an image at 200×200, as (40000, 3) int8."""
    return np.rint(to_lab(resize_input(image, (_SIDE, _SIDE)))).astype(np.int8).reshape(-1, 3)


def _cluster(images: Sequence[np.ndarray], count: int) -> _Clusters:
    """Rate each cluster by its contrast, its position, and how evenly the images share it."""
    centres = _k_means(images, count)
    pixels, distances = np.zeros((len(images), count)), np.zeros(count)
    for row, colours in zip(pixels, images, strict=True):
        nearest = _nearest(colours, centres)
        row += np.bincount(nearest, minlength=count)
        distances += np.bincount(nearest, _TO_CENTRE, minlength=count)
    used = pixels.any(axis=0)  # an image may have fewer colours than there are clusters
    centres, pixels, distances = centres[used], pixels[:, used], distances[used]
    if len(centres) == 1:
        return _Clusters(centres, np.zeros(1))

    sizes = pixels.sum(axis=0)
    contrast = cdist(centres, centres) @ (sizes / sizes.sum())
    position = np.exp(-((distances / sizes) ** 2) / (2 * _SIDE**2))
    saliency = _rescaled(contrast) * _rescaled(position)
    if len(images) > 1:
        saliency *= _rescaled(1 / (1 + np.std(pixels / sizes, axis=0, ddof=1)))
    return _Clusters(centres, saliency)


def _k_means(images: Sequence[np.ndarray], count: int) -> np.ndarray:
    """Return the centres that k-means++ finds; for a large group, in a sample of each image."""
    if (share := max(_MOST_FITTED_PIXELS // len(images), 1)) < _SIDE**2:
        random = np.random.RandomState(0)
        images = [colours[random.randint(_SIDE**2, size=share)] for colours in images]
    points = np.concatenate(images, dtype=np.float32)
    cv2.setRNGSeed(0)  # that of this thread alone
    no_labels = np.empty(0, np.int32)
    return cv2.kmeans(points, count, no_labels, _STOP, 1, cv2.KMEANS_PP_CENTERS)[2]


def _nearest(colours: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return vq(colours.astype(np.float32), centres, check_finite=False)[0]


def _rescaled(cue: np.ndarray) -> np.ndarray:
    """Map a cue's highest value to 1 and its lowest to 1/e², along a Gaussian."""
    spread = np.ptp(cue)
    return np.exp(-2 * ((cue - cue.max()) / spread) ** 2) if spread > 1e-9 else np.ones_like(cue)
