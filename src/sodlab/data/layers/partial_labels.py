"""Masks that are known only in part, as under scribbles or boxes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np
from scipy import ndimage

from sodlab.data.file_pairs import FilePair, image_size_of
from sodlab.data.findings import Findings
from sodlab.data.io.fingerprints import fingerprint_of
from sodlab.data.io.masks.labels import from_labels
from sodlab.data.io.masks.reading import MaskReading
from sodlab.data.io.pictures import read_picture
from sodlab.data.layers.base import Attachment
from sodlab.data.layers.kinds import Validity
from sodlab.data.resizing import Size, resize_input
from sodlab.data.sets import Inventory, Sample
from sodlab.errors import SodlabError
from sodlab.metrics.conventions import FOREGROUND_ABOVE

if TYPE_CHECKING:
    from torch import Tensor

VALID = "valid"
"""The name of the layer that says where a mask is known."""

_UNLABELLED, _OBJECT, _BACKGROUND = 0, 1, 2
_MASKS_PROBED = 32


class Scribbles(Validity):
    """The `Validity` of masks that hold 0 for unlabelled, 1 for object and 2 for background.

    It reads the masks' own files, as S-DUTS has them (Zhang et al., 2020).

    Example:
        `sodlab preview dataset=scribbles dataset.images=photos dataset.masks=scribbles`
    """

    _without_background = (
        "In scribbles, 0 is unlabelled and 2 is background. For whole masks of 0 and 1, choose "
        "dataset=folder."
    )

    def find_files(
        self, name: str, samples: Sequence[Sample], findings: Findings
    ) -> dict[str, Path]:
        pairs = [sample for sample in samples if isinstance(sample, FilePair)]
        if self.folder or len(pairs) < len(samples) or any(pair.further_masks for pair in pairs):
            raise SodlabError(
                f"Scribbles are the set's masks, one file an image. Name them in "
                f"{findings.key}.masks, and give the layer {name} no folder."
            )
        if any(pair.mask_reading.foreground != (_OBJECT,) for pair in pairs):
            setting = findings.setting("mask_foreground")
            raise SodlabError(f"In scribbles, {_OBJECT} is the object. Set {setting}[{_OBJECT}].")
        return {pair.name: pair.mask_path for pair in pairs}

    def read(self, path: Path, size: Size) -> np.ndarray:
        picture = read_picture(path)
        drawn, blank = (
            from_labels(picture, labels, MaskReading()).levels > 0
            for labels in [(_OBJECT, _BACKGROUND), (_UNLABELLED,)]
        )
        if not (drawn | blank).all():
            raise SodlabError(
                f"{path} must hold only 0 for unlabelled, 1 for object and 2 for background. "
                "For scribbles in two files, give the set a layer Validity."
            )
        return drawn


@dataclass(frozen=True, kw_only=True)
class BoxCores(Validity):
    """The `Validity` of masks that are filled boxes: all outside them, and a core within each.

    Args:
        core: Its share of a box's height and of its width, in (0, 1].

    Example:
        >>> box = np.pad(np.full((4, 4), 255, np.uint8), 1)
        >>> BoxCores(core=0.5).of_mask(box)[2].astype(int).tolist()
        [1, 0, 1, 1, 0, 1]
    """

    core: float = 0.4

    def __post_init__(self) -> None:
        if not 0 < self.core <= 1:
            raise SodlabError(f"core must lie in (0, 1], but is {self.core}.")

    def attach(self, name: str, samples: Sequence[Sample], findings: Findings) -> Attachment:
        probed = samples[:: max(len(samples) // _MASKS_PROBED, 1)]
        if not any(region.all() for sample in probed for _, region in _regions(sample.mask())):
            raise SodlabError(
                f"The layer {name} needs masks that are filled boxes, but finds none in "
                f"{getattr(probed[0], 'mask_path', probed[0].name)} or the others that it tried. "
                "An outline would tell the network more than a box does."
            )
        readers = {sample.name: partial(self._of_sample, sample) for sample in samples}
        return Attachment(self, readers, fingerprint_of(self.reading()))

    def of_mask(self, mask: np.ndarray) -> np.ndarray:
        """Return (H, W) bool for an (H, W) uint8 mask. Boxes that touch share their core."""
        valid = mask <= FOREGROUND_ABOVE
        for box, region in _regions(mask):
            # In shares of the sides, so that the core has the box's proportions.
            scales = [1 / side for side in region.shape]
            depth = ndimage.distance_transform_edt(np.pad(region, 1), scales)[1:-1, 1:-1]
            valid[box] |= depth > (1 - self.core) * depth.max() + 1e-9
        return valid

    def _of_sample(self, sample: Sample) -> np.ndarray:
        return self.of_mask(resize_input(sample.mask(), image_size_of(sample)))


@dataclass(frozen=True)
class Premultiplied:
    """A `sample` whose mask is multiplied by its (H, W) `valid`, as colours are by their alpha.

    Resampling then carries no unknown label to a known pixel, and `unpremultiplied` undoes it.
    """

    sample: Sample
    valid: np.ndarray

    @property
    def name(self) -> str:
        return self.sample.name

    def image(self) -> np.ndarray:
        return self.sample.image()

    def mask(self) -> np.ndarray:
        mask = self.sample.mask()
        return np.rint(mask * cv2.resize(self.valid, mask.shape[::-1])).astype(np.uint8)


def unpremultiplied(masks: "Tensor", valid: "Tensor") -> "Tensor":
    """Return (N, 1, H, W) uint8 masks at full strength, however little of a pixel is known."""
    return (masks / valid).where(valid > 0, 0).round().clamp(0, 255).byte()


def require_whole_masks(key: str, inventory: Inventory, purpose: str, remedy: str) -> None:
    """Refuse a partly labelled set for a `purpose` that would take its gaps for background."""
    if any(isinstance(layer, Validity) for layer in inventory.layers.values()):
        raise SodlabError(
            f"{key} is only partly labelled, but {purpose} needs whole masks. {remedy}"
        )


def _regions(mask: np.ndarray) -> list[tuple[tuple[slice, ...], np.ndarray]]:
    """Return the box around each connected object, and which of its pixels the object has."""
    labels, _ = ndimage.label(mask > FOREGROUND_ABOVE)
    return [(box, labels[box] == at) for at, box in enumerate(ndimage.find_objects(labels), 1)]
