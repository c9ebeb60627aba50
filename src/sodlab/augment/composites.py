"""The two ways in which ANDA's and IDA's composites enter training: added once, or drawn afresh."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sodlab.augment.composite.base import (
    Composite,
    Composites,
    Entry,
    FreshComposites,
    TrainingSplit,
)
from sodlab.augment.composite.cache import Cache, bytes_to_build, cache_folder
from sodlab.augment.composite.compositor import CacheCompositor, FixedSample
from sodlab.augment.composite.filtering import hardest
from sodlab.augment.composite.inpainting import Inpainter
from sodlab.augment.composite.methods import Method
from sodlab.augment.context import RunContext
from sodlab.augment.policy import Policy
from sodlab.augment.schedules import Epoch, Scheduled, check_range
from sodlab.console import log
from sodlab.data.sets import Sample
from sodlab.errors import SodlabError

_JUDGE_KEY = "composites.judge"


class InpaintedComposites(Composites[CacheCompositor]):
    """Composites of objects and inpainted backgrounds, both of which are cached."""

    method: Method
    inpainter: Inpainter

    def compositor(self, split: TrainingSplit) -> CacheCompositor:
        return CacheCompositor(self.method, Cache.prepare(split, self.method, self.inpainter))

    def cache_folder(self, split: TrainingSplit) -> Path:
        return cache_folder(split, self.method, self.inpainter)

    def bytes_to_build(self, split: TrainingSplit) -> int:
        return bytes_to_build(split, self.cache_folder(split))

    def parts(self) -> list[object]:
        return [self, self.method]


@dataclass(frozen=True, kw_only=True)
class FixedComposites(InpaintedComposites):
    """Adds one composite per original to the training list, as the papers do.

    Attributes:
        method: `ANDA` or `IDA`.
        inpainter: Makes the backgrounds.
        seed: Decides the composites, which are the same for every seed of a run.
        originals: How many times the originals are listed.
        drop: The share of the composites that is left out: those with the lowest F.
        judge: Whose model gives that F: a run folder, a checkpoint, or a policy. A policy stands
            for the run that differs from this one only in having it.

    Example:
        >>> from sodlab.augment import IDA, OpenCVInpainter
        >>> composites = FixedComposites(method=IDA(), inpainter=OpenCVInpainter(), originals=2)
        >>> len(composites.entries(10, range(10)))
        30
    """

    method: Method
    inpainter: Inpainter
    seed: int = 22
    originals: int = 1
    drop: float = 0.0
    judge: Path | Policy | None = None

    def __post_init__(self) -> None:
        check_range("seed", self.seed, 0, 2**63)
        check_range("originals", self.originals, 1, 100)
        check_range("drop", self.drop, 0, 1)
        if bool(self.drop) != bool(self.judge):
            raise SodlabError(
                "drop and judge go together. Set drop to a share, such as 0.058, and judge to a "
                "run folder, or set drop=0 and judge=null."
            )

    def as_samples(
        self, originals: Sequence[Sample], compositor: CacheCompositor
    ) -> list[FixedSample]:
        """Return every composite, dropped or not, under the name of its object's image."""
        return [
            FixedSample(originals[source].name, compositor, source, self.seed)
            for source in compositor.sources
        ]

    def prerequisites(self) -> list[str]:
        return [_JUDGE_KEY] if isinstance(self.judge, Policy) else []

    def needs_context(self) -> bool:
        return bool(self.drop)

    def compositor(self, split: TrainingSplit) -> CacheCompositor:
        compositor = super().compositor(split)
        compositor.prepare_fixed(self.seed)
        return compositor

    def select(
        self, originals: Sequence[Sample], compositor: CacheCompositor, context: RunContext | None
    ) -> list[int]:
        samples, dropped = self.as_samples(originals, compositor), set()
        if self.drop and context:
            judge = self.judge if isinstance(self.judge, Path) else _JUDGE_KEY
            dropped = hardest(samples, self.drop, judge, context)
        elif self.drop:
            log("This shows the composites before any is dropped.")
        return [sample.source for sample in samples if sample.name not in dropped]

    def entries(self, count: int, sources: Sequence[int]) -> list[Entry]:
        originals = [Entry(source) for source in range(count)]
        return originals * self.originals + [Entry(source, True) for source in sources]

    def composite(
        self, entry: Entry, compositor: CacheCompositor, random: np.random.Generator, epoch: Epoch
    ) -> Composite | None:
        return compositor.fixed(entry.source, self.seed, epoch) if entry.is_composite else None


@dataclass(frozen=True, kw_only=True)
class OnlineComposites(InpaintedComposites, FreshComposites[CacheCompositor]):
    """Replaces originals by fresh composites of their objects, so that an epoch is no longer.

    Attributes:
        method: `ANDA` or `IDA`.
        inpainter: Makes the backgrounds.
        share: The probability with which a sample is replaced.

    Example:
        >>> from sodlab.augment import IDA, OpenCVInpainter
        >>> composites = OnlineComposites(method=IDA(), inpainter=OpenCVInpainter(), share=0.5)
        >>> len(composites.entries(10, range(10)))
        10
    """

    method: Method
    inpainter: Inpainter
    share: Scheduled
