"""What every data set offers: checked samples, and a fingerprint of their content."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from sodlab.data.io.scales import Scale
from sodlab.data.thumbnails import Thumbnail


class Sample(Protocol):
    """An image and its mask, loaded on demand. It must pickle, to reach loader workers."""

    @property
    def name(self) -> str:
        """A relative POSIX path without extension, unique within the set."""

    def image(self) -> np.ndarray:
        """Return (H, W, 3) uint8 RGB."""

    def mask(self) -> np.ndarray:
        """Return (H, W) uint8 levels, with foreground above 128."""


@dataclass(frozen=True)
class Inventory:
    """What a look at every sample of a set found.

    Attributes:
        samples: The usable samples, in an order that is the same on every machine.
        fingerprint: A digest that changes with their content, and not with their place.
        faults: What stops a run, each with its remedy.
        notes: What the user should know.
        mask_forms: How many masks are stored in each form.
        has_uniform_masks: Whether every mask is empty, or every mask full.
        official_count: How many samples the published set has.
        hide_f: Whether tables leave out the F family, which many empty masks drag down.
        thumbnails: Each sample's, by which its copies are found. sodlab adds them.
        image_scale: That of its images of more than 8 bits, which a model trained on it keeps.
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


class SaliencySet(ABC):
    """A data set as the config describes it. Building one touches no file."""

    @abstractmethod
    def inspect(self, key: str) -> Inventory:
        """Find and check every sample.

        Args:
            key: The set's place in the config, such as `dataset`, for messages.
        """
