"""The interface of a baseline that is fitted: options and samples give arrays, and those maps."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from pydantic import BaseModel

from sodlab.data.io.scales import Scale
from sodlab.data.resizing import resize_map, size_of
from sodlab.data.sets import Sample
from sodlab.inference.predictor import Predictor

Arrays = dict[str, np.ndarray]
"""All that a method has learnt, by name."""


class Options(BaseModel, extra="forbid", frozen=True, strict=True, allow_inf_nan=False):
    """A method's settings, whose defaults are in `conf/baseline`.

    Each needs an upper bound, as stored ones may come from anyone.
    """


class FittedBaseline(ABC):
    """A method with what it has learnt.

    Attributes:
        options_class: Checks its settings.
        libraries: Those that can move a fit, besides the ones that every run records.
    """

    options_class: ClassVar[type[Options]]
    libraries: ClassVar[tuple[str, ...]] = ("scikit-image",)

    @abstractmethod
    def __init__(self, options: Any, arrays: Arrays) -> None:
        """Take what `fit` gave, or raise a `SodlabError` that says what is wrong with it."""

    @classmethod
    @abstractmethod
    def check(cls, options: Any) -> None:
        """Refuse a fit that cannot be carried out here, before any image is read."""

    @classmethod
    @abstractmethod
    def fit(
        cls, options: Any, training: Sequence[Sample], validation: Sequence[Sample], seed: int
    ) -> Arrays:
        """Learn from the samples. Equal arguments give equal arrays."""

    @abstractmethod
    def __call__(self, image: np.ndarray) -> np.ndarray:
        """Return the saliency in [0, 1] of an (H, W, 3) uint8 RGB image, at any size.

        It must be thread-safe.
        """


class FittedPredictor(Predictor[np.ndarray]):
    """The predictor of a fitted baseline, whose `identity` is a digest of what was fitted.

    All the work is preprocessing, so that it runs in threads.
    """

    def __init__(self, baseline: FittedBaseline, identity: str, scale: Scale) -> None:
        self._baseline, self.identity, self.scale = baseline, identity, scale

    def __repr__(self) -> str:
        return f"<sodlab baseline {type(self._baseline).__name__} {self.identity:.10}>"

    def _preprocess(self, image: np.ndarray) -> np.ndarray:
        return resize_map(np.rint(255 * self._baseline(image)).astype(np.uint8), size_of(image))

    def _predict_batch(self, batch: Sequence[np.ndarray]) -> list[np.ndarray]:
        return list(batch)
