"""The interface of a baseline that is fitted: options and samples give arrays, and those maps."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from pydantic import BaseModel

from sodlab.data.sets import Sample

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
