"""The interface by which maps are held against what a test set is labelled with."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch

from sodlab.data.sets import Inventory, Sample
from sodlab.metrics.names import ScoreFamily
from sodlab.runs.results import DetailedResult

Predictions = Iterable[tuple[Sample, np.ndarray]]
"""Each of a set's samples, in order, with its (H, W) uint8 map."""


@dataclass(frozen=True)
class Scorer(ABC):
    """Takes one `family` of scores on a `test_set`."""

    test_set: Inventory

    family: ClassVar[ScoreFamily]

    @abstractmethod
    def applies(self) -> bool:
        """Say whether the set has this kind of target."""

    @abstractmethod
    def score(
        self,
        predictions: Predictions,
        protocol: str,
        extra_scores: Collection[str],
        device: torch.device,
    ) -> DetailedResult:
        """Return the result, which names no model yet."""

    @abstractmethod
    def picture(self, sample: Sample) -> np.ndarray:
        """Return a sample's target as (H, W) uint8, to show beside maps."""
