"""A set of images and masks in folders."""

import unicodedata
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from sodlab.data.file_pairs import FilePair, UnequalSizes, check_pairs
from sodlab.data.findings import Findings, named
from sodlab.data.fingerprints import fingerprint_of
from sodlab.data.listing import list_pictures, stem_of
from sodlab.data.mask_census import MaskCensus
from sodlab.data.masks import MaskEncoding
from sodlab.data.pairing import pair_by_name, separate
from sodlab.data.pictures import FORMAT_NAMES, UNREAD_EXTENSIONS
from sodlab.data.sets import Inventory, SaliencySet
from sodlab.data.split_list import read_split
from sodlab.errors import SodlabError, some_of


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
        archives: The addresses of its zip files, by the name of the folder that each one holds.
        other_layouts: Folders of images and of masks, relative to the parent of `images`, that
            stand in if neither `images` nor `masks` exists.
    """

    images: Path
    masks: Path
    split: Path | None = None
    image_pattern: str = "*"
    mask_pattern: str = "*"
    mask_suffix: str | None = None
    mask_encoding: MaskEncoding = "auto"
    unequal_sizes: UnequalSizes = "error"
    skip_unlabelled: bool = False
    official_count: int | None = None
    hide_f: bool = False
    source: str | None = None
    archives: dict[str, str] | None = None
    other_layouts: list[tuple[str, str]] | None = None

    def inspect(self, key: str) -> Inventory:
        findings = Findings(key)
        try:
            pairs = self.located().find_pairs(findings)
        except SodlabError as error:
            return Inventory(faults=[*findings.faults, str(error)], notes=findings.notes)

        census = MaskCensus(self.mask_encoding, findings.setting("mask_encoding"))
        digests = check_pairs(pairs, census, self.unequal_sizes, findings)
        findings.faults.extend(census.faults())
        findings.notes.extend(census.notes())
        if not digests and not findings.faults:
            chosen = f" that {self.split} lists" if self.split else ""
            findings.fault(f"No pair of {self.images} and {self.masks}{chosen} is left to use.")
        content = [self.mask_encoding, [(pair.name, digest) for pair, digest in digests.items()]]
        return Inventory(
            samples=list(digests),
            fingerprint=fingerprint_of(content),
            faults=findings.faults,
            notes=findings.notes,
            mask_forms=census.forms(),
            has_uniform_masks=census.is_uniform(),
            official_count=self.official_count,
            hide_f=self.hide_f,
        )

    def located(self) -> Self:
        """Return the set with the folders of whichever of its layouts is on the disk."""
        if not (self.images.exists() or self.masks.exists()):
            for layout in self.other_layouts or []:
                images, masks = (self.images.parent / folder for folder in layout)
                if images.is_dir() and masks.is_dir():
                    return replace(self, images=images, masks=masks)
        return self

    def find_pairs(self, findings: Findings) -> list[FilePair]:
        """Pair the files by their names alone, and return the pairs in the order of their names."""
        images, masks = self._list_files(findings)
        listed: dict[str, str | None] = dict.fromkeys(images)
        if self.split:
            listed = read_split(self.split, images, masks, findings)
        files = [(image, mask) for image, mask in listed.items() if mask]
        if wanted := {image for image, mask in listed.items() if not mask}:
            files += self._pair_by_name(images, masks, wanted, findings)

        pairs: dict[str, FilePair] = {}
        for image, mask in files:
            name = unicodedata.normalize("NFC", stem_of(image))
            pair = FilePair(name, self.images / image, self.masks / mask, self.mask_encoding)
            if (earlier := pairs.setdefault(name, pair)) is not pair:
                clash = f"{earlier.image_path} and {pair.image_path}"
                findings.fault(f"{clash} have the same name. Rename one.")
        return [pairs[name] for name in sorted(pairs)]

    def _list_files(self, findings: Findings) -> tuple[list[str], list[str]]:
        key, folders = findings.key, {"images": self.images, "masks": self.masks}
        if missing := {role: path for role, path in folders.items() if not path.is_dir()}:
            remedy = f"Check {' and '.join(f'{key}.{role}' for role in missing)}."
            if self.source:
                remedy = (
                    "Set data_root to where the set lies, or run `sodlab data fetch` with the "
                    "same overrides."
                )
            paths = " and no folder ".join(map(str, dict.fromkeys(missing.values())))
            raise SodlabError(f"There is no folder {paths}. {remedy}")

        for folder in dict.fromkeys(folders.values()):
            if unread := list_pictures(folder, extensions=UNREAD_EXTENSIONS):
                findings.note(
                    f"Pictures in {folder} that are passed over, as they are not {FORMAT_NAMES} "
                    f"{named(unread)}."
                )
        images = list_pictures(self.images, self.image_pattern, without=self.masks)
        masks = list_pictures(self.masks, self.mask_pattern, without=self.images)
        if self.images.samefile(self.masks) and images and masks:
            return self._separate(images, masks, findings)
        sides = (("image", images, self.image_pattern), ("mask", masks, self.mask_pattern))
        for side, files, pattern in sides:
            if not files:
                role = f"{side}s"
                matching = "" if pattern == "*" else f" that matches {key}.{side}_pattern={pattern}"
                raise SodlabError(
                    f"{folders[role]} holds no {FORMAT_NAMES} file{matching}. Check {key}.{role}."
                )
        return images, masks

    def _separate(
        self, images: list[str], masks: list[str], findings: Findings
    ) -> tuple[list[str], list[str]]:
        """Tell images from masks in one folder. A side with a pattern claims its files."""
        if self.mask_pattern != "*":
            images = sorted(set(images) - set(masks))
        elif self.image_pattern != "*":
            masks = sorted(set(masks) - set(images))
        else:
            images, masks = separate(images, self.mask_suffix)
        if not (images and masks):
            raise SodlabError(
                f"The pictures in {self.images} cannot be divided into images and masks. Check "
                f"{findings.key}.masks, or set {findings.setting('mask_suffix')}SUFFIX or "
                f"{findings.setting('mask_pattern')}PATTERN."
            )
        return images, masks

    def _pair_by_name(
        self, images: list[str], masks: list[str], wanted: Collection[str], findings: Findings
    ) -> list[tuple[str, str]]:
        """Pair the whole set, so that a split cannot change who gets which mask."""
        pairing = pair_by_name(images, masks, self.mask_suffix)
        if pairing.rival:
            readings = (f"NAME{a} with NAME{b}" for a, b in (pairing.suffixes, pairing.rival))
            setting = findings.setting("image_pattern") + "PATTERN"
            if pairing.suffixes[0] == pairing.rival[0]:
                options = (f"\"'{b}'\"" for _, b in (pairing.suffixes, pairing.rival))
                setting = " or ".join(findings.setting("mask_suffix") + one for one in options)
            raise SodlabError(
                f"The files of {self.images} and {self.masks} pair in two ways: "
                f"{', or '.join(readings)}. Set {setting}."
            )
        if all(pairing.suffixes) and pairing.pairs:
            findings.note("Images NAME{} go with masks NAME{}.".format(*pairing.suffixes))

        pairs = [(image, mask) for image, mask in pairing.pairs if image in wanted]
        unlabelled = [image for image in pairing.only_left if image in wanted]
        if len(pairs) + len(unlabelled) < len(wanted):
            clashes = [some_of(files, separator=" = ") for files in pairing.clashes]
            findings.fault(
                f"Names that several files in {self.images} or {self.masks} claim "
                f"{named(clashes)}. Keep one file of each name, or choose with "
                f"{findings.setting('image_pattern')} or {findings.setting('mask_pattern')}."
            )
        if unlabelled and self.skip_unlabelled:
            findings.note(f"Images without a mask, which are left out: {len(unlabelled)}.")
        elif unlabelled:
            findings.fault(
                f"Images in {self.images} that have no mask {named(unlabelled)}. Add their masks "
                f"to {self.masks}, or skip them with {findings.setting('skip_unlabelled')}true."
            )
        if pairing.only_right and self.split is None:
            findings.fault(
                f"Masks in {self.masks} that have no image {named(pairing.only_right)}. "
                f"Add their images to {self.images}, or remove them."
            )
        return pairs
