"""A decoded mask: its levels, the form that it was stored in, and its evidence about its set."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from sodlab.data.io.masks.reading import Colour
from sodlab.data.io.scales import Scale
from sodlab.errors import SodlabError
from sodlab.metrics.conventions import FOREGROUND_ABOVE

_MOST_VALUES_KEPT = 256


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
    CHOSEN = "chosen values"


class Clues(NamedTuple):
    """The evidence from one mask by which its whole set's reading is chosen.

    Attributes:
        scale: The smallest that holds its values.
        values: Its ids, or its levels if they are crisp. Of very many, the lowest and highest.
        colours: Those that it shows, if its palette was read by index.
        named: The places, in the mask foreground, of the labels that it holds.
        white: The value that stands for white.
        white_is_void: What white was taken for, if it occurs and the set may decide otherwise.
        is_blurred: Whether it has soft edges or compression noise, and so holds no ids.
        dim_object: Its lowest level up to 128 that is more than the edge of a brighter one.
        in_alpha: Whether the alpha channel was read, if the colours would give another mask.
        first_colour: The colour of a palette's index 0, if that was taken for the background.
        black_index: Where a palette whose indices were named has black, if it shows it.
        is_revised: Whether sodlab 0.1 read this file otherwise, whatever its set.
    """

    scale: Scale = Scale()
    values: tuple[int, ...] = ()
    colours: tuple[Colour, ...] = ()
    named: tuple[int, ...] = ()
    white: int = 255
    white_is_void: bool | None = None
    is_blurred: bool = False
    dim_object: int | None = None
    in_alpha: bool | None = None
    first_colour: Colour | None = None
    black_index: int | None = None
    is_revised: bool = False


@dataclass(frozen=True)
class Mask:
    """(H, W) uint8 `levels`, foreground above 128, and what they were read from."""

    levels: np.ndarray
    form: MaskForm
    clues: Clues = Clues()  # noqa: RUF009

    def with_clues(self, **clues: object) -> "Mask":
        """Return the mask with these fields of its clues set."""
        return replace(self, clues=self.clues._replace(**clues))  # type: ignore[arg-type]

    def mark_revised(self, condition: object) -> "Mask":
        """Return the mask, marked if the condition holds as one that sodlab 0.1 read otherwise."""
        return self.with_clues(is_revised=self.clues.is_revised or bool(condition))


class AmbiguousMaskError(SodlabError):
    """A mask has several readings, and a setting has to decide.

    In its `remedy`, `{encoding}` and `{foreground}` stand for the way in which these are set.
    """

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(cause)
        self.remedy = remedy


IDS_OR_GRADES = (
    "Decide with {encoding}ids (every value but 0 is an object) or {encoding}graded "
    "(brightness is saliency)"
)


def by_threshold(dimmest: int, white: int) -> str:
    """Return the remedy for blurred masks, whose objects end half way to the dimmest one."""
    return (
        f"Set {{foreground}}[{dimmest // 2 + 1}-{white}] to take all that is so bright, or "
        "{encoding}graded if brightness is saliency."
    )


def some_values(found: np.ndarray) -> tuple[int, ...]:
    """Return rising values as a tuple; of more than 256, the lowest and the highest."""
    half = _MOST_VALUES_KEPT // 2
    return tuple(sorted({*map(int, found[:half]), *map(int, found[-half:])}))


def border_of(pixels: np.ndarray) -> np.ndarray:
    """Return a picture's outermost pixels."""
    return np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])


def border_share(levels: np.ndarray) -> float:
    """Return the share of a mask's outermost pixels that are foreground."""
    return float((border_of(levels) > FOREGROUND_ABOVE).mean())


def white_where(foreground: np.ndarray) -> np.ndarray:
    """Return the uint8 levels of a boolean mask."""
    return foreground.astype(np.uint8) * np.uint8(255)
