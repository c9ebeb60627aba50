"""From samples to the batches that a network takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from sodlab.augment import Policy
from sodlab.data.keys import Purpose, SampleKey, keyed_generator
from sodlab.data.resizing import Size, resize_input, size_of
from sodlab.data.sets import Sample


class TrainingBatch(NamedTuple):
    """`images` (N, 3, S, S) and `masks` (N, 1, S, S), both uint8."""

    images: Tensor
    masks: Tensor


class NetworkInput(NamedTuple):
    """An `image` as (3, S, S) uint8, and the `size` that it had before."""

    image: Tensor
    size: Size

    @classmethod
    def of(cls, image: np.ndarray, image_size: int) -> "NetworkInput":
        """Prepare an (H, W, 3) uint8 image."""
        resized = resize_input(image, (image_size, image_size))
        return cls(torch.from_numpy(resized).permute(2, 0, 1), size_of(image))


class ScoringBatch(NamedTuple):
    """Network `inputs`, with each one's name and its (H, W) uint8 mask at the mask's own size."""

    names: list[str]
    inputs: list[NetworkInput]
    masks: list[Tensor]

    @classmethod
    def joined(cls, batches: Sequence["ScoringBatch"]) -> "ScoringBatch":
        """Collate."""
        return cls(
            names=[name for batch in batches for name in batch.names],
            inputs=[one for batch in batches for one in batch.inputs],
            masks=[mask for batch in batches for mask in batch.masks],
        )


@dataclass
class TrainingSamples(Dataset[TrainingBatch]):
    """Samples that are augmented at their own size and then resized."""

    samples: Sequence[Sample]
    policy: Policy
    image_size: int
    seed: int

    def __getitem__(self, key: SampleKey) -> TrainingBatch:
        sample = self.samples[key.position]
        image, mask = sample.image(), sample.mask()
        if size_of(image) != size_of(mask):
            image = resize_input(image, size_of(mask))
        random = keyed_generator(self.seed, Purpose.SAMPLE, *key)
        image, mask = self.policy(image, mask, random, key.epoch)
        mask = resize_input(mask, (self.image_size, self.image_size))
        return TrainingBatch(
            NetworkInput.of(image, self.image_size).image, torch.from_numpy(mask)[None]
        )


@dataclass
class ScoringSamples(Dataset[ScoringBatch]):
    """Samples for validation and testing, each as a batch of one."""

    samples: Sequence[Sample]
    image_size: int

    def __getitem__(self, position: int) -> ScoringBatch:
        sample = self.samples[position]
        network_input = NetworkInput.of(sample.image(), self.image_size)
        return ScoringBatch([sample.name], [network_input], [torch.from_numpy(sample.mask())])
