"""The base class of the ways in which composites enter training."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sodlab.augment.composite.compositor import Composite, Compositor
from sodlab.augment.composite.inpainting import Inpainter
from sodlab.augment.composite.methods import Method
from sodlab.augment.context import RunContext
from sodlab.augment.schedules import Epoch
from sodlab.data.sets import Sample


class Entry(NamedTuple):
    """A line of the training list: the image at position `source`, or its fixed composite."""

    source: int
    is_composite: bool = False


class Composites(ABC):
    """A policy's composites: how they are made, and how they join the originals.

    Attributes:
        method: `ANDA` or `IDA`.
        inpainter: Makes the backgrounds.
    """

    method: Method
    inpainter: Inpainter

    def prerequisites(self) -> list[str]:
        """Return the key below `augment` of each policy whose run `select` asks for."""
        return []

    def needs_context(self) -> bool:
        """Say whether `select` needs a run to choose what is trained on."""
        return False

    def prepare(self, compositor: Compositor) -> None:  # noqa: B027
        """Do ahead of training what every epoch would repeat."""

    def select(
        self, originals: Sequence[Sample], compositor: Compositor, context: RunContext | None
    ) -> list[int]:
        """Return the positions of the originals whose composites are used. By default, all.

        This hook is called before training. A preview has no `context`.
        """
        return list(compositor.sources)

    @abstractmethod
    def entries(self, count: int, sources: Sequence[int]) -> list[Entry]:
        """Return the training list for `count` images, of which `sources` give a composite."""

    @abstractmethod
    def composite(
        self, entry: Entry, compositor: Compositor, random: np.random.Generator, epoch: Epoch
    ) -> Composite | None:
        """Return the composite that an entry stands for in this epoch; `None` for the original."""
