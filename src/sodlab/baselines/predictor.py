"""The predictor of a baseline, training-free or fitted."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from sodlab.data.io.scales import Scale
from sodlab.data.resizing import resize_map, size_of
from sodlab.inference.groups import Group
from sodlab.inference.predictor import Predictor
from sodlab.inference.size_limit import limit_size

Method = Callable[[np.ndarray], np.ndarray]
"""From an (H, W, 3) uint8 RGB image to its saliency in [0, 1], at any size."""


@dataclass(frozen=True)
class GroupMethod:
    """A baseline that first sees all the images of a group. An image alone is a group of one."""

    for_group: Callable[[Group], Method]

    def __call__(self, image: np.ndarray) -> np.ndarray:
        return self.for_group(Group.of(image))(image)


class BaselinePredictor(Predictor[np.ndarray]):
    """Gives a method's saliency as a map. All its work is preprocessing, and so runs in threads.

    Example:
        >>> from sodlab.baselines.priors import centre
        >>> BaselinePredictor("centre", centre)(np.zeros((48, 64, 3), np.uint8)).shape
        (48, 64)
    """

    def __init__(self, identity: str, method: Method, scale: Scale = Predictor.scale) -> None:
        self.identity, self._method, self.scale = identity, method, scale
        self.sees_groups = isinstance(method, GroupMethod)

    def __repr__(self) -> str:
        return f"<sodlab baseline {self.identity:.10}>"

    def _for_group(self, group: Group) -> "BaselinePredictor":
        if not isinstance(self._method, GroupMethod):
            return self
        return BaselinePredictor(self.identity, self._method.for_group(group), self.scale)

    def _preprocess(self, image: np.ndarray) -> np.ndarray:
        saliency = self._method(limit_size(image))
        return resize_map(np.rint(255 * saliency).astype(np.uint8), size_of(image))

    def _predict_batch(self, batch: Sequence[np.ndarray]) -> list[np.ndarray]:
        return list(batch)
