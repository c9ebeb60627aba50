"""A sample whose image and mask are files."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sodlab.data.io.exposure import Exposure
from sodlab.data.io.fingerprints import picture_fingerprint
from sodlab.data.io.masks.census import MaskStats
from sodlab.data.io.masks.decoding import read_mask
from sodlab.data.io.masks.reading import MaskReading
from sodlab.data.io.pairing.mask_groups import union_of
from sodlab.data.io.pictures import read_image
from sodlab.data.io.scales import Scale
from sodlab.data.resizing import Size
from sodlab.data.sets import Sample
from sodlab.data.thumbnails import Thumbnail
from sodlab.errors import SodlabError


class PairMetadata(NamedTuple):
    """The digests, sizes and statistics of a pair's files, each decoded without regard to its set.

    `unrevised_scale` is that on which the image has the pixels that sodlab 0.1 gave it, if any.
    """

    image_digest: str
    image_size: Size
    was_turned: bool
    thumbnail: Thumbnail
    image_scale: Scale
    exposure: Exposure
    unrevised_scale: Scale | None
    mask_digests: tuple[str, ...]
    mask_size: Size
    masks: tuple[MaskStats, ...]


@dataclass(frozen=True, slots=True)
class FilePair:
    """A sample on disk. Once it has `metadata`, reading fails if a file has changed since.

    With `further_masks`, its mask is the union of several files.
    """

    name: str
    image_path: Path
    mask_path: Path
    mask_reading: MaskReading
    further_masks: tuple[Path, ...] = ()
    image_scale: Scale = field(default_factory=Scale)
    metadata: PairMetadata | None = field(default=None, compare=False, repr=False)

    @property
    def mask_paths(self) -> tuple[Path, ...]:
        return (self.mask_path, *self.further_masks)

    def image(self) -> np.ndarray:
        image = read_image(self.image_path, self.image_scale)
        if self.metadata:
            _check_unchanged(self.image_path, self.metadata.image_digest)
        return image

    def mask(self) -> np.ndarray:
        levels = union_of(self.mask_paths, lambda path: read_mask(path, self.mask_reading).levels)
        if self.metadata:
            for path, digest in zip(self.mask_paths, self.metadata.mask_digests, strict=True):
                _check_unchanged(path, digest)
        return levels


def image_for_model(sample: Sample, scale: Scale) -> np.ndarray:
    """Return a sample's image on a model's scale. Where that has no white, the set's is used."""
    return on_scale(sample, scale).image()


def on_scale(sample: Sample, scale: Scale) -> Sample:
    """Return the sample whose image is that of `image_for_model`."""
    if isinstance(sample, FilePair):
        return replace(sample, image_scale=scale.completed_by([sample.image_scale]))
    return sample


def _check_unchanged(path: Path, digest: str) -> None:
    if picture_fingerprint(path) != digest:
        raise SodlabError(
            f"{path} has changed since the command checked it. Once its set is as you want it, "
            "repeat the command."
        )
