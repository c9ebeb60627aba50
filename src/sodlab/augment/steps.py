"""The two kinds of step that a policy is made of."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Protocol, runtime_checkable

import numpy as np
import torch
from torch import Tensor

from sodlab.augment.schedules import Epoch, Schedule, check_range, value_at
from sodlab.errors import SodlabError

Colour = tuple[int | Schedule, int | Schedule, int | Schedule]
"""RGB levels from 0 to 255, each a constant or a schedule."""
MEAN_COLOUR = (124, 116, 104)
"""ImageNet's, which normalising makes 0."""


@runtime_checkable
class Step(Protocol):
    """An augmentation of one sample, at its own size. All its randomness comes from `random`.

    To move a set's layers too, it has a method `draw_transform`. That gets the same arguments, with
    a generator in the same state, and returns a `Transform`, a list of them or `None`.

    Example:
        >>> class Negative:
        ...     def __call__(self, image, mask, random, epoch):
        ...         return (255 - image if random.random() < 0.5 else image), mask
        >>> isinstance(Negative(), Step)
        True
    """

    @abstractmethod
    def __call__(
        self, image: np.ndarray, mask: np.ndarray, random: np.random.Generator, epoch: Epoch
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return an augmented (H, W, 3) uint8 image and its (H, W) uint8 mask."""


class BatchStep(ABC):
    """An augmentation of the resized batch, on its device. Its randomness comes from `randoms`.

    Like a `Step`, it moves layers by a method `draw_transform` with the same arguments.

    Example:
        >>> class Negatives(BatchStep):
        ...     def on_batch(self, images, masks, randoms, epoch):
        ...         return 255 - images, masks
    """

    @abstractmethod
    def on_batch(
        self, images: Tensor, masks: Tensor, randoms: Sequence[np.random.Generator], epoch: Epoch
    ) -> tuple[Tensor, Tensor]:
        """Return augmented (N, 3, H, W) and (N, 1, H, W) uint8, given a generator per sample."""


def name_of(step: object) -> str:
    """Return a step's class, or the library's transform that it stands for."""
    transform = getattr(step, "transform", None)
    return transform if isinstance(transform, str) else type(step).__name__


def is_built_in(step: object) -> bool:
    """Say whether a step's class is sodlab's, and not a user's."""
    return type(step).__module__.startswith("sodlab.")


def check_colour(name: str, colour: Colour) -> None:
    """Refuse a colour whose levels do not fit in 8 bits."""
    for level in colour:
        check_range(name, level, 0, 255)


def colour_at(colour: Colour, epoch: Epoch) -> list[int]:
    """Return a colour's whole levels in an epoch."""
    return [round(value_at(level, epoch)) for level in colour]


def erase(images: Tensor, where: Tensor, fill: Colour, epoch: Epoch) -> Tensor:
    """Return (N, 3, H, W) images with the colour `fill` where an (N, H, W) bool is true."""
    colour = torch.tensor(colour_at(fill, epoch), dtype=images.dtype)
    colour = colour.to(images.device, non_blocking=True)
    return torch.where(where[:, None], colour[:, None, None], images)


def refuse_bare_transform(package: str, name: str) -> None:
    """Refuse a class of albumentations or kornia that lacks the step which runs it."""
    if package in ("albumentations", "kornia"):
        raise SodlabError(
            f"{name} cannot be a step by itself. Use `_target_: sodlab.augment.{package.title()}` "
            f"with `transform: {name}`."
        )
