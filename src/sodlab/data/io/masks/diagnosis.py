"""The faults and notes about a set's masks, each with its remedy."""

import math
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from sodlab.data.io.masks.census import READ_AS_IDS, READ_AS_LEVELS, MaskCensus
from sodlab.data.io.masks.forms import IDS_OR_GRADES, MaskForm, by_threshold
from sodlab.data.io.masks.grey import BLACK, is_spread_evenly
from sodlab.data.io.masks.reading import all_but, format_labels
from sodlab.errors import some_of
from sodlab.metrics.conventions import FOREGROUND_ABOVE, LARGEST_SMALL_ID

# PASCAL-S grades an object by how many of its twelve subjects chose it.
_SUBJECTS = 12
_MOST_COLOURS = 32


class MaskDiagnosis:
    """Turns a finished census into messages: why the masks are ambiguous, and what else is odd."""

    def __init__(self, census: MaskCensus) -> None:
        self._census, self._masks, self._reading = census, census.masks, census.reading
        self._white = max((stats.clues.white for stats in census.masks.values()), default=255)
        self._framed = census.where(lambda m: m.is_framed and not m.is_full)
        drawn = sum(not (m.is_empty or m.is_full) for m in census.masks.values())
        self._looks_inverted = 2 * len(self._framed) > drawn and not census.reading.foreground
        self._encoding = census.setting("mask_encoding")
        self._foreground = self._foreground_key = census.setting("mask_foreground")
        if any(stats.clues.in_alpha for stats in census.masks.values()):
            # Named values are the colours', unless the encoding says otherwise.
            self._foreground = f"{self._encoding}alpha {self._foreground}"

    def faults(self) -> list[str]:
        """Return why the set has two readings, if it does, with the setting that decides."""
        has_labels = isinstance(self._reading.foreground, tuple)
        # One answer may settle the other ambiguities too.
        return list(islice(self._ambiguous_labels() if has_labels else self._ambiguities(), 1))

    def notes(self) -> Iterator[str]:
        """Yield what the user should know about the masks."""
        where, of_form, labels = self._census.where, self._census.of_form, self._reading.foreground
        if empty := where(lambda m: m.is_empty):
            yield f"{self._share(empty)} are empty: {_names(empty)}."
        if full := where(lambda m: m.is_full):
            yield f"{self._share(full)} are all foreground: {_names(full)}."
        if self._framed and not self._looks_inverted:
            yield (
                f"{self._share(self._framed)} may be inverted, as foreground lines most of their "
                f"border: {_names(self._framed)}."
            )
        graded = of_form(MaskForm.GRADED)
        if graded and self._reading.encoding == "auto" and not self.faults():
            yield (
                f"{self._share(graded)} have grey regions, read as grades of saliency: up to 128 "
                f"is background. If they are ids, set {self._encoding}ids."
            )
        if shaded := of_form(MaskForm.SHADED):
            yield (
                f"{self._share(shaded)} have broad gradients, as predicted maps do. Check that "
                f"this is the ground truth; if so, {self._encoding}graded ends this note."
            )
        if with_void := of_form(MaskForm.IDS_WITH_VOID):
            yield (
                f"{self._share(with_void)} hold the id 255, which marks void as in PASCAL VOC. "
                "It is read as background."
            )
        named = {at for stats in self._masks.values() for at in stats.clues.named}
        if isinstance(labels, tuple) and 0 < len(named) < len(labels):
            absent = format_labels(label for at, label in enumerate(labels) if at not in named)
            yield f"No mask has {absent}, which {self._foreground_key.rstrip('=')} names."

    def _ambiguities(self) -> Iterator[str]:
        encoding, foreground = self._encoding, self._foreground_key
        shaded = self._census.of_form(MaskForm.SHADED)
        # No benchmark set has broad gradients in so many of its masks.
        if self._reading.encoding == "auto" and 10 * len(shaded) > len(self._masks):
            yield (
                f"{self._share(shaded)} have broad gradients, as predicted maps do: "
                f"{_paths(shaded)}. Check that maps and masks are not swapped. If these are the "
                f"ground truth, set {encoding}graded. If they are labels with dim objects, name "
                f"all from a threshold up, as in {self._foreground}"
                f"[{(BLACK + 1) * self._white // 255}-{self._white}]."
            )
        yield from self._ambiguous_ones()
        if self._reading.encoding == "auto":
            yield from self._ambiguous_levels()
        yield from self._ambiguous_palettes()
        yield from self._ambiguous_ids()
        in_alpha = self._census.where(lambda m: m.clues.in_alpha is True)
        in_colours = self._census.where(lambda m: m.clues.in_alpha is False)
        if in_alpha and in_colours and self._reading.encoding != "graded":
            yield (
                f"{in_alpha[0]} is drawn in its alpha channel, but {in_colours[0].name} in its "
                f"colours. Decide with {encoding}alpha, or {encoding}graded to read each so."
            )
        if self._looks_inverted:
            framed = self._framed
            yield (
                f"{self._share(framed)} have foreground along most of their border, so they may "
                f"be inverted: {_paths(framed)}. Say which the objects are, with "
                f"{foreground}dark or {foreground}light, or with a list of their values or colours."
            )

    def _ambiguous_ones(self) -> Iterator[str]:
        if self._census.ones != "ask" or not (ones := self._census.ones_among_brighter()):
            return
        setting, foreground = self._census.setting("mask_ones"), self._foreground
        as_noise = f"{setting}empty" if self._reading.ones else f"{self._encoding}graded"
        remedy = f"Set {setting}objects if 1 marks objects, or {as_noise} if it is nearly black."
        if self._census.of_form(*READ_AS_LEVELS) == self._census.of_form(MaskForm.BINARY):
            remedy += (
                f" Or name the objects' values: {foreground}[1,{self._white}], or {foreground}[1] "
                f"if {self._white} is void."
            )
        share = self._share(ones)
        yield f"{share} hold only 0 and 1, while others go higher: {_paths(ones)}. {remedy}"

    def _ambiguous_levels(self) -> Iterator[str]:
        graded = {path: self._masks[path].clues for path in self._census.of_form(*READ_AS_LEVELS)}
        if _are_grades_of_pascal_s([clues.values for clues in graded.values()]):
            return
        blurred = [path for path, clues in graded.items() if clues.is_blurred]
        dim_levels = {*range(1, FOREGROUND_ABOVE + 1)}
        lined = {path for path, clues in graded.items() if dim_levels.intersection(clues.values)}
        # A crisp, dim line along an object passes for its edge only where soft edges are the rule.
        dim = lined if len(lined) >= len(blurred) else set()
        dim |= {path for path, clues in graded.items() if clues.dim_object is not None}
        if not (dim := dim | {*self._census.of_form(MaskForm.FAINT)}):
            return
        if blurred:
            objects = (graded[path].dim_object for path in dim)
            dimmest = min(filter(None, objects), default=FOREGROUND_ABOVE)
            remedy = by_threshold(dimmest * self._white // 255, self._white)
        else:
            remedy = f"{IDS_OR_GRADES}, or name values, as in {{foreground}}[1-{self._white}]."
        clues_of_dim = (graded[path] for path in dim)
        levels = {level for c in clues_of_dim for level in c.values or [0, c.dim_object or 0]}
        yield (
            f"The masks hold the values {some_of(sorted(levels), limit=8)}, which may be ids or "
            f"grades of saliency. As grades, {self._share([*dim])} would lose an object: "
            f"{_paths(sorted(dim))}. {self._census.format_remedy(remedy, self._foreground)}"
        )

    def _ambiguous_palettes(self) -> Iterator[str]:
        clues = (m.clues for m in self._masks.values())
        if not any(clue.first_colour or clue.black_index is not None for clue in clues):
            return  # before sorting all the paths, which takes a while
        masks = sorted(self._masks.items())
        by_colour = {m.clues.first_colour: path for path, m in masks if m.clues.first_colour}
        by_black = {m.clues.black_index: p for p, m in masks if m.clues.black_index is not None}
        others = self._census.where(lambda m: not (m.clues.first_colour or m.is_empty))
        if others:
            by_colour.setdefault((0, 0, 0), others[0])  # without a palette, 0 is black
        differing = max(list(by_colour.values()), list(by_black.values()), key=len)
        if len(differing) > 1:
            objects = sorted({c for _, m in masks for c in m.clues.colours} - {(0, 0, 0)})
            is_listed = not others and len(objects) <= _MOST_COLOURS
            listed = f", as in {self._foreground_key}{format_labels(objects)}" * is_listed
            yield (
                f"{_paths(sorted(differing))} number their colours differently, so a palette's "
                f"index may not mean the same in each. Name the objects' colours{listed}, or set "
                f"{self._encoding}auto and no mask foreground."
            )

    def _ambiguous_ids(self) -> Iterator[str]:
        ids = self._values(*READ_AS_IDS)
        held = f"The masks hold the ids {some_of(ids[:-1], limit=8)} and {ids[-1]}" if ids else ""
        foreground = self._foreground
        if len(ids) > 1 and 0 not in ids:
            yield (
                f"{held}, and no 0 for the background. "
                f"Name the objects' values, as in {foreground}[{ids[0]}]."
            )
        if self._census.white_is_void() is None:
            whites = {255, self._white} if {*ids} - {0, 255, self._white} else {ids[-1]}
            yield (
                f"{held}, so white may be an object or void. Set {foreground}{all_but(ids, 0)} if "
                f"it is an object, or {foreground}{all_but(ids, 0, *whites)} if it is void."
            )

    def _ambiguous_labels(self) -> Iterator[str]:
        yield from self._ambiguous_palettes()
        found = self._values(MaskForm.CHOSEN)
        if (
            all(stats.is_empty for stats in self._masks.values())
            and self._masks
            and len(found) != 1
        ):
            held = f" The masks hold the values {some_of(found, limit=8)}." if found else ""
            yield f"No mask has what {self._foreground_key.rstrip('=')} names.{held}"

    def _values(self, *forms: MaskForm) -> list[int]:
        masks = (stats for stats in self._masks.values() if stats.form in forms)
        return sorted({value for stats in masks for value in stats.clues.values})

    def _share(self, paths: list[Path]) -> str:
        return f"{len(paths)} of {len(self._masks)} masks"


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
    return needs_twelve and not is_spread_evenly(levels, 255)


def _is_twelfth(level: int) -> bool:
    return abs(level - round(level * _SUBJECTS / 255) * 255 / _SUBJECTS) < 1


def _names(paths: list[Path]) -> str:
    return some_of(sorted(path.name for path in paths), limit=10)


def _paths(paths: list[Path]) -> str:
    return some_of([paths[0], *(path.name for path in paths[1:])], limit=3)
