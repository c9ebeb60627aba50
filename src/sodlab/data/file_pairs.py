"""Samples that are files: an image with its mask, or without one."""

import hashlib
import io
import os
from collections.abc import Callable, Mapping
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
from sodlab.data.io.pictures import MAX_BYTES, read_image
from sodlab.data.io.plain import plain_image, plain_mask, plain_pair
from sodlab.data.io.scales import Scale
from sodlab.data.io.stamps import file_stamp
from sodlab.data.resizing import Size, size_of
from sodlab.data.sets import Sample
from sodlab.data.thumbnails import Thumbnail
from sodlab.errors import SodlabError


class PairMetadata(NamedTuple):
    """The digests, sizes and statistics of a pair's files, each decoded without regard to its set.

    `unrevised_scale` is that on which the image has the pixels that sodlab 0.1 gave it, if any.
    A plain file is one that `io.plain` decodes rightly, and `stamp` is the files' `file_stamp`.
    """

    image_digest: str
    image_size: Size
    was_turned: bool
    thumbnail: Thumbnail
    image_scale: Scale
    exposure: Exposure
    unrevised_scale: Scale | None
    is_image_plain: bool
    mask_digests: tuple[str, ...]
    mask_size: Size
    masks: tuple[MaskStats, ...]
    is_mask_plain: bool
    stamp: str | None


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
    layers: Mapping[str, Callable[[], np.ndarray]] = field(default_factory=dict, compare=False)

    @property
    def mask_paths(self) -> tuple[Path, ...]:
        return (self.mask_path, *self.further_masks)

    def image(self) -> np.ndarray:
        found = self.metadata
        if found and found.is_image_plain and (data := _read(self.image_path, found.image_digest)):
            return plain_image(data, found.image_size)
        image = read_image(self.image_path, self.image_scale)
        if self.metadata:
            check_unchanged(self.image_path, self.metadata.image_digest)
        return image

    def mask(self) -> np.ndarray:
        found = self.metadata
        if found and found.is_mask_plain and (data := _read(self.mask_path, found.mask_digests[0])):
            return plain_mask(data, found.mask_size)
        levels = union_of(self.mask_paths, lambda path: read_mask(path, self.mask_reading).levels)
        if self.metadata:
            for path, digest in zip(self.mask_paths, self.metadata.mask_digests, strict=True):
                check_unchanged(path, digest)
        return levels

    def layer(self, name: str) -> np.ndarray:
        return self.layers[name]()

    def plain_pair(self) -> np.ndarray | None:
        """Return image and mask as (H, W, 4) uint8, if they are plain, unchanged and aligned."""
        found = self.metadata
        if found and found.is_image_plain and found.is_mask_plain:
            image = _read(self.image_path, found.image_digest)
            mask = _read(self.mask_path, found.mask_digests[0])
            if image and mask and found.image_size == found.mask_size:
                return plain_pair(image, mask, found.mask_size)
        return None

    def stamp(self) -> str | None:
        """Return the `file_stamp` that its files have now."""
        return file_stamp(self.image_path, *self.mask_paths)

    def check_unchanged(self) -> None:
        """Fail as reading would if a file has changed, but read none whose stamp is as it was."""
        assert self.metadata
        if self.metadata.stamp and self.metadata.stamp == self.stamp():
            return
        paths = (self.image_path, *self.mask_paths)
        digests = (self.metadata.image_digest, *self.metadata.mask_digests)
        if not all(map(_read, paths, digests)):
            self.image(), self.mask()  # which name the cause


@dataclass(frozen=True, slots=True)
class ImageFile:
    """A sample on disk that has no mask. Reading fails if the file has changed since its check."""

    name: str
    image_path: Path
    digest: str
    size: Size
    image_scale: Scale
    layers: Mapping[str, Callable[[], np.ndarray]] = field(default_factory=dict, compare=False)

    def image(self) -> np.ndarray:
        image = read_image(self.image_path, self.image_scale)
        check_unchanged(self.image_path, self.digest)
        return image

    def mask(self) -> np.ndarray:
        return np.zeros(self.size, np.uint8)

    def layer(self, name: str) -> np.ndarray:
        return self.layers[name]()


def image_size_of(sample: Sample) -> Size:
    """Return the size of a sample's image. A file that has been checked is not decoded."""
    if isinstance(sample, FilePair) and sample.metadata:
        return sample.metadata.image_size
    return sample.size if isinstance(sample, ImageFile) else size_of(sample.image())


def image_for_model(sample: Sample, scale: Scale) -> np.ndarray:
    """Return a sample's image on a model's scale. Where that has no white, the set's is used."""
    return on_scale(sample, scale).image()


def on_scale(sample: Sample, scale: Scale) -> Sample:
    """Return the sample whose image is that of `image_for_model`."""
    if isinstance(sample, FilePair | ImageFile):
        return replace(sample, image_scale=scale.completed_by([sample.image_scale]))
    return sample


def _read(path: Path, digest: str) -> bytes | None:
    """Return a file's content, if that has this digest."""
    try:
        with io.FileIO(path) as file:
            content = file.readall() if os.fstat(file.fileno()).st_size <= MAX_BYTES else b""
    except OSError:
        return None
    return content if hashlib.sha256(content).hexdigest() == digest else None


def check_unchanged(path: Path, digest: str) -> None:
    """Refuse a file that no longer has this digest."""
    if picture_fingerprint(path) != digest:
        raise SodlabError(
            f"{path} has changed since the command checked it. Once its set is as you want it, "
            "repeat the command."
        )
