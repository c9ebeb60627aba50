"""Collecting the statistics of a set's masks, to find the one reading that suits them all."""

import zlib
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sodlab.data.io.masks.decoding import read_mask
from sodlab.data.io.masks.forms import AmbiguousMaskError, Clues, MaskForm, border_share
from sodlab.data.io.masks.grey import is_spread_evenly
from sodlab.data.io.masks.reading import MaskReading
from sodlab.metrics.conventions import FOREGROUND_ABOVE, LARGEST_SMALL_ID

READ_AS_IDS = (MaskForm.IDS, MaskForm.IDS_WITH_VOID)
READ_AS_LEVELS = (
    *(MaskForm.BINARY, MaskForm.SOFT, MaskForm.GRADED),
    *(MaskForm.FAINT, MaskForm.SHADED, MaskForm.ALPHA),
)


class MaskStats(NamedTuple):
    """The statistics of one mask. One that `is_framed` has foreground along its border."""

    form: MaskForm
    is_empty: bool
    is_full: bool
    is_framed: bool
    checksum: int
    clues: Clues


@dataclass
class MaskCensus:
    """Reads a set's masks, from any number of threads, and keeps their statistics.

    Read every mask. As long as `recount` then returns another census, read them again with that.

    Attributes:
        reading: How to read them.
        setting: Gives the way in which the user sets a key, up to its value, for messages.
        masks: The statistics of those read so far.
    """

    reading: MaskReading
    setting: Callable[[str], str]
    masks: dict[Path, MaskStats] = field(default_factory=dict)

    def read(self, path: Path) -> np.ndarray:
        """Return a mask's (H, W) uint8 levels, and record its statistics."""
        levels, self.masks[path] = self.inspect(path)
        return levels

    def inspect(self, path: Path) -> tuple[np.ndarray, MaskStats]:
        """Return a mask's (H, W) uint8 levels, and its statistics, which are not recorded."""
        try:
            mask = read_mask(path, self.reading)
        except AmbiguousMaskError as error:
            remedy = self.format_remedy(error.remedy, self.setting("mask_foreground"))
            raise AmbiguousMaskError(f"{error} {remedy}") from None
        levels = mask.levels
        return levels, MaskStats(
            mask.form,
            is_empty=bool(levels.max() <= FOREGROUND_ABOVE),
            is_full=bool(levels.min() > FOREGROUND_ABOVE),
            is_framed=border_share(levels) > 2 / 3,
            checksum=zlib.crc32(levels.data),
            clues=mask.clues,
        )

    def recount(self) -> "MaskCensus | None":
        """Return an empty census with the set's reading, if any mask was read in another way."""
        reading, clues = self.reading, [stats.clues for stats in self.masks.values()]
        scale = reading.scale.unify(clue.scale for clue in clues)
        taken_for_void = {clue.white_is_void for clue in clues} - {None}
        # The scale comes first, since it decides which values the masks hold.
        if scale != reading.scale:
            reading = replace(reading, scale=scale)
        elif (is_void := self.white_is_void()) is not None and taken_for_void - {is_void}:
            reading = replace(reading, white_is_void=is_void)
        elif self.ones == "empty" and self.ones_among_brighter():
            reading = replace(reading, one_is_white=False)
        return None if reading == self.reading else MaskCensus(reading, self.setting)

    def forms(self) -> dict[str, int]:
        """Count the masks by how they are stored, the commonest form first."""
        found = Counter(stats.form for stats in self.masks.values())
        counts = {str(form): found[form] for form in MaskForm if found[form]}
        return dict(sorted(counts.items(), key=lambda item: -item[1]))

    def is_uniform(self) -> bool:
        """Say whether every mask is empty, or every mask is full."""
        masks = self.masks.values()
        return bool(masks) and (all(m.is_empty for m in masks) or all(m.is_full for m in masks))

    def white_is_void(self) -> bool | None:
        """Say whether white is void among the set's ids; `None` if it may be void or an object."""
        clues = [self.masks[path].clues for path in self.of_form(*READ_AS_IDS)]
        others = sorted({id_ for clue in clues for id_ in clue.values if 0 < id_ != clue.white})
        if 255 in others and 254 not in others:
            return None  # it is white in 8 bits, and these files have more
        whites = [clue for clue in clues if clue.white_is_void is not None]
        if not whites or not others:
            return False
        white = max(clue.white for clue in whites)
        if is_spread_evenly([*others, white], white):
            return False
        if all(is_spread_evenly(clue.values, clue.white) for clue in clues if any(clue.values)):
            return False
        # Ids are counted from 1, and nothing but void lies far beyond them in the same mask.
        beside = ((value, clue.white) for clue in whites for value in clue.values if value)
        is_counted = any(value * 255 <= LARGEST_SMALL_ID * top for value, top in beside)
        return True if is_counted and others[-1] < white - 1 else None

    @property
    def ones(self) -> str:
        """What masks of 0 and 1 among brighter ones are taken for."""
        return self.reading.ones or ("ask" if self.reading.encoding == "auto" else "empty")

    def ones_among_brighter(self) -> list[Path]:
        return self.of_form(MaskForm.ZERO_ONE) if self.of_form(*READ_AS_LEVELS) else []

    def of_form(self, *forms: MaskForm) -> list[Path]:
        return self.where(lambda stats: stats.form in forms)

    def where(self, holds: Callable[[MaskStats], bool]) -> list[Path]:
        return sorted(path for path, stats in self.masks.items() if holds(stats))

    def format_remedy(self, remedy: str, foreground: str) -> str:
        return remedy.format(encoding=self.setting("mask_encoding"), foreground=foreground)
