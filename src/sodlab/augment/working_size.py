"""How far large photographs can be reduced before a policy works on them.

Hashes hold the side that comes out of this, so a change here moves those runs to new folders.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np

from sodlab.augment.flip import HorizontalFlip
from sodlab.augment.libraries.albumentations import Albumentations
from sodlab.augment.policy import Policy
from sodlab.augment.scale_jitter import ScaleJitter
from sodlab.augment.schedules import extremes
from sodlab.augment.steps import BatchStep, name_of
from sodlab.augment.trim import RandomTrim
from sodlab.console import log
from sodlab.data.reducing import checked_size, is_large, working_copy_size
from sodlab.data.resizing import ImageSize, as_size
from sodlab.data.sets import Sample

WorkingSize = int | Literal["auto"] | None

# Pixels for each of the network's, since steps that turn or shift an image also blur it.
_OVERSAMPLING = 1.5
_FLIPS = {"HorizontalFlip", "VerticalFlip", "NoOp"}
_OWN_SIZE = math.inf


def _enlargement(kept_share: float) -> float:
    return 1 / kept_share if kept_share > 0 else _OWN_SIZE


def _of_affine(affine: Any) -> float:
    is_in_pixels = affine.translate_px and np.any([*affine.translate_px.values()])
    return _OWN_SIZE if is_in_pixels else np.max([*affine.scale.values()])


# The most that a transform enlarges. One that moves or erases pixels and is not here needs the
# photograph's own size, as a crop or a hole of so many pixels does.
_ZOOMS: dict[str, Callable[[Any], float]] = {
    **dict.fromkeys(
        [
            *(*_FLIPS, "Transpose", "RandomRotate90", "D4", "SquareSymmetry", "SafeRotate"),
            *("Resize", "LongestMaxSize", "SmallestMaxSize", "RandomScale", "RandomGridShuffle"),
            *("Erasing", "PixelDropout", "MaskDropout", "ConstrainedCoarseDropout"),
            *("ElasticTransform", "Morphological"),
        ],
        lambda _: 1,
    ),
    **dict.fromkeys(["GridDistortion", "OpticalDistortion", "ThinPlateSpline"], lambda _: 1.5),
    "Affine": _of_affine,
    "ShiftScaleRotate": _of_affine,
    "Rotate": lambda turn: 1.5 if turn.crop_border else 1,
    "Perspective": lambda warp: _enlargement(1 - 4 * min(max(warp.scale), 0.16)),
    "PiecewiseAffine": lambda warp: _OWN_SIZE if warp.absolute_scale else 1.5,
    "RandomResizedCrop": lambda crop: _enlargement(
        math.sqrt(crop.scale[0] * min(crop.ratio[0], 1 / crop.ratio[1]))
    ),
    "RandomCropFromBorders": lambda crop: _enlargement(
        1 - max(crop.crop_left + crop.crop_right, crop.crop_top + crop.crop_bottom)
    ),
    "CropAndPad": lambda crop: (
        _OWN_SIZE if crop.percent is None else _enlargement(1 + 2 * min(_numbers(crop.percent)))
    ),
    "CoarseDropout": lambda holes: (
        1 if max(*holes.hole_height_range, *holes.hole_width_range) < 1 else _OWN_SIZE
    ),
    "GridDropout": lambda holes: _OWN_SIZE if holes.unit_size_range else 1,
    "RandomSunFlare": lambda _: _OWN_SIZE,
}
# The arguments that give the size which a transform leaves.
_SIZES = {
    "Resize": ("height", "width"),
    "RandomResizedCrop": ("size",),
    "LongestMaxSize": ("max_size", "max_size_hw"),
    "SmallestMaxSize": ("max_size", "max_size_hw"),
}


def resizes_first(policy: Policy, image_size: ImageSize | None, side: int | None) -> bool:
    """Say whether originals go straight to the network's size, with no working copy.

    Flips give the same pixels before and after the resize. But a working copy of a `side` so small
    that the network sees the difference must be given to every policy alike.
    """

    def flips(step: object) -> bool:
        if type(step) is Albumentations:
            inner = step.inner_steps
            return all(map(flips, inner)) if inner else step.transform in _FLIPS
        return type(step) is HorizontalFlip

    if not all(map(flips, _on_samples(policy))):
        return False
    return not side or side >= (_needed_side(policy, image_size) or _OWN_SIZE)


def working_side(
    wanted: WorkingSize, policy: Policy, image_size: ImageSize | None, samples: Sequence[Sample]
) -> int | None:
    """Return the shorter side of large photographs' working copies; `None` if none gets one."""
    if wanted is None or not (large := _large(samples)):
        return None
    side = _needed_side(policy, image_size) if wanted == "auto" else wanted
    if resizes_first(policy, image_size, side) and not policy.composites:
        return None
    return side if any(working_copy_size(sample, side) for sample in large) else None


def log_large_photographs(
    wanted: WorkingSize, side: int | None, policy: Policy, samples: Sequence[Sample]
) -> None:
    """Say how many of the samples get a working copy, or which step keeps them from it."""
    if count := sum(bool(working_copy_size(sample, side)) for sample in samples):
        log(f"{count} large photographs are augmented at a shorter side of {side} pixels.")
    elif wanted == "auto" and (large := _large(samples)) and not _needed_side(policy, None):
        steps = [name_of(step) for step in _on_samples(policy) if _zoom(step) == _OWN_SIZE]
        if steps:
            log(
                f"{len(large)} large photographs are decoded at their own size in each epoch, as "
                f"{steps[0]} may count in pixels. To reduce them first, set working_size to a "
                "shorter side."
            )


def _large(samples: Sequence[Sample]) -> list[Sample]:
    return [sample for sample in samples if (size := checked_size(sample)) and is_large(size)]


def _on_samples(policy: Policy) -> list[object]:
    return [step for step in policy.steps if not isinstance(step, BatchStep)]


def _needed_side(policy: Policy, image_size: ImageSize | None) -> int | None:
    """Return a shorter side at which the tightest crop still has more pixels than it is given."""
    zoom, sides = 1.0, []
    for step in _on_samples(policy):
        zoom *= _zoom(step)
        sides.append(zoom * _side_left_by(step))
    sides.append(zoom * max(as_size(image_size)) if image_size else _OWN_SIZE)
    return None if min(sides) == _OWN_SIZE else round(_OVERSAMPLING * min(sides))


def _zoom(step: object) -> float:
    if type(step) is ScaleJitter:
        return max(1, *extremes(step.min_scale), *extremes(step.max_scale))
    if type(step) is RandomTrim:
        return _enlargement(1 - max(extremes(step.max_share)))
    if type(step) is not Albumentations:
        return 1 if type(step) is HorizontalFlip else _OWN_SIZE
    if inner := [*map(_zoom, step.inner_steps)]:
        return max(inner) if step.transform in ("OneOf", "OneOrOther") else math.prod(inner)
    if step.transform not in _ZOOMS:
        return 1 if step.is_image_only else _OWN_SIZE
    return float(max(1, *map(_ZOOMS[step.transform], step.checked_transforms())))


def _side_left_by(step: object) -> float:
    """Return the side to which a step always resizes, after which any step may count in pixels."""
    if type(step) is not Albumentations or step.transform not in _SIZES:
        return _OWN_SIZE
    resizes = step.checked_transforms()
    if any(resize.p < 1 for resize in resizes):
        return _OWN_SIZE
    sizes = [getattr(resize, name) for resize in resizes for name in _SIZES[step.transform]]
    return max(_numbers(sizes))


def _numbers(value: Any) -> list[float]:
    if isinstance(value, list | tuple):
        return [number for item in value for number in _numbers(item)]
    return [] if value is None else [value]
