"""From samples to the batches that a network takes."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from torch import Tensor
from torch.utils.data import Dataset, default_collate

from sodlab.data.keys import SampleKey
from sodlab.data.layers.base import Layer, load_layers
from sodlab.data.layers.values import LayerValues
from sodlab.data.resizing import (
    ImageSize,
    InputResize,
    Size,
    as_size,
    resize_input,
    resize_test_input,
    size_of,
)
from sodlab.data.sets import Sample

# An image's own size is kept within these, which no benchmark image leaves.
SHORTEST_NATIVE_SIDE = 32
MOST_NATIVE_PIXELS = 2048 * 2048
_NATIVE_IMAGES_PER_PREDICTION = 16


class TrainingBatch(NamedTuple):
    """`images` (N, 3, H, W) and `masks` (N, 1, H, W), both uint8, and each one's key.

    The keys are no tensor, so that reading them never waits for a GPU. The set's `layers` are
    (N, C, H, W) float32, by name.
    """

    images: Tensor
    masks: Tensor
    sample_keys: Sequence[SampleKey] = ()
    layers: Mapping[str, Tensor] = {}

    @classmethod
    def collate(cls, singles: Sequence["TrainingBatch"]) -> "TrainingBatch":
        """Collate batches of one."""
        images, masks = default_collate([(item.images[0], item.masks[0]) for item in singles])
        layers = {
            name: default_collate([item.layers[name][0] for item in singles])
            for name in singles[0].layers
        }
        return cls(images, masks, [item.sample_keys[0] for item in singles], layers)

    @property
    def parts(self) -> Sequence["TrainingBatch"]:
        """The batch alone, so that a step can loop over the parts of either kind of batch."""
        return [self]


class RaggedBatch(NamedTuple):
    """A batch of images at their own sizes, as a `TrainingBatch` per size.

    Attributes:
        parts: The batch's images.
        full_count: How many a batch has that is not an epoch's last.
    """

    parts: Sequence[TrainingBatch]
    full_count: int

    @classmethod
    def collate(cls, singles: Sequence[TrainingBatch], full_count: int) -> "RaggedBatch":
        """Collate batches of one."""
        alike = defaultdict(list)
        for item in singles:
            alike[item.images.shape, *(part.shape for part in item.layers.values())].append(item)
        return cls([TrainingBatch.collate(group) for group in alike.values()], full_count)


def image_count(batch: TrainingBatch | RaggedBatch) -> int:
    """Count a batch's images, of all sizes."""
    return sum(len(part.images) for part in batch.parts)


class InputHandling(NamedTuple):
    """What a module wants of a sample that it is to predict.

    Attributes:
        resize: How the image is resized.
        keeps_original: Whether the image is also kept at its own size.
        input_layers: The layers that follow the image's channels.
        scored_layers: The layers that validation compares the prediction with.
    """

    resize: InputResize = "antialiased"
    keeps_original: bool = False
    input_layers: Mapping[str, Layer] = {}
    scored_layers: Mapping[str, Layer] = {}


USUAL_HANDLING = InputHandling()


class NetworkInput(NamedTuple):
    """An image as a network gets it.

    Attributes:
        image: (H, W, 3) levels from 0 to 255, at the network's size. Input layers add
            channels.
        size: The height and width that it had before.
        original: The uint8 image at that size, for a module that asks for it.
    """

    image: np.ndarray
    size: Size
    original: np.ndarray | None = None

    @classmethod
    def of(
        cls,
        image: np.ndarray,
        image_size: ImageSize | None,
        handling: InputHandling = USUAL_HANDLING,
        layers: Mapping[str, np.ndarray] = {},
    ) -> "NetworkInput":
        """Resize an image and its (H, W, C) `layers` to `image_size`. `None` keeps its own size."""
        resized = resize_test_input(image, input_size(size_of(image), image_size), handling.resize)
        if values := LayerValues.of(handling.input_layers, layers):
            values.resize(size_of(resized))
            planes = (levels[0].permute(1, 2, 0).numpy() for levels in values.as_levels())
            resized = np.concatenate([resized, *planes], axis=2)
        return cls(resized, size_of(image), image if handling.keeps_original else None)


def input_size(size: Size, image_size: ImageSize | None) -> Size:
    """Return the size at which the network gets an image of this size."""
    if image_size:
        return as_size(image_size)
    scale = min(math.sqrt(MOST_NATIVE_PIXELS / math.prod(size)), 1)
    rows, columns = (max(int(scale * side), SHORTEST_NATIVE_SIDE) for side in size)
    return rows, columns


class ScoringBatch(NamedTuple):
    """Network `inputs`, with each one's name and its (H, W) uint8 mask at the mask's own size.

    They are arrays, because every tensor that leaves a loader worker holds a file open. `layers`
    has each one's `scored_layers`, as (H, W, C) float32 at their own size.
    """

    names: list[str]
    inputs: list[NetworkInput]
    masks: list[np.ndarray]
    layers: Sequence[Mapping[str, np.ndarray]] = ()

    @classmethod
    def collate(cls, batches: Sequence["ScoringBatch"]) -> "ScoringBatch":
        """Join batches into one."""
        return cls(
            names=[name for batch in batches for name in batch.names],
            inputs=[item for batch in batches for item in batch.inputs],
            masks=[mask for batch in batches for mask in batch.masks],
            layers=[layers for batch in batches for layers in batch.layers],
        )


@dataclass
class ScoringSamples(Dataset[ScoringBatch]):
    """Samples for validation and testing, each as a batch of one."""

    samples: Sequence[Sample]
    image_size: ImageSize | None
    handling: InputHandling = field(default=USUAL_HANDLING, kw_only=True)

    def __getitem__(self, position: int) -> ScoringBatch:
        sample = self.samples[position]
        inputs = load_layers(self.handling.input_layers, sample)
        network_input = NetworkInput.of(sample.image(), self.image_size, self.handling, inputs)
        scored = load_layers(self.handling.scored_layers, sample)
        return ScoringBatch([sample.name], [network_input], [np.array(sample.mask())], [scored])


def images_per_prediction(image_size: ImageSize | None, batch_size: int) -> int:
    """Return how many images to predict at once: more at native sizes, to batch equal sizes."""
    return batch_size if image_size else max(batch_size, _NATIVE_IMAGES_PER_PREDICTION)


def aligned_pair(sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    """Return a sample's image, stretched to its mask if their sizes differ, and the mask."""
    image, mask = sample.image(), sample.mask()
    return image if size_of(image) == size_of(mask) else resize_input(image, size_of(mask)), mask
