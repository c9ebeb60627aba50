"""A transform of albumentations as a step, which runs on each sample in the loader."""

import os
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor

from sodlab.augment.libraries.base import LibraryStep, subclasses_in
from sodlab.augment.schedules import Epoch
from sodlab.augment.warp import Warp
from sodlab.errors import SodlabError

# For transforms that fail on some images only.
_REMEDIES = {
    **dict.fromkeys(
        ["CenterCrop", "Crop", "RandomCrop"], "Give it `pad_if_needed: true`, or a smaller size."
    ),
    "Erasing": (
        "Check its arguments: every image must hold the smallest `scale` at every `ratio`, so "
        "lower the one or narrow the other."
    ),
}


class Albumentations(LibraryStep):
    """An albumentations transform. One such as `OneOf` takes further ones in `transforms`.

    Args:
        transform: The name of its class.
        arguments: For that class. Any number may be a schedule.

    Example:
        >>> image, mask = np.zeros((2, 3, 3), np.uint8), np.zeros((2, 3), np.uint8)
        >>> step = Albumentations("Transpose", {"p": 1})
        >>> [part.shape for part in step(image, mask, np.random.default_rng(0), Epoch(0, 1))]
        [(3, 2, 3), (3, 2)]
    """

    @property
    def inner_steps(self) -> list["Albumentations"]:
        """The steps that it chooses from or chains; none for a plain transform."""
        given = [*(self.arguments.get("transforms") or ()), *self.arguments.values()]
        return [step for step in given if isinstance(step, Albumentations)]

    @property
    def is_image_only(self) -> bool:
        """Whether it leaves the mask alone, as a change of colour does."""
        return issubclass(self._classes()[self.transform], _albumentations().ImageOnlyTransform)

    def __call__(
        self, image: np.ndarray, mask: np.ndarray, random: np.random.Generator, epoch: Epoch
    ) -> tuple[np.ndarray, np.ndarray]:
        pipeline = self._pipeline(epoch)
        # Its own stream would be the same in every loader worker, and in every epoch.
        pipeline.set_random_seed(int(random.integers(2**32)))
        with self._errors_named(_REMEDIES.get(self.transform, "")):
            augmented = pipeline(image=image, mask=mask)
        return augmented["image"], augmented["mask"]

    def draw_transform(
        self, image: np.ndarray, mask: np.ndarray, random: np.random.Generator, epoch: Epoch
    ) -> Warp | None:
        if not self._moves_or_erases():
            return None
        pipeline, seed = self._pipeline(epoch, for_layers=True), int(random.integers(2**32))

        def move(planes: Tensor) -> Tensor:
            moved = []
            # OpenCV takes four channels at once. The last one shows what a `fill_mask` has added.
            for part in planes[0].split(3):
                layers = np.zeros((*mask.shape, 4), np.float32)
                layers[..., : len(part)] = part.permute(1, 2, 0).numpy()
                pipeline.set_random_seed(seed)
                with self._errors_named():
                    layers = pipeline(image=image, mask=mask, layers=layers)["layers"]
                moved.append(layers[..., : len(part)] - layers[..., 3:])
            return torch.from_numpy(np.dstack(moved)).permute(2, 0, 1)[None]

        return Warp(move)

    def _moves_or_erases(self) -> bool:
        inner = self.inner_steps
        return any(step._moves_or_erases() for step in inner) if inner else not self.is_image_only

    def _classes(self) -> dict[str, type]:
        library = _albumentations()
        kinds = subclasses_in(library, library.BasicTransform, library.BaseCompose)
        return {
            name: kind
            for name, kind in kinds.items()
            if not issubclass(kind, library.Transform3D | library.Compose)
            and name not in ("BaseCompose", "BasicTransform", "DualTransform", "ImageOnlyTransform")
        }

    def _built(self, epoch: Epoch) -> Any:
        built = super()._built(epoch)
        if self.transform == "SelectiveChannelTransform" and _moves_pixels(built):
            raise SodlabError(
                "SelectiveChannelTransform leaves the mask where it is, so it cannot hold a "
                "transform that moves pixels. Make that one a step of its own."
            )
        # Its default, the nearest neighbour, puts a resized mask half a pixel beside its image.
        if hasattr(built, "interpolation") and "mask_interpolation" not in self.arguments:
            built.mask_interpolation = built.interpolation
        return built

    def _with_masks(self, transform: Any) -> Any:
        return _albumentations().Compose([transform], strict=True)

    def _with_layers(self, transform: Any) -> Any:
        return _albumentations().Compose(
            [transform], additional_targets={"layers": "mask"}, mask_interpolation=cv2.INTER_LINEAR
        )


def _albumentations() -> Any:
    os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # or importing it would ask PyPI for news
    import albumentations

    return albumentations


def _moves_pixels(transform: Any) -> bool:
    library = _albumentations()
    if isinstance(transform, library.BaseCompose):
        return any(map(_moves_pixels, transform.transforms))
    stays = any(
        word in type(transform).__name__ for word in ("Dropout", "Erasing", "Masking", "NoOp")
    )
    return isinstance(transform, library.DualTransform) and not stays
