"""Reading a mask that has one value per pixel, as grades of saliency or as ids."""

from collections.abc import Iterable

import cv2
import numpy as np

from sodlab.data.io.masks.forms import (
    IDS_OR_GRADES,
    AmbiguousMaskError,
    Clues,
    Mask,
    MaskForm,
    by_threshold,
    some_values,
    white_where,
)
from sodlab.data.io.masks.reading import MaskReading
from sodlab.data.io.masks.regions import Regions
from sodlab.data.io.pixels import Picture, strongest_channel
from sodlab.data.io.scales import to_8_bits
from sodlab.errors import SodlabError, some_of
from sodlab.metrics.conventions import FOREGROUND_ABOVE, LARGEST_SMALL_ID, ROUNDING_SLACK

BLACK = 24
"""Compression noise on a black background stays below this level."""

# No soft edge in DUTS or PASCAL-S is this many pixels wide, even after heavy JPEG compression,
# and its darker half is narrower still. In a mask that is larger than theirs, edges grow with it.
_WIDER_THAN_AN_EDGE, _WIDER_THAN_HALF_AN_EDGE = 7, 5
_USUAL_SIDE = 400


def from_grey(values: np.ndarray, white: int, picture: Picture, reading: MaskReading) -> Mask:
    """Read (H, W) integers, of which `white` is the brightest possible."""
    regions, path = Regions(values), picture.source
    found = regions.values
    if found[0] < 0:
        raise AmbiguousMaskError(
            f"{path} holds values down to {found[0]}.",
            f"Name the objects' values, as in {{foreground}}[1-{white}].",
        )
    if found[-1] == 1 and picture.is_lossy:
        raise SodlabError(
            f"{path} holds only 0 and 1, and lossy compression does not keep so faint a "
            "shape. Save the original mask as PNG."
        )
    levels, greys = to_8_bits(values, white), found[(found > 0) & (found < white)]
    may_be_ids = len(greys) > 0 and reading.encoding != "graded"
    is_blurred = may_be_ids and (picture.is_lossy or _is_noise(found) or regions.is_blurred)
    if reading.encoding == "ids":
        has_soft_white = found[-1] == white and greys.max(initial=0) > white // 2
        if is_blurred and (picture.is_lossy or has_soft_white):
            dimmest = _soft_dim_object(levels, regions.flat) or 255
            raise AmbiguousMaskError(
                f"{path} has blurred edges, so its values are not ids.",
                by_threshold(dimmest * white // 255, white),
            )
        is_void = found[-1] == white and not is_spread_evenly(found, white)
        return from_ids(values, found, white, is_void, reading)
    if found[-1] == 1 and reading.one_is_white:
        return Mask(white_where(values > 0), MaskForm.ZERO_ONE)
    if found[-1] <= 1:
        return Mask(levels, MaskForm.BLANK)
    if not len(greys):
        return Mask(levels, MaskForm.BINARY, Clues(white=white))

    # Edges and noise also have values between black and white, but only labels fill regions.
    labels = to_8_bits(np.intersect1d(greys, regions.filling), white)
    is_faint = levels.max() <= FOREGROUND_ABOVE
    form = MaskForm.GRADED if is_faint or _has_grades(labels) else MaskForm.SOFT
    if reading.encoding == "graded":
        return Mask(levels, form)

    shading = _shaded_share(levels, regions.flat) if is_blurred else 0
    if shading > 0.25:
        raise AmbiguousMaskError(
            f"{path} looks like a photograph or a map, not a mask.",
            "Check that this is the masks' folder. If so, set {encoding}graded.",
        )
    if (labels <= LARGEST_SMALL_ID).any() and (is_faint or not is_blurred):
        if is_blurred:
            remedy = by_threshold(int(found[-1]), white)
        elif found[0]:
            remedy = f"Name the objects' values, as in {{foreground}}[{found[0]}]."
        else:
            remedy = f"{IDS_OR_GRADES}."
        raise AmbiguousMaskError(
            f"{path} holds the values {some_of(found.tolist(), limit=8)}, "
            "which may be class ids or faint grades of saliency.",
            remedy,
        )
    form = MaskForm.FAINT if is_faint else MaskForm.SHADED if shading else form
    if is_blurred:
        dim = _soft_dim_object(levels, regions.flat) or (int(levels.max()) if is_faint else None)
        return Mask(levels, form, Clues(white=white, is_blurred=True, dim_object=dim))
    objects = to_8_bits(np.intersect1d(found[1:], regions.standing_out), white)
    dim = min((int(level) for level in objects if level <= FOREGROUND_ABOVE), default=None)
    crisp_levels = some_values(np.unique(to_8_bits(found, white)))
    return Mask(levels, form, Clues(values=crisp_levels, white=white, dim_object=dim))


def from_ids(
    ids: np.ndarray, found: np.ndarray, white: int, looks_void: bool, reading: MaskReading
) -> Mask:
    """Read (H, W) ids as a mask. Background is 0, and white if that is void as in PASCAL VOC."""
    clues = Clues(values=some_values(found), white=white)
    if found[-1] == white:
        is_void = looks_void if reading.white_is_void is None else reading.white_is_void
        clues = clues._replace(white_is_void=bool(is_void))
        if is_void:
            return Mask(white_where((ids > 0) & (ids != white)), MaskForm.IDS_WITH_VOID, clues)
    return Mask(white_where(ids > 0), MaskForm.IDS, clues)


def is_spread_evenly(values: Iterable[int], white: int) -> bool:
    """Say whether rising ids were stretched to be visible, as in 0, 85, 170, 255."""
    ids = np.array([value for value in values if value])
    return bool(np.abs(ids - np.linspace(0, white, len(ids) + 1)[1:]).max() <= 1)


def _is_noise(found: np.ndarray) -> bool:
    """Spot the values of a mask that once was a JPEG file, which crowd at both ends."""
    is_at_an_end = (found <= BLACK) | (found >= 255 - BLACK)
    return bool(is_at_an_end.all()) and {1, 254, 255} <= {*found[:2], *found[-2:]}


def _has_grades(labels: np.ndarray) -> bool:
    return bool(((labels > LARGEST_SMALL_ID) & (labels < 255 - LARGEST_SMALL_ID)).any())


def _shaded_share(levels: np.ndarray, flat: np.ndarray) -> float:
    """Return the share of pixels deep in changing greys, as maps have them and labels do not."""
    changing = (levels > BLACK) & (levels < 255 - BLACK) & ~flat
    return np.count_nonzero(_deep_in(changing, _WIDER_THAN_AN_EDGE)) / levels.size


def _soft_dim_object(levels: np.ndarray, flat: np.ndarray) -> int | None:
    """Return the level of a blurred mask's dimmest region up to 128 that is no mere edge."""
    is_dim = (levels > BLACK) & (levels <= FOREGROUND_ABOVE)
    inside = _deep_in(is_dim, _WIDER_THAN_HALF_AN_EDGE)
    if not inside.any():
        return None
    even = levels[inside & flat]
    return int(even.min() if even.size else np.median(levels[inside]))


def _deep_in(region: np.ndarray, width: int) -> np.ndarray:
    """Erode a region, by a width that scales with the mask's size."""
    side = round(width * max(1, max(region.shape) / _USUAL_SIDE))
    window = np.ones((side, side), np.uint8)
    return cv2.erode(region.view(np.uint8), window).view(bool)


def as_integers(
    values: np.ndarray, white: int, picture: Picture, reading: MaskReading
) -> tuple[np.ndarray, int]:
    """Return grey values as integers, with the one that stands for white."""
    if values.dtype.kind != "f":
        return values, white
    if white > 1 or values.min() < -ROUNDING_SLACK:
        is_negative = values < -ROUNDING_SLACK
        integers = np.where(is_negative, np.floor(values), np.rint(values)).astype(int)
        return with_dimmest(integers, values > ROUNDING_SLACK, picture, reading), white
    return with_dimmest(to_8_bits(values, 1), values > ROUNDING_SLACK, picture, reading), 255


def with_dimmest(
    levels: np.ndarray, is_lit: np.ndarray, picture: Picture, reading: MaskReading
) -> np.ndarray:
    """Return the levels, with 1 for crisp objects that rounding to 8 bits has made black."""
    is_lost = is_lit & (levels == 0)
    if reading.encoding == "graded" or not is_lost.any() or not is_crisp(levels, picture):
        return levels
    return levels + is_lost


def without_equal_channels(values: np.ndarray) -> np.ndarray:
    """Return (H, W) values if all three channels are equal, and else the values as they are."""
    if values.ndim == 2:
        return values
    red, green, blue = np.moveaxis(values, 2, 0).copy()
    return red if np.array_equal(red, green) and np.array_equal(red, blue) else values


def holds_greys(palette: np.ndarray, used: np.ndarray) -> bool:
    """Say whether a palette only stores a grey picture's values, as every GIF file's must."""
    return bool((palette == palette[:, :1]).all()) and len(set(palette[used, 0])) == len(used)


def is_crisp(levels: np.ndarray, picture: Picture) -> bool:
    """Say whether levels are exact: not compressed with loss, and without soft edges."""
    strength = levels if levels.ndim == 2 else strongest_channel(levels)
    return not (picture.is_lossy or Regions(strength).is_blurred)
