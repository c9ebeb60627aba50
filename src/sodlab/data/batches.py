"""From samples to the batches that a network takes."""

import math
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

# An image's own size is kept within these, which no benchmark image leaves.
_SHORTEST_NATIVE_SIDE = 32
_MOST_NATIVE_PIXELS = 2048 * 2048


class TrainingBatch(NamedTuple):
    """`images` (N, 3, H, W) and `masks` (N, 1, H, W), both uint8."""

    images: Tensor
    masks: Tensor


class NetworkInput(NamedTuple):
    """An `image` as (H, W, 3) uint8 at the network's size, and the `size` that it had before."""

    image: np.ndarray
    size: Size

    @classmethod
    def of(cls, image: np.ndarray, image_size: int | None) -> "NetworkInput":
        """Resize an image to a square of side `image_size`. `None` keeps its own size."""
        height, width = size_of(image)
        if image_size:
            return cls(resize_input(image, (image_size, image_size)), (height, width))
        scale = min(math.sqrt(_MOST_NATIVE_PIXELS / (height * width)), 1)
        rows, columns = (max(int(scale * side), _SHORTEST_NATIVE_SIDE) for side in (height, width))
        return cls(resize_input(image, (rows, columns)), (height, width))


class ScoringBatch(NamedTuple):
    """Network `inputs`, with each one's name and its (H, W) uint8 mask at the mask's own size.

    They are arrays, because every tensor that leaves a loader worker holds a file open.
    """

    names: list[str]
    inputs: list[NetworkInput]
    masks: list[np.ndarray]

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
    """Samples that are augmented at their own size, then resized, then cropped at random."""

    samples: Sequence[Sample]
    policy: Policy
    image_size: int | None
    crop_size: int | None
    seed: int

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, key: SampleKey) -> TrainingBatch:
        sample = self.samples[key.position]
        image, mask = sample.image(), sample.mask()
        if size_of(image) != size_of(mask):
            image = resize_input(image, size_of(mask))
        random = keyed_generator(self.seed, Purpose.SAMPLE, *key)
        image, mask = self.policy(image, mask, random, key.epoch)

        image = NetworkInput.of(image, self.image_size).image
        mask = resize_input(mask, size_of(image))
        if self.crop_size:
            random = keyed_generator(self.seed, Purpose.CROP, *key)
            corner = random.integers(np.subtract(mask.shape, self.crop_size), endpoint=True)
            window = tuple(slice(start, start + self.crop_size) for start in corner)
            image, mask = image[window], mask[window]
        return TrainingBatch(torch.from_numpy(image).permute(2, 0, 1), torch.from_numpy(mask)[None])


@dataclass
class ScoringSamples(Dataset[ScoringBatch]):
    """Samples for validation and testing, each as a batch of one."""

    samples: Sequence[Sample]
    image_size: int | None

    def __getitem__(self, position: int) -> ScoringBatch:
        sample = self.samples[position]
        network_input = NetworkInput.of(sample.image(), self.image_size)
        return ScoringBatch([sample.name], [network_input], [np.array(sample.mask())])
