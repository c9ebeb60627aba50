"""The base of composites that are made of the training images as they are, with no cache."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from sodlab.augment.composite.base import Composite, FreshComposites, TrainingSplit
from sodlab.augment.schedules import Epoch


class SplitComposites(FreshComposites["SplitCompositor"]):
    """Composites of an image with others of the training split. Subclasses implement `make`."""

    loads_originals = True

    def compositor(self, split: TrainingSplit) -> "SplitCompositor":
        return SplitCompositor(self, split)

    @abstractmethod
    def make(
        self, split: TrainingSplit, source: int, random: np.random.Generator, epoch: Epoch
    ) -> Composite | None:
        """Return a composite at the size of the image at `source`; `None` keeps that image."""


@dataclass(frozen=True)
class SplitCompositor:
    """Makes a method's composites of one split, in which every image is a source."""

    method: SplitComposites
    split: TrainingSplit

    @property
    def sources(self) -> range:
        return range(len(self.split.samples))

    def fresh(self, source: int, random: np.random.Generator, epoch: Epoch) -> Composite | None:
        return self.method.make(self.split, source, random, epoch)


def draw_partners(
    split: TrainingSplit, source: int, count: int, random: np.random.Generator
) -> list[int]:
    """Choose the positions of other images. They repeat only if the split has too few."""
    total = len(split.samples)
    others = max(total - 1, 1)
    return ((source + 1 + random.choice(others, count, replace=others < count)) % total).tolist()
