"""What a policy's composites are given, and what they offer to training."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from functools import partial
from pathlib import Path
from typing import ClassVar, Generic, NamedTuple, Protocol, TypeVar

import numpy as np
import torch

from sodlab.augment.context import RunContext
from sodlab.augment.schedules import Epoch, Scheduled, check_range, value_at
from sodlab.data.boxes import Box
from sodlab.data.loading import PairLoader
from sodlab.data.sets import Sample


class TrainingSplit(NamedTuple):
    """All that composites may be made of. No other image is within their reach.

    Attributes:
        samples: The images that are trained on.
        fingerprint: That of the set which they are a part of.
        load: Gives a sample's image and mask, with large photographs reduced.
        cache_root: The folder of all caches.
        choose_device: Gives the run's device, or refuses one that is absent. So it is called only
            when a network has work to do.
    """

    samples: Sequence[Sample]
    fingerprint: str
    load: PairLoader
    cache_root: Path
    choose_device: Callable[[], torch.device] = partial(torch.device, "cpu")

    def stacked(self, position: int) -> np.ndarray:
        """Return a sample as (H, W, 4) uint8, with the mask last."""
        return self.load.stacked(self.samples[position])


class Composite(NamedTuple):
    """A composite, and what it is made of.

    Attributes:
        image: (H, W, 3) uint8 RGB.
        mask: (H, W) uint8.
        background: (H, W, 3) uint8 RGB, before an object was pasted, if one was.
        box: Where it was pasted.
    """

    image: np.ndarray
    mask: np.ndarray
    background: np.ndarray | None = None
    box: Box | None = None


class Compositor(Protocol):
    """Makes one method's composites of one training split."""

    @property
    def sources(self) -> Collection[int]:
        """The positions of the images that can give a composite."""

    def fresh(self, source: int, random: np.random.Generator, epoch: Epoch) -> Composite | None:
        """Draw a composite of an image; `None` if this draw gives none."""


OwnCompositor = TypeVar("OwnCompositor", bound=Compositor)


class Entry(NamedTuple):
    """A line of the training list: the image at position `source`, or its fixed composite."""

    source: int
    is_composite: bool = False


class Composites(ABC, Generic[OwnCompositor]):
    """A policy's composites: how they are made, and how they join the originals."""

    loads_originals: ClassVar[bool] = False
    """Whether they are made of what `TrainingSplit.load` gives, which the cache must then hold."""

    @abstractmethod
    def compositor(self, split: TrainingSplit) -> OwnCompositor:
        """Return what makes a split's composites, after any work that every epoch would repeat."""

    def cache_folder(self, split: TrainingSplit) -> Path | None:
        """Return where `compositor` keeps that work, if there is any."""
        return None

    def bytes_to_build(self, split: TrainingSplit) -> int:
        """Estimate what `compositor` has yet to write there."""
        return 0

    def parts(self) -> list[object]:
        """Return the objects whose arguments may be schedules."""
        return [self]

    def prerequisites(self) -> list[str]:
        """Return the key below `augment` of each policy whose run `select` asks for."""
        return []

    def needs_context(self) -> bool:
        """Say whether `select` needs a run to choose what is trained on."""
        return False

    def select(
        self, originals: Sequence[Sample], compositor: OwnCompositor, context: RunContext | None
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
        self, entry: Entry, compositor: OwnCompositor, random: np.random.Generator, epoch: Epoch
    ) -> Composite | None:
        """Return the composite that an entry stands for in this epoch; `None` for the original."""


class FreshComposites(Composites[OwnCompositor]):
    """Composites that replace a `share` of the originals, and are drawn anew in each epoch."""

    share: Scheduled

    def __post_init__(self) -> None:
        check_range("share", self.share, 0, 1)

    def entries(self, count: int, sources: Sequence[int]) -> list[Entry]:
        return [Entry(source) for source in range(count)]

    def composite(
        self, entry: Entry, compositor: OwnCompositor, random: np.random.Generator, epoch: Epoch
    ) -> Composite | None:
        if entry.source in compositor.sources and random.random() < value_at(self.share, epoch):
            return compositor.fresh(entry.source, random, epoch)
        return None
