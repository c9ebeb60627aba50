"""What a step of post-processing is given, and what it returns."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from sodlab.data.resizing import Size
from sodlab.inference.groups import Group


class Predict(Protocol):
    """The model, with the steps that are listed before the one that calls it."""

    def __call__(
        self,
        image: np.ndarray,
        *,
        size: Size | None = None,
        scale: float = 1.0,
        mirrored: Sequence[int] = (),
    ) -> np.ndarray:
        """Return (H, W) float32 saliency in [0, 1] for an (H, W, 3) uint8 RGB image.

        Args:
            image: Of any size, which the result has too.
            size: The height and width at which the model sees it, in place of its usual ones.
            scale: A factor on those.
            mirrored: The axes along which the step has flipped the image, so that a model's input
                layers are flipped too. Such a model refuses an image that is changed otherwise.
        """

    def features(self, image: np.ndarray, grid: int) -> np.ndarray:
        """Return the backbone's deepest (h, w, C) features with at least `grid` cells a side."""


class PostProcessor(ABC):
    """A step that changes how a model is asked for an image's saliency, or what it has answered.

    One object serves several threads at once, so it keeps no state.

    Example:
        >>> import sodlab
        >>> class Inverted(PostProcessor):
        ...     def __call__(self, image, predict):
        ...         return 1 - predict(image)
        >>> sodlab.load("zeros", postprocess=[Inverted()])(np.zeros((1, 2, 3), np.uint8))
        array([[255, 255]], dtype=uint8)
    """

    @abstractmethod
    def __call__(self, image: np.ndarray, predict: Predict) -> np.ndarray:
        """Return (H, W) float saliency in [0, 1] for an (H, W, 3) uint8 RGB image."""


class GroupPostProcessor(PostProcessor):
    """A step that first sees all the images of a group. An image alone is a group of one."""

    @abstractmethod
    def for_group(self, group: Group, predict: Predict) -> PostProcessor:
        """Return the step for the images of this group."""

    def __call__(self, image: np.ndarray, predict: Predict) -> np.ndarray:
        return self.for_group(Group.of(image), predict)(image, predict)
