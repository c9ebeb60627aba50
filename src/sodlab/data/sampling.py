"""The order in which training samples are served."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sodlab.data.keys import Purpose, SampleKey, keyed_generator


class SizeGrouping(NamedTuple):
    """Each sample's (N, 2) height and width, by which batches of `batch_size` are to be filled."""

    sizes: np.ndarray
    batch_size: int

    def arranged(self, order: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Sort a shuffled order by size, and shuffle its full batches. A short one stays last."""
        full, rest = np.split(order, [len(order) - len(order) % self.batch_size])
        sizes = self.sizes[full % len(self.sizes)]
        batches = full[np.lexsort(sizes.T)].reshape(-1, self.batch_size)
        return np.concatenate([random.permutation(batches).ravel(), rest])


class KeyedSampler:
    """Yields the keys of an epoch's samples, in an order that follows from the seed and the epoch.

    It works through the list in shuffled passes, and an epoch takes up where the last one ended.
    Where a new pass begins within an epoch, its positions are `count` higher, so that a sample
    which comes twice is augmented anew.

    Processes share each batch. So that their shares are equal, the last batch is filled up with
    at most `world_size - 1` of the epoch's first samples.

    Args:
        count: How many samples the list has.
        seed: The key of the order.
        start: The epoch to begin with, and how many of its samples all processes have had.
        rank: This process.
        world_size: How many processes there are.
        grouping: Brings equally sized samples together.
        epoch_size: How many samples an epoch has, if not the whole list.
    """

    def __init__(
        self,
        count: int,
        seed: int,
        start: tuple[int, int],
        rank: int = 0,
        world_size: int = 1,
        grouping: SizeGrouping | None = None,
        epoch_size: int | None = None,
    ) -> None:
        self._count, self._seed, self._start = count, seed, start
        self._epoch_size = epoch_size or count
        self._rank, self._world_size, self._grouping = rank, world_size, grouping
        # On resume Lightning prefetches before it calls set_epoch.
        self._epoch = start[0]

    def set_epoch(self, epoch: int) -> None:
        """Choose the epoch; Lightning calls this."""
        self._epoch = epoch

    def __len__(self) -> int:
        """Count a whole epoch, even a resumed one: Lightning adds the batches that are done."""
        return math.ceil(self._epoch_size / self._world_size)

    def __iter__(self) -> Iterator[SampleKey]:
        first_pass, served = divmod(self._epoch * self._epoch_size, self._count)
        passes = []
        for number in range(math.ceil((served + self._epoch_size) / self._count)):
            random = keyed_generator(self._seed, Purpose.ORDER, first_pass + number)
            passes.append(random.permutation(self._count) + number * self._count)
        order = np.concatenate(passes)[served : served + self._epoch_size]
        if self._grouping:
            order = self._grouping.arranged(order, random)
        done = self._start[1] if self._epoch == self._start[0] else 0
        own = np.resize(order, len(self) * self._world_size)[done + self._rank :: self._world_size]
        return iter([SampleKey(self._epoch, position) for position in own.tolist()])
