"""Test-time augmentation over several sizes of the model's input."""

from collections.abc import Sequence

import numpy as np

from sodlab.errors import SodlabError
from sodlab.inference.postprocess.base import PostProcessor, Predict

_LEAST_FACTOR, _MOST_FACTOR = 0.125, 4
_MOST_FACTORS = 16


class Scales(PostProcessor):
    """Averages the saliency over several sizes of the model's input.

    Args:
        factors: Each multiplies the height and the width at which the model sees the image.
    """

    def __init__(self, factors: Sequence[float] = (0.75, 1.0, 1.25)) -> None:
        is_in_range = all(_LEAST_FACTOR <= factor <= _MOST_FACTOR for factor in factors)
        if not (is_in_range and 0 < len(factors) <= _MOST_FACTORS):
            raise SodlabError(
                f"factors is {list(factors)!s:.80}, but should be 1 to {_MOST_FACTORS} numbers "
                f"from {_LEAST_FACTOR} to {_MOST_FACTOR}."
            )
        self._factors = tuple(factors)

    def __call__(self, image: np.ndarray, predict: Predict) -> np.ndarray:
        total = np.zeros(image.shape[:2], np.float32)
        for factor in self._factors:
            total += predict(image, scale=factor)
        return total / len(self._factors)
