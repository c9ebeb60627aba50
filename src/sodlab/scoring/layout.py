"""Finding which maps go with which masks, in one folder or in a tree of methods and sets."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from sodlab.console import warn
from sodlab.data.listing import comparable, is_hidden, list_pictures
from sodlab.data.pairing import Pairing, pair_by_name
from sodlab.errors import SodlabError, some_of

_AS_A_TREE = "For several methods or sets, use MAPS/<method>/<set> against MASKS/<set>."
_BY_PATTERN = "Choose the masks with --mask-pattern, as in '*.png'."


class Method(NamedTuple):
    """One method's maps of one set.

    Attributes:
        name: What tables call it.
        folder: Where the maps lie.
        maps: For each mask that has a map, that map. Both are relative to their folders.
    """

    name: str
    folder: Path
    maps: dict[str, str]


@dataclass(frozen=True)
class MaskSet:
    """A set's `masks`, relative to their `folder`, and the methods to score on them."""

    name: str
    folder: Path
    masks: list[str]
    methods: list[Method]


class Layout(NamedTuple):
    """What there is to score. Unless it is a tree, that is one set with one method."""

    sets: list[MaskSet]
    is_tree: bool


def find_layout(
    maps: Path,
    masks: Path,
    *,
    suffix: str | None = None,
    mask_pattern: str = "*",
    allow_missing: bool = False,
) -> Layout:
    """Pair every map with its mask, so that a fault in the names shows before any scoring.

    Args:
        maps: A folder of maps, or a tree of `<method>/<set>` folders.
        masks: A folder of masks, or of `<set>` folders.
        suffix: What maps' names add to their masks', where it should not be found out.
        mask_pattern: A shell pattern that a mask's path below its set's folder must match.
        allow_missing: Whether masks without a map are left out rather than refused.
    """
    for role, folder in (("MAPS", maps), ("MASKS", masks)):
        if not folder.is_dir():
            raise SodlabError(f"There is no folder {folder}. Check {role}.")

    def mask_set(name: str, folder: Path, methods: dict[str, Path]) -> MaskSet:
        files = _pictures(folder, "masks", without=maps, pattern=mask_pattern)
        found = [
            Method(method, path, _maps_by_mask(path, folder, files, suffix, allow_missing))
            for method, path in methods.items()
        ]
        return MaskSet(name, folder, files, found)

    if tree := _tree(maps, masks):
        return Layout([mask_set(name, masks / name, tree[name]) for name in sorted(tree)], True)

    name, around_masks, place = masks.resolve().name, masks.resolve().parent, maps.resolve()
    if place != around_masks and place.name == around_masks.name:  # as in ECSSD/ground_truth_mask
        name = place.name
    # A folder that is named after the set usually lies in one that is named after the method.
    only = mask_set(name, masks, {(place.parent if place.name == name else place).name: maps})
    parts = sorted({file.partition("/")[0] for file in only.methods[0].maps if "/" in file})
    if len(parts) > 1:
        warn(f"The folders {some_of(parts)} of {masks} are scored as one set. {_AS_A_TREE}")
    return Layout([only], False)


def _tree(maps: Path, masks: Path) -> dict[str, dict[str, Path]]:
    """Return each set's folder of maps by method; nothing if `maps` is not such a tree."""
    names = [folder.name for folder in _subfolders(masks)]
    known = {comparable(name): name for name in names} | {name: name for name in names}
    tree: dict[str, dict[str, Path]] = {}
    unknown = []
    for method in _subfolders(maps):
        if method.samefile(masks):
            continue
        folders = _subfolders(method)
        if not folders:
            unknown.append(method.relative_to(maps))
        for folder in folders:
            name = known.get(folder.name) or known.get(comparable(folder.name))
            # Where the masks are nested in the same way, these are parts of one set.
            if not name or (masks / method.name / folder.name).is_dir():
                unknown.append(folder.relative_to(maps))
            elif (first := tree.setdefault(name, {}).setdefault(method.name, folder)) != folder:
                raise SodlabError(f"Both {first} and {folder} claim the set {name}. Rename one.")
    if tree and unknown:
        warn(f"Not scored, as {masks} has no folder for their set: {some_of(unknown, limit=20)}.")
    return tree


def _subfolders(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not is_hidden(path.name) and path.is_dir())


def _pictures(folder: Path, role: str, without: Path, pattern: str = "*") -> list[str]:
    if not (files := list_pictures(folder, pattern, without=without)):
        matching = "" if pattern == "*" else f" that match '{pattern}'"
        raise SodlabError(f"No {role} were found in {folder}{matching}. Check the path.")
    return files


def _maps_by_mask(
    maps: Path, masks: Path, mask_files: list[str], suffix: str | None, allow_missing: bool
) -> dict[str, str]:
    pairing = pair_by_name(mask_files, _pictures(maps, "maps", without=masks), suffix)
    _refuse_ambiguity(pairing, maps, masks, mask_files)
    missing, spare = pairing.only_left, pairing.only_right
    if not pairing.pairs:
        ending = "" if suffix is None else f" plus '{suffix}'"
        raise SodlabError(
            f"No map in {maps} is named as a mask in {masks}{ending}, such as {mask_files[0]}. "
            "Check the folders and --suffix. A tree is MAPS/<method>/<set> against MASKS/<set>."
        )
    if missing and not allow_missing:
        is_nested = "/" in missing[0]
        raise SodlabError(
            f"{len(missing)} of {len(mask_files)} masks in {masks} have no map in {maps}: "
            f"{some_of(missing)}. Add their maps, or score the rest with --allow-missing."
            + (f" {_AS_A_TREE}" if is_nested else "")
        )
    if spare:
        warn(f"{len(spare)} maps in {maps} have no mask, and are left out: {some_of(spare)}.")
    if all(pairing.suffixes):
        warn("Masks NAME{} go with maps NAME{}.".format(*pairing.suffixes))
    if maps.samefile(masks):
        warn(f"{masks} is scored against itself.")
    return dict(pairing.pairs)


def _refuse_ambiguity(pairing: Pairing, maps: Path, masks: Path, mask_files: list[str]) -> None:
    if pairing.rival:
        readings = (f"NAME{a} with NAME{b}" for a, b in (pairing.suffixes, pairing.rival))
        same_masks = pairing.suffixes[0] == pairing.rival[0]
        raise SodlabError(
            f"The masks of {masks} and the maps of {maps} pair in two ways: "
            f"{', or '.join(readings)}. "
            + ("Choose the maps with --suffix." if same_masks else _BY_PATTERN)
        )
    if pairing.clashes:
        files = pairing.clashes[0]
        are_masks = set(files) <= set(mask_files)
        folder, remedy = (masks, _BY_PATTERN) if are_masks else (maps, "Keep one of each name.")
        raise SodlabError(
            f"These files in {folder} claim one name: {some_of(files)}. {remedy} {_AS_A_TREE}"
        )
