"""Telling images from masks where both lie in one folder."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence

from sodlab.data.io.listing import casefolded, stem_of
from sodlab.data.io.pairing.by_name import pair_by_name
from sodlab.data.io.pairing.names import (
    is_mask_word,
    letters_of,
    subjects_of,
    suffixes_of,
    words_of,
)
from sodlab.data.io.pictures import JPEG_EXTENSIONS


def separate(files: Sequence[str], mask_suffix: str | None = None) -> tuple[list[str], list[str]]:
    """Divide the files of one folder into images and masks.

    Masks are the files that end in `mask_suffix`, or in the suffix that most often sets one name
    apart from another. Where names differ in their extension instead, JPEG files are the images.
    A word such as `mask` anywhere in the path decides where that pairs more files.
    """
    stems = {file: casefolded(stem_of(file)) for file in files}

    def partition(masks: Collection[str]) -> tuple[list[str], list[str]]:
        return [f for f in files if f not in masks], [f for f in files if f in masks]

    masks = _masks_by_ending(stems, mask_suffix)
    marked = {file for file, stem in stems.items() if any(map(is_mask_word, words_of(stem)))}
    if mask_suffix is None and marked and marked != masks:
        plausible = sum(image not in marked for image, _ in pair_by_name(*partition(masks)).pairs)
        if pair_by_name(*partition(marked)).matches > plausible:
            masks = marked
    return partition(masks)


def in_mask_folders(files: Sequence[str]) -> set[str]:
    """Return the files that lie in a folder of masks, and have an image in a folder beside it.

    Example:
        >>> in_mask_folders(["dog/Imgs/1.jpg", "dog/ground-truth/1.png", "cat/1.jpg", "mask/1.jpg"])
        {'dog/ground-truth/1.png'}
    """
    paths = {file: casefolded(stem_of(file)).split("/") for file in files}
    folders = {folder for path in paths.values() for folder in path[:-1]}
    of_masks = {folder for folder in folders if any(map(is_mask_word, words_of(folder)))}
    # By all of a path but one folder: the files that have the rest, by that folder.
    twins: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
    for file, path in paths.items() if of_masks else ():
        for at, folder in enumerate(path[:-1]):
            twins[*path[:at], "", *path[at + 1 :]][folder] = file
    return {
        own[folder]
        for own in twins.values()
        for folder in own.keys() & of_masks
        if any(subjects_of(other) <= subjects_of(folder) for other in own.keys() - of_masks)
    }


def _masks_by_ending(stems: Mapping[str, str], mask_suffix: str | None) -> set[str]:
    known = set(stems.values())
    jpegs = {file for file in stems if file.lower().endswith(JPEG_EXTENSIONS)}
    photographs = {stems[file] for file in jpegs}
    masks = stems.keys() - jpegs
    votes: Counter[str] = Counter()
    if mask_suffix is None:
        votes.update(
            suffix
            for stem in sorted(known)
            for suffix in suffixes_of(stem)
            if is_mask_word(suffix[1:]) or stem.removesuffix(suffix) in known
        )
        by_extension = len(photographs & {stems[file] for file in masks})
        mask_suffix = next((s for s, count in votes.most_common(1) if count > by_extension), "")
    if not (chosen := casefolded(mask_suffix)):
        return masks
    masks = {file for file, stem in stems.items() if stem.endswith(chosen)}
    candidates = stems.keys() - masks - (jpegs if masks.isdisjoint(jpegs) else set())

    def is_further_mask(file: str) -> bool:
        """Say whether a file has no mask of its own, and adds to an image's name as masks do."""
        stem = stems[file]
        return stem + chosen not in known and any(
            letters_of(suffix) == letters_of(chosen)
            or (votes and 2 * votes[suffix] >= votes[chosen])
            or (votes and file not in jpegs and stem.removesuffix(suffix) in photographs)
            for suffix in suffixes_of(stem)
            if stem.removesuffix(suffix) in known
        )

    return masks | set(filter(is_further_mask, candidates))
