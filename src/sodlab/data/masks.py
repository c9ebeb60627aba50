"""Reading a mask, however it is stored, as 8-bit saliency. What is ambiguous is refused."""

from enum import StrEnum
from pathlib import Path
from typing import Literal, NamedTuple

import cv2
import numpy as np
from PIL import Image

from sodlab.data.pictures import (
    brightness,
    colours_and_alpha,
    deep_values,
    is_deep,
    is_grey,
    open_picture,
    strongest_channel,
    to_8_bits,
)
from sodlab.errors import SodlabError, some_of
from sodlab.metrics.masks import FOREGROUND_ABOVE

MaskEncoding = Literal["auto", "graded", "ids", "alpha"]

# PASCAL VOC's classes end at 20, and the faintest grade of PASCAL-S is 21.
_LARGEST_SMALL_ID = 20
_VOC_VOID_COLOUR = (224, 224, 192)
# Compression noise on a black background stays below this.
_BLACK = 24


class MaskForm(StrEnum):
    """How a mask turned out to be stored."""

    BLANK = "blank"
    BINARY = "0/255"
    ZERO_ONE = "0/1"
    SOFT = "soft-edged"
    GRADED = "graded"
    FAINT = "faint"
    IDS = "ids"
    COLOURS = "coloured"
    ALPHA = "alpha"


class Mask(NamedTuple):
    """(H, W) uint8 `levels`, foreground above 128, and the form that they were read from."""

    levels: np.ndarray
    form: MaskForm


class UnclearMaskError(SodlabError):
    """A mask has several readings, and the mask encoding has to decide."""


def read_mask(path: Path, encoding: MaskEncoding = "auto") -> Mask:
    """Read a mask file. `docs/data.md` lists what each encoding makes of each form."""
    picture = open_picture(path)
    if encoding == "alpha":
        if not picture.has_transparency_data:
            raise UnclearMaskError(f"{path} has no alpha channel.")
        return Mask(np.array(picture.convert("RGBA").getchannel("A")), MaskForm.ALPHA)
    if is_deep(picture):
        return _from_grey(*deep_values(picture, path), encoding, path)
    if picture.mode in ("1", "L"):
        return _from_grey(np.asarray(picture.convert("L")), 255, encoding, path)
    if picture.mode == "P" and (encoding == "ids" or (encoding == "auto" and _has_ids(picture))):
        return _from_ids(np.asarray(picture), 255)

    colours, alpha = colours_and_alpha(picture)
    if encoding == "graded":
        return _from_grey(brightness(colours), 255, encoding, path)
    if alpha is not None:
        return _from_alpha(colours, alpha, encoding, path)
    if is_grey(colours):
        return _from_grey(brightness(colours), 255, encoding, path)
    return _from_colours(colours, encoding, path)


def _from_grey(values: np.ndarray, white: int, encoding: MaskEncoding, path: Path) -> Mask:
    highest = values.max()
    if highest <= 1:
        return Mask(to_8_bits(values, 1), MaskForm.ZERO_ONE if highest else MaskForm.BLANK)
    levels = to_8_bits(values, white)
    between = (values > 0) & (values < white)
    if not between.any():
        return Mask(levels, MaskForm.BINARY)
    if encoding == "graded":
        return Mask(levels, MaskForm.GRADED)

    # Edges and noise also have values between black and white, but only labels fill regions.
    labels = levels[between & _is_flat(values)]
    has_light_grey = bool((between & (levels > FOREGROUND_ABOVE)).any())
    if encoding == "ids":
        if highest == white and has_light_grey and not _has_grades(labels):
            raise UnclearMaskError(f"{path} has soft edges, so its values are not ids.")
        return _from_ids(values, white)
    if not has_light_grey and (labels <= _LARGEST_SMALL_ID).any():
        raise UnclearMaskError(
            f"{path} holds the values {some_of(np.unique(values).tolist(), limit=8)}, "
            "which may be class ids or faint grades of saliency."
        )
    if levels.max() <= FOREGROUND_ABOVE:
        # One value alone, or a few specks of ids, would pass as faint: the set has to decide.
        return Mask(levels, MaskForm.FAINT)
    return Mask(levels, MaskForm.GRADED if _has_grades(labels) else MaskForm.SOFT)


def _from_ids(ids: np.ndarray, void: int) -> Mask:
    """Take every id but 0 and `void`, with which VOC outlines objects, unless that stands alone."""
    objects = (ids > 0) & (ids != void)
    return Mask(_white_where(objects if objects.any() else ids > 0), MaskForm.IDS)


def _from_alpha(colours: np.ndarray, alpha: np.ndarray, encoding: MaskEncoding, path: Path) -> Mask:
    visible = strongest_channel(colours)[alpha > FOREGROUND_ABOVE]
    black, white = (visible <= _BLACK).sum(), (visible >= 255 - _BLACK).sum()
    if min(black, white) > 0.01 * visible.size and black + white > 0.95 * visible.size:
        raise UnclearMaskError(
            f"{path} has one shape in its alpha channel, another in its colours."
        )
    if encoding == "ids":
        return Mask(_white_where(alpha > alpha.max() // 2), MaskForm.ALPHA)
    is_faint = 0 < alpha.max() <= FOREGROUND_ABOVE
    return Mask(alpha, MaskForm.FAINT if is_faint else MaskForm.ALPHA)


def _from_colours(colours: np.ndarray, encoding: MaskEncoding, path: Path) -> Mask:
    """Take whatever is painted on black."""
    strength = strongest_channel(colours)
    strength[(colours == _VOC_VOID_COLOUR).all(axis=2)] = 0
    flat = _is_flat(strength)
    if encoding == "ids" and flat.mean() > 0.5:
        dimmest = strength[flat & (strength > 0)].min(initial=255)
        return Mask(_white_where(strength > dimmest // 2), MaskForm.IDS)
    if _is_flat(strength, tolerance=2).mean() < 0.5:
        raise SodlabError(f"{path} looks like a photograph, not a mask. Check the masks' folder.")
    if strength.min() > _BLACK:
        raise SodlabError(
            f"{path} is coloured and has no black background. Save it white on black."
        )
    if strength.max() <= _BLACK:
        raise UnclearMaskError(f"{path} is nearly black, and its colours may be ids.")
    # Half way to the dimmest paint, so that blurred edges neither grow nor shrink the object.
    dimmest = strength[flat & (strength > _BLACK)].min(initial=strength.max())
    return Mask(_white_where(strength > dimmest // 2), MaskForm.COLOURS)


def _has_ids(picture: Image.Image) -> bool:
    """Tell VOC-style palettes, where index 0 alone is black, from those that only save space."""
    palette = np.array(picture.getpalette() or [], dtype=np.uint8).reshape(-1, 3)
    used = np.flatnonzero(picture.histogram()[: len(palette)])
    classes = palette[used[used > 0]]
    if not len(classes) or palette[0].any() or not classes.any(axis=1).all():
        return False
    # VOC paints class 7, car, in the grey that is just too dark to count as foreground.
    return not is_grey(classes) or palette[1:3].tolist() == [[128, 0, 0], [0, 128, 0]]


def _has_grades(labels: np.ndarray) -> bool:
    return bool(((labels > _LARGEST_SMALL_ID) & (labels < 255 - _LARGEST_SMALL_ID)).any())


def _is_flat(values: np.ndarray, tolerance: int = 0) -> np.ndarray:
    """Mark the pixels whose 3×3 neighbourhood has one value."""
    return cv2.morphologyEx(values, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) <= tolerance


def _white_where(foreground: np.ndarray) -> np.ndarray:
    return foreground.astype(np.uint8) * np.uint8(255)
