"""Pairing two lists of files by name, never by position."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import product

from sodlab.data.listing import comparable, stem_of
from sodlab.data.pictures import JPEG_EXTENSIONS

_SEPARATOR = re.compile(r"[_\-. ]")
_LONGEST_SUFFIX_IN_WORDS = 3
_SUFFIXES_TRIED = 8
_WORDS_FOR_MASK = ("mask", "gt", "label", "seg")

_Index = dict[str, list[str]]


@dataclass(frozen=True)
class Pairing:
    """Who found a partner, and who did not.

    Attributes:
        pairs: The left and the right file of each pair, in the order of the left.
        only_left: Left files without a partner.
        only_right: Right files without a partner.
        clashes: Groups of files on one side that claim the same name.
        suffixes: What was dropped from the left and from the right names.
        rival: Other suffixes that pair about as many files, which makes the pairing unsafe.
    """

    pairs: list[tuple[str, str]]
    only_left: list[str]
    only_right: list[str]
    clashes: list[list[str]]
    suffixes: tuple[str, str]
    rival: tuple[str, str] | None


def pair_by_name(
    left: Sequence[str], right: Sequence[str], right_suffix: str | None = None
) -> Pairing:
    """Pair relative paths whose names agree but for extension, letter case and a common suffix.

    Whole paths are compared. Only if none agree are the folders that one side alone has left out,
    so that `cats/images/1.jpg` finds `cats/masks/1.png`, and a nested side finds a flat one.

    Args:
        left: Paths from `list_pictures`.
        right: The same for the other side.
        right_suffix: The right side's suffix, where it should not be found out. Right files
            that belong to another suffix are then passed over.
    """
    by_path = _pair(_index(left), _index(right), right_suffix)
    if by_path.pairs or by_path.clashes:
        return by_path
    unshared = _folders_of(left) ^ _folders_of(right)
    return _pair(_index(left, unshared), _index(right, unshared), right_suffix)


def separate(files: Sequence[str], mask_suffix: str | None = None) -> tuple[list[str], list[str]]:
    """Divide the files of one folder into images and masks.

    Masks are the files that end in `mask_suffix`, or in the suffix that most often sets one name
    apart from another. Where names differ in their extension instead, JPEG files are the images.
    """
    stems = {file: comparable(stem_of(file)) for file in files}
    jpegs = {file for file in files if file.lower().endswith(JPEG_EXTENSIONS)}
    masks = stems.keys() - jpegs
    if mask_suffix is None:
        known = set(stems.values())
        votes = Counter(
            suffix
            for stem in sorted(known)
            for suffix in _suffixes_of(stem)
            if suffix[1:] in _WORDS_FOR_MASK or stem.removesuffix(suffix) in known
        )
        by_extension = len({stems[file] for file in jpegs} & {stems[file] for file in masks})
        mask_suffix = next((s for s, count in votes.most_common(1) if count > by_extension), "")
    if mask_suffix:
        masks = {file for file, stem in stems.items() if stem.endswith(comparable(mask_suffix))}
    return [file for file in files if file not in masks], [file for file in files if file in masks]


def _pair(left: _Index, right: _Index, right_suffix: str | None) -> Pairing:
    is_exact = left.keys() == right.keys()
    lefts, rights = ({"": side} if is_exact else _by_suffix(side) for side in (left, right))
    if right_suffix is not None:
        chosen = comparable(right_suffix)
        others = [index for suffix, index in rights.items() if suffix not in ("", chosen)]
        passed_over = {f for index in others for k in index.keys() & left.keys() for f in index[k]}
        right = {key: files for key, files in right.items() if files[0] not in passed_over}
        right = {key: files for key, files in right.items() if key.endswith(chosen)}
        rights = {chosen: _without(right, chosen)}

    counts = {(a, b): len(lefts[a].keys() & rights[b].keys()) for a, b in product(lefts, rights)}
    best = max(counts, key=counts.__getitem__)
    ours, theirs = lefts[best[0]], rights[best[1]]
    groups = sorted((ours[key], theirs[key]) for key in ours.keys() & theirs.keys())
    found_left, found_right = ({f for group in groups for f in group[side]} for side in (0, 1))

    def is_rival(a: str, b: str) -> bool:
        """Say whether another suffix on one side finds spare partners for half as many files."""
        if not counts[a, b] or (a == best[0]) == (b == best[1]):
            return False
        keys = lefts[a].keys() & rights[b].keys()
        side, found = (rights[b], found_right) if a == best[0] else (lefts[a], found_left)
        return 2 * sum(side[key][0] not in found for key in keys) >= counts[best]

    return Pairing(
        pairs=[(a[0], b[0]) for a, b in groups if len(a) == len(b) == 1],
        only_left=sorted(f for files in left.values() for f in files if f not in found_left),
        only_right=sorted(f for files in right.values() for f in files if f not in found_right),
        clashes=[files for group in groups for files in group if len(files) > 1],
        suffixes=best,
        rival=next((other for other in counts if is_rival(*other)), None),
    )


def _index(files: Sequence[str], ignored_folders: Collection[str] = ()) -> _Index:
    index = defaultdict(list)
    for file in files:
        *folders, name = comparable(stem_of(file)).split("/")
        index["/".join([*(f for f in folders if f not in ignored_folders), name])].append(file)
    return dict(index)


def _folders_of(files: Sequence[str]) -> set[str]:
    return {folder for file in files for folder in comparable(file).split("/")[:-1]}


def _by_suffix(index: _Index) -> dict[str, _Index]:
    """Return the index as it is, and as it is without each of its commonest suffixes."""
    counts = Counter(suffix for key in index for suffix in _suffixes_of(key))
    common = [suffix for suffix, _ in counts.most_common(_SUFFIXES_TRIED)]
    return {suffix: _without(index, suffix) for suffix in ["", *common]}


def _without(index: _Index, suffix: str) -> _Index:
    return {key.removesuffix(suffix): files for key, files in index.items() if key.endswith(suffix)}


def _suffixes_of(stem: str) -> list[str]:
    """Return the endings that start at a separator. A number is part of a name, not a suffix."""
    name = stem.rpartition("/")[2]
    starts = [found.start() for found in _SEPARATOR.finditer(name, 1)]
    endings = (name[start:] for start in reversed(starts[-_LONGEST_SUFFIX_IN_WORDS:]))
    return [ending for ending in endings if any(map(str.isalpha, ending))]
