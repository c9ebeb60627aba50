"""Testing at another size than that of training."""

import numpy as np

from sodlab.data.resizing import as_size, size_of
from sodlab.errors import SodlabError
from sodlab.inference.postprocess.base import PostProcessor, Predict

_SHORTEST_SIDE, _LONGEST_SIDE = 32, 2048


class InputSize(PostProcessor):
    """Has the model see each image at another size than its usual one.

    Args:
        image_size: A side, or (H, W); `None` keeps each image's own size.
    """

    def __init__(self, image_size: int | tuple[int, int] | None) -> None:
        self._size = None if image_size is None else as_size(image_size)
        if not all(_SHORTEST_SIDE <= side <= _LONGEST_SIDE for side in self._size or ()):
            raise SodlabError(
                f"image_size is {image_size}, but each side should be from {_SHORTEST_SIDE} to "
                f"{_LONGEST_SIDE}."
            )

    def __call__(self, image: np.ndarray, predict: Predict) -> np.ndarray:
        return predict(image, size=self._size or size_of(image))
