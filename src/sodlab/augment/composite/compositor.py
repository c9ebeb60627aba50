"""Making a composite from the cache: sizing, placing and blending, in a few milliseconds."""

from dataclasses import dataclass

import numpy as np

from sodlab.augment.composite.base import Composite
from sodlab.augment.composite.blending import paste
from sodlab.augment.composite.cache import Cache
from sodlab.augment.composite.methods import IDA, Method
from sodlab.augment.composite.sizing import resized
from sodlab.augment.schedules import Epoch, value_at
from sodlab.console import Progress
from sodlab.data.boxes import Box
from sodlab.data.resizing import Size, size_of
from sodlab.data.threads import map_in_threads


class CacheCompositor:
    """Makes composites of the cache's objects.

    Attributes:
        sources: The position of each image that has an object, with that object's number.
    """

    def __init__(self, method: Method, cache: Cache) -> None:
        self._method, self._cache = method, cache
        self.sources = {source: number for number, source in enumerate(cache.sources.tolist())}
        self._fixed_boxes: dict[int, np.ndarray | None] = {}

    def prepare_fixed(self, seed: int) -> None:
        """Keep the outcome of IDA's search for each fixed composite: it is most of the work."""
        if type(method := self._method) is not IDA or not self.sources:
            return

        def box_of(source: int) -> Box:
            box = self.fixed(source, seed, Epoch(0, 2)).box
            assert box
            return box

        def search() -> np.ndarray:
            boxes = []
            with Progress("Placing", len(self.sources)) as progress:
                for box in map_in_threads(box_of, self.sources):
                    boxes.append(box)
                    progress.advance()
            return np.array(boxes)

        key = [seed, method.size_classes, method.fallback]
        self._fixed_boxes[seed] = self._cache.boxes(key, search)

    def fixed_size(self, source: int) -> Size:
        """Return the size of an object's fixed composite, which is not made."""
        return self._cache.background_size(int(self._cache.matches[self.sources[source], 0]))

    def fixed(self, source: int, seed: int, epoch: Epoch) -> Composite:
        """Return the papers' composite: on the best background, with the size classes in turn."""
        size_class = self.sources[source] % len(self._method.size_classes)
        boxes = self._fixed_boxes.get(seed)
        box = None if boxes is None else Box(*boxes[self.sources[source]].tolist())
        return self._made(source, 0, size_class, np.random.default_rng([seed, source]), epoch, box)

    def fresh(self, source: int, random: np.random.Generator, epoch: Epoch) -> Composite:
        """Return a composite with any of the object's backgrounds, in any size class."""
        choices = self._cache.matches.shape[1], len(self._method.size_classes)
        rank, size_class = random.integers(choices).tolist()
        return self._made(source, rank, size_class, random, epoch)

    def _made(
        self,
        source: int,
        rank: int,
        size_class: int,
        random: np.random.Generator,
        epoch: Epoch,
        box: Box | None = None,
    ) -> Composite:
        method, cache = self._method, self._cache
        match = int(cache.matches[self.sources[source], rank])
        background, *codes = cache.background(match, with_codes=box is None)
        area = random.uniform(*method.size_classes[size_class])
        cutout = resized(cache.cutout(source), size_of(background), area, method.fallback, random)
        box = box or method.place(cutout, background, codes[0], random)
        opacity = value_at(method.opacity, epoch)
        return Composite(*paste(cutout, background, box, opacity, method.erosion), background, box)


@dataclass(frozen=True, slots=True)
class FixedSample:
    """A fixed composite as a sample of a set, as it is in a run's first epoch."""

    name: str
    compositor: CacheCompositor
    source: int
    seed: int

    def composite(self) -> Composite:
        return self.compositor.fixed(self.source, self.seed, Epoch(0, 2))

    def image(self) -> np.ndarray:
        return self.composite().image

    def mask(self) -> np.ndarray:
        return self.composite().mask
