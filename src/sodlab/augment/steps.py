"""The two kinds of step that a policy is made of."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Protocol, runtime_checkable

import numpy as np
import torch
from torch import Tensor

from sodlab.augment.schedules import Epoch
from sodlab.errors import SodlabError


@runtime_checkable
class Step(Protocol):
    """Works on one sample at its own size. All its randomness comes from `random`."""

    @abstractmethod
    def __call__(
        self, image: np.ndarray, mask: np.ndarray, random: np.random.Generator, epoch: Epoch
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return an augmented (H, W, 3) uint8 image and its (H, W) uint8 mask."""


class BatchStep(ABC):
    """Works on the resized batch, on its device. All its randomness comes from `randoms`."""

    @abstractmethod
    def on_batch(
        self, images: Tensor, masks: Tensor, randoms: Sequence[np.random.Generator], epoch: Epoch
    ) -> tuple[Tensor, Tensor]:
        """Return augmented (N, 3, H, W) and (N, 1, H, W) uint8, given a generator per sample."""


def name_of(step: object) -> str:
    """Return a step's class, or the library's transform that it stands for."""
    transform = getattr(step, "transform", None)
    return transform if isinstance(transform, str) else type(step).__name__


def refuse_bare_transform(package: str, name: str) -> None:
    """Refuse a class of albumentations or kornia that lacks the step which runs it."""
    if package in ("albumentations", "kornia"):
        raise SodlabError(
            f"{name} cannot be a step by itself. Use `_target_: sodlab.augment.{package.title()}` "
            f"with `transform: {name}`."
        )


def checked_sample(
    step: Step, image: np.ndarray, mask: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return what a step gave, unless resizing would hide that it is of the wrong form."""
    if image.shape != (*mask.shape, 3) or not image.dtype == mask.dtype == np.uint8:
        raise _misfit(step, "(H, W, 3) and (H, W)", image, mask)
    return image, mask


def checked_batch(step: BatchStep, images: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
    """Return what a step gave, unless it is of the wrong form."""
    fits = images.shape[1] == 3 and masks.shape == images[:, :1].shape
    if not (fits and images.dtype == masks.dtype == torch.uint8):
        raise _misfit(step, "(N, 3, H, W) and (N, 1, H, W)", images, masks)
    return images, masks


def _misfit(step: object, shapes: str, *given: np.ndarray | Tensor) -> SodlabError:
    found = " and ".join(f"{tuple(one.shape)} {one.dtype}" for one in given)
    return SodlabError(
        f"{name_of(step)} must give image and mask as {shapes} uint8, but gives {found}. "
        "Change its arguments, or remove it from augment.steps."
    )
