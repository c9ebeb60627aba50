"""Reading a mask, however it is stored, as 8-bit saliency. What is ambiguous is refused."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from sodlab.data.io.masks.forms import (
    AmbiguousMaskError,
    Clues,
    Mask,
    MaskForm,
    border_of,
    border_share,
    some_values,
    white_where,
)
from sodlab.data.io.masks.grey import BLACK, from_grey, from_ids
from sodlab.data.io.masks.reading import Colour, Label, MaskEncoding, MaskReading, format_labels
from sodlab.data.io.masks.regions import Regions
from sodlab.data.io.pictures import read_picture
from sodlab.data.io.pixels import Picture, as_colours, brightness, is_grey, strongest_channel
from sodlab.data.io.scales import to_8_bits
from sodlab.errors import SodlabError, some_of
from sodlab.metrics.conventions import FOREGROUND_ABOVE, LARGEST_SMALL_ID, ROUNDING_SLACK

_VOC_PALETTE_START = [[0, 0, 0], [128, 0, 0], [0, 128, 0]]
_VOC_VOID_COLOUR = (224, 224, 192)
_MOST_COLOURS_NAMED = 32


def read_mask(path: Path, reading: MaskReading | MaskEncoding = "auto") -> Mask:
    """Read a mask file. `docs/data.md` lists what each encoding makes of each form.

    Only a `MaskCensus` can tell whether the reading is safe for the file's set.
    """
    reading = MaskReading(reading) if isinstance(reading, str) else reading
    picture = read_picture(path)
    if reading.encoding == "alpha":
        if picture.alpha is None:
            raise AmbiguousMaskError(
                f"{path} has no alpha channel.", "Give it one, or set {encoding}auto."
            )
        picture = Picture(path, picture.alpha)
    elif picture.values.ndim == 2 and "transparency" in picture.info:
        picture = _without_grey_key(picture, reading)
    if isinstance(reading.foreground, tuple):
        mask = _from_labels(picture, reading.foreground, reading)
    elif reading.encoding == "alpha":
        mask = _from_alpha(picture.values, picture, reading)
    else:
        mask = _from_picture(picture, reading)
    levels = 255 - mask.levels if reading.foreground == "dark" else mask.levels
    mask = replace(mask, levels=np.require(levels, requirements=["C", "W"]))
    return mask.with_clues(scale=picture.scale).mark_revised(picture.is_revised)


def _without_grey_key(picture: Picture, reading: MaskReading) -> Picture:
    """Show a grey value that is marked as transparent, unless that may be the background."""
    is_open = reading.encoding == "auto" and not isinstance(reading.foreground, tuple)
    if is_open and picture.alpha is not None:
        hidden = picture.values[picture.alpha == 0]
        if hidden.any() and hidden.max() == picture.values.max():
            raise _two_shapes(picture)
    return replace(picture, alpha=None)


def _two_shapes(picture: Picture) -> AmbiguousMaskError:
    return AmbiguousMaskError(
        f"{picture.source} has one shape in its alpha channel, another in its colours.",
        "Set {encoding}alpha for what is opaque. For the colours, set {encoding}ids (all but "
        "black is an object) or {encoding}graded (brightness is saliency).",
    )


def _from_picture(picture: Picture, reading: MaskReading) -> Mask:
    if picture.zero_is_white:
        if reading.encoding == "auto" and not reading.foreground:
            raise AmbiguousMaskError(
                f"{picture.source} stores white as zero, so its ids are the inverse of its looks.",
                "Set {encoding}ids for the stored values, or {encoding}graded for the looks.",
            )
        shown = Picture(picture.source, picture.levels(reading.scale), is_lossy=picture.is_lossy)
        meant = replace(picture, zero_is_white=False) if reading.encoding == "ids" else shown
        is_deep = picture.values.dtype != np.uint8
        return _from_picture(meant, reading).mark_revised(is_deep == (meant is shown))
    if mask := _from_palette(picture, reading):
        return mask
    if (alpha := picture.drawn_alpha()) is not None:
        return _from_alpha_or_values(alpha, picture, reading)
    mask = _from_values(picture, reading)
    if picture.alpha is None or _is_alike(mask.levels, picture.alpha):
        return mask
    return mask.with_clues(in_alpha=False)


def _from_alpha_or_values(alpha: np.ndarray, picture: Picture, reading: MaskReading) -> Mask:
    """Read the alpha channel, unless what lies under it is another mask."""
    colours = as_colours(to_8_bits(picture.values, _white_of(picture, reading)))
    strength = strongest_channel(colours)
    visible = colours[alpha > FOREGROUND_ABOVE]
    is_white_on_black = _is_white_on_black(strongest_channel(visible))
    is_by_index = picture.indices is not None and np.array_equal(alpha > 0, picture.indices > 0)
    # Black strokes on transparent white, or white objects that were made transparent?
    is_inverse = visible.size and not visible.any() and strength.any() and not is_by_index
    if reading.encoding == "auto" and border_share(alpha) < 1 / 3:
        is_inverse = False
    # Ids keep their meaning if only the background is hidden.
    hides_zero = reading.encoding == "ids" and np.array_equal(alpha, white_where(strength > 0))
    has_labels = is_inverse or _are_labels(visible) or (hides_zero and is_grey(colours))
    if is_white_on_black or (has_labels and _is_crisp(colours, picture)):
        if reading.encoding == "auto":
            raise _two_shapes(picture)
        mask = _from_values(picture, reading).with_clues(in_alpha=None if hides_zero else False)
        return mask.mark_revised(not (is_white_on_black or np.array_equal(mask.levels, alpha)))
    mask = _from_alpha(alpha, picture, reading)
    return mask if _is_alike(alpha, strength) else mask.with_clues(in_alpha=True)


def _from_values(picture: Picture, reading: MaskReading) -> Mask:
    """Read the grey values or colours, whatever the alpha."""
    values, white = _without_equal_channels(picture.values), _white_of(picture, reading)
    if values.ndim == 2:
        mask = from_grey(*_as_integers(values, white, picture, reading), picture, reading)
    else:
        colours = to_8_bits(values, white)
        is_lit = strongest_channel(values) > 0
        if not is_grey(colours) or (reading.encoding == "ids" and _is_crisp(colours, picture)):
            mask = _from_colours(colours, is_lit, picture, reading)
        else:
            grey = _with_dimmest(brightness(colours), is_lit, picture, reading)
            mask = from_grey(grey, 255, picture, reading)
    is_deep_colour = picture.values.ndim == 3 and picture.values.dtype != np.uint8
    # Of such colours, sodlab 0.1 saw the upper byte.
    return mask.mark_revised(is_deep_colour and (picture.values % 257).any())


def _from_palette(picture: Picture, reading: MaskReading) -> Mask | None:
    """Read the indices as ids, unless the palette only saves space and the colours count."""
    if picture.indices is None or picture.palette is None:
        return None
    ids, palette, regions = picture.indices, picture.palette, Regions(picture.indices)
    used = regions.values
    classes = palette[used[used > 0]]
    # VOC paints class 7, car, in the grey that is just too dark to count as foreground.
    is_voc = palette[:3].tolist() == _VOC_PALETTE_START
    only_zero_is_black = not palette[0].any() and classes.any(axis=1).all()
    # The shades along a smoothed edge have indices too, but fill no regions as classes do.
    most_fill_regions = 2 * np.count_nonzero(regions.filling) > len(classes)
    is_painted = only_zero_is_black and len(classes) > 0 and not is_grey(classes)
    is_thin = is_painted and not most_fill_regions
    if is_thin:
        strengths = Regions(strongest_channel(picture.values))
        is_painted = np.isin(strengths.values[1:], strengths.standing_out).all()
    is_unpainted = len(used) > 1 and not palette[used].any() and picture.alpha is None
    if not (is_voc or is_painted or is_unpainted or reading.encoding == "ids"):
        return None

    if tuple(palette[255]) == _VOC_VOID_COLOUR:
        mask = from_ids(ids, used, 255, True, replace(reading, white_is_void=True))
        mask = mask.with_clues(values=(), white_is_void=None)
    else:
        mask = from_ids(ids, used, 255, len(classes) > 1, reading)
    if is_thin and not (is_voc or reading.encoding == "ids"):
        # sodlab 0.1 took such a file's colours, and of them the brighter half.
        strength = strongest_channel(picture.values)
        mask = mask.mark_revised((white_where(strength > strength.max() // 2) != mask.levels).any())
    shown = palette[used, 0]
    # Nobody paints classes in the darkest greys.
    has_small_ids = ((shown > 0) & (shown <= LARGEST_SMALL_ID)).any()
    if _holds_greys(palette, used) and (only_zero_is_black or has_small_ids):
        by_value = from_grey(picture.values[..., 0], 255, picture, reading)
        mask = by_value.mark_revised(not np.array_equal(by_value.levels, mask.levels))
        return mask.with_clues(first_colour=(0, 0, 0), colours=_distinct(palette[used]))
    return mask.with_clues(
        first_colour=tuple(palette[0].tolist()), colours=_distinct(palette[used])
    )


def _from_alpha(alpha: np.ndarray, picture: Picture, reading: MaskReading) -> Mask:
    if reading.encoding == "alpha":
        reading = replace(reading, encoding="graded")
    mask = from_grey(alpha, 255, picture, reading)
    is_white = mask.form in (MaskForm.BINARY, MaskForm.SOFT)
    return replace(mask, form=MaskForm.ALPHA) if is_white else mask


def _from_colours(
    colours: np.ndarray, is_lit: np.ndarray, picture: Picture, reading: MaskReading
) -> Mask:
    """Take whatever is painted on black."""
    if reading.foreground == "dark" and _is_on_white(colours):
        inverse, on_black = 255 - colours, replace(reading, foreground=None)
        mask = _from_colours(inverse, inverse.any(axis=2), picture, on_black)
        return replace(mask, levels=255 - mask.levels)  # which `dark` inverts again
    path, strength = picture.source, strongest_channel(colours)
    is_void = (colours == _VOC_VOID_COLOUR).all(axis=2)
    strength[is_void] = 0
    regions = Regions(strength)
    is_crisp = not (picture.is_lossy or regions.is_blurred)
    steepness = cv2.morphologyEx(strength, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    if not is_crisp and (steepness <= 2).mean() < 0.5:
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
    is_ambiguous = is_crisp and reading.encoding == "auto" and not is_painted.all()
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
    if not is_crisp:
        return Mask(white_where(foreground), MaskForm.COLOURS)
    # Thin objects fill no region, but unlike edges they stand out.
    thin = np.isin(strength, regions.standing_out[regions.standing_out > BLACK]) & ~foreground
    return Mask(white_where(foreground | thin), MaskForm.COLOURS).mark_revised(thin.any())


def _is_on_white(colours: np.ndarray) -> bool:
    return bool((border_of(colours).min(axis=1) >= 255 - BLACK).mean() > 0.5)


def _remedy_for_colours(colours: np.ndarray, picture: Picture) -> str:
    """Say how to read colours that are not painted on black."""
    remedies = ["Set {foreground}dark to take all but white."] if _is_on_white(colours) else []
    if (
        _has_exact_colours(colours, picture)
        and len(found := _distinct(colours)) <= _MOST_COLOURS_NAMED
    ):
        on_border, counts = np.unique(border_of(colours), axis=0, return_counts=True)
        background = tuple(on_border[counts.argmax()].tolist())
        objects = [colour for colour in found if colour != background] or found
        remedies.append(
            "To choose colours, name those of all the masks' objects. "
            f"For this mask alone that is {{foreground}}{format_labels(objects)}."
        )
    return " ".join(remedies) or "Save exact labels as PNG, on black."


def _distinct(colours: np.ndarray) -> tuple[Colour, ...]:
    codes = np.unique(colours.reshape(-1, 3) @ np.array([2**16, 2**8, 1])).tolist()
    return tuple((code >> 16, code >> 8 & 255, code & 255) for code in codes)


def _from_labels(picture: Picture, labels: tuple[Label, ...], reading: MaskReading) -> Mask:
    """Take the pixels that have one of these values or colours."""
    values, path = _without_equal_channels(picture.values), picture.source
    white = _white_of(picture, reading)
    colours = as_colours(to_8_bits(values, white))
    colours = 255 - colours if picture.zero_is_white else colours
    has_numbers = not all(isinstance(label, tuple) for label in labels)
    clues = Clues()
    if picture.indices is not None and picture.palette is not None:
        palette, used = picture.palette, np.unique(picture.indices)
        values = values if _holds_greys(palette, used) else picture.indices
        if has_numbers and values is picture.indices:
            clues = Clues(first_colour=tuple(palette[0].tolist()), colours=_distinct(palette[used]))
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
            f"It has {some_of([format_labels([colour]) for colour in _distinct(colours)], 8)}.",
        )
    integers, white = _as_integers(values, white, picture, reading)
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


def _is_threshold(label: Label, values: np.ndarray) -> bool:
    """Say whether a label takes one side of a blurred edge, and not a band within it."""
    return isinstance(label, range) and (label.stop > values.max() or label.start <= values.min())


def _white_of(picture: Picture, reading: MaskReading) -> int:
    return reading.scale.white_of(picture.values, picture.source)


def _as_integers(
    values: np.ndarray, white: int, picture: Picture, reading: MaskReading
) -> tuple[np.ndarray, int]:
    """Return grey values as integers, with the one that stands for white."""
    if values.dtype.kind != "f":
        return values, white
    if white > 1 or values.min() < -ROUNDING_SLACK:
        is_negative = values < -ROUNDING_SLACK
        integers = np.where(is_negative, np.floor(values), np.rint(values)).astype(int)
        return _with_dimmest(integers, values > ROUNDING_SLACK, picture, reading), white
    return _with_dimmest(to_8_bits(values, 1), values > ROUNDING_SLACK, picture, reading), 255


def _with_dimmest(
    levels: np.ndarray, is_lit: np.ndarray, picture: Picture, reading: MaskReading
) -> np.ndarray:
    """Give the level 1 to the crisp objects that rounding has made black."""
    is_lost = is_lit & (levels == 0)
    if reading.encoding == "graded" or not is_lost.any() or not _is_crisp(levels, picture):
        return levels
    return levels + is_lost


def _without_equal_channels(values: np.ndarray) -> np.ndarray:
    if values.ndim == 2:
        return values
    red, green, blue = np.moveaxis(values, 2, 0).copy()
    return red if np.array_equal(red, green) and np.array_equal(red, blue) else values


def _holds_greys(palette: np.ndarray, used: np.ndarray) -> bool:
    """Say whether a palette only stores a grey picture's values, as every GIF file's must."""
    return bool((palette == palette[:, :1]).all()) and len(set(palette[used, 0])) == len(used)


def _is_crisp(levels: np.ndarray, picture: Picture) -> bool:
    strength = levels if levels.ndim == 2 else strongest_channel(levels)
    return not (picture.is_lossy or Regions(strength).is_blurred)


def _has_exact_colours(colours: np.ndarray, picture: Picture) -> bool:
    """Say whether no edge is blurred, be it towards black or towards white."""
    return _is_crisp(colours, picture) and _is_crisp(255 - colours, picture)


def _is_alike(levels: np.ndarray, others: np.ndarray) -> bool:
    return np.array_equal(levels > FOREGROUND_ABOVE, others > FOREGROUND_ABOVE)


def _is_white_on_black(strengths: np.ndarray) -> bool:
    black, white = (strengths <= BLACK).sum(), (strengths >= 255 - BLACK).sum()
    return bool(black and white and black + white > 0.95 * strengths.size)


def _are_labels(colours: np.ndarray) -> bool:
    """Say whether (N, 3) colours are several greys, or black and others."""
    strengths = strongest_channel(colours)
    if not len(strengths) or strengths.min() == strengths.max():
        return False
    return bool(strengths.min() == 0) or is_grey(colours)
