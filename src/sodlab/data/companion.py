"""A second set that is trained on beside the first, as a layer of it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import TYPE_CHECKING

import numpy as np

from sodlab.data.checks.inventories import faults_of, size_of_set
from sodlab.data.checks.samples import check_samples
from sodlab.data.findings import Findings
from sodlab.data.io.fingerprints import fingerprint_of
from sodlab.data.keys import Purpose, SampleKey, keyed_generator
from sodlab.data.layers.base import Attachment, Layer
from sodlab.data.resizing import ImageSize, Size, as_size, resize_input, size_of
from sodlab.data.sets import Inventory, SaliencySet, Sample
from sodlab.errors import SodlabError

if TYPE_CHECKING:
    from torch import Tensor

    from sodlab.data.layers.transforms import Transform

_LONGEST_SIDE = 4096
_PREFIX = "layers."


@dataclass(frozen=True, kw_only=True)
class Companion(Layer):
    """Gives each training sample one of a second set, for a second task such as edge detection.

    Values are (H, W, 4) in [0, 1]: that sample's RGB and its mask, which no step changes. Training
    works through the second set in a shuffled order, over as many epochs as that takes.

    Args:
        set: The second set. Its photographs count as training images, for `overlap` too.
        size: A side or (H, W) to which its samples are resized; `None` keeps their own size. A
            mask is shrunk by the maximum, so that thin lines survive.

    Example:
        >>> from sodlab.data import SyntheticEdges, SyntheticSet
        >>> edges = Companion(set=SyntheticEdges(count=3, seed=1), size=32)
        >>> scenes = SyntheticSet(count=2, seed=0, layers={"edges": edges}).inspect("dataset")
        >>> scenes.samples[0].layer("edges").shape
        (32, 32, 4)
    """

    set: SaliencySet
    size: ImageSize | None = None

    is_aligned = False
    is_independent = True

    def __post_init__(self) -> None:
        if self.size is not None and not all(0 < s <= _LONGEST_SIDE for s in as_size(self.size)):
            raise SodlabError(f"size must have sides from 1 to {_LONGEST_SIDE}, not {self.size}.")

    @property
    def channels(self) -> int:
        return 4

    def moved(self, values: "Tensor", transform: "Transform") -> "Tensor":
        return values

    def shown(self, values: np.ndarray) -> np.ndarray:
        """Return the image, dimmed, with its mask drawn over it in white."""
        colours, mask = values[..., :3], values[..., 3:]
        return super().shown(mask + (1 - mask) * 0.6 * colours)

    def joined(self, members: Mapping[str, Layer]) -> Layer:
        if len(members) > 1:
            raise SodlabError(
                "Training draws from one second set. Move it to the joined set's own layers."
            )
        return self

    def attach(self, name: str, samples: Sequence[Sample], findings: Findings) -> Attachment:
        key = f"{findings.key}.layers.{name}.set"
        found = check_samples(key, self.set.inspect(key))
        findings.notes.extend(f"{name}: {note}" for note in found.notes)
        if faults := faults_of(key, found):
            findings.faults.extend(f"{name}: {fault}" for fault in faults)
            return Attachment(self, {}, "")
        if not (found.samples and found.has_masks) or found.has_uniform_masks:
            raise SodlabError(f"{key} has no labels to learn from. Check its masks.")
        findings.note(f"{size_of_set(name, found)}.")

        own = found.samples
        layer = _Found(set=self.set, size=self.size, inventory=found, kept=own, stride=len(samples))
        readers = {
            sample.name: partial(_values, own[index % len(own)], self.size)
            for index, sample in enumerate(samples)
        }
        size = self.size and as_size(self.size)
        return Attachment(layer, readers, fingerprint_of(["Companion", size, found.fingerprint]))


@dataclass(frozen=True, kw_only=True)
class _Found(Companion):
    """A companion whose set has been checked.

    Attributes:
        inventory: That set's.
        kept: The samples that training takes.
        stride: How far an epoch moves on in their order.
    """

    inventory: Inventory = field(repr=False)
    kept: Sequence[Sample] = field(repr=False)
    stride: int

    @property
    def second_set(self) -> Inventory:
        return self.inventory

    def draw(self, sample: Sample, name: str, key: SampleKey, seed: int) -> np.ndarray:
        lap, place = divmod(key.epoch * self.stride + key.position, len(self.kept))
        return _values(self.kept[_order(seed, lap, len(self.kept))[place]], self.size)


def is_companion(name: str) -> bool:
    """Say whether a name is that of a second set's sample, which has that set's key before it."""
    return name.startswith(_PREFIX) and "/" in name


def without_companions(layers: Mapping[str, Layer], names: Collection[str]) -> dict[str, Layer]:
    """Return layers whose second sets lack the samples named `layers.NAME/SAMPLE`."""
    left, left_out = dict(layers), frozenset(names)
    for name, layer in layers.items():
        if isinstance(layer, _Found):
            kept = [s for s in layer.kept if f"{_PREFIX}{name}/{s.name}" not in left_out]
            left[name] = replace(layer, kept=kept)
    return left


@lru_cache(maxsize=4)
def _order(seed: int, lap: int, count: int) -> np.ndarray:
    return keyed_generator(seed, Purpose.COMPANION, lap).permutation(count)


def _values(sample: Sample, image_size: ImageSize | None) -> np.ndarray:
    from sodlab.data.batches import aligned_pair, input_size  # which loads torch

    image, mask = aligned_pair(sample)
    if (size := input_size(size_of(mask), image_size)) != size_of(mask):
        image, mask = resize_input(image, size), _resize_by_maximum(mask, size)
    return np.dstack([image, mask]) / np.float32(255)


def _resize_by_maximum(mask: np.ndarray, size: Size) -> np.ndarray:
    """Give each new pixel the highest old one whose centre it holds, or else the nearest."""
    for axis, new in enumerate(size):
        old = mask.shape[axis]
        places = np.arange(new) * old / new
        starts = np.ceil(places - 0.5) if new < old else places + old / new / 2
        mask = np.maximum.reduceat(mask, starts.astype(int), axis)
    return mask
