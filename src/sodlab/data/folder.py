"""A set of images and masks in folders."""

import hashlib
import json
import unicodedata
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from sodlab.console import Progress
from sodlab.data.listing import list_pictures, stem_of
from sodlab.data.mask_census import MaskCensus
from sodlab.data.masks import MaskEncoding, read_mask
from sodlab.data.pairing import pair_by_name, separate
from sodlab.data.pictures import read_image
from sodlab.data.resizing import size_of
from sodlab.data.sets import Inventory, SaliencySet
from sodlab.data.split_list import read_split
from sodlab.data.threads import map_in_threads
from sodlab.errors import SodlabError, some_of


@dataclass(frozen=True, slots=True)
class FilePair:
    """A sample on disk."""

    name: str
    image_path: Path
    mask_path: Path
    mask_encoding: MaskEncoding

    def image(self) -> np.ndarray:
        return read_image(self.image_path)

    def mask(self) -> np.ndarray:
        return read_mask(self.mask_path, self.mask_encoding).levels


@dataclass(frozen=True, kw_only=True)
class FolderSet(SaliencySet):
    """Images and masks, paired by name.

    Attributes:
        images: The images' folder, searched to any depth.
        masks: The masks' folder, which may be the same.
        split: A list of names, or of `image mask` pairs, that chooses part of the set.
        image_pattern: A shell pattern that an image's path below `images` must match.
        mask_pattern: The same for masks.
        mask_suffix: What masks' names add to their images', where that is ambiguous.
        mask_encoding: How to read masks whose values are ambiguous.
        unequal_sizes: What becomes of a pair whose image and mask differ in size.
        skip_unlabelled: Whether images without a mask are left out rather than refused.
        official_count: How many pairs the published set has; another count is shown.
        hide_f: Whether tables leave out the F family.
        source: Where the set comes from, in words.
        archives: The addresses of its zip files, each with the folder to unpack it in.
    """

    images: Path
    masks: Path
    split: Path | None = None
    image_pattern: str = "*"
    mask_pattern: str = "*"
    mask_suffix: str | None = None
    mask_encoding: MaskEncoding = "auto"
    unequal_sizes: Literal["error", "skip", "resize"] = "error"
    skip_unlabelled: bool = False
    official_count: int | None = None
    hide_f: bool = False
    source: str | None = None
    archives: list[dict[Literal["url", "into"], str]] | None = None

    def inspect(self, key: str) -> Inventory:
        report = _Report(key, [], [])
        try:
            pairs = self._find_pairs(report)
        except SodlabError as error:
            return Inventory(faults=[str(error)])

        census = MaskCensus(self.mask_encoding, setting=f"++{key}.mask_encoding=")
        digests = self._read_pairs(pairs, census, report)
        report.faults.extend(census.faults())
        report.notes.extend(census.notes())
        if not digests and not report.faults:
            report.faults.append(f"No pair of {self.images} and {self.masks} is left to use.")
        content = [self.mask_encoding, [(pair.name, digest) for pair, digest in digests.items()]]
        return Inventory(
            samples=list(digests),
            fingerprint=hashlib.sha256(json.dumps(content).encode()).hexdigest(),
            faults=report.faults,
            notes=report.notes,
            mask_forms=census.forms(),
            has_uniform_masks=census.is_uniform(),
            official_count=self.official_count,
            hide_f=self.hide_f,
        )

    def _list_files(self, key: str) -> tuple[list[str], list[str]]:
        for role, folder in (("images", self.images), ("masks", self.masks)):
            if not folder.is_dir():
                remedy = f"Set {key}.{role} to the right one."
                if self.source:
                    remedy = "Set data_root to where the set lies, or see `sodlab data fetch`."
                raise SodlabError(f"There is no folder {folder}. {remedy}")
        images = list_pictures(self.images, self.image_pattern, without=self.masks)
        masks = list_pictures(self.masks, self.mask_pattern, without=self.images)
        if self.images.samefile(self.masks):
            images, masks = self._separate(images, masks)
        for role, folder, files in (("images", self.images, images), ("masks", self.masks, masks)):
            if not files:
                raise SodlabError(f"No {role} were found in {folder}. Check {key}.{role}.")
        return images, masks

    def _separate(self, images: list[str], masks: list[str]) -> tuple[list[str], list[str]]:
        """Tell images from masks in one folder. A side with a pattern claims its files."""
        if self.mask_pattern != "*":
            return sorted(set(images) - set(masks)), masks
        if self.image_pattern != "*":
            return images, sorted(set(masks) - set(images))
        return separate(images)

    def _find_pairs(self, report: "_Report") -> list[FilePair]:
        images, masks = self._list_files(report.key)
        if self.split is None:
            files = self._pair_by_name(images, masks, report)
        else:
            chosen, faults = read_split(self.split, images, masks)
            report.faults.extend(faults)
            files = [(image, mask) for image, mask in chosen.items() if mask]
            unpaired = [image for image, mask in chosen.items() if not mask]
            files += self._pair_by_name(unpaired, masks, report)

        pairs: dict[str, FilePair] = {}
        for image, mask in files:
            name = unicodedata.normalize("NFC", stem_of(image))
            pair = FilePair(name, self.images / image, self.masks / mask, self.mask_encoding)
            if (earlier := pairs.setdefault(name, pair)) is not pair:
                report.add_clash([earlier.image_path, pair.image_path])
        return [pairs[name] for name in sorted(pairs)]

    def _pair_by_name(
        self, images: list[str], masks: list[str], report: "_Report"
    ) -> list[tuple[str, str]]:
        key, pairing = report.key, pair_by_name(images, masks, self.mask_suffix)
        if pairing.rival:
            readings = (f"NAME{a} with NAME{b}" for a, b in (pairing.suffixes, pairing.rival))
            raise SodlabError(
                f"The files of {self.images} and {self.masks} pair in two ways: "
                f"{', or '.join(readings)}. Set ++{key}.mask_suffix or ++{key}.image_pattern."
            )
        if all(pairing.suffixes):
            report.notes.append("Images NAME{} go with masks NAME{}.".format(*pairing.suffixes))
        for clash in pairing.clashes:
            report.add_clash(
                [(self.images if clash[0] in images else self.masks) / f for f in clash]
            )
        if unlabelled := pairing.only_left:
            finding = f"{len(unlabelled)} images in {self.images} have no mask"
            if self.skip_unlabelled:
                report.notes.append(f"{finding}, and are left out.")
            else:
                report.faults.append(
                    f"{finding}: {some_of(unlabelled)}. Add their masks to {self.masks}, or leave "
                    f"them out with ++{key}.skip_unlabelled=true."
                )
        if (orphans := pairing.only_right) and self.split is None:
            report.faults.append(
                f"{len(orphans)} masks in {self.masks} have no image: {some_of(orphans)}. "
                f"Add their images to {self.images}, or remove them."
            )
        return pairing.pairs

    def _read_pairs(
        self, pairs: list[FilePair], census: MaskCensus, report: "_Report"
    ) -> dict[FilePair, str]:
        """Decode every file once, and return the usable pairs with their digests."""
        digests, unequal = {}, []
        with Progress(f"Checking {report.key}", len(pairs)) as progress:
            readings = map_in_threads(lambda pair: _read(pair, census), pairs)
            for pair, reading in zip(pairs, readings, strict=True):
                progress.advance()
                report.faults.extend(reading.faults)
                if reading.mismatch:
                    unequal.append(f"{pair.name} ({reading.mismatch})")
                if not reading.faults and not (reading.mismatch and self.unequal_sizes == "skip"):
                    digests[pair] = reading.digest
        if unequal:
            finding = f"{len(unequal)} pairs differ in size: {some_of(unequal)}."
            setting = f"++{report.key}.unequal_sizes"
            if self.unequal_sizes == "error":
                report.faults.append(f"{finding} Set {setting}=skip or {setting}=resize.")
            elif self.unequal_sizes == "skip":
                report.notes.append(f"{finding} They are left out.")
            else:
                report.notes.append(f"{finding} Each image is stretched to its mask.")
        return digests


class _Report(NamedTuple):
    key: str
    faults: list[str]
    notes: list[str]

    def add_clash(self, paths: list[Path]) -> None:
        self.faults.append(f"These files have the same name: {some_of(paths)}. Keep one.")


class _Reading(NamedTuple):
    faults: list[str]
    mismatch: str = ""
    digest: str = ""


def _read(pair: FilePair, census: MaskCensus) -> _Reading:
    sizes, faults = [], []
    for read, path in ((read_image, pair.image_path), (census.read, pair.mask_path)):
        try:
            sizes.append("{1}×{0}".format(*size_of(read(path))))
        except SodlabError as error:
            faults.append(str(error))
    if faults:
        return _Reading(faults)
    digest = "".join(_digest(path) for path in (pair.image_path, pair.mask_path))
    return _Reading([], "" if sizes[0] == sizes[1] else "image {}, mask {}".format(*sizes), digest)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
