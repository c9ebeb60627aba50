"""The training Dataset: a split's samples under an augmentation policy."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np
import torch
from torch.utils.data import Dataset

from sodlab.augment.checks import apply_batch_step, apply_step, failures_located
from sodlab.augment.composite.base import Composite, Compositor, Entry
from sodlab.augment.composite.compositor import CacheCompositor
from sodlab.augment.composites import FixedComposites
from sodlab.augment.flip import HorizontalFlip
from sodlab.augment.moving_layers import follow_step
from sodlab.augment.no_op_steps import refuse_no_op_steps
from sodlab.augment.policy import Policy
from sodlab.augment.schedules import Epoch
from sodlab.augment.steps import BatchStep
from sodlab.data.batches import RaggedBatch, TrainingBatch, input_size
from sodlab.data.keys import Purpose, SampleKey, keyed_generator
from sodlab.data.layers.base import Layer
from sodlab.data.layers.partial_labels import VALID, Premultiplied, unpremultiplied
from sodlab.data.layers.transforms import Mirror, Window
from sodlab.data.layers.values import LayerValues
from sodlab.data.loading import PairLoader
from sodlab.data.resizing import ImageSize, as_size, size_of
from sodlab.data.sampling import KeyedSampler, SizeGrouping
from sodlab.data.sets import Sample
from sodlab.data.stacking import as_planes, resize_stacked, stack
from sodlab.data.threads import map_in_threads
from sodlab.errors import some_of


@dataclass
class AugmentedSamples(Dataset[TrainingBatch]):
    """Samples that are loaded, augmented, resized, cropped, and augmented as a batch.

    Each step draws from the key (seed, epoch, position, step). So neither the loader's workers,
    the batch's other samples nor how much one step draws can move another.

    Attributes:
        originals: The training split.
        entries: The policy's `training_list` for it.
        policy: The augmentation.
        compositor: Makes the policy's composites, if it has any.
        image_size: The network's input, as a side or (H, W); `None` keeps each image's own size.
        crop_size: The size of a random crop of each resized sample.
        seed: The run's.
        epochs: How many the run begins.
        epoch_size: How many of the entries an epoch serves.
        load: Gives an original's image and mask; by default, at their own size.
        layers: Those of the originals, which are moved as their images are.
        grouping: Set by `group_by_size`.
    """

    originals: Sequence[Sample]
    entries: Sequence[Entry]
    policy: Policy
    compositor: Compositor | None
    image_size: ImageSize | None
    crop_size: ImageSize | None
    seed: int
    epochs: int
    epoch_size: int
    load: PairLoader = field(default_factory=PairLoader)
    layers: Mapping[str, Layer] = field(default_factory=dict)
    grouping: SizeGrouping | None = None

    def __post_init__(self) -> None:
        refuse_no_op_steps(self.policy.steps, self.image_size, self.crop_size)
        # The policy has these first, so their positions are the same there.
        self._steps: list[Any] = [s for s in self.policy.steps if not isinstance(s, BatchStep)]

    def __len__(self) -> int:
        return len(self.entries)

    def __getitem__(self, key: SampleKey) -> TrainingBatch:
        """Return a batch of one, after every step but the batch steps."""
        composite, layers = self.composite(key), self._layers_of(key)
        if all(type(step) is HorizontalFlip for step in self._steps):
            pair = self._mirrored(key, composite, layers)
        else:
            pair = self._resized(stack(*self._augmented(key, composite, layers)), layers)
        if self.crop_size:
            random = keyed_generator(self.seed, Purpose.CROP, *key)
            size = as_size(self.crop_size)
            corner = random.integers(np.subtract(size_of(pair), size), endpoint=True)
            pair = pair[*map(slice, corner, corner + size)]
            layers.move(Window(int(corner[0]), int(corner[1]), size))
        planes = as_planes(pair)[None]
        return TrainingBatch(
            torch.from_numpy(planes[:, :3]), torch.from_numpy(planes[:, 3:]), [key], layers.tensors
        )

    def apply_batch_transforms(self, batch: TrainingBatch) -> TrainingBatch:
        """Apply the steps that work on the batch, on its device."""
        images, masks, keys = batch.images, batch.masks, batch.sample_keys
        layers = LayerValues(self.layers, batch.layers)
        for index, step in enumerate(self.policy.steps):
            if isinstance(step, BatchStep):
                randoms = [self._random(key, index) for key in keys]
                epoch = self._epoch(keys[0])
                names = some_of([self.source(key).name for key in keys], limit=3)
                with failures_located(f"augment.steps.{index}, on a batch with {names}"):
                    new = apply_batch_step(step, images, masks, randoms, epoch)
                    if layers:
                        randoms = [self._random(key, index) for key in keys]
                        follow_step(layers, step, (images, masks, randoms, epoch), new[1])
                images, masks = new
        if VALID in layers.tensors:
            masks = unpremultiplied(masks, layers.tensors[VALID])
        return TrainingBatch(images, masks, keys, layers.tensors)

    def group_by_size(self, batch_size: int) -> None:
        """Bucket the samples by their size before augmentation, so that a batch has few sizes.

        Steps and fresh composites may change a size. That splits a batch, and costs only speed.
        """

        def size_at(position: int) -> tuple[int, int]:
            key, entry = SampleKey(epoch=0, position=position), self.entries[position]
            if entry.is_composite and type(self.policy.composites) is FixedComposites:
                assert isinstance(self.compositor, CacheCompositor)
                return self.compositor.fixed_size(entry.source)
            if entry.is_composite and (composite := self.composite(key)):
                return size_of(composite.mask)
            return self.load.size_of(self.source(key))

        sizes = np.array([*map_in_threads(size_at, range(len(self)))])
        self.grouping = SizeGrouping(sizes, batch_size)

    def batches(self, epoch: int, size: int) -> Iterator[TrainingBatch]:
        """Yield an epoch's augmented batches, as a run on one device gets them."""
        sampler = KeyedSampler(
            len(self), self.seed, (epoch, 0), grouping=self.grouping, epoch_size=self.epoch_size
        )
        keys = list(sampler)
        for start in range(0, len(keys), size):
            singles = [self[key] for key in keys[start : start + size]]
            yield from map(self.apply_batch_transforms, RaggedBatch.collate(singles, size).parts)

    def source(self, key: SampleKey) -> Sample:
        """Return the original that a key stands for, or of which its composite is made."""
        return self.originals[self._entry(key).source]

    def composite(self, key: SampleKey) -> Composite | None:
        """Return the composite that a key stands for, before any step; `None` for an original."""
        if not (self.policy.composites and self.compositor):
            return None
        entry = self._entry(key)
        random = keyed_generator(self.seed, Purpose.COMPOSITE, *key)
        return self.policy.composites.composite(entry, self.compositor, random, self._epoch(key))

    def scheduled_values(self, epoch: int) -> dict[str, float]:
        """Return the value of each of the policy's schedules in an epoch."""
        schedules = self.policy.schedules().items()
        return {name: schedule.at(Epoch(epoch, self.epochs)) for name, schedule in schedules}

    def _layers_of(self, key: SampleKey) -> LayerValues:
        source, layers = self.source(key), self.layers.items()
        arrays = {name: layer.draw(source, name, key, self.seed) for name, layer in layers}
        return LayerValues.of(self.layers, arrays)

    def _to_load(self, key: SampleKey, layers: LayerValues) -> Sample:
        source, valid = self.source(key), layers.tensors.get(VALID)
        return source if valid is None else Premultiplied(source, valid[0, 0].numpy())

    def _augmented(
        self, key: SampleKey, composite: Composite | None, layers: LayerValues
    ) -> tuple[np.ndarray, np.ndarray]:
        source = self.source(key)
        image, mask = (composite or self.load(self._to_load(key, layers)))[:2]
        layers.resize(size_of(mask))
        file = getattr(source, "image_path", source.name)
        shown = f"a composite from {file}" if composite else file
        for index, step in enumerate(self._steps):
            random, epoch = self._random(key, index), self._epoch(key)
            with failures_located(f"augment.steps.{index}, on {shown}"):
                new = apply_step(step, image, mask, random, epoch)
                if layers:
                    given = image, mask, self._random(key, index), epoch
                    follow_step(layers, step, given, new[1])
            image, mask = new
        return image, mask

    def _mirrored(
        self, key: SampleKey, composite: Composite | None, layers: LayerValues
    ) -> np.ndarray:
        """Do the same for steps that only mirror, after the resize and on both pictures at once."""
        pair = stack(*composite[:2]) if composite else self.load.stacked(self._to_load(key, layers))
        pair = self._resized(pair, layers)
        for index, flip in enumerate(self._steps):
            if flip.draw(self._random(key, index), self._epoch(key)):
                pair = cv2.flip(pair, 1)
                layers.move(Mirror())
        return pair

    def _resized(self, pair: np.ndarray, layers: LayerValues) -> np.ndarray:
        size = input_size(size_of(pair), self.image_size)
        layers.resize(size)
        return resize_stacked(pair, size)

    def _entry(self, key: SampleKey) -> Entry:
        return self.entries[key.position % len(self)]

    def _random(self, key: SampleKey, step: int) -> np.random.Generator:
        return keyed_generator(self.seed, Purpose.SAMPLE, *key, step)

    def _epoch(self, key: SampleKey) -> Epoch:
        return Epoch(key.epoch, self.epochs)
