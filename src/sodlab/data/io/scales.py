"""Scaling pictures of more than 8 bits to uint8, by one white level for a whole set."""

from collections.abc import Iterable
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field, TypeAdapter, ValidationError

from sodlab.errors import SodlabError
from sodlab.metrics.conventions import ROUNDING_SLACK

White = Annotated[int, Field(gt=0)]


class Scale(NamedTuple):
    """The values that stand for white. Where one is `None`, each picture's own bits decide.

    Attributes:
        integers: In files of 16-, 32- or 64-bit integers.
        floats: In files of floats.
        in_bytes: Whether a picture's own bits are counted in whole bytes, which gives 255 or
            65,535. Masks and maps are, since a dim one must stay dim.
    """

    integers: White | None = None
    floats: White | None = None
    in_bytes: bool = False

    @classmethod
    def of(cls, values: np.ndarray, source: object) -> "Scale":
        """Return the smallest scale that holds a picture's values. Messages call it `source`."""
        if values.dtype == np.uint8:
            return cls()
        highest = values.max()
        if not np.isfinite(highest):
            raise SodlabError(f"{source} holds the value {highest}. Save it with 8 or 16 bits.")
        if highest <= 0:
            return cls()
        white = white_holding(float(highest))
        if values.dtype.kind != "f":
            return cls(integers=white)
        if highest <= 1 + ROUNDING_SLACK:
            return cls(floats=1)
        # Bicubic resizing overshoots. Taken for levels, such a map would round to 0 and 1.
        if highest <= 128 and (values % 1).any():
            raise SodlabError(
                f"{source} holds fractions up to {highest:g}, so white may be 1 or 255. "
                "Clip it to [0, 1], or save it with 8 bits."
            )
        return cls(floats=white)

    @classmethod
    def from_stored(cls, stored: object) -> "Scale":
        """Read a checkpoint's scale. One without it was trained on whole bytes."""
        try:
            return IN_BYTES if stored is None else TypeAdapter(cls).validate_python(stored)
        except ValidationError:
            raise SodlabError(f"Its image scale, {stored!r:.80}, is damaged.") from None

    def completed_by(self, scales: Iterable["Scale"]) -> "Scale":
        """Fill in what this scale leaves open, with the smallest white that holds all `scales`."""
        distinct = set(scales)
        return self._replace(
            integers=self.integers or self._holding(scale.integers for scale in distinct),
            floats=self.floats or self._holding(scale.floats for scale in distinct),
        )

    def unify(self, scales: Iterable["Scale"]) -> "Scale":
        """Return a scale that gives pictures of these `scales` one white: this one, if it does."""
        distinct = set(scales)
        whole, alone = self.completed_by(distinct), [self.completed_by([own]) for own in distinct]
        agree = all(scale.completed_by([whole]) == whole for scale in alone)
        return self if agree else whole

    def white_of(self, values: np.ndarray, source: object) -> int:
        """Return the value that stands for white among a picture's values."""
        if values.dtype == np.uint8:
            return 255
        kind = "floats" if values.dtype.kind == "f" else "integers"
        scale = self if getattr(self, kind) else self.completed_by([Scale.of(values, source)])
        return getattr(scale, kind) or 255

    def _holding(self, whites: Iterable[int | None]) -> int | None:
        white = max(filter(None, whites), default=None)
        if white and white > 1 and self.in_bytes:
            return 256 ** -(-white.bit_length() // 8) - 1
        return white


IN_BYTES = Scale(in_bytes=True)


def white_holding(value: float) -> int:
    """Return the smallest 2ⁿ − 1 that holds a value, and at least 255."""
    return max(2 ** round(value).bit_length() - 1, 255)


def to_8_bits(values: np.ndarray, white: int) -> np.ndarray:
    """Round values in 0..white to uint8. Those beyond are clipped."""
    if values.dtype == np.uint8:
        return values
    levels = values.astype(np.float32)
    if white != 65535:
        levels *= 255 / white
    elif values.ndim == 3:
        levels //= 256  # the upper byte, which is what Pillow shows of such colours
    else:
        levels /= 257
    return np.rint(levels, out=levels).clip(0, 255, out=levels).astype(np.uint8)
