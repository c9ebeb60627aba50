"""What a set's masks show together that no single file does."""

import math
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sodlab.data.io.masks.decoding import read_mask
from sodlab.data.io.masks.forms import (
    IDS_OR_GRADES,
    AmbiguousMaskError,
    Clues,
    MaskForm,
    border_share,
    by_threshold,
)
from sodlab.data.io.masks.grey import BLACK, is_spread_evenly
from sodlab.data.io.masks.reading import MaskReading, all_but, format_labels
from sodlab.errors import some_of
from sodlab.metrics.conventions import FOREGROUND_ABOVE, LARGEST_SMALL_ID

# PASCAL-S grades an object by how many of its twelve subjects chose it.
_SUBJECTS = 12
_MOST_COLOURS = 32
_READ_AS_LEVELS = (
    *(MaskForm.BINARY, MaskForm.SOFT, MaskForm.GRADED),
    *(MaskForm.FAINT, MaskForm.SHADED, MaskForm.ALPHA),
)


class MaskStats(NamedTuple):
    """What a census keeps of a mask. One that `is_framed` has foreground along its border."""

    form: MaskForm
    is_empty: bool
    is_full: bool
    is_framed: bool
    checksum: int
    clues: Clues


@dataclass
class MaskCensus:
    """Reads a set's masks, from any number of threads, and judges them as a whole.

    Count every mask. As long as `recount` then returns another census, count them in that.

    Attributes:
        reading: How to read them.
        setting: Gives the way in which the user sets a key, up to its value, for messages.
        masks: Those that are counted.
    """

    reading: MaskReading
    setting: Callable[[str], str]
    masks: dict[Path, MaskStats] = field(default_factory=dict)

    def read(self, path: Path) -> np.ndarray:
        """Return a mask's (H, W) uint8 levels, and take note of it."""
        levels, stats = self.inspect(path)
        self.count(path, stats)
        return levels

    def inspect(self, path: Path) -> tuple[np.ndarray, MaskStats]:
        """Return a mask's (H, W) uint8 levels, and what `count` needs to know of it."""
        try:
            mask = read_mask(path, self.reading)
        except AmbiguousMaskError as error:
            remedy = self._format_remedy(error.remedy, self.setting("mask_foreground"))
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

    def count(self, path: Path, stats: MaskStats) -> None:
        """Take note of a mask."""
        self.masks[path] = stats

    def recount(self) -> "MaskCensus | None":
        """Return an empty census with the set's reading, if any mask was read in another way."""
        reading, clues = self.reading, [stats.clues for stats in self.masks.values()]
        scale = reading.scale.unify(clue.scale for clue in clues)
        taken_for_void = {clue.white_is_void for clue in clues} - {None}
        # The scale comes first, since it decides which values the masks hold.
        if scale != reading.scale:
            reading = replace(reading, scale=scale)
        elif (is_void := self._white_is_void()) is not None and taken_for_void - {is_void}:
            reading = replace(reading, white_is_void=is_void)
        elif self._ones == "empty" and self._ones_among_brighter():
            reading = replace(reading, one_is_white=False)
        return None if reading == self.reading else MaskCensus(reading, self.setting)

    def forms(self) -> dict[str, int]:
        """Count the masks by how they are stored, the commonest form first."""
        counts = {str(form): len(paths) for form in MaskForm if (paths := self._of_form(form))}
        return dict(sorted(counts.items(), key=lambda item: -item[1]))

    def is_uniform(self) -> bool:
        """Say whether every mask is empty, or every mask is full."""
        masks = self.masks.values()
        return bool(masks) and (all(m.is_empty for m in masks) or all(m.is_full for m in masks))

    def _looks_predicted(self) -> bool:
        """Say whether so many masks have broad gradients as no benchmark set has."""
        return 10 * len(self._of_form(MaskForm.SHADED)) > len(self.masks)

    def faults(self) -> list[str]:
        """Return why the set has two readings, if it does, with the setting that decides."""
        has_labels = isinstance(self.reading.foreground, tuple)
        # One answer may settle the other doubts too.
        return list(islice(self._ambiguous_labels() if has_labels else self._ambiguities(), 1))

    def notes(self) -> list[str]:
        """Return what the user should know about the masks."""
        empty, full = self._where(lambda m: m.is_empty), self._where(lambda m: m.is_full)
        encoding = self.setting("mask_encoding")
        framed = self._framed()
        is_guessed = self.reading.encoding == "auto" and not self.faults()
        remarks = [
            (empty, f"are empty: {_names(empty)}."),
            (full, f"are all foreground: {_names(full)}."),
            (
                [] if self._looks_inverted() else framed,
                f"may be inverted, as foreground lines most of their border: {_names(framed)}.",
            ),
            (
                self._of_form(MaskForm.GRADED) if is_guessed else [],
                "have grey regions, read as grades of saliency: up to 128 is background. "
                f"If they are ids, set {encoding}ids.",
            ),
            (
                self._of_form(MaskForm.SHADED),
                "have broad gradients, as predicted maps do. Check that this is the ground "
                f"truth; if so, {encoding}graded ends this note.",
            ),
            (
                self._of_form(MaskForm.IDS_WITH_VOID),
                "hold the id 255, which marks void as in PASCAL VOC. It is read as background.",
            ),
        ]
        notes = [f"{self._share(paths)} {text}" for paths, text in remarks if paths]
        return notes + list(self._notes_on_labels())

    def _notes_on_labels(self) -> Iterator[str]:
        labels = self.reading.foreground
        named = {place for stats in self.masks.values() for place in stats.clues.named}
        if isinstance(labels, tuple) and 0 < len(named) < len(labels):
            absent = format_labels(
                label for place, label in enumerate(labels) if place not in named
            )
            key = self.setting("mask_foreground").rstrip("=")
            yield f"No mask has {absent}, which {key} names."

    def _ambiguities(self) -> Iterator[str]:
        encoding, foreground = self.setting("mask_encoding"), self.setting("mask_foreground")
        if self.reading.encoding == "auto" and self._looks_predicted():
            shaded = self._of_form(MaskForm.SHADED)
            yield (
                f"{self._share(shaded)} have broad gradients, as predicted maps do: "
                f"{_paths(shaded)}. Check that maps and masks are not swapped. If these are the "
                f"ground truth, set {encoding}graded. If they are labels with dim objects, name "
                f"all from a threshold up, as in {self._foreground}"
                f"[{(BLACK + 1) * self._white // 255}-{self._white}]."
            )
        yield from self._ambiguous_ones()
        if self.reading.encoding == "auto":
            yield from self._ambiguous_levels()
        yield from self._ambiguous_palettes()
        yield from self._ambiguous_ids()
        in_alpha = self._where(lambda m: m.clues.in_alpha is True)
        in_colours = self._where(lambda m: m.clues.in_alpha is False)
        if in_alpha and in_colours and self.reading.encoding != "graded":
            yield (
                f"{in_alpha[0]} is drawn in its alpha channel, but {in_colours[0].name} in its "
                f"colours. Decide with {encoding}alpha, or {encoding}graded to read each so."
            )
        if self._looks_inverted():
            framed = self._framed()
            yield (
                f"{self._share(framed)} have foreground along most of their border, so they may "
                f"be inverted: {_paths(framed)}. Say which the objects are, with "
                f"{foreground}dark or {foreground}light, or with a list of their values or colours."
            )

    def _ambiguous_ones(self) -> Iterator[str]:
        if self._ones != "ask" or not (ones := self._ones_among_brighter()):
            return
        setting, foreground = self.setting("mask_ones"), self._foreground
        as_noise = (
            f"{setting}empty" if self.reading.ones else f"{self.setting('mask_encoding')}graded"
        )
        remedy = f"Set {setting}objects if 1 marks objects, or {as_noise} if it is nearly black."
        if self._of_form(*_READ_AS_LEVELS) == self._of_form(MaskForm.BINARY):
            remedy += (
                f" Or name the objects' values: {foreground}[1,{self._white}], or {foreground}[1] "
                f"if {self._white} is void."
            )
        share = self._share(ones)
        yield f"{share} hold only 0 and 1, while others go higher: {_paths(ones)}. {remedy}"

    def _ambiguous_levels(self) -> Iterator[str]:
        graded = {path: self.masks[path].clues for path in self._of_form(*_READ_AS_LEVELS)}
        if _are_grades_of_pascal_s([clues.values for clues in graded.values()]):
            return
        blurred = [path for path, clues in graded.items() if clues.is_blurred]
        lined = {
            path
            for path, clues in graded.items()
            if any(0 < level <= FOREGROUND_ABOVE for level in clues.values)
        }
        # A crisp, dim line along an object passes for its edge only where soft edges are the rule.
        dim = lined if len(lined) >= len(blurred) else set()
        dim |= {path for path, clues in graded.items() if clues.dim_object is not None}
        if not (dim := dim | {*self._of_form(MaskForm.FAINT)}):
            return
        if blurred:
            objects = (graded[path].dim_object for path in dim)
            dimmest = min(filter(None, objects), default=FOREGROUND_ABOVE)
            remedy = by_threshold(dimmest * self._white // 255, self._white)
        else:
            remedy = f"{IDS_OR_GRADES}, or name values, as in {{foreground}}[1-{self._white}]."
        levels = {
            level
            for path in dim
            for level in graded[path].values or [0, graded[path].dim_object or 0]
        }
        yield (
            f"The masks hold the values {some_of(sorted(levels), limit=8)}, which may be ids or "
            f"grades of saliency. As grades, {self._share([*dim])} would lose an object: "
            f"{_paths(sorted(dim))}. {self._format_remedy(remedy, self._foreground)}"
        )

    def _ambiguous_palettes(self) -> Iterator[str]:
        masks = sorted(self.masks.items())
        by_colour = {m.clues.first_colour: path for path, m in masks if m.clues.first_colour}
        by_black = {m.clues.black_index: p for p, m in masks if m.clues.black_index is not None}
        others = self._where(lambda m: not (m.clues.first_colour or m.is_empty))
        if others:
            by_colour.setdefault((0, 0, 0), others[0])  # without a palette, 0 is black
        differing = max(list(by_colour.values()), list(by_black.values()), key=len)
        if len(differing) > 1:
            objects = sorted({c for _, m in masks for c in m.clues.colours} - {(0, 0, 0)})
            is_listed = not others and len(objects) <= _MOST_COLOURS
            listed = (
                f", as in {self.setting('mask_foreground')}{format_labels(objects)}" * is_listed
            )
            yield (
                f"{_paths(sorted(differing))} number their colours differently, so a palette's "
                f"index may not mean the same in each. Name the objects' colours{listed}, or set "
                f"{self.setting('mask_encoding')}auto and no mask foreground."
            )

    def _ambiguous_ids(self) -> Iterator[str]:
        ids = self._values(MaskForm.IDS, MaskForm.IDS_WITH_VOID)
        held = f"The masks hold the ids {some_of(ids[:-1], limit=8)} and {ids[-1]}" if ids else ""
        foreground = self._foreground
        if len(ids) > 1 and 0 not in ids:
            yield (
                f"{held}, and no 0 for the background. "
                f"Name the objects' values, as in {foreground}[{ids[0]}]."
            )
        if self._white_is_void() is None:
            whites = {255, self._white} if {*ids} - {0, 255, self._white} else {ids[-1]}
            yield (
                f"{held}, so white may be an object or void. Set {foreground}{all_but(ids, 0)} if "
                f"it is an object, or {foreground}{all_but(ids, 0, *whites)} if it is void."
            )

    def _ambiguous_labels(self) -> Iterator[str]:
        yield from self._ambiguous_palettes()
        found = self._values(MaskForm.CHOSEN)
        if all(stats.is_empty for stats in self.masks.values()) and self.masks and len(found) != 1:
            held = f" The masks hold the values {some_of(found, limit=8)}." if found else ""
            yield f"No mask has what {self.setting('mask_foreground').rstrip('=')} names.{held}"

    def _white_is_void(self) -> bool | None:
        """Say what white is among the set's ids; `None` if it may be either."""
        forms = (MaskForm.IDS, MaskForm.IDS_WITH_VOID)
        clues = [stats.clues for stats in self.masks.values() if stats.form in forms]
        others = sorted(
            {value for clue in clues for value in clue.values if 0 < value != clue.white}
        )
        if 255 in others and 254 not in others:
            return None  # it is white in 8 bits, and these files have more
        whites = [clue for clue in clues if clue.white_is_void is not None]
        if not whites or not others:
            return False
        white = max(clue.white for clue in whites)
        if is_spread_evenly(np.array([*others, white]), white):
            return False
        if all(_is_stretched(clue.values, clue.white) for clue in clues if any(clue.values)):
            return False
        # Ids are counted from 1, and nothing but void lies far beyond them in the same mask.
        beside = ((value, clue.white) for clue in whites for value in clue.values if value)
        is_counted = any(value * 255 <= LARGEST_SMALL_ID * top for value, top in beside)
        return True if is_counted and others[-1] < white - 1 else None

    def _framed(self) -> list[Path]:
        return self._where(lambda m: m.is_framed and not m.is_full)

    def _looks_inverted(self) -> bool:
        drawn = self._where(lambda m: not (m.is_empty or m.is_full))
        return 2 * len(self._framed()) > len(drawn) and not self.reading.foreground

    @property
    def _foreground(self) -> str:
        """The way to name values, which are the colours' unless the encoding says otherwise."""
        in_alpha = any(stats.clues.in_alpha for stats in self.masks.values())
        alpha = f"{self.setting('mask_encoding')}alpha " if in_alpha else ""
        return alpha + self.setting("mask_foreground")

    @property
    def _white(self) -> int:
        return max(stats.clues.white for stats in self.masks.values())

    @property
    def _ones(self) -> str:
        return self.reading.ones or ("ask" if self.reading.encoding == "auto" else "empty")

    def _ones_among_brighter(self) -> list[Path]:
        return self._of_form(MaskForm.ZERO_ONE) if self._of_form(*_READ_AS_LEVELS) else []

    def _values(self, *forms: MaskForm) -> list[int]:
        masks = (stats for stats in self.masks.values() if stats.form in forms)
        return sorted({value for stats in masks for value in stats.clues.values})

    def _of_form(self, *forms: MaskForm) -> list[Path]:
        return self._where(lambda stats: stats.form in forms)

    def _where(self, holds: Callable[[MaskStats], bool]) -> list[Path]:
        return sorted(path for path, stats in self.masks.items() if holds(stats))

    def _share(self, paths: list[Path]) -> str:
        return f"{len(paths)} of {len(self.masks)} masks"

    def _format_remedy(self, remedy: str, foreground: str) -> str:
        return remedy.format(encoding=self.setting("mask_encoding"), foreground=foreground)


def _are_grades_of_pascal_s(masks: list[tuple[int, ...]]) -> bool:
    """Say whether masks' levels are twelfths, in a way that stretched ids cannot explain."""
    if not any(map(_shows_twelfths, masks)):
        return False
    levels = sorted({level for mask in masks for level in mask})
    greys = [level for level in levels if 0 < level < 255]
    votes = {round(level * _SUBJECTS / 255) for level in greys if _is_twelfth(level)}
    if len(votes) == _SUBJECTS - 1 and greys[0] > LARGEST_SMALL_ID:
        return True
    return len(greys) == len(votes) >= 3


def _shows_twelfths(levels: tuple[int, ...]) -> bool:
    """Say whether one mask has twelfths that are no coarser shares, and not evenly spread."""
    votes = (round(level * _SUBJECTS / 255) for level in levels)
    needs_twelve = all(map(_is_twelfth, levels)) and math.gcd(_SUBJECTS, *votes) == 1
    return needs_twelve and not _is_stretched(levels, 255)


def _is_stretched(values: tuple[int, ...], white: int) -> bool:
    return is_spread_evenly(np.array([value for value in values if value]), white)


def _is_twelfth(level: int) -> bool:
    return abs(level - round(level * _SUBJECTS / 255) * 255 / _SUBJECTS) < 1


def _names(paths: list[Path]) -> str:
    return some_of(sorted(path.name for path in paths), limit=10)


def _paths(paths: list[Path]) -> str:
    return some_of([paths[0], *(path.name for path in paths[1:])], limit=3)
