"""The settings that say how a set's masks are read, and the parsing of `mask_foreground`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from PIL import ImageColor
from pydantic import TypeAdapter, ValidationError

from sodlab.data.io.scales import IN_BYTES, Scale
from sodlab.errors import SodlabError

MaskEncoding = Literal["auto", "graded", "ids", "alpha"]
Colour = tuple[int, int, int]
MaskForeground = int | str | list[int | str | Colour]
"""`light`, `dark`, or the objects' values and colours, as in `[1, "5-9", "red", (0, 0, 255)]`."""
MaskOnes = Literal["ask", "objects", "empty"]
Label = int | range | Colour

_PLAIN_COLOURS = ("black", "white", "red", "lime", "blue", "yellow", "cyan", "magenta", "green")
_COLOUR_NAMES = {ImageColor.getrgb(name): name for name in _PLAIN_COLOURS}
_LONGEST_LIST = 8


@dataclass(frozen=True)
class MaskReading:
    """One way to read all the masks of a set. What is `None`, each file decides for itself.

    Attributes:
        encoding: The user's setting.
        foreground: The user's setting, with its colours as numbers.
        ones: What masks of 0 and 1 among brighter ones are; `None` leaves it to the encoding.
        scale: Of masks with more than 8 bits.
        white_is_void: Whether, among ids, white marks pixels without a label.
        one_is_white: Whether a mask of 0 and 1 shows an object, rather than the faintest grade.
    """

    encoding: MaskEncoding = "auto"
    foreground: Literal["light", "dark"] | tuple[Label, ...] | None = None
    ones: MaskOnes | None = None
    scale: Scale = IN_BYTES
    white_is_void: bool | None = None
    one_is_white: bool = True

    @classmethod
    def of(
        cls, encoding: MaskEncoding, foreground: MaskForeground | None, ones: MaskOnes | None = None
    ) -> "MaskReading":
        """Return the reading that the user's settings ask for."""
        if foreground is None or foreground in ("light", "dark"):
            return cls(encoding, foreground, ones)  # type: ignore[arg-type]
        items = foreground if isinstance(foreground, list | tuple) else _parse(str(foreground))
        labels = [_as_label(item) for item in items]
        if not labels or len(set(labels)) < len(labels):
            raise SodlabError(
                f"The mask foreground {foreground} must name each value or colour once. "
                "A colour has brackets of its own, as in [[255,0,0]]."
            )
        return cls(encoding, tuple(sorted(labels, key=repr)), ones)


def format_labels(labels: Iterable[Label]) -> str:
    """Write labels as the mask foreground takes them, in a way that needs no quotes for Hydra."""
    return f"[{','.join(map(_format_label, labels))}]"


def _format_label(label: Label) -> str:
    if isinstance(label, tuple):
        return _COLOUR_NAMES.get(label) or format_labels(label)
    return f"{label.start}-{label.stop - 1}" if isinstance(label, range) else str(label)


def all_but(values: Iterable[int], *left_out: int) -> str:
    """Write a mask foreground that takes all the other values, as ranges if they are many."""
    kept = sorted({*values} - {*left_out})
    if len(kept) <= _LONGEST_LIST:
        return format_labels(kept)
    gaps = sorted(value for value in {*left_out} if kept[0] < value < kept[-1])
    starts, stops = [kept[0], *(gap + 1 for gap in gaps)], [*gaps, kept[-1] + 1]
    return format_labels(filter(None, map(range, starts, stops)))


def _parse(text: str) -> list[int | str | Colour]:
    """Read the setting as a command line has it: `1,3-5` or `[red,#00ff00,[0,0,255]]`."""
    listed = text if text.startswith("[") else f"[{text}]"
    quoted = re.sub(r"""['"]?([#A-Za-z]\w*|\d+-\d+)['"]?""", r'"\1"', listed)
    try:
        return TypeAdapter(list[int | str | Colour]).validate_json(quoted)
    except ValidationError:
        raise SodlabError(
            f"The mask foreground '{text}' should be light, dark or a list of values or colours, "
            "such as [1,3], [1-254], [red] or [[255,0,0]]."
        ) from None


def _as_label(item: int | str | Colour) -> Label:
    if not isinstance(item, str):
        return item if isinstance(item, int) else (item[0], item[1], item[2])
    if ends := re.fullmatch(r"(\d{1,18})-(\d{1,18})", item):
        lowest, highest = sorted(map(int, ends.groups()))
        return range(lowest, highest + 1)
    try:
        red, green, blue = ImageColor.getrgb(item)[:3]
    except ValueError:
        raise SodlabError(
            f"The mask foreground '{item}' is no colour, nor light or dark. "
            "Write a colour as in [red] or [[255,0,0]]."
        ) from None
    return red, green, blue
