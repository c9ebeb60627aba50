"""Finding a published set on the disk, in whichever layout its copy has."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from sodlab.data.io.listing import casefolded, list_pictures
from sodlab.data.io.pairing.one_folder import separate
from sodlab.errors import SodlabError

OtherLayout = str | tuple[str, str] | tuple[str, str, str, str]
"""A folder with subfolders of the usual names; or two folders; or those and their patterns."""

_USUAL_IMAGES = ("images", "image", "imgs", "img", "im")
_USUAL_MASKS = ("masks", "mask", "gt", "gts", "ground_truth_mask")


class Layout(NamedTuple):
    """Where a set's images and masks lie."""

    images: Path
    masks: Path
    image_pattern: str
    mask_pattern: str

    def __str__(self) -> str:
        images, masks = (
            folder if pattern == "*" else folder / pattern
            for folder, pattern in zip(self[:2], self[2:], strict=True)
        )
        if images == masks:
            return f"the images and masks in {images}"
        return f"the images in {images} and the masks in {masks}"

    def is_present(self) -> bool:
        """Say whether there are both images and masks."""
        if not (self.images.is_dir() and self.masks.is_dir()):
            return False
        images = list_pictures(self.images, self.image_pattern)
        if self.images == self.masks and self.image_pattern == self.mask_pattern:
            return all(separate(images))
        return bool(images and list_pictures(self.masks, self.mask_pattern))


def locate(given: Layout, others: Sequence[OtherLayout]) -> Layout:
    """Return the first layout that is on the disk, or else the `given` one.

    A folder or pattern that the user has put in place of a preset's is never exchanged while part
    of the set is there: a misspelt one would go unnoticed.
    """
    if not others or given.is_present():
        return given
    root = given.images.parent
    with_patterns = (other for other in others if not isinstance(other, str) and len(other) == 4)
    is_listed = any(_below(root, other, given) == given for other in with_patterns)
    is_usual = (
        given.masks.parent == root
        and casefolded(given.images.name) in _USUAL_IMAGES
        and casefolded(given.masks.name) in _USUAL_MASKS
    )
    if not (is_listed or is_usual) and (given.images.exists() or given.masks.exists()):
        return given
    # The patterns of a listed layout describe that layout alone.
    base = given._replace(image_pattern="*", mask_pattern="*") if is_listed else given
    for other in others:
        if not isinstance(other, str):
            candidates = [_below(root, other, base)]
        elif given.masks.parent == root:
            candidates = _usual(_join(root, other), base)
        else:
            continue
        present = [layout for layout in candidates if layout.is_present()]
        if len(present) > 1:
            raise SodlabError(
                f"The set may have {present[0]}, or {present[1]}. Name its images and masks."
            )
        if present:
            return present[0]
    return given


def _below(root: Path, other: Sequence[str], base: Layout) -> Layout:
    images, masks, *patterns = other
    return Layout(_join(root, images), _join(root, masks), *(patterns or base[2:]))


def _usual(folder: Path, base: Layout) -> list[Layout]:
    inside = sorted(folder.iterdir()) if folder.is_dir() else []
    images = [path for path in inside if casefolded(path.name) in _USUAL_IMAGES]
    masks = [path for path in inside if casefolded(path.name) in _USUAL_MASKS]
    return [base._replace(images=i, masks=m) for i in images for m in masks]


def _join(root: Path, relative: str) -> Path:
    """Join paths so that `..` works even if `root` does not exist."""
    return Path(os.path.normpath(root / relative))
