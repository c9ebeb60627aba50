"""Test-time augmentation by mirroring."""

import numpy as np

from sodlab.errors import SodlabError
from sodlab.inference.postprocess.base import PostProcessor, Predict


class Flip(PostProcessor):
    """Averages the saliency of an image and of its mirror images.

    Args:
        horizontal: Whether to mirror left and right.
        vertical: Whether to mirror top and bottom. With both, there are four views.
    """

    def __init__(self, horizontal: bool = True, vertical: bool = False) -> None:
        if not (horizontal or vertical):
            raise SodlabError("it would flip nothing. Set horizontal or vertical to true.")
        self._views: list[tuple[int, ...]] = [()]
        for axis in [1] * horizontal + [0] * vertical:
            self._views += [(*axes, axis) for axes in self._views]

    def __call__(self, image: np.ndarray, predict: Predict) -> np.ndarray:
        total = np.zeros(image.shape[:2], np.float32)
        for axes in self._views:
            total += np.flip(predict(np.flip(image, axes), mirrored=axes), axes)
        return total / len(self._views)
