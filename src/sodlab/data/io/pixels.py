"""A decoded picture, and the photograph or the saliency map that it shows."""

import io
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from PIL import Image, ImageCms

from sodlab.data.io.scales import IN_BYTES, Scale, to_8_bits
from sodlab.errors import SodlabError
from sodlab.metrics.conventions import ROUNDING_SLACK

# How far lossy compression drives the channels of a grey picture apart.
_GREY_SPREAD = 24
# What is lighter than this on average would vanish on white.
_NEARLY_WHITE = 230


@dataclass(frozen=True)
class Picture:
    """A decoded picture at its full bit depth, with its EXIF orientation applied.

    Attributes:
        source: What messages call it.
        values: (H, W) grey or (H, W, 3) RGB, of the stored type. A palette's colours are filled in.
        alpha: (H, W) uint8, if the file has transparency of any kind.
        indices: (H, W) uint8, if it has a palette.
        palette: (256, 3) uint8, likewise.
        inks: (H, W, 4) uint8, if it is CMYK. Its `values` then take no account of its profile.
        is_bilevel: Whether it stores one bit per pixel, which `values` has as 0 and 255.
        zero_is_white: Whether viewers show the values inverted, as a TIFF file can ask.
        is_lossy: Whether compression may have changed the values.
        was_turned: Whether its EXIF tag has turned or mirrored it.
        is_revised: Whether sodlab 0.1 decoded other values, which changes its set's fingerprint.
        info: What else the file says, under Pillow's names.
    """

    source: object
    values: np.ndarray
    alpha: np.ndarray | None = None
    indices: np.ndarray | None = None
    palette: np.ndarray | None = None
    inks: np.ndarray | None = None
    is_bilevel: bool = False
    zero_is_white: bool = False
    is_lossy: bool = False
    was_turned: bool = False
    is_revised: bool = False
    info: Mapping[Any, Any] = field(default_factory=dict)

    @property
    def scale(self) -> Scale:
        """The smallest scale that holds its values."""
        return Scale.of(self.values, self.source)

    @property
    def scale_as_map(self) -> Scale:
        """The scale of a saliency map: 16 bits always count, as an empty scene's map is faint."""
        return Scale(integers=65535) if self.values.dtype == np.uint16 else self.scale

    @property
    def is_see_through(self) -> bool:
        return self.alpha is not None and bool(self.alpha.min() < 255)

    def white_on(self, scale: Scale) -> int:
        """Return the value that stands for white in this picture, on a set's scale."""
        return scale.white_of(self.values, self.source)

    def levels(self, scale: Scale) -> np.ndarray:
        """Return the (H, W) or (H, W, 3) uint8 levels, whatever the alpha."""
        values, white = self.values, self.white_on(scale)
        if values.dtype != np.uint8:
            lowest, highest = values.min(), values.max()
            if not lowest >= -ROUNDING_SLACK:
                raise SodlabError(
                    f"{self.source} holds values from {lowest:g} to {highest:g}. "
                    "Save it with 8 or 16 bits."
                )
            if highest > white and (values > white + ROUNDING_SLACK).mean() > 0.5:
                raise SodlabError(
                    f"{self.source} holds values up to {highest:g}, but white is {white} in the "
                    "model's training set, or in the other files. Scale it so, or save it with "
                    "8 bits."
                )
        levels = to_8_bits(values, white)
        return 255 - levels if self.zero_is_white else levels

    def colours(self, scale: Scale) -> np.ndarray:
        """Return (H, W, 3) uint8 RGB, whatever the alpha."""
        if self.inks is not None:
            inks = Image.frombytes("CMYK", self.inks.shape[1::-1], self.inks.tobytes())
            if converted := in_srgb(inks, self.info.get("icc_profile")):
                return np.asarray(converted)
        return as_colours(self.levels(scale))

    def as_image(self, scale: Scale) -> np.ndarray:
        """Return what a viewer shows, as (H, W, 3) uint8 RGB. Transparency becomes white.

        It becomes black around what is itself nearly white.
        """
        colours = self.colours(scale)
        if self.alpha is None or not self.is_see_through:
            return colours
        shown, alpha = Image.fromarray(colours), Image.fromarray(self.alpha)
        counts = shown.convert("L").histogram(alpha)
        is_light = np.dot(counts, range(256)) > _NEARLY_WHITE * sum(counts)
        backdrop = Image.new("RGB", shown.size, "black" if is_light else "white")
        return np.asarray(Image.composite(shown, backdrop, alpha))

    def as_map(self, scale: Scale = IN_BYTES) -> np.ndarray:
        """Return the (H, W) uint8 saliency."""
        if self.zero_is_white:
            raise SodlabError(
                f"{self.source} stores white as zero, so its values are the inverse of its looks. "
                "Save the map as PNG."
            )
        if self.values.dtype == np.uint16:
            scale = self.scale_as_map
        elif self.white_on(scale) > 65535:
            raise SodlabError(f"{self.source} holds values above 65535. Save it with 8 or 16 bits.")
        levels, alpha = self.levels(scale), self.drawn_alpha()
        if alpha is not None and is_plain(levels):
            return np.array(alpha)
        if alpha is not None or (levels.ndim == 3 and not is_grey(levels)):
            raise SodlabError(
                f"{self.source} is in colour or partly transparent, so its saliency is unclear. "
                "Score the grey map, not a heat map, overlay or cut-out."
            )
        return np.array(brightness(levels))

    def drawn_alpha(self) -> np.ndarray | None:
        """Return the alpha, if it draws a shape or hides a picture that has none."""
        if self.alpha is None:
            return None
        lowest, highest = self.alpha.min(), self.alpha.max()
        # Some programs write an alpha of 0 under a picture that is meant to be seen.
        nothing_drawn = highest == 0 and is_plain(self.values)
        return self.alpha if (lowest <= 128 and lowest < highest) or nothing_drawn else None


def in_srgb(picture: Image.Image, profile: bytes | None) -> Image.Image | None:
    """Convert a picture from its ICC profile; `None` if that is missing, damaged or unfit."""
    if not profile:
        return None
    try:
        srgb = ImageCms.createProfile("sRGB")
        return ImageCms.profileToProfile(picture, io.BytesIO(profile), srgb, outputMode="RGB")
    except ImageCms.PyCMSError:
        return None


def as_colours(levels: np.ndarray) -> np.ndarray:
    """Return grey or RGB uint8 levels as (H, W, 3)."""
    return levels if levels.ndim == 3 else np.dstack([levels] * 3)


def is_plain(values: np.ndarray) -> bool:
    """Say whether all pixels have one colour."""
    return bool((values == values[0, 0]).all())


def strongest_channel(colours: np.ndarray) -> np.ndarray:
    """Return the largest of each pixel's three values; much faster than `max` over that axis."""
    return np.maximum(np.maximum(colours[..., 0], colours[..., 1]), colours[..., 2])


def is_grey(colours: np.ndarray) -> bool:
    """Say whether (..., 3) uint8 colours are grey, but for compression noise."""
    strongest = strongest_channel(colours)
    spread = strongest - (255 - strongest_channel(255 - colours))
    return bool(spread.max() <= min(_GREY_SPREAD, strongest.max() // 4))


def brightness(levels: np.ndarray) -> np.ndarray:
    """Return the (H, W) luma of grey or RGB uint8 levels."""
    return levels if levels.ndim == 2 else np.asarray(Image.fromarray(levels).convert("L"))
