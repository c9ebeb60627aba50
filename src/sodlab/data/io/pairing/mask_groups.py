"""Finding all the masks of an image, where each object or class has a file of its own."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sodlab.data.io.pairing.by_name import Pairing, index_files, unshared_folders
from sodlab.data.io.pairing.names import Affix, Words, without_padding, words_of
from sodlab.errors import SodlabError

_Groups = dict[str, list[str]]


class Assignment(NamedTuple):
    """Which masks each image has.

    Attributes:
        masks_of: The images that have a mask, or several.
        unlabelled: The images that have none.
        orphans: The masks that have no image.
        irregular: Masks that are an image's only one, but are not named as the others are.
        clashes: Groups of files on one side that claim the same name.
    """

    masks_of: dict[str, list[str]]
    unlabelled: list[str]
    orphans: list[str]
    irregular: list[str]
    clashes: list[list[str]]


def assign_masks(
    images: Sequence[str], masks: Sequence[str], pairing: Pairing, *, merge: bool
) -> Assignment:
    """Add to a pairing the masks that it leaves over, but that are named after an image.

    Args:
        images: Paths from `list_pictures`.
        masks: The same.
        pairing: Of the images with the masks.
        merge: Whether the user has said that all masks named after an image are its objects.
            Then none is irregular, and masks of one name do not clash.
    """
    masks_of = {image: [mask] for image, mask in pairing.pairs}
    clashing = {file for files in pairing.clashes for file in files}
    spare = set(masks) - {mask for _, mask in pairing.pairs} - (set() if merge else clashing)
    if not spare:
        return Assignment(masks_of, pairing.only_left, [], [], pairing.clashes)

    groups = _group_masks(images, masks, pairing.affixes)
    owned = {mask for files in groups.values() for mask in files}
    if merge:
        unlabelled = [image for image in images if image not in groups]
        return Assignment(groups, unlabelled, [m for m in masks if m not in owned], [], [])
    groups = {image: files for image, files in groups.items() if spare.intersection(files)}
    return Assignment(
        masks_of | groups,
        [image for image in pairing.only_left if image not in groups],
        sorted(spare - owned),
        [files[0] for files in groups.values() if len(files) == 1],
        pairing.clashes,
    )


def _group_masks(
    images: Sequence[str], masks: Sequence[str], affixes: tuple[Affix, Affix]
) -> _Groups:
    """Give each mask to the image whose name its path starts with, or whose folder it lies in.

    The longest such name counts. A folder counts only if it holds one image, and no mask with an
    image's name. A mask that two images have an equal claim to goes to neither.
    """

    def group(normalise: Callable[[Words], Words]) -> _Groups:
        """Decide whether `1/2.png` is an object of image 1, as in SAM, or a class of image 2."""
        by_path = _group(images, masks, affixes, (), normalise)
        do_folders_agree = any("/" in image for image in by_path)
        if do_folders_agree or not (unshared := unshared_folders(images, masks)):
            return by_path
        by_name = _group(images, masks, affixes, unshared, normalise)
        (path_images, path_masks), (name_images, name_masks) = _reach(by_path), _reach(by_name)
        if path_images < name_images < 2 * path_images and path_masks >= name_masks:
            image, mask = next((i, m) for i in by_name if i not in by_path for m in by_name[i])
            raise SodlabError(
                f"The masks pair in two ways: {mask} may belong to {image}, or to the image that "
                "its folder is named after. Put all masks in one folder, and start each name with "
                "its image's, as in NAME_0.png and NAME_1.png."
            )
        # As many classes as images, and with the same names, would be an accident.
        return max(by_path, by_name, key=_reach)

    groups = group(tuple)
    # As for single masks, `1` and `0001` are one name only if all files then agree.
    if _reach(groups) != (everything := (len(images), len(masks))):
        unpadded = group(without_padding)
        if _reach(unpadded) == everything:
            return unpadded
    return groups


def _reach(groups: _Groups) -> tuple[int, int]:
    """Count the grouped images and masks."""
    return len(groups), sum(map(len, groups.values()))


def union_of(paths: Sequence[Path], read: Callable[[Path], np.ndarray]) -> np.ndarray:
    """Return the highest level that any of an image's masks has at each pixel."""
    union = read(paths[0])
    for path in paths[1:]:
        if (levels := read(path)).shape != union.shape:
            raise SodlabError(
                f"{paths[0]} and {path} differ in size, so they have no union. Check that they "
                "belong to one image."
            )
        union = np.maximum(union, levels)
    return union


def _group(
    images: Sequence[str],
    masks: Sequence[str],
    affixes: tuple[Affix, Affix],
    ignored_folders: Collection[str],
    normalise: Callable[[Words], Words],
) -> _Groups:
    def bare(stem: str, affix: Affix) -> Words:
        words = words_of(stem)
        return normalise(next((rest for _, rest in affix.removed_from([words])), words))

    image_affix, mask_affix = affixes
    by_name: dict[Words, list[str]] = defaultdict(list)
    by_folder: dict[str, list[str]] = defaultdict(list)
    for stem, files in index_files(images, ignored_folders).items():
        by_name[bare(stem, image_affix)] += files
        by_folder[stem.rpartition("/")[0]] += files

    groups: dict[str, list[str]] = defaultdict(list)
    nameless: dict[str, list[str]] = defaultdict(list)
    named_folders = {""}
    for stem, files in index_files(masks, ignored_folders).items():
        name = bare(stem, Affix(mask_affix.inner))
        folder = stem.rpartition("/")[0]
        starts = [name[:end] for end in range(len(name), 0, -1) if name[:end] in by_name]
        if not starts:
            nameless[folder] += files
            continue
        named_folders.add(folder)
        # Among numbered masks, `a_1` may belong to the image `a` or to the image `a_1`.
        is_ambiguous = mask_affix.suffix and len(starts) > 1 and starts[0] == name
        if len(owners := by_name[starts[0]]) == 1 and not is_ambiguous:
            groups[owners[0]] += files
    for folder in nameless.keys() - named_folders:
        if len(owners := by_folder[folder]) == 1:
            groups[owners[0]] += nameless[folder]
    return {image: sorted(files) for image, files in sorted(groups.items())}
