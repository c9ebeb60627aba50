"""A light field's focal stack, from a folder of slices for each image."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import cv2
import numpy as np

from sodlab.data.file_pairs import image_size_of
from sodlab.data.findings import Findings, named
from sodlab.data.groups import frame_order
from sodlab.data.io.fingerprints import fingerprint_of
from sodlab.data.io.listing import casefolded, list_pictures, stem_of
from sodlab.data.layers.base import Attachment, Layer, Reader
from sodlab.data.layers.kinds import Picture
from sodlab.data.resizing import Size, size_of
from sodlab.data.sets import Sample
from sodlab.errors import check_within

_MOST_SLICES = 64


@dataclass(frozen=True, kw_only=True)
class FocalStack(Layer):
    """Photographs of one scene at several focal depths, as (H, W, 3 × slices) RGB in [0, 1].

    Its `folder` has a folder for each image, under the image's name, with the slices in the order
    of their names.

    Args:
        slices: How many it takes, at even steps. Of a shorter stack, some are taken twice.

    Example:
        >>> FocalStack(slices=4).channels
        12
    """

    slices: int = 12

    def __post_init__(self) -> None:
        check_within("slices", self.slices, 1, _MOST_SLICES)

    @property
    def channels(self) -> int:
        return 3 * self.slices

    def attach(self, name: str, samples: Sequence[Sample], findings: Findings) -> Attachment:
        stacks = self._find_stacks(name, samples, findings)
        # Each slice is found, checked and digested as the picture of a sample of its own.
        singles = [
            replace(cast(Any, sample), name=stem)
            for sample in samples
            for stem in dict.fromkeys(stacks.get(sample.name, ()))
        ]
        picture = Picture(folder=self.folder, unequal_sizes=self.unequal_sizes)
        _, files, fingerprint = picture.attach(name, singles, findings)
        readers = {
            sample.name: _Stack([files[stem] for stem in stems], image_size_of(sample))
            for sample in samples
            if (stems := stacks.get(sample.name)) and files.keys() >= set(stems)
        }
        return Attachment(self, readers, fingerprint_of([self.reading(), stacks, fingerprint]))

    def shown(self, values: np.ndarray) -> np.ndarray:
        """Show a stripe of each slice, from left to right."""
        height, width = size_of(values)
        columns = np.arange(width)
        stack = values.reshape(height, width, self.slices, 3)
        return super().shown(stack[:, columns, columns * self.slices // width])

    def _find_stacks(
        self, name: str, samples: Sequence[Sample], findings: Findings
    ) -> dict[str, list[str]]:
        """Return each sample's `slices` files, below the folder and without their extension."""
        by_folder = defaultdict(list)
        for file in list_pictures(self.existing_folder(name, findings)):
            by_folder[casefolded(file.rpartition("/")[0])].append(stem_of(file))
        stacks, missing = {}, []
        for sample in samples:
            if stems := sorted(by_folder[casefolded(sample.name + self.suffix)], key=frame_order):
                steps = (2 * np.arange(self.slices) + 1) * len(stems) // (2 * self.slices)
                stacks[sample.name] = [stems[step] for step in steps]
            else:
                missing.append(f"{sample.name}{self.suffix}/")
        if missing:
            findings.fault(
                f"Folders of slices that {self.folder} lacks {named(missing)}. Add them, or set "
                f"{findings.setting(f'layers.{name}.suffix')}SUFFIX."
            )
        return stacks


@dataclass(frozen=True, slots=True)
class _Stack:
    """The `Reader` of one image's slices."""

    slices: Sequence[Reader]
    size: Size

    def __call__(self) -> np.ndarray:
        pictures = {read: cv2.resize(read(), self.size[::-1]) for read in set(self.slices)}
        return np.concatenate([pictures[read] for read in self.slices], axis=2)
