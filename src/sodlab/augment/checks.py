"""Applying an augmentation step, and checking the shapes, types and levels that it returns."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sodlab.augment.schedules import Epoch
from sodlab.augment.steps import BatchStep, Step, is_built_in, name_of
from sodlab.errors import SodlabError

_HIGHEST_CLASS_NUMBER = 3
_FEWEST_TELLING_PIXELS = 16


def apply_step(
    step: Step, image: np.ndarray, mask: np.ndarray, random: np.random.Generator, epoch: Epoch
) -> tuple[np.ndarray, np.ndarray]:
    """Return what a step makes of an (H, W, 3) uint8 image and its (H, W) uint8 mask."""
    if is_built_in(step):
        return _checked_sample(step, step(image, mask, random, epoch))
    # Copies, so that a step which works in place cannot alter a set that is kept in memory.
    new_image, new_mask = _checked_sample(step, step(image.copy(), mask.copy(), random, epoch))
    _check_levels(step, image, mask, new_image, new_mask)
    return new_image, new_mask


def apply_batch_step(
    step: BatchStep,
    images: Tensor,
    masks: Tensor,
    randoms: Sequence[np.random.Generator],
    epoch: Epoch,
) -> tuple[Tensor, Tensor]:
    """Return what a step makes of (N, 3, H, W) uint8 images and their (N, 1, H, W) uint8 masks."""
    if is_built_in(step):  # looking at levels would wait for the GPU
        return _checked_batch(step, step.on_batch(images, masks, randoms, epoch))
    given = step.on_batch(images.clone(), masks.clone(), randoms, epoch)
    new_images, new_masks = _checked_batch(step, given)
    brightest = torch.stack([new_images.amax((1, 2, 3)), new_masks.amax((1, 2, 3))])
    is_faint = ((brightest > 0) & (brightest <= _HIGHEST_CLASS_NUMBER)).any(dim=0)
    for index in is_faint.nonzero().flatten().tolist():
        source = index % len(images)  # a step may repeat the batch
        pictures = images[source], masks[source], new_images[index], new_masks[index]
        _check_levels(step, *(picture.cpu().numpy() for picture in pictures))
    return new_images, new_masks


@contextmanager
def failures_located(place: str) -> Iterator[None]:
    """Add to an error in the block where it arose. A foreign one keeps its type and traceback."""
    try:
        yield
    except SodlabError as error:
        raise SodlabError(f"{place}: {error}") from error
    except Exception as error:
        error.add_note(f"This happened in {place}.")
        raise


def _checked_sample(step: Step, given: Any) -> tuple[np.ndarray, np.ndarray]:
    if _is_pair_of(np.ndarray, given):
        image, mask = given
        fits = mask.ndim == 2 and mask.size > 0 and image.shape == (*mask.shape, 3)
        if fits and image.dtype == mask.dtype == np.uint8:
            return image, mask
    raise _wrong_form(step, "(H, W, 3) and (H, W) uint8 arrays", given)


def _checked_batch(step: BatchStep, given: Any) -> tuple[Tensor, Tensor]:
    if _is_pair_of(Tensor, given):
        images, masks = given
        fits = images.ndim == 4 and images.shape[1] == 3 and masks.shape == images[:, :1].shape
        if fits and masks.numel() and images.dtype == masks.dtype == torch.uint8:
            return images, masks
    raise _wrong_form(step, "(N, 3, H, W) and (N, 1, H, W) uint8 tensors", given)


def _is_pair_of(kind: type, given: object) -> bool:
    is_pair = isinstance(given, tuple | list) and len(given) == 2
    return is_pair and all(isinstance(part, kind) for part in given)  # type: ignore[attr-defined]


def _wrong_form(step: object, form: str, given: object) -> SodlabError:
    found = " and ".join(
        f"{tuple(part.shape)} {part.dtype}"
        if isinstance(part, np.ndarray | Tensor)
        else type(part).__name__
        for part in (given[:3] if isinstance(given, tuple | list) and given else [given])
    )
    return SodlabError(
        f"{name_of(step)} must give image and mask as {form}, but gives {found}. "
        "Change it or its arguments, or remove it from augment.steps."
    )


def _check_levels(
    step: object, image: np.ndarray, mask: np.ndarray, new_image: np.ndarray, new_mask: np.ndarray
) -> None:
    """Refuse an image or a mask that has come back on the scale of 0 to 1."""
    if 0 < (highest := new_mask.max()) <= _HIGHEST_CLASS_NUMBER:
        # A crop or a shift may rightly leave nothing but the faint rim of a soft mask.
        share = np.mean(new_mask > 0)
        rim = np.mean((mask > 0) & (mask <= highest))
        is_object = share > np.mean(mask > 128) / 4 > rim
        if is_object and share * new_mask.size >= _FEWEST_TELLING_PIXELS:
            raise SodlabError(
                f"{name_of(step)} gives a mask with levels from 0 to {highest}, which would be "
                "trained on as empty. Have it give 255 for the foreground."
            )
    is_black = new_image.max() == 1 and new_image.shape == image.shape
    if is_black and image[new_image == 1].min() > _HIGHEST_CLASS_NUMBER:
        raise SodlabError(
            f"{name_of(step)} gives an image with levels from 0 to 1, which is black. "
            "Have it give levels from 0 to 255."
        )
