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
    is_lossy,
    open_picture,
    strongest_channel,
    to_8_bits,
)
from sodlab.errors import SodlabError, some_of
from sodlab.metrics.conventions import FOREGROUND_ABOVE, LARGEST_SMALL_ID

MaskEncoding = Literal["auto", "graded", "ids", "alpha"]

_VOC_PALETTE_START = [[0, 0, 0], [128, 0, 0], [0, 128, 0]]
_VOC_VOID_COLOUR = (224, 224, 192)
# Compression noise on a black background stays below this.
_BLACK = 24
# No soft edge in DUTS or PASCAL-S is this many pixels wide, even after heavy JPEG compression.
_WIDER_THAN_AN_EDGE = 7


class MaskForm(StrEnum):
    """How a mask turned out to be stored."""

    BLANK = "blank"
    BINARY = "0/255"
    ZERO_ONE = "0/1"
    SOFT = "soft-edged"
    GRADED = "graded"
    FAINT = "faint"
    SHADED = "shaded"
    IDS = "ids"
    IDS_WITH_VOID = "ids with void"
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
    source = _Source(path, encoding, is_lossy(picture, path))
    if encoding == "alpha":
        if not picture.has_transparency_data:
            raise UnclearMaskError(f"{path} has no alpha channel.")
        alpha_channel = np.asarray(picture.convert("RGBA").getchannel("A"))
        return _from_alpha(alpha_channel, source._replace(encoding="graded"))
    if is_deep(picture):
        return _from_grey(*deep_values(picture, path), source)
    if picture.mode in ("1", "L"):
        return _from_grey(np.asarray(picture.convert("L")), 255, source)
    if picture.mode == "P" and (mask := _from_palette(picture, encoding)):
        return mask

    colours, alpha = colours_and_alpha(picture)
    if alpha is not None:
        if not _shows_a_mask(colours, alpha):
            return _from_alpha(alpha, source)
        if encoding != "graded":
            raise UnclearMaskError(
                f"{path} has one shape in its alpha channel, another in its colours."
            )
    if is_grey(colours):
        return _from_grey(brightness(colours), 255, source)
    return _from_colours(colours, source)


class _Source(NamedTuple):
    path: Path
    encoding: MaskEncoding
    is_lossy: bool


def _from_grey(values: np.ndarray, white: int, source: _Source) -> Mask:
    highest = values.max()
    if highest == 1 and source.is_lossy:
        raise SodlabError(
            f"{source.path} holds only 0 and 1, and lossy compression does not keep so faint a "
            "shape. Save the original mask as PNG."
        )
    if highest <= 1:
        return Mask(_white_where(values > 0), MaskForm.ZERO_ONE if highest else MaskForm.BLANK)
    levels = to_8_bits(values, white)
    between = (values > 0) & (values < white)
    if not between.any():
        return Mask(levels, MaskForm.BINARY)

    # Edges and noise also have values between black and white, but only labels fill regions.
    flat = _is_flat(values)
    labels = levels[between & flat]
    is_faint = levels.max() <= FOREGROUND_ABOVE
    form = MaskForm.GRADED if is_faint or _has_grades(labels) else MaskForm.SOFT
    if source.encoding == "graded":
        return Mask(levels, form)

    has_light_grey = bool((between & (levels > FOREGROUND_ABOVE)).any())
    if source.encoding == "ids":
        if source.is_lossy or (highest == white and has_light_grey and form is MaskForm.SOFT):
            raise UnclearMaskError(f"{source.path} has blurred edges, so its values are not ids.")
        return _from_ids(values, None if _are_spread_evenly(values, white) else white)
    shading = _shaded_share(levels, flat)
    if shading > 0.25:
        raise UnclearMaskError(f"{source.path} looks like a photograph or a map, not a mask.")
    is_white_on_noise = has_light_grey or (source.is_lossy and not is_faint)
    if not is_white_on_noise and (labels <= LARGEST_SMALL_ID).any():
        raise UnclearMaskError(
            f"{source.path} holds the values {some_of(np.unique(values).tolist(), limit=8)}, "
            "which may be class ids or faint grades of saliency."
        )
    # One value alone, or a few specks of ids, would pass as faint: the set has to decide.
    if is_faint:
        return Mask(levels, MaskForm.FAINT)
    return Mask(levels, MaskForm.SHADED if shading else form)


def _from_ids(ids: np.ndarray, void: int | None) -> Mask:
    """Take every id but 0 and `void`, with which VOC outlines objects."""
    if void is None or ids.max() < void:
        return Mask(_white_where(ids > 0), MaskForm.IDS)
    return Mask(_white_where((ids > 0) & (ids != void)), MaskForm.IDS_WITH_VOID)


def _from_palette(picture: Image.Image, encoding: MaskEncoding) -> Mask | None:
    """Read the indices as ids, unless the palette only saves space and the colours count."""
    palette = np.zeros((256, 3), np.uint8)
    stored = np.array(picture.getpalette() or [], np.uint8).reshape(-1, 3)
    palette[: len(stored)] = stored
    used = np.flatnonzero(picture.histogram())
    classes = palette[used[used > 0]]
    # VOC paints class 7, car, in the grey that is just too dark to count as foreground.
    is_voc = palette[:3].tolist() == _VOC_PALETTE_START
    only_zero_is_black = not palette[0].any() and classes.any(axis=1).all()
    ids = np.asarray(picture)
    # The shades along a smoothed edge have indices too, but fill no regions as classes do.
    flat_pixels = picture.histogram(Image.fromarray(_is_flat(ids)))
    most_fill_regions = 2 * np.count_nonzero(flat_pixels[1:]) > len(classes)
    is_painted = most_fill_regions and only_zero_is_black and not is_grey(classes)
    is_unpainted = len(used) > 1 and not palette[used].any() and not picture.has_transparency_data
    if not (is_voc or is_painted or is_unpainted or encoding == "ids"):
        return None
    has_void = tuple(palette[255]) == _VOC_VOID_COLOUR or len(classes) > 1
    return _from_ids(ids, 255 if has_void else None)


def _from_alpha(alpha: np.ndarray, source: _Source) -> Mask:
    levels, form = _from_grey(alpha, 255, source)
    return Mask(levels, form if form in (MaskForm.FAINT, MaskForm.BLANK) else MaskForm.ALPHA)


def _from_colours(colours: np.ndarray, source: _Source) -> Mask:
    """Take whatever is painted on black."""
    path, strength = source.path, strongest_channel(colours)
    strength[(colours == _VOC_VOID_COLOUR).all(axis=2)] = 0
    if _is_flat(strength, tolerance=2).mean() < 0.5:
        raise SodlabError(f"{path} looks like a photograph, not a mask. Check the masks' folder.")
    if strength.min() > _BLACK:
        raise SodlabError(
            f"{path} is coloured and has no black background. Save it white on black, or with a "
            "palette whose index 0 is the background, and set the mask encoding to ids."
        )
    if source.encoding == "ids" and not source.is_lossy:
        return Mask(_white_where(strength > 0), MaskForm.IDS)
    if strength.max() <= _BLACK:
        raise UnclearMaskError(f"{path} is nearly black, and its colours may be ids.")
    # Half way to the dimmest paint, so that blurred edges neither grow nor shrink the object.
    dimmest = strength[_is_flat(strength) & (strength > _BLACK)].min(initial=strength.max())
    return Mask(_white_where(strength > dimmest // 2), MaskForm.COLOURS)


def _shows_a_mask(colours: np.ndarray, alpha: np.ndarray) -> bool:
    """Say whether the visible part of a picture is itself white on black."""
    visible = strongest_channel(colours)[alpha > FOREGROUND_ABOVE]
    black, white = (visible <= _BLACK).sum(), (visible >= 255 - _BLACK).sum()
    return bool(black and white and black + white > 0.95 * visible.size)


def _are_spread_evenly(ids: np.ndarray, white: int) -> bool:
    """Spot ids that were stretched to be seen, as in 0, 85, 170, 255. White is then an object."""
    found = np.unique(ids[ids > 0])
    return bool(np.abs(found - np.linspace(0, white, len(found) + 1)[1:]).max() <= 1)


def _has_grades(labels: np.ndarray) -> bool:
    return bool(((labels > LARGEST_SMALL_ID) & (labels < 255 - LARGEST_SMALL_ID)).any())


def _shaded_share(levels: np.ndarray, flat: np.ndarray) -> float:
    """Return the share of pixels deep in changing greys, as maps have them and labels do not."""
    changing = (levels > _BLACK) & (levels < 255 - _BLACK) & ~flat
    window = np.ones((_WIDER_THAN_AN_EDGE,) * 2, np.uint8)
    return cv2.countNonZero(cv2.erode(changing.view(np.uint8), window)) / levels.size


def _is_flat(values: np.ndarray, tolerance: int = 0) -> np.ndarray:
    """Mark the pixels whose 3×3 neighbourhood has one value."""
    return cv2.morphologyEx(values, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) <= tolerance


def _white_where(foreground: np.ndarray) -> np.ndarray:
    return foreground.astype(np.uint8) * np.uint8(255)
