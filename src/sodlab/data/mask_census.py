"""What a set's masks show together that no single file does."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from sodlab.data.masks import MaskEncoding, MaskForm, UnclearMaskError, read_mask
from sodlab.errors import some_of
from sodlab.metrics.masks import FOREGROUND_ABOVE


@dataclass
class MaskCensus:
    """Reads a set's masks, from any number of threads, and judges them as a whole.

    Attributes:
        encoding: How to read them.
        setting: How the user sets the encoding, up to its value, for messages.
    """

    encoding: MaskEncoding
    setting: str
    _forms: list[MaskForm] = field(default_factory=list)
    _faint: list[Path] = field(default_factory=list)
    _empty: list[Path] = field(default_factory=list)
    _full: list[Path] = field(default_factory=list)
    _framed: list[Path] = field(default_factory=list)

    def read(self, path: Path) -> np.ndarray:
        """Return a mask's (H, W) uint8 levels, and take note of it."""
        try:
            levels, form = read_mask(path, self.encoding)
        except UnclearMaskError as error:
            raise UnclearMaskError(f"{error} {self._remedy}") from None
        self._forms.append(form)
        if form is MaskForm.FAINT:
            self._faint.append(path)
        border = np.concatenate([levels[0], levels[-1], levels[:, 0], levels[:, -1]])
        if levels.max() <= FOREGROUND_ABOVE:
            self._empty.append(path)
        elif levels.min() > FOREGROUND_ABOVE:
            self._full.append(path)
        elif (border > FOREGROUND_ABOVE).mean() > 0.75:
            self._framed.append(path)
        return levels

    def forms(self) -> dict[str, int]:
        """Count the masks by how they are stored."""
        return {str(form): count for form, count in Counter(sorted(self._forms)).most_common()}

    def is_uniform(self) -> bool:
        """Say whether every mask is empty, or every mask is full."""
        return len(self._forms) in (len(self._empty), len(self._full)) and bool(self._forms)

    def faults(self) -> list[str]:
        """Return what makes the reading of the set unsafe."""
        if self._faint and MaskForm.GRADED not in self._forms:
            return [
                f"{len(self._faint)} masks have an object but no value above 128, so they would "
                f"be empty: {some_of(sorted(self._faint), limit=3)}. {self._remedy}"
            ]
        return []

    def notes(self) -> list[str]:
        """Return what the user should know about the masks."""
        notes = []
        for state, paths in (("empty", self._empty), ("all foreground", self._full)):
            if paths:
                names = some_of(sorted(path.name for path in paths), limit=10)
                notes.append(f"{len(paths)} of {len(self._forms)} masks are {state}: {names}.")
        if self.encoding == "auto" and (graded := self._forms.count(MaskForm.GRADED)):
            notes.append(
                f"{graded} of {len(self._forms)} masks have grey regions, read as grades of "
                f"saliency: up to 128 is background. If they are ids, set {self.setting}ids."
            )
        if with_void := self._forms.count(MaskForm.IDS_WITH_VOID):
            notes.append(
                f"{with_void} of {len(self._forms)} masks hold the id 255, which marks void as in "
                "PASCAL VOC. It is read as background."
            )
        if len(self._framed) > len(self._forms) / 2:
            notes.append(
                f"{len(self._framed)} of {len(self._forms)} masks have foreground along most of "
                "their border. They may be inverted: objects must be white on black."
            )
        return notes

    @property
    def _remedy(self) -> str:
        return (
            f"Decide with {self.setting}ids (every value but 0 is an object), "
            f"{self.setting}graded (brightness is saliency) or {self.setting}alpha."
        )
