"""Reading a mask, however it is stored, as 8-bit saliency. What is ambiguous is refused."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from sodlab.data.io.masks import grey
from sodlab.data.io.masks.forms import AmbiguousMaskError, Mask, MaskForm, border_share, white_where
from sodlab.data.io.masks.grey import BLACK
from sodlab.data.io.masks.labels import VOC_VOID_COLOUR, distinct, from_colours, from_labels
from sodlab.data.io.masks.reading import MaskEncoding, MaskReading
from sodlab.data.io.masks.regions import Regions
from sodlab.data.io.pictures import read_picture
from sodlab.data.io.pixels import Picture, as_colours, brightness, is_grey, strongest_channel
from sodlab.data.io.scales import to_8_bits
from sodlab.metrics.conventions import FOREGROUND_ABOVE, LARGEST_SMALL_ID

_VOC_PALETTE_START = [[0, 0, 0], [128, 0, 0], [0, 128, 0]]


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
        mask = from_labels(picture, reading.foreground, reading)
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
    colours = as_colours(to_8_bits(picture.values, picture.white_on(reading.scale)))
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
    if is_white_on_black or (has_labels and grey.is_crisp(colours, picture)):
        if reading.encoding == "auto":
            raise _two_shapes(picture)
        mask = _from_values(picture, reading).with_clues(in_alpha=None if hides_zero else False)
        return mask.mark_revised(not (is_white_on_black or np.array_equal(mask.levels, alpha)))
    mask = _from_alpha(alpha, picture, reading)
    return mask if _is_alike(alpha, strength) else mask.with_clues(in_alpha=True)


def _from_values(picture: Picture, reading: MaskReading) -> Mask:
    """Read the grey values or colours, whatever the alpha."""
    values, white = grey.without_equal_channels(picture.values), picture.white_on(reading.scale)
    if values.ndim == 2:
        mask = grey.from_grey(*grey.as_integers(values, white, picture, reading), picture, reading)
    else:
        colours = to_8_bits(values, white)
        is_lit = strongest_channel(values) > 0
        if not is_grey(colours) or (reading.encoding == "ids" and grey.is_crisp(colours, picture)):
            mask = from_colours(colours, is_lit, picture, reading)
        else:
            levels = grey.with_dimmest(brightness(colours), is_lit, picture, reading)
            mask = grey.from_grey(levels, 255, picture, reading)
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

    if tuple(palette[255]) == VOC_VOID_COLOUR:
        mask = grey.from_ids(ids, used, 255, True, replace(reading, white_is_void=True))
        mask = mask.with_clues(values=(), white_is_void=None)
    else:
        mask = grey.from_ids(ids, used, 255, len(classes) > 1, reading)
    if is_thin and not (is_voc or reading.encoding == "ids"):
        # sodlab 0.1 took such a file's colours, and of them the brighter half.
        strength = strongest_channel(picture.values)
        mask = mask.mark_revised((white_where(strength > strength.max() // 2) != mask.levels).any())
    shown, first_colour = palette[used, 0], tuple(palette[0].tolist())
    # Nobody paints classes in the darkest greys.
    has_small_ids = ((shown > 0) & (shown <= LARGEST_SMALL_ID)).any()
    if grey.holds_greys(palette, used) and (only_zero_is_black or has_small_ids):
        by_value = grey.from_grey(picture.values[..., 0], 255, picture, reading)
        mask, first_colour = by_value.mark_revised((by_value.levels != mask.levels).any()), (0,) * 3
    return mask.with_clues(first_colour=first_colour, colours=distinct(palette[used]))


def _from_alpha(alpha: np.ndarray, picture: Picture, reading: MaskReading) -> Mask:
    if reading.encoding == "alpha":
        reading = replace(reading, encoding="graded")
    mask = grey.from_grey(alpha, 255, picture, reading)
    is_white = mask.form in (MaskForm.BINARY, MaskForm.SOFT)
    return replace(mask, form=MaskForm.ALPHA) if is_white else mask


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
