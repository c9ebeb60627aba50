"""Steps from albumentations and kornia.

A stored config is data from a stranger, so these build nothing but those libraries' transforms.
"""

import inspect
import os
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sodlab.augment.schedules import Epoch, Schedule
from sodlab.augment.steps import BatchStep
from sodlab.errors import SodlabError, suggest

_NORMALISES = "the network normalises its input itself"
_READS_FILES = "it draws on files that are no part of the run's identity"
_REFUSED = {
    **dict.fromkeys(("Normalize", "Denormalize", "ToFloat", "FromFloat"), _NORMALISES),
    **dict.fromkeys(("ToTensorV2", "ToTensor3D"), "sodlab makes the tensors itself"),
    **dict.fromkeys(("FDA", "HistogramMatching", "PixelDistributionAdaptation"), _READS_FILES),
    **dict.fromkeys(("TemplateTransform", "TextImage"), _READS_FILES),
    "RandomDissolving": "it downloads and runs a diffusion model",
}


class _LibraryStep(ABC):
    """A library's `transform`, by its class's name. Any number in `arguments` may be a schedule."""

    def __init__(self, transform: str, arguments: dict[str, Any] | None = None) -> None:
        self.transform, self.arguments = transform, arguments or {}
        self._latest: tuple[Epoch, Any] | None = None
        if transform in _REFUSED:
            raise SodlabError(f"{transform} cannot be a step: {_REFUSED[transform]}. Remove it.")
        if transform not in (known := self._classes()):
            raise SodlabError(
                f"{type(self).__name__} has no transform '{transform}' for images with masks. "
                f"{suggest(transform, known.keys() - _REFUSED.keys())}"
            )
        takes = inspect.signature(known[transform]).parameters
        for name in self.arguments.keys() - takes.keys():
            raise SodlabError(f"{transform} takes no argument '{name}'. {suggest(name, takes)}")
        # Both ends of every schedule, so that a bad value does not wait for its epoch.
        for epoch in (Epoch(0, 2), Epoch(10**9, 10**9 + 1)):
            self._built(epoch)

    @abstractmethod
    def _classes(self) -> dict[str, type]:
        """Return what may be built."""

    @abstractmethod
    def _with_masks(self, transform: Any) -> Any:
        """Wrap a transform in what applies it to image and mask alike."""

    def _built(self, epoch: Epoch) -> Any:
        arguments = {name: self._resolved(value, epoch) for name, value in self.arguments.items()}
        with self._errors_named():
            return self._classes()[self.transform](**arguments)

    def _resolved(self, value: Any, epoch: Epoch) -> Any:
        if isinstance(value, Schedule):
            number = value.at(epoch)
            return int(number) if number == int(number) and abs(number) > 1 else number
        if isinstance(value, _LibraryStep):
            return value._built(epoch)
        if isinstance(value, dict):
            return {name: self._resolved(inner, epoch) for name, inner in value.items()}
        if isinstance(value, list | tuple):
            return tuple(self._resolved(inner, epoch) for inner in value)
        return value

    def _pipeline(self, epoch: Epoch) -> Any:
        if self._latest is None or self._latest[0] != epoch:
            self._latest = epoch, self._with_masks(self._built(epoch))
        return self._latest[1]

    @contextmanager
    def _errors_named(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # each transform fails in its own way
            cause = " ".join(str(error).split())[:300] or type(error).__name__
            raise SodlabError(
                f"{type(self).__name__}'s {self.transform} fails ({cause}). Check its arguments."
            ) from error


class Albumentations(_LibraryStep):
    """An albumentations transform. One such as `OneOf` takes further ones in `transforms`."""

    def __call__(
        self, image: np.ndarray, mask: np.ndarray, random: np.random.Generator, epoch: Epoch
    ) -> tuple[np.ndarray, np.ndarray]:
        pipeline = self._pipeline(epoch)
        # Its own stream would be the same in every loader worker, and in every epoch.
        pipeline.set_random_seed(int(random.integers(2**32)))
        with self._errors_named():
            augmented = pipeline(image=image, mask=mask)
        return augmented["image"], augmented["mask"]

    def _classes(self) -> dict[str, type]:
        library = _albumentations()
        return {
            name: kind
            for name, kind in _subclasses(
                library, library.BasicTransform, library.BaseCompose
            ).items()
            if not issubclass(kind, library.Transform3D | library.Compose)
        }

    def _with_masks(self, transform: Any) -> Any:
        return _albumentations().Compose([transform], strict=True)


class Kornia(_LibraryStep, BatchStep):
    """A kornia augmentation, applied to the batch on its device."""

    def on_batch(
        self, images: Tensor, masks: Tensor, randoms: Sequence[np.random.Generator], epoch: Epoch
    ) -> tuple[Tensor, Tensor]:
        pipeline = self._pipeline(epoch)
        gpus = [images.device] if images.is_cuda else []
        with torch.random.fork_rng(gpus), self._errors_named(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Default grid_sample and affine_grid behavior")
            torch.manual_seed(int(randoms[0].integers(2**63)))
            images, masks = pipeline((images / 255).contiguous(), masks / 255)
        return _as_levels(images), _as_levels(masks)

    def _classes(self) -> dict[str, type]:
        from kornia import augmentation

        return _subclasses(augmentation, augmentation.AugmentationBase2D)

    def _with_masks(self, transform: Any) -> Any:
        from kornia.augmentation import AugmentationSequential

        return AugmentationSequential(transform, data_keys=["input", "mask"])


def _albumentations() -> Any:
    os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # or importing it would ask PyPI for news
    import albumentations

    return albumentations


def _subclasses(library: Any, *bases: type) -> dict[str, type]:
    classes = {name: kind for name, kind in vars(library).items() if isinstance(kind, type)}
    return {name: kind for name, kind in classes.items() if issubclass(kind, bases)}


def _as_levels(values: Tensor) -> Tensor:
    return (values * 255).round().clamp(0, 255).to(torch.uint8)
