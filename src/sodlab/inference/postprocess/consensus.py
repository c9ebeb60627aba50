"""Co-saliency from any trained network, by the consensus of ICNet (Jin et al., NeurIPS 2020)."""

import cv2
import numpy as np
from scipy.special import softmax

from sodlab.data.resizing import size_of
from sodlab.errors import check_within
from sodlab.inference.groups import Group
from sodlab.inference.postprocess.base import GroupPostProcessor, PostProcessor, Predict

_FINEST_GRID = 256
# A smaller range of cosines, as a share of the greatest, is the arithmetic's noise.
_LEAST_RANGE = 1e-4


class Consensus(GroupPostProcessor):
    """Keeps what is salient and also looks like what is salient in the rest of the group.

    Each image's backbone features are averaged under its own map, into a prototype. In one image,
    every prototype gives a map of cosines. These are averaged, by the softmax of how well each
    agrees with all, and stretched. ICNet decodes the result; here it multiplies the saliency.

    Args:
        grid: The features are the deepest that have so many cells on their shorter side.

    Example:
        `sodlab evaluate RUN 'test_sets=[coca]' 'postprocess=[consensus]'`
    """

    def __init__(self, grid: int = 14) -> None:
        check_within("grid", grid, 2, _FINEST_GRID)
        self._grid = grid

    def for_group(self, group: Group, predict: Predict) -> PostProcessor:
        def prototype(image: np.ndarray) -> np.ndarray:
            features = _unit(predict.features(image, self._grid))
            cells = size_of(features)[::-1]
            weights = cv2.resize(predict(image), cells, interpolation=cv2.INTER_AREA)
            return _unit(np.tensordot(weights, features))

        # An image in which nothing is salient has no say.
        return _Agreement([found for found in group.map(prototype) if found.any()], self._grid)


class _Agreement(PostProcessor):
    """Dims an image's saliency where its features are unlike a group's unit `prototypes`."""

    def __init__(self, prototypes: list[np.ndarray], grid: int) -> None:
        self._prototypes, self._grid = np.array(prototypes), grid

    def __call__(self, image: np.ndarray, predict: Predict) -> np.ndarray:
        saliency = predict(image)
        if not len(self._prototypes):
            return saliency
        features = _unit(predict.features(image, self._grid))
        cosines = _unit(self._prototypes @ features.reshape(-1, features.shape[2]).T)
        agreed = softmax(cosines @ cosines.sum(axis=0)) @ cosines
        if np.ptp(agreed) <= _LEAST_RANGE * np.abs(agreed).max():
            return saliency
        stretched = ((agreed - agreed.min()) / np.ptp(agreed)).reshape(size_of(features))
        return saliency * cv2.resize(stretched, size_of(image)[::-1])


def _unit(vectors: np.ndarray) -> np.ndarray:
    """Give the last axis a length of 1. Zeros stay zeros."""
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return vectors / np.where(lengths > 0, lengths, 1)
