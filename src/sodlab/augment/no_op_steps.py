"""Refusing library steps that cannot change what the network sees, and so would measure nothing.

A probability or a strength that is set to zero passes: a sweep takes its baseline from there.
"""

from collections.abc import Sequence

from sodlab.augment.libraries.albumentations import Albumentations
from sodlab.augment.libraries.kornia import Kornia
from sodlab.augment.steps import BatchStep, Step, is_built_in, name_of
from sodlab.data.resizing import ImageSize, as_size
from sodlab.errors import SodlabError

# Transforms whose defaults change nothing, with the arguments of which they need one.
_STRENGTHS = {
    Albumentations: {
        "Affine": "scale rotate shear translate_percent translate_px",
        "ConstrainedCoarseDropout": "mask_indices",
        "Pad": "padding",
        "XYMasking": "num_masks_x num_masks_y",
    },
    Kornia: {
        "ColorJiggle": "brightness contrast saturation hue",
        "ColorJitter": "brightness contrast saturation hue",
        "RandomBrightness": "brightness",
        "RandomContrast": "contrast",
        "RandomGamma": "gamma gain",
        "RandomHue": "hue",
        "RandomSaturation": "saturation",
        "RandomTranslate": "translate_x translate_y",
    },
}
_FIXED_RESIZES = {"Resize", "LongestMaxSize", "SmallestMaxSize"}
_RESIZES = {"RandomScale", *_FIXED_RESIZES}
_FRAMES_IN_PIXELS = {
    *("CenterCrop", "Crop", "CropAndPad", "CropNonEmptyMaskIfExists", "RandomCrop"),
    *("RandomSizedCrop", "Pad", "PadIfNeeded"),
}
_BLIND_TO_SIZE = {
    *("HorizontalFlip", "VerticalFlip", "Transpose", "RandomRotate90", "D4", "SquareSymmetry"),
    *("NoOp", "ScaleJitter", "RandomTrim", *_RESIZES),
}
_KORNIA_FRAMES = {"CenterCrop", "RandomCrop", "PadTo", *_FIXED_RESIZES}


def refuse_no_op_steps(
    steps: Sequence[Step | BatchStep], image_size: ImageSize | None, crop_size: ImageSize | None
) -> None:
    """Raise `SodlabError` for a step that does nothing, or whose work a later resize undoes.

    Args:
        steps: A policy's.
        image_size: The size to which samples are resized after their steps, if any.
        crop_size: The size to which they are then cropped, if any.
    """
    on_samples = [step for step in steps if not isinstance(step, BatchStep)]
    for index, step in enumerate(on_samples):
        _refuse_undone(step, on_samples[index + 1 :], image_size)
    for leaf in _leaves(steps):
        _refuse_without_strength(leaf)
        _refuse_holes_in_two_units(leaf)
    if size := crop_size or image_size:
        on_batch = [step for step in steps if isinstance(step, BatchStep)]
        _refuse_frame_of_same_size(on_batch, *as_size(size))


def _refuse_undone(step: object, later: Sequence[object], image_size: ImageSize | None) -> None:
    if not isinstance(step, Albumentations):
        return
    for index, inner in enumerate(step.inner_steps):
        siblings = {
            "Sequential": step.inner_steps[index + 1 :],
            "SomeOf": step.inner_steps[index + 1 :],
            "RandomOrder": step.inner_steps,
        }.get(step.transform, [])
        _refuse_undone(inner, [*siblings, *later], image_size)
    if step.transform not in _RESIZES or not (cause := _what_undoes(step, later, image_size)):
        return
    remedy = (
        "To vary the objects' size, use Affine with `scale` or RandomResizedCrop, or let a "
        "RandomCrop follow it."
        if step.transform == "RandomScale"
        else "Remove it, and set image_size. To lower the resolution, use Downscale."
    )
    raise SodlabError(f"augment.steps: {cause} undoes {step.transform}. {remedy}")


def _what_undoes(
    resize: Albumentations, later: Sequence[object], image_size: ImageSize | None
) -> str | None:
    for step in later:
        if any(_shows_size(leaf, resize) for leaf in _leaves([step])):
            return None
        if resize.transform == "RandomScale" and _always_sets_size(step):
            return name_of(step)
    return f"the resize to image_size={image_size}" if image_size else None


def _shows_size(step: object, resize: Albumentations) -> bool:
    """Say whether a step's effect depends on the image's size. A user's step is assumed to."""
    if not is_built_in(step):
        return True
    if resize.transform in _FIXED_RESIZES:  # it also sets the scale of a blur or a hole
        return name_of(step) not in _BLIND_TO_SIZE
    return name_of(step) in _FRAMES_IN_PIXELS and not getattr(step, "arguments", {}).get("percent")


def _always_sets_size(step: object) -> bool:
    return (
        isinstance(step, Albumentations)
        and step.transform in (*_FIXED_RESIZES, "RandomResizedCrop")
        and step.arguments.get("p", 1) == 1
    )


def _refuse_without_strength(step: object) -> None:
    if isinstance(step, Albumentations | Kornia):
        needed = _STRENGTHS.get(type(step), {}).get(step.transform, "").split()
        if needed and step.arguments.keys().isdisjoint(needed):
            raise SodlabError(
                f"augment.steps: {step.transform} changes nothing by default. "
                f"Give it {' or '.join(needed)} in its `arguments`."
            )


def _refuse_holes_in_two_units(step: object) -> None:
    """Refuse a CoarseDropout whose holes are sized both in shares and in pixels."""
    # It takes its unit from the greatest height alone, and a share for 0 pixels.
    if not (isinstance(step, Albumentations) and step.transform == "CoarseDropout"):
        return
    ranges = [(made.hole_height_range, made.hole_width_range) for made in step.checked_transforms()]
    has_pixels = any(heights[1] >= 1 or widths[1] > 1 for heights, widths in ranges)
    if has_pixels and any(0 < end < 1 for heights, widths in ranges for end in (*heights, *widths)):
        raise SodlabError(
            "augment.steps: CoarseDropout cannot mix shares and pixels, and a height of 1 is a "
            "pixel. Give hole_height_range and hole_width_range both in shares below 1, or both in "
            "pixels, in every epoch."
        )


def _refuse_frame_of_same_size(steps: Sequence[BatchStep], height: int, width: int) -> None:
    for step in steps:
        if not is_built_in(step):
            return  # the batch's size is unknown from here on
        arguments = getattr(step, "arguments", {})
        if (size := arguments.get("size", arguments.get("max_size"))) is None:
            continue
        # One number is the length of a side, which only in a square is that of both.
        if size not in ([height, width], (height, width)) and not size == height == width:
            return
        if name_of(step) in _KORNIA_FRAMES and not arguments.get("padding"):
            raise SodlabError(
                f"augment.steps: kornia's {name_of(step)} changes nothing, since the batch is "
                f"{width}×{height} already. To crop, raise image_size and set crop_size, or use "
                "RandomResizedCrop."
            )


def _leaves(steps: Sequence[object]) -> list[object]:
    """Return the steps, with those that `OneOf` and its kin hold in their place."""
    leaves = []
    for step in steps:
        inner = step.inner_steps if isinstance(step, Albumentations) else []
        leaves += _leaves(inner) if inner else [step]
    return leaves
