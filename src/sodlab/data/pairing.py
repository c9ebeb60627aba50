"""Pairing two lists of files by name, never by position."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

from sodlab.data.listing import comparable, stem_of
from sodlab.data.pictures import JPEG_EXTENSIONS

_SEPARATOR = re.compile(r"[_\-. ]")
_LONGEST_SUFFIX_IN_WORDS = 3
_SUFFIXES_TRIED = 8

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

    Whole paths are compared. Only if none agree, as when one side is nested and the other flat,
    are bare names compared.

    Args:
        left: Paths from `list_pictures`.
        right: The same for the other side.
        right_suffix: The right side's suffix, where it should not be found out. Right files
            that belong to another suffix are then passed over.
    """
    by_path = _pair(_index(left, bare=False), _index(right, bare=False), right_suffix)
    if by_path.pairs or by_path.clashes:
        return by_path
    return _pair(_index(left, bare=True), _index(right, bare=True), right_suffix)


def separate(files: Sequence[str]) -> tuple[list[str], list[str]]:
    """Divide the files of one folder into images and masks.

    Masks are the files whose name is another's plus a suffix. Where names differ only in their
    extension, or not in that way, the JPEG files are the images.
    """
    stems = {file: comparable(stem_of(file)) for file in files}
    jpegs = {file for file in files if file.lower().endswith(JPEG_EXTENSIONS)}
    masks = stems.keys() - jpegs
    if not {stems[file] for file in jpegs} & {stems[file] for file in masks}:
        known = set(stems.values())
        masks = {
            file
            for file, stem in stems.items()
            if any(stem.removesuffix(suffix) in known for suffix in _suffixes_of(stem))
        } or masks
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
    rivals = (
        other
        for other, count in counts.items()
        if count and 2 * count >= counts[best] and (other[0] == best[0]) != (other[1] == best[1])
    )

    ours, theirs = lefts[best[0]], rights[best[1]]
    groups = sorted((ours[key], theirs[key]) for key in ours.keys() & theirs.keys())
    found_left, found_right = ({f for group in groups for f in group[side]} for side in (0, 1))
    return Pairing(
        pairs=[(a[0], b[0]) for a, b in groups if len(a) == len(b) == 1],
        only_left=sorted(f for files in left.values() for f in files if f not in found_left),
        only_right=sorted(f for files in right.values() for f in files if f not in found_right),
        clashes=[files for group in groups for files in group if len(files) > 1],
        suffixes=best,
        rival=next(rivals, None),
    )


def _index(files: Sequence[str], *, bare: bool) -> _Index:
    index = defaultdict(list)
    for file in files:
        index[comparable(stem_of(file.rpartition("/")[2] if bare else file))].append(file)
    return dict(index)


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
