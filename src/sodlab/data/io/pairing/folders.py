"""The files of a set: where they lie, and which masks belong to which image."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from sodlab.data.findings import Findings, named
from sodlab.data.io.listing import casefolded, is_vacant, list_pictures, stem_of
from sodlab.data.io.pairing.by_name import Pairing, mismatched_pair, pair_by_name
from sodlab.data.io.pairing.layouts import Layout, OtherLayout, locate
from sodlab.data.io.pairing.mask_groups import Assignment, assign_masks
from sodlab.data.io.pairing.names import letters_of
from sodlab.data.io.pairing.one_folder import separate
from sodlab.data.io.pairing.split_list import read_split
from sodlab.data.io.pictures import FORMAT_NAMES, UNREAD_EXTENSIONS
from sodlab.errors import SodlabError, some_of


@dataclass(frozen=True, kw_only=True)
class PairedFolders:
    """The settings that choose a set's files. No file is opened but the list.

    Attributes:
        images: The images' folder, searched to any depth.
        masks: The masks' folder, which may be the same.
        split: A list of names, or of `image mask` pairs, that chooses part of the set.
        image_pattern: A shell pattern that an image's path below `images` must match.
        mask_pattern: The same for masks.
        mask_suffix: What masks' names add to their images', where that is ambiguous.
        merge_masks: Whether an image with several masks gets their union rather than a refusal.
        skip_unlabelled: Whether images without a mask are left out rather than refused.
        source: Where the set comes from, in words.
        archives: The addresses of its zip files, by the name of the folder that each one holds.
            One that ends in `#sha256=DIGEST` is checked.
        other_layouts: Where other copies have their files, relative to the parent of `images`.
    """

    images: Path
    masks: Path
    split: Path | None = None
    image_pattern: str = "*"
    mask_pattern: str = "*"
    mask_suffix: str | None = None
    merge_masks: bool = False
    skip_unlabelled: bool = False
    source: str | None = None
    archives: dict[str, str] | None = None
    other_layouts: list[OtherLayout] | None = None

    @property
    def layout(self) -> Layout:
        """The folders and their patterns."""
        return Layout(self.images, self.masks, self.image_pattern, self.mask_pattern)

    def located(self, findings: Findings | None = None) -> Self:
        """Return the set in whichever of its layouts is on the disk, and note a choice."""
        layout = locate(self.layout, self.other_layouts or [])
        is_part = self.other_layouts and "/" in layout.mask_pattern and layout.masks.is_dir()
        if findings and (layout != self.layout or is_part):
            findings.note(f"It takes {layout}.")
        return replace(self, **layout._asdict())

    def downloads(self) -> dict[Path, str]:
        """Return the address of each folder that is, or holds, a missing one."""
        archives, downloads = self.archives or {}, {}
        for missing in filter(is_vacant, (self.images, self.masks)):
            if folder := next((f for f in (missing, *missing.parents) if f.name in archives), None):
                downloads[folder] = archives[folder.name]
        return downloads

    def directions(self) -> str:
        """Say how to put the set in place by hand."""
        return f"Put {self.layout}." + (f" Source: {self.source}" if self.source else "")

    def find_masks(self, findings: Findings) -> dict[str, list[str]]:
        """Return each image with its masks, as paths below their folders."""
        images, masks = self._list_files(findings)
        if self.split:
            listed = read_split(self.split, images, masks, findings)
        else:
            listed = {image: [] for image in images}
        found = {image: sorted(files) for image, files in listed.items() if files}
        if wanted := listed.keys() - found.keys():
            found |= self._pair_by_name(images, masks, wanted, findings)
        several = [some_of(files, separator=" + ") for files in found.values() if len(files) > 1]
        if several and not self.merge_masks:
            findings.fault(
                f"Images that have several masks {named(several)}. Take their union with "
                f"{findings.setting('merge_masks')}true, or choose one kind with "
                f"{findings.setting('mask_pattern')}PATTERN. If one of them belongs to an image "
                "that is missing, add the image."
            )
        elif several:
            findings.note(f"Images that get the union of their masks {named(several)}.")
        return found

    def _list_files(self, findings: Findings) -> tuple[list[str], list[str]]:
        key, folders = findings.key, {"images": self.images, "masks": self.masks}
        if missing := {role: path for role, path in folders.items() if not path.is_dir()}:
            paths = " and no folder ".join(map(str, dict.fromkeys(missing.values())))
            raise SodlabError(f"There is no folder {paths}. {self._remedy(key, missing)}")

        for folder in dict.fromkeys(folders.values()):
            if unread := list_pictures(folder, extensions=UNREAD_EXTENSIONS):
                findings.note(
                    f"Pictures in {folder} that are passed over, as they are not {FORMAT_NAMES} "
                    f"{named(unread)}."
                )
        images = list_pictures(self.images, self.image_pattern, without=self.masks)
        masks = list_pictures(self.masks, self.mask_pattern, without=self.images, beside=images)
        if self.images.samefile(self.masks) and images and masks:
            return self._separate(images, masks, findings)
        sides = (("image", images, self.image_pattern), ("mask", masks, self.mask_pattern))
        for side, files, pattern in sides:
            if not files:
                folder = folders[f"{side}s"]
                matching = "" if pattern == "*" else f" that matches {key}.{side}_pattern={pattern}"
                raise SodlabError(
                    f"{folder} holds no {FORMAT_NAMES} file{matching}. Check {key}.{side}s."
                )
        return images, masks

    def _remedy(self, key: str, missing: Collection[str]) -> str:
        if (downloads := self.downloads()) and all(map(is_vacant, downloads)):
            return (
                "Set data_root to where the set lies, or run `sodlab data fetch` with the same "
                "overrides."
            )
        check = f"Check {' and '.join(f'{key}.{role}' for role in missing)}."
        if self.source:
            return f"{check} If the set lies elsewhere, set data_root. {self.directions()}"
        return check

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
    ) -> dict[str, list[str]]:
        """Pair the whole set, so that a split cannot change who gets which mask."""
        pairing = pair_by_name(images, masks, self.mask_suffix)
        self._refuse_rival(pairing, findings)
        if pairing.pairs and not pairing.is_plain():
            findings.note("Images {} go with masks {}.".format(*pairing.affixes))

        in_play = masks
        if self.mask_suffix is not None:
            kept = [*(mask for _, mask in pairing.pairs), *pairing.only_right]
            if self.mask_suffix:  # further objects have a number after it
                numbered = re.compile(rf"{re.escape(casefolded(self.mask_suffix))}[_\-. ]\d+$")
                kept += [mask for mask in masks if numbered.search(casefolded(stem_of(mask)))]
            in_play = sorted({*kept})
        assignment = assign_masks(images, in_play, pairing, merge=self.merge_masks)
        if not (assignment.masks_of or assignment.clashes):
            raise SodlabError(
                f"No mask in {self.masks} is named after an image in {self.images}: compare "
                f"{masks[0]} with {images[0]}. Check the folders, or write each image and its "
                f"mask on a line of a list, and set {findings.setting('split')}FILE."
            )
        found = {image: files for image, files in assignment.masks_of.items() if image in wanted}
        pairs = ((image, mask) for image, files in found.items() for mask in files)
        if pair := mismatched_pair(pairs, pairing.affixes, (self.image_pattern, self.mask_pattern)):
            raise SodlabError(
                f"The folders in {self.images} and {self.masks} are named after different "
                f"pictures: compare {pair[0]} with {pair[1]}. If they do belong together, give "
                f"those folders themselves as {findings.key}.images and {findings.key}.masks, or "
                "write each image and its mask on a line of a list, and set "
                f"{findings.setting('split')}FILE."
            )
        self._report(assignment, wanted, findings)
        return found

    def _refuse_rival(self, pairing: Pairing, findings: Findings) -> None:
        if not pairing.rival:
            return
        (images, ours), (other_images, theirs) = pairing.affixes, pairing.rival
        union = (
            f"If each file holds an object, {findings.setting('merge_masks')}true takes their "
            "union. Otherwise choose one kind."
        )
        if pairing.is_rival_left:
            remedy = f"Set {findings.setting('image_pattern')}PATTERN."
        elif self.merge_masks:
            return
        elif ours.inner != theirs.inner or letters_of(ours.suffix) == letters_of(theirs.suffix):
            remedy = f"{union} Set {findings.setting('mask_pattern')}PATTERN."
        else:
            options = (f"{findings.setting('mask_suffix')}\"'{a.suffix}'\"" for a in (ours, theirs))
            remedy = f"{union} Set {' or '.join(options)}."
        raise SodlabError(
            f"The files of {self.images} and {self.masks} pair in two ways: {images} with {ours}, "
            f"or {other_images} with {theirs}. {remedy}"
        )

    def _report(self, assignment: Assignment, wanted: Collection[str], findings: Findings) -> None:
        """Report the files that have no certain partner."""
        union = f"{findings.setting('merge_masks')}true"
        if set(wanted) - {*assignment.masks_of, *assignment.unlabelled}:
            clashes = [some_of(files, separator=" = ") for files in assignment.clashes]
            findings.fault(
                f"Names that several files in {self.images} or {self.masks} claim "
                f"{named(clashes)}. Choose with {findings.setting('image_pattern')} or "
                f"{findings.setting('mask_pattern')}. If masks of one name each hold an object, "
                f"{union} takes their union."
            )
        chosen = {files[0] for image, files in assignment.masks_of.items() if image in wanted}
        if irregular := [mask for mask in assignment.irregular if mask in chosen]:
            findings.fault(
                f"Masks whose names start with an image's, but end unlike the others "
                f"{named(irregular)}. If they are its masks, set {union}. If not, choose the "
                f"masks with {findings.setting('mask_pattern')}PATTERN."
            )
        images = [image for image in assignment.unlabelled if image in wanted]
        if images and self.skip_unlabelled:
            findings.note(f"Images without a mask, which are left out: {len(images)}.")
        elif images:
            findings.fault(
                f"Images in {self.images} that have no mask {named(images)}. Add their masks "
                f"to {self.masks}, or skip them with {findings.setting('skip_unlabelled')}true."
            )
        if (masks := assignment.orphans) and self.split is None:
            findings.fault(
                f"Masks in {self.masks} that have no image {named(masks)}. Add their images to "
                f"{self.images}, or choose what to use with {findings.setting('mask_pattern')}"
                f"PATTERN or with a list in {findings.setting('split')}FILE."
            )
