"""Finding the photographs that several runs or epochs all serve, and what each makes of them."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import islice

import numpy as np

from sodlab.augment.samples import AugmentedSamples
from sodlab.augment.steps import BatchStep
from sodlab.data.batches import RaggedBatch
from sodlab.data.keys import SampleKey
from sodlab.data.sampling import KeyedSampler

# Whether a sample is a fresh composite is known only once that is made, so the search has an end.
_CANDIDATES_PER_ROW = 50


class ServedEpoch:
    """What one epoch of a run serves, by the name of the photograph that it is made from.

    Args:
        samples: The run's training samples.
        epoch: From 0.
        batch_size: Over all devices.
        devices: How many share each batch.

    Attributes:
        keys: Each photograph's samples, in the order in which the photographs first come.
    """

    def __init__(
        self, samples: AugmentedSamples, epoch: int, batch_size: int, devices: int
    ) -> None:
        self.samples = samples
        self.keys: dict[str, list[SampleKey]] = defaultdict(list)
        self._batches: dict[SampleKey, list[SampleKey]] = {}
        size, order = batch_size // devices, (len(samples), samples.seed, (epoch, 0))
        for rank in range(devices):
            keys = list(KeyedSampler(*order, rank, devices, samples.grouping, samples.epoch_size))
            for start in range(0, len(keys), size):
                for key in (batch := keys[start : start + size]):
                    self.keys[samples.source(key).name].append(key)
                    self._batches[key] = batch

    def composite_of(self, name: str) -> SampleKey | None:
        """Return the key of a photograph's composite, if the epoch has one."""
        return next((key for key in self.keys[name] if self.samples.composite(key)), None)

    def pair(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """Return the (H, W, 3) input and (H, W) mask made from a photograph, both uint8."""
        samples, key = self.samples, self.composite_of(name) or self.keys[name][0]
        # What a batch step does to a sample depends on the others in its batch.
        needs_batch = any(isinstance(step, BatchStep) for step in samples.policy.steps)
        singles = [samples[member] for member in (self._batches[key] if needs_batch else [key])]
        parts = RaggedBatch.collate(singles, len(singles)).parts
        batch = next(part for part in parts if key in part.sample_keys)
        images, masks, keys, _ = samples.apply_batch_transforms(batch)
        return images[keys.index(key)].permute(1, 2, 0).numpy(), masks[keys.index(key), 0].numpy()


def shared_photographs(epochs: Sequence[ServedEpoch], count: int) -> list[str]:
    """Name up to `count` photographs that every epoch serves, those with most composites first."""
    shared = (name for name in epochs[0].keys if all(name in epoch.keys for epoch in epochs))
    compositing = [epoch for epoch in epochs if epoch.samples.policy.composites]
    lacking: dict[str, int] = {}
    for name in islice(shared, count * _CANDIDATES_PER_ROW):
        lacking[name] = sum(epoch.composite_of(name) is None for epoch in compositing)
        if list(lacking.values()).count(0) == count:
            break
    return sorted(lacking, key=lacking.__getitem__)[:count]
