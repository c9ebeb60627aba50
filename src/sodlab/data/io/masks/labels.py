"""Reading label maps: objects painted in colours, or the values that the user names."""

from dataclasses import replace

import cv2
import numpy as np

from sodlab.data.io.masks import grey
from sodlab.data.io.masks.forms import (
    AmbiguousMaskError,
    Clues,
    Mask,
    MaskForm,
    border_of,
    some_values,
    white_where,
)
from sodlab.data.io.masks.grey import BLACK
from sodlab.data.io.masks.reading import Colour, Label, MaskReading, format_labels
from sodlab.data.io.masks.regions import Regions
from sodlab.data.io.pixels import Picture, as_colours, brightness, is_grey, strongest_channel
from sodlab.data.io.scales import to_8_bits
from sodlab.errors import SodlabError, some_of

VOC_VOID_COLOUR = (224, 224, 192)
_MOST_COLOURS_NAMED = 32


def from_colours(
    colours: np.ndarray, is_lit: np.ndarray, picture: Picture, reading: MaskReading
) -> Mask:
    """Read (H, W, 3) uint8 colours as a mask whose foreground is all that is not black."""
    if reading.foreground == "dark" and _is_on_white(colours):
        inverse, on_black = 255 - colours, replace(reading, foreground=None)
        mask = from_colours(inverse, inverse.any(axis=2), picture, on_black)
        return replace(mask, levels=255 - mask.levels)  # which `dark` inverts again
    path, strength = picture.source, strongest_channel(colours)
    is_void = (colours == VOC_VOID_COLOUR).all(axis=2)
    strength[is_void] = 0
    regions = Regions(strength)
    is_sharp = not (picture.is_lossy or regions.is_blurred)
    steepness = cv2.morphologyEx(strength, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    if not is_sharp and (steepness <= 2).mean() < 0.5:
        raise SodlabError(f"{path} looks like a photograph, not a mask. Check the masks' folder.")
    if regions.values[0] > BLACK:
        raise AmbiguousMaskError(
            f"{path} is coloured and has no black background.",
            _remedy_for_colours(colours, picture),
        )
    is_painted = is_lit & ~is_void
    if reading.encoding == "ids" and not picture.is_lossy:
        return Mask(white_where(is_painted), MaskForm.COLOURS)
    is_nearly_black = is_painted & (strength <= BLACK)
    is_ambiguous = is_sharp and reading.encoding == "auto" and not is_painted.all()
    if (is_ambiguous or regions.values[-1] <= BLACK) and is_nearly_black.any():
        remedy = (
            "Save the original mask as PNG." if picture.is_lossy else "If so, set {encoding}ids."
        )
        if regions.values[-1] > BLACK:
            remedy += " If they are noise, set {encoding}graded."
        raise AmbiguousMaskError(
            f"{path} has colours so near its background's that they may be ids.", remedy
        )
    # Half way to the dimmest paint, so that blurred edges neither grow nor shrink the object.
    dimmest = regions.filling[regions.filling > BLACK].min(initial=regions.values[-1])
    foreground = strength > dimmest // 2
    if not is_sharp:
        return Mask(white_where(foreground), MaskForm.COLOURS)
    # Thin objects fill no region, but unlike edges they stand out.
    thin = np.isin(strength, regions.standing_out[regions.standing_out > BLACK]) & ~foreground
    return Mask(white_where(foreground | thin), MaskForm.COLOURS).mark_revised(thin.any())


def from_labels(picture: Picture, labels: tuple[Label, ...], reading: MaskReading) -> Mask:
    """Read a picture as a mask whose foreground has one of these values or colours."""
    values, path = grey.without_equal_channels(picture.values), picture.source
    white = picture.white_on(reading.scale)
    colours = as_colours(to_8_bits(values, white))
    colours = 255 - colours if picture.zero_is_white else colours
    has_numbers = not all(isinstance(label, tuple) for label in labels)
    clues = Clues()
    if picture.indices is not None and picture.palette is not None:
        palette, used = picture.palette, np.unique(picture.indices)
        values = values if grey.holds_greys(palette, used) else picture.indices
        if has_numbers and values is picture.indices:
            clues = Clues(first_colour=tuple(palette[0].tolist()), colours=distinct(palette[used]))
            black = used[~palette[used].any(axis=1)]
            clues = clues._replace(black_index=int(black[0]) if len(black) else None)
    is_exact = values is picture.indices or _has_exact_colours(colours, picture)
    if values.ndim == 3 and not is_exact and is_grey(colours):
        values, white = brightness(colours), 255
    if values.ndim == 3 and not is_exact:
        raise AmbiguousMaskError(
            f"{path} has blurred edges or is compressed with loss, so no list finds its objects.",
            "Set {foreground}light if they lie on black, or {foreground}dark if on white.",
        )
    if has_numbers and values.ndim == 3:
        raise AmbiguousMaskError(
            f"{path} is in colour, so name colours as the mask foreground.",
            f"It has {some_of([format_labels([colour]) for colour in distinct(colours)], 8)}.",
        )
    integers, white = grey.as_integers(values, white, picture, reading)
    if not (is_exact or all(_is_threshold(label, integers) for label in labels)):
        dimmest = min([integers.max(), *(n for n in labels if isinstance(n, int) and n > BLACK)])
        raise AmbiguousMaskError(
            f"{path} has blurred edges or is compressed with loss, so single values do not find "
            "its objects.",
            f"Name all from a threshold up, as in {{foreground}}[{dimmest // 2 + 1}-{white}].",
        )

    def pixels_of(label: Label) -> np.ndarray:
        if isinstance(label, tuple):
            return (colours == label).all(axis=2)
        if picture.is_bilevel and (1 in label if isinstance(label, range) else label == 1):
            return values > 0
        if isinstance(label, range):
            return (integers >= label.start) & (integers < label.stop)
        return values == label

    foreground, named = np.zeros(values.shape[:2], bool), []
    for place, pixels in enumerate(map(pixels_of, labels)):
        foreground |= pixels
        named += [place] if pixels.any() else []
    found = some_values(np.unique(values)) if values.ndim == 2 else ()
    clues = clues._replace(values=found, named=tuple(named))
    return Mask(white_where(foreground), MaskForm.CHOSEN, clues)


def distinct(colours: np.ndarray) -> tuple[Colour, ...]:
    """Return the distinct colours among (..., 3) uint8, in order."""
    codes = np.unique(colours.reshape(-1, 3) @ np.array([2**16, 2**8, 1])).tolist()
    return tuple((code >> 16, code >> 8 & 255, code & 255) for code in codes)


def _is_on_white(colours: np.ndarray) -> bool:
    return bool((border_of(colours).min(axis=1) >= 255 - BLACK).mean() > 0.5)


def _remedy_for_colours(colours: np.ndarray, picture: Picture) -> str:
    """Say how to read colours that are not painted on black."""
    remedies = ["Set {foreground}dark to take all but white."] if _is_on_white(colours) else []
    found = distinct(colours) if _has_exact_colours(colours, picture) else ()
    if 0 < len(found) <= _MOST_COLOURS_NAMED:
        on_border, counts = np.unique(border_of(colours), axis=0, return_counts=True)
        background = tuple(on_border[counts.argmax()].tolist())
        objects = [colour for colour in found if colour != background] or found
        remedies.append(
            "To choose colours, name those of all the masks' objects. "
            f"For this mask alone that is {{foreground}}{format_labels(objects)}."
        )
    return " ".join(remedies) or "Save exact labels as PNG, on black."


def _is_threshold(label: Label, values: np.ndarray) -> bool:
    """Say whether a label takes one side of a blurred edge, and not a band within it."""
    return isinstance(label, range) and (label.stop > values.max() or label.start <= values.min())


def _has_exact_colours(colours: np.ndarray, picture: Picture) -> bool:
    """Say whether no edge is blurred, be it towards black or towards white."""
    return grey.is_crisp(colours, picture) and grey.is_crisp(255 - colours, picture)
