"""The interface of a data set: its samples, and a fingerprint of their content."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

import numpy as np

from sodlab.data.groups import group_of, numbered
from sodlab.data.io.scales import Scale
from sodlab.data.thumbnails import Thumbnail

if TYPE_CHECKING:
    from sodlab.data.layers.base import Layer


class Sample(Protocol):
    """An image and its mask, loaded on demand. It must pickle, to reach loader workers.

    Any object with these three members is a sample; it need not derive from this class. In a set
    with layers it also has `layer(name)`, which returns (H, W) or (H, W, C) values.

    Example:
        >>> from sodlab.data import SyntheticSet
        >>> sample = SyntheticSet(count=1, seed=0).inspect("dataset").samples[0]
        >>> sample.name, sample.image().shape, sample.mask().shape
        ('scene_00000', (64, 64, 3), (64, 64))
    """

    @property
    def name(self) -> str:
        """A relative POSIX path without extension, unique within the set."""

    def image(self) -> np.ndarray:
        """Return (H, W, 3) uint8 RGB."""

    def mask(self) -> np.ndarray:
        """Return (H, W) uint8 levels, with foreground above 128."""


@dataclass(frozen=True)
class Inventory:
    """A set's samples, fingerprint and problems, as `SaliencySet.inspect` returns them.

    A set of one's own needs only `samples` and `fingerprint`.

    Args:
        samples: The usable samples, in an order that is the same on every machine.
        fingerprint: A digest that changes with their content, and not with their place.
        faults: What stops a run, each with its remedy.
        notes: What the user should know.
        mask_forms: How many masks are stored in each form.
        has_uniform_masks: Whether every mask is empty, or every mask full.
        official_count: How many samples the published set has.
        hide_f: Whether tables leave out the F family, which many empty masks drag down.
        thumbnails: One per sample, to find duplicates by. sodlab adds them.
        image_scale: The white of images of more than 8 bits. A model trained on the set keeps it.
        layers: The kind of each named layer that the samples have.
        has_masks: False where the masks are all 0, as the images are labelled otherwise.
        groups: By a sample's name, its group, which no split divides. A sample that is not listed
            is a group of its own. They decide what is trained on, so the fingerprint covers them.
        has_clips: Whether the groups are clips of video. Scores are then averaged within each
            clip first, and its frames are no duplicates of each other.

    Example:
        >>> from sodlab.data import SyntheticSet
        >>> inventory = SyntheticSet(count=3, seed=0).inspect("dataset")
        >>> len(inventory.samples), inventory.faults
        (3, ())
    """

    samples: Sequence[Sample] = ()
    fingerprint: str = ""
    faults: Sequence[str] = ()
    notes: Sequence[str] = ()
    mask_forms: dict[str, int] = field(default_factory=dict)
    has_uniform_masks: bool = False
    official_count: int | None = None
    hide_f: bool = False
    thumbnails: Sequence[Thumbnail] = ()
    image_scale: Scale = field(default_factory=Scale)
    layers: Mapping[str, "Layer"] = field(default_factory=dict)
    has_masks: bool = True
    groups: Mapping[str, str] = field(default_factory=dict)
    has_clips: bool = False

    def second_sets(self) -> dict[str, "Inventory"]:
        """Return the sets that its layers draw from, by their keys below its own: `layers.NAME`."""
        layers = self.layers.items()
        return {f"layers.{name}": own.second_set for name, own in layers if own.second_set}

    def clip_numbers(self) -> list[int] | None:
        """Return a number for each sample's clip, from 0 up; `None` for a set of photographs."""
        if not self.has_clips:
            return None
        return numbered(group_of(sample.name, self.groups) for sample in self.samples)


class SaliencySet(ABC):
    """The base class of data sets. The constructor takes the config's keys, and touches no file.

    A subclass implements `inspect`. Each `Sample` gives an (H, W, 3) uint8 image and an (H, W)
    uint8 mask, of any size.

    Example:
        >>> class Square:
        ...     name = "square"
        ...
        ...     def image(self):
        ...         return np.dstack([self.mask()] * 3)
        ...
        ...     def mask(self):
        ...         return np.pad(np.full((8, 8), 255, np.uint8), 4)
        >>> class Squares(SaliencySet):
        ...     def inspect(self, key):
        ...         return Inventory(samples=[Square()], fingerprint="squares, version 1")
        >>> Squares().inspect("dataset").samples[0].image().shape
        (16, 16, 3)
    """

    @abstractmethod
    def inspect(self, key: str) -> Inventory:
        """Find and check every sample.

        Args:
            key: The set's place in the config, such as `dataset`, for messages.
        """
