"""An augmentation of kornia as a step, which runs on each batch."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from sodlab.augment.libraries.base import LibraryStep, subclasses_in
from sodlab.augment.schedules import Epoch
from sodlab.augment.steps import BatchStep
from sodlab.augment.warp import Warp
from sodlab.data.torch_seed import seed_torch

# kornia does not warp masks with these, so the mask goes along as a fourth channel.
_WARPS_WITHOUT_MASKS = ("RandomFisheye", "RandomThinPlateSpline")
_RESAMPLING_FLAGS = ("resample", "align_corners", "antialias")


class _Fill(NamedTuple):
    """The `argument` that colours what a kornia transform uncovers, and its value for masks."""

    argument: str
    background: Any


_KORNIA_FILLS = {
    "PadTo": _Fill("pad_value", 0),
    "RandomAffine": _Fill("fill_value", torch.zeros(1)),
    "RandomCrop": _Fill("fill", 0),
}


class Kornia(LibraryStep, BatchStep):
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

        kinds = subclasses_in(augmentation, augmentation.AugmentationBase2D)
        kinds |= subclasses_in(auto, auto.PolicyAugmentBase)
        return {name: kind for name, kind in kinds.items() if "Base" not in name}

    def _as_argument(self, items: list[Any]) -> Any:
        return torch.tensor(items) if self.transform == "RandomFisheye" else tuple(items)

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


def _as_levels(values: Tensor) -> Tensor:
    return (values * 255).round().clamp(0, 255).to(torch.uint8)
