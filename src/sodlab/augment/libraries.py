"""Steps from albumentations and kornia.

A stored config is data from a stranger, so these build nothing but those libraries' transforms.
"""

import inspect
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from pydantic import ValidationError
from torch import Tensor

from sodlab.augment.schedules import Epoch, Schedule, schedules_in
from sodlab.augment.steps import BatchStep
from sodlab.augment.warp import Warp
from sodlab.data.torch_seed import seed_torch
from sodlab.errors import SodlabError, suggest

_REFUSED = {
    name: reason
    for reason, names in {
        "the network normalises its input itself": "Normalize Denormalize ToFloat FromFloat",
        "sodlab makes the tensors itself": "ToTensorV2 ToTensor3D",
        "it draws on files or on further images": (
            "FDA HistogramMatching PixelDistributionAdaptation Mosaic OverlayElements TextImage"
        ),
        "it needs bounding boxes": (
            "AtLeastOneBBoxRandomCrop BBoxSafeRandomCrop RandomCropNearBBox RandomSizedBBoxSafeCrop"
        ),
        "kornia cannot apply it to saliency masks": (
            "PatchMix RandomCutMixV2 RandomJigsaw RandomMixUpV2 RandomMosaic RandomTransplantation"
        ),
        "it downloads and runs a diffusion model": "RandomDissolving",
        "it calls any function": "Lambda",
    }.items()
    for name in names.split()
}
# kornia does not warp masks with these, so the mask goes along as a fourth channel.
_WARPS_WITHOUT_MASKS = ("RandomFisheye", "RandomThinPlateSpline")
_RESAMPLING_FLAGS = ("resample", "align_corners", "antialias")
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


class _Fill(NamedTuple):
    """The `argument` that colours what a kornia transform uncovers, and its value for masks."""

    argument: str
    background: Any


_KORNIA_FILLS = {
    "PadTo": _Fill("pad_value", 0),
    "RandomAffine": _Fill("fill_value", torch.zeros(1)),
    "RandomCrop": _Fill("fill", 0),
}


class _LibraryStep(ABC):
    """A library's `transform`, by its class's name. Any number in `arguments` may be a schedule."""

    def __init__(self, transform: str, arguments: dict[str, Any] | None = None) -> None:
        self.transform, self.arguments = transform, arguments or {}
        self._latest: dict[bool, tuple[Epoch, Any]] = {}
        if transform in _REFUSED:
            raise SodlabError(f"{transform} cannot be a step: {_REFUSED[transform]}. Remove it.")
        if transform not in (known := self._classes()):
            raise SodlabError(
                f"{type(self).__name__} has no transform '{transform}' for images with masks. "
                f"{suggest(transform, known.keys() - _REFUSED.keys())}"
            )
        takes = inspect.signature(known[transform].__init__).parameters  # type: ignore[misc]
        if unknown := sorted(self.arguments.keys() - takes.keys()):
            offer = suggest(unknown[0], takes.keys() - {"self"})
            raise SodlabError(f"{transform} takes no argument '{unknown[0]}'. {offer}")
        self.checked_transforms()  # so that a bad value does not wait for its epoch

    def checked_transforms(self) -> list[Any]:
        """Build the library's transform for each epoch at which its schedules are checked."""
        schedules = [schedule for _, schedule in schedules_in(self.arguments)]
        epochs = {Epoch(0, 2)}.union(*(schedule.checked_epochs() for schedule in schedules))
        return [*map(self._built, epochs)]

    @abstractmethod
    def _classes(self) -> dict[str, type]:
        """Return what may be built."""

    @abstractmethod
    def _with_masks(self, transform: Any) -> Any:
        """Wrap a transform in what applies it to image and mask alike."""

    @abstractmethod
    def _with_layers(self, transform: Any) -> Any:
        """Wrap it in what moves planes of floats as it moves masks, but always linearly."""

    def _built(self, epoch: Epoch) -> Any:
        with self._errors_named():
            return self._classes()[self.transform](**self._resolve(self.arguments, epoch))

    def _resolve(self, value: Any, epoch: Epoch) -> Any:
        if isinstance(value, Schedule):
            number = value.at(epoch)
            # The libraries take an integer for pixels or a count, and a float up to 1 for a share.
            return int(number) if number == int(number) and abs(number) > 1 else number
        if isinstance(value, type(self)):
            return value._built(epoch)
        if isinstance(value, dict):
            return {name: self._resolve(inner, epoch) for name, inner in value.items()}
        if isinstance(value, list | tuple):
            items = [self._resolve(inner, epoch) for inner in value]
            return torch.tensor(items) if self.transform == "RandomFisheye" else tuple(items)
        return value

    def _pipeline(self, epoch: Epoch, *, for_layers: bool = False) -> Any:
        if for_layers not in self._latest or self._latest[for_layers][0] != epoch:
            wrap = self._with_layers if for_layers else self._with_masks
            self._latest[for_layers] = epoch, wrap(self._built(epoch))
        return self._latest[for_layers][1]

    @contextmanager
    def _errors_named(self, remedy: str = "") -> Iterator[None]:
        try:
            yield
        except Exception as error:  # each transform fails in its own way
            cause = " ".join(_cause_of(error).split())[:300] or type(error).__name__
            remedy = remedy or "Check its arguments."
            raise SodlabError(f"{self.transform} fails ({cause}). {remedy}") from error


class Albumentations(_LibraryStep):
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
        kinds = _subclasses(library, library.BasicTransform, library.BaseCompose)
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


class Kornia(_LibraryStep, BatchStep):
    """A kornia augmentation, applied to the batch on its device.

    Args:
        transform: The name of its class.
        arguments: For that class. Any number may be a schedule.

    Example:
        >>> images, masks = torch.zeros(1, 3, 1, 2).byte(), torch.tensor([[[[255, 0]]]]).byte()
        >>> step = Kornia("RandomHorizontalFlip", {"p": 1})
        >>> step.on_batch(images, masks, [np.random.default_rng(0)], Epoch(0, 1))[1].tolist()
        [[[[0, 255]]]]
    """

    @staticmethod
    def identity_revision(arguments: Mapping[str, Any]) -> int:
        """Return 1 for a step that pads with one grey level, which once entered the mask too."""
        transform, given = arguments["transform"], arguments.get("arguments") or {}
        level = given.get(_KORNIA_FILLS[transform].argument) if transform in _KORNIA_FILLS else 0
        if np.size(level or 0) != 1 or not np.any(level):
            return 0
        mode = str(given.get("padding_mode", "constant")).lower()
        if transform == "RandomAffine":
            return int(mode in ("fill", "3"))  # kornia also takes a mode by its number
        pads = transform == "PadTo" or np.any(given.get("padding")) or given.get("pad_if_needed")
        return int(mode == "constant" and bool(pads))

    def on_batch(
        self, images: Tensor, masks: Tensor, randoms: Sequence[np.random.Generator], epoch: Epoch
    ) -> tuple[Tensor, Tensor]:
        seed = int(randoms[0].integers(2**63))
        images, masks = self._run(self._pipeline(epoch), seed, images, masks / 255)
        return _as_levels(images), _as_levels(masks)

    def draw_transform(
        self, images: Tensor, masks: Tensor, randoms: Sequence[np.random.Generator], epoch: Epoch
    ) -> Warp:
        pipeline, seed = self._pipeline(epoch, for_layers=True), int(randoms[0].integers(2**63))
        return Warp(lambda planes: self._run(pipeline, seed, images, planes.contiguous())[1])

    def _run(self, pipeline: Any, seed: int, images: Tensor, planes: Tensor) -> Sequence[Tensor]:
        with torch.random.fork_rng([images.device] if images.is_cuda else []), self._errors_named():
            seed_torch(seed)
            return pipeline((images / 255).contiguous(), planes)

    def _classes(self) -> dict[str, type]:
        from kornia import augmentation
        from kornia.augmentation import auto

        kinds = _subclasses(augmentation, augmentation.AugmentationBase2D)
        kinds |= _subclasses(auto, auto.PolicyAugmentBase)
        return {name: kind for name, kind in kinds.items() if "Base" not in name}

    def _with_layers(self, transform: Any) -> Any:
        from kornia.constants import Resample

        if "resample" in getattr(transform, "flags", {}):
            transform.flags["resample"] = Resample.BILINEAR
        return self._with_masks(transform)

    def _with_masks(self, transform: Any) -> Any:
        from kornia.augmentation import AugmentationSequential
        from kornia.constants import DataKey

        if self.transform in _WARPS_WITHOUT_MASKS:
            return lambda *pair: transform(torch.cat(pair, dim=1)).tensor_split([3], dim=1)
        # Masks are resampled as their images are, or resizing would shift them by half a pixel.
        flags = getattr(transform, "flags", {})
        for_masks = {name: flags[name] for name in _RESAMPLING_FLAGS if name in flags}
        if (fill := _KORNIA_FILLS.get(self.transform)) and fill.argument in self.arguments:
            for_masks[fill.argument] = fill.background
        return AugmentationSequential(
            transform,
            data_keys=["input", "mask"],
            extra_args={DataKey.MASK: for_masks} if for_masks else None,
        )

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_latest": {}}  # loader workers need no pipeline


def _cause_of(error: Exception) -> str:
    """Return a library's message, or the argument that albumentations' schema has refused."""
    if not isinstance(error.__cause__, ValidationError):
        return str(error)
    first, *others = error.__cause__.errors()
    # An argument of several possible types has a fault for each.
    faults = [first, *(fault for fault in others if fault["loc"][:1] == first["loc"][:1])]
    messages = (fault["msg"].removeprefix("Value error, ").rstrip(".") for fault in faults)
    cause = "; ".join(dict.fromkeys(messages))
    if any(fault["type"] == "int_from_float" for fault in faults):
        cause += "; of the schedules, only StepSchedule keeps it whole"
    return f"{first['loc'][0]} has {first['input']!r}: {cause}" if first["loc"] else cause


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


def _subclasses(library: Any, *bases: type) -> dict[str, type]:
    classes = {name: kind for name, kind in vars(library).items() if isinstance(kind, type)}
    return {name: kind for name, kind in classes.items() if issubclass(kind, bases)}


def _as_levels(values: Tensor) -> Tensor:
    return (values * 255).round().clamp(0, 255).to(torch.uint8)
