"""Pairing two lists of files by name, never by position."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product

from sodlab.data.io.listing import casefolded, stem_of
from sodlab.data.io.pairing.names import (
    Affix,
    Words,
    common_affixes,
    common_suffixes,
    may_pair,
    subjects_of,
    without_padding,
    words_of,
)

_Index = dict[str, list[str]]
# One side's files by what is left of their names, for each affix that it may have.
_Readings = Mapping[Affix, Mapping[Hashable, list[str]]]


@dataclass(frozen=True)
class Pairing:
    """The result of pairing two lists of files: the pairs, and the files left over.

    Attributes:
        pairs: The left and the right file of each pair, in the order of the left.
        only_left: Left files without a partner.
        only_right: Right files without a partner.
        clashes: Groups of files on one side that claim the same name.
        affixes: What was dropped from the left and from the right names.
        rival: Other affixes that pair about as many files, which makes the pairing unsafe.
        is_rival_left: Whether the rival takes other files on the left, rather than on the right.
        matches: How many names both sides have, those of `clashes` among them.
    """

    pairs: list[tuple[str, str]]
    only_left: list[str]
    only_right: list[str]
    clashes: list[list[str]]
    affixes: tuple[Affix, Affix]
    rival: tuple[Affix, Affix] | None
    is_rival_left: bool
    matches: int

    def mirrored(self) -> "Pairing":
        """Return the pairing with its sides exchanged."""
        return replace(
            self,
            pairs=sorted((right, left) for left, right in self.pairs),
            only_left=self.only_right,
            only_right=self.only_left,
            affixes=self.affixes[::-1],
            rival=self.rival and self.rival[::-1],
            is_rival_left=not self.is_rival_left,
        )

    def is_plain(self) -> bool:
        """Say whether names are paired as they are, or with a suffix on one side."""
        left, right = self.affixes
        return not (left.inner or right.inner or (left.suffix and right.suffix))


def pair_by_name(
    left: Sequence[str], right: Sequence[str], right_suffix: str | None = None
) -> Pairing:
    """Pair relative paths whose names agree but for extension, letter case and a common affix.

    Whole paths are compared, with or without a suffix. Only if none agree are the folders that one
    side alone has left out, so that `cats/images/1.jpg` finds `cats/masks/1.png`, and a nested
    side finds a flat one. If both sides then have files left, names are compared word by word,
    which finds `mask_1` for `image_1`, and `case_1` for `case_1_0000`.

    Args:
        left: Paths from `list_pictures`.
        right: The same for the other side.
        right_suffix: The right side's suffix, where it should not be found out. Right files
            that belong to another suffix are then passed over.
    """
    views = [(index_files(left), index_files(right))]
    best = _pair_by_suffix(*views[0], right_suffix)
    if not best.matches and (unshared := unshared_folders(left, right)):
        views.append((index_files(left, unshared), index_files(right, unshared)))
        best = _pair_by_suffix(*views[1], right_suffix)
    if not (best.only_left and best.only_right):
        return _with_rival_by_words(best, views[-1], right_suffix)

    for view in views:
        if (by_words := _pair_by_words(*view, right_suffix)).matches:
            break
    # Where most names agree to the letter, `a-1` and `a_1` are two names.
    to_beat = best.matches * (2 if by_words.affixes == best.affixes else 1)
    is_no_accident = 2 * by_words.matches > min(map(len, view))
    if by_words.matches > to_beat and is_no_accident:
        best = by_words
    # Many sets are numbered from 1, so `1` and `0001` are one name only if all files then agree.
    if best.only_left and best.only_right and len(left) == len(right):
        unpadded = _pair_by_words(*view, right_suffix, unpad=True)
        if not (unpadded.only_left or unpadded.only_right):
            best = unpadded
    return _with_rival_by_words(best, views[-1], right_suffix)


def mismatched_pair(
    pairs: Iterable[tuple[str, str]],
    affixes: tuple[Affix, Affix],
    patterns: tuple[str, str] = ("*", "*"),
) -> tuple[str, str] | None:
    """Return a pair whose folders say that its files are of two pictures, if there is one.

    As in `may_pair`, only one side may add more than a role. So `cats/1.jpg` goes with `1.png` and
    with `cats_gt/1.png`, but neither with `dogs/1.png` nor with `dogs_1.png`.

    Args:
        pairs: Left and right files.
        affixes: Under which they were paired.
        patterns: What chose each side's files. Folders that both of them name are meant to pair.
    """
    chosen = [subjects_of(casefolded(pattern).replace("*", "/")) for pattern in patterns]
    by_folders = {tuple(file.rpartition("/")[0] for file in pair): pair for pair in pairs}
    for folders, pair in by_folders.items():
        ours, theirs = (
            subjects_of("/".join([casefolded(folder), *affix.inner]))
            for folder, affix in zip(folders, affixes, strict=True)
        )
        ours, theirs = ours - theirs, theirs - ours
        if ours and theirs and not (ours <= chosen[0] and theirs <= chosen[1]):
            return pair
    return None


def index_files(files: Sequence[str], ignored_folders: Collection[str] = ()) -> _Index:
    """Group files by their comparable path, without extension."""
    index = defaultdict(list)
    for file in files:
        *folders, name = casefolded(stem_of(file)).split("/")
        index["/".join([*(f for f in folders if f not in ignored_folders), name])].append(file)
    return dict(index)


def unshared_folders(left: Sequence[str], right: Sequence[str]) -> set[str]:
    """Return the names of the folders that only one side has."""
    ours, theirs = (
        {folder for file in files if "/" in file for folder in casefolded(file).split("/")[:-1]}
        for files in (left, right)
    )
    return ours ^ theirs


def _pair_by_suffix(left: _Index, right: _Index, right_suffix: str | None) -> Pairing:
    def without(index: _Index, suffix: str) -> dict[Hashable, list[str]]:
        return {k.removesuffix(suffix): files for k, files in index.items() if k.endswith(suffix)}

    is_exact = left.keys() == right.keys()
    lefts, rights = (
        {a: without(side, a.suffix) for a in ([Affix()] if is_exact else common_suffixes(side))}
        for side in (left, right)
    )
    if right_suffix is not None:
        chosen = casefolded(right_suffix)
        others = [index for affix, index in rights.items() if affix.suffix not in ("", chosen)]
        passed_over = {f for index in others for k in index.keys() & left.keys() for f in index[k]}
        right = {k: v for k, v in right.items() if k.endswith(chosen) and v[0] not in passed_over}
        rights = {Affix(suffix=chosen): without(right, chosen)}
    return _best_pairing(left, right, lefts, rights)


def _pair_by_words(
    left: _Index, right: _Index, right_suffix: str | None, *, unpad: bool = False
) -> Pairing:
    affixes = common_affixes(right)
    if right_suffix is not None:
        chosen = casefolded(right_suffix)
        right = {key: files for key, files in right.items() if key.endswith(chosen)}
        affixes = [Affix(affix.inner, chosen) for affix in affixes if not affix.suffix]
    lefts = _by_words(left, common_affixes(left), unpad)
    rights = _by_words(right, affixes, unpad)
    return _best_pairing(left, right, lefts, rights, may_pair)


def _with_rival_by_words(
    best: Pairing, view: tuple[_Index, _Index], right_suffix: str | None
) -> Pairing:
    """Record a rival if the unpaired files would pair as well under other affixes.

    `a/label_viz` is `a/label` with a suffix, but `a/img` is as good a partner.
    """
    for side, spare in enumerate(map(set, (best.only_left, best.only_right))):
        is_chosen = side == 1 and right_suffix is not None
        if best.rival or is_chosen or not (spare and best.affixes[side].words()):
            continue
        taken = {pair[1 - side] for pair in best.pairs}
        left, right = (
            {key: files for key, files in index.items() if files[0] in kept}
            for index, kept in zip(view, (taken, spare) if side else (spare, taken), strict=True)
        )
        other = _pair_by_words(left, right, right_suffix)
        do_both_differ = all(
            ours.words() != theirs.words()
            for ours, theirs in zip(best.affixes, other.affixes, strict=True)
        )
        if do_both_differ and 2 * other.matches >= best.matches > 0:
            return replace(best, rival=other.affixes, is_rival_left=side == 0)
    return best


def _by_words(index: _Index, affixes: Sequence[Affix], unpad: bool) -> _Readings:
    named: dict[Words, list[str]] = defaultdict(list)
    for stem, files in index.items():
        named[words_of(stem)] += files
    readings: dict[Affix, dict[Hashable, list[str]]] = {Affix(): {}}
    for affix in affixes:
        reading = readings[affix] = {}
        for name, rest in affix.removed_from(named):
            key = without_padding(rest) if unpad else rest
            reading[key] = reading[key] + named[name] if key in reading else named[name]
    return readings


def _best_pairing(
    left: _Index,
    right: _Index,
    lefts: _Readings,
    rights: _Readings,
    is_allowed: Callable[[Affix, Affix], bool] = lambda *_: True,
) -> Pairing:
    """Choose the first pair of affixes under which the two sides share the most names."""
    counts = {
        (a, b): len(lefts[a].keys() & rights[b].keys())
        for a, b in product(lefts, rights)
        if is_allowed(a, b)
    }
    best = max(counts, key=counts.__getitem__)
    ours, theirs = lefts[best[0]], rights[best[1]]
    groups = sorted((ours[key], theirs[key]) for key in ours.keys() & theirs.keys())
    found_left, found_right = ({f for group in groups for f in group[side]} for side in (0, 1))

    def is_rival(a: Affix, b: Affix) -> bool:
        """Say whether another affix on one side finds spare partners for half as many files."""
        if not counts[a, b] or (a == best[0]) == (b == best[1]):
            return False
        keys = lefts[a].keys() & rights[b].keys()
        side, found = (rights[b], found_right) if a == best[0] else (lefts[a], found_left)
        return 2 * sum(side[key][0] not in found for key in keys) >= counts[best]

    rival = next((other for other in counts if is_rival(*other)), None)
    return Pairing(
        pairs=[(a[0], b[0]) for a, b in groups if len(a) == len(b) == 1],
        only_left=sorted(f for files in left.values() for f in files if f not in found_left),
        only_right=sorted(f for files in right.values() for f in files if f not in found_right),
        clashes=[files for group in groups for files in group if len(files) > 1],
        affixes=best,
        rival=rival,
        is_rival_left=rival is not None and rival[0] != best[0],
        matches=counts[best],
    )
