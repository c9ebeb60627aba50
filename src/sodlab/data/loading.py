"""Loading a sample for training or validation, at a cost that follows what the network sees."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from sodlab.data.batches import (
    USUAL_HANDLING,
    NetworkInput,
    ScoringBatch,
    ScoringSamples,
    aligned_pair,
    input_size,
)
from sodlab.data.file_pairs import FilePair
from sodlab.data.reducing import checked_size, is_large, working_copy, working_copy_size
from sodlab.data.resizing import ImageSize, Size, resize_input, size_of
from sodlab.data.sample_cache import SampleCache
from sodlab.data.sets import Sample
from sodlab.data.stacking import stack, unstack

_INPUT, _WORKING_COPY, _SCORED = "input", "working copy", "scored image"


@dataclass(frozen=True)
class PairLoader:
    """Gives a policy's steps each sample: a large photograph reduced, and any other as it is.

    Attributes:
        image_size: The network's input; `None` keeps each image's own size.
        resizes_first: Whether the steps commute with the resize to that size, as flips do.
        working_side: Otherwise, the shorter side of a large photograph's working copy, if any.
        cache: Keeps the reduced photographs.
    """

    image_size: ImageSize | None = None
    resizes_first: bool = False
    working_side: int | None = None
    cache: SampleCache = field(default_factory=SampleCache)

    def __call__(self, sample: Sample) -> tuple[np.ndarray, np.ndarray]:
        """Return an (H, W, 3) uint8 image and its (H, W) uint8 mask."""
        return unstack(self.stacked(sample)) if self._reduction(sample) else aligned_pair(sample)

    def stacked(self, sample: Sample) -> np.ndarray:
        """Return the same as (H, W, 4) uint8, with the mask last."""
        if not (reduction := self._reduction(sample)):
            pair = sample.plain_pair() if isinstance(sample, FilePair) else None
            return stack(*aligned_pair(sample)) if pair is None else pair
        recipe, size = reduction

        def reduced() -> np.ndarray:
            image, mask = aligned_pair(sample)
            if recipe == _WORKING_COPY:
                return stack(*working_copy(image, mask, size))
            return stack(resize_input(image, size), resize_input(mask, size))

        return self.cache.get_or_compute(sample, recipe, size, 4, reduced)

    def size_of(self, sample: Sample) -> Size:
        """Return the size of a sample's working copy, or else its own. Files are not decoded."""
        copy = None if self.resizes_first else working_copy_size(sample, self.working_side)
        return copy or checked_size(sample) or size_of(sample.mask())

    def cache_entries(self, samples: Iterable[Sample]) -> dict[Path, int]:
        """Return the bytes of each file that loading these samples would keep in the cache."""
        entries: dict[Path, int] = {}
        for sample in samples:
            if reduction := self._reduction(sample):
                entries |= self.cache.entry_of(sample, *reduction, 4)
        return entries

    def _reduction(self, sample: Sample) -> tuple[str, Size] | None:
        if not (isinstance(sample, FilePair) and sample.metadata):
            return None
        if not (is_large(own := sample.metadata.mask_size) or is_large(sample.metadata.image_size)):
            return None
        if self.resizes_first and is_large(own, size := input_size(own, self.image_size)):
            return _INPUT, size
        if not self.resizes_first and (copy := working_copy_size(sample, self.working_side)):
            return _WORKING_COPY, copy
        # An image that is stretched to a much smaller mask needs no further reduction.
        return (_INPUT, own) if is_large(sample.metadata.image_size, own) else None


@dataclass
class ValidationSamples(ScoringSamples):
    """The samples of `ScoringSamples`, with large photographs' inputs kept between epochs."""

    cache: SampleCache

    def __getitem__(self, position: int) -> ScoringBatch:
        sample = self.samples[position]
        if (
            not (isinstance(sample, FilePair) and sample.metadata)
            or self.handling != USUAL_HANDLING
        ):
            return super().__getitem__(position)
        own = sample.metadata.image_size
        size = input_size(own, self.image_size)
        image = self.cache.get_or_compute(
            sample, _SCORED, size, 3, lambda: resize_input(sample.image(), size)
        )
        return ScoringBatch([sample.name], [NetworkInput(image, own)], [sample.mask()], [{}])

    def cache_entries(self) -> dict[Path, int]:
        """Return the bytes of each file that an epoch would keep in the cache."""
        entries: dict[Path, int] = {}
        for sample in self.samples:
            if isinstance(sample, FilePair) and sample.metadata:
                size = input_size(sample.metadata.image_size, self.image_size)
                entries |= self.cache.entry_of(sample, _SCORED, size, 3)
        return entries
