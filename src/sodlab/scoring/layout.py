"""Finding which maps go with which masks, in one folder or in a tree of methods and sets."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from sodlab.console import log, warn
from sodlab.data.groups import ScoredFrames, scored_frames
from sodlab.data.io.listing import casefolded, is_hidden, list_pictures
from sodlab.data.io.pairing.by_name import Pairing, mismatched_pair, pair_by_name
from sodlab.data.io.pairing.mask_groups import assign_masks
from sodlab.errors import SodlabError, some_of

_AS_A_TREE = "For several methods or sets, use MAPS/<method>/<set> against MASKS/<set>."
_BY_PATTERN = "Choose the masks with --mask-pattern, as in '*.png'."
_A_FOLDER_EACH = "Give each kind of map a folder of its own."
_AS_A_UNION = "If each mask holds an object, --merge-masks takes their union."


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
    """A set's `masks`, relative to their `folder`, and the methods to score on them.

    An image with several masks is known by the first, under which `further_masks` has the others.
    With `has_clips`, they are frames, and each folder is a clip.
    """

    name: str
    folder: Path
    masks: list[str]
    methods: list[Method]
    further_masks: dict[str, list[str]] = field(default_factory=dict)
    has_clips: bool = False


class Layout(NamedTuple):
    """The sets to score. Unless the folders are a tree, that is one set with one method."""

    sets: list[MaskSet]
    is_tree: bool


class _FolderPair(NamedTuple):
    """A folder of maps and a folder of masks, each with its files."""

    maps: Path
    map_files: list[str]
    masks: Path
    mask_files: list[str]


def find_layout(
    maps: Path,
    masks: Path,
    *,
    suffix: str | None = None,
    mask_pattern: str = "*",
    merge_masks: bool = False,
    allow_missing: bool = False,
    clips: ScoredFrames | None = None,
) -> Layout:
    """Pair every map with its mask, so that a fault in the names shows before any scoring.

    Args:
        maps: A folder of maps, or a tree of `<method>/<set>` folders.
        masks: A folder of masks, or of `<set>` folders.
        suffix: What maps' names add to their masks', where it should not be found out.
        mask_pattern: A shell pattern that a mask's path below its set's folder must match.
        merge_masks: Whether a map with several masks is scored on their union rather than refused.
        allow_missing: Whether masks without a map are left out rather than refused.
        clips: For video, with a folder per clip, which of its frames are scored.
    """
    for role, folder in (("MAPS", maps), ("MASKS", masks)):
        if not folder.is_dir():
            raise SodlabError(f"There is no folder {folder}. Check {role}.")

    def mask_set(name: str, folder: Path, methods: dict[str, Path]) -> MaskSet:
        map_files = {method: _list_files(path, "maps", folder) for method, path in methods.items()}
        beside = [file for files in map_files.values() for file in files]
        files = _list_files(folder, "masks", maps, mask_pattern, beside)
        paired, groups = [], set()
        scored = set(scored_frames(files, clips or "all"))
        if not scored:
            raise SodlabError(f"No clip in {folder} has more than two masks. Use --clips all.")
        for method, path in methods.items():
            folders = _FolderPair(path, map_files[method], folder, files)
            masks_of = _masks_by_map(folders, suffix, merge_masks, allow_missing, scored)
            paired.append(Method(method, path, {own[0]: file for file, own in masks_of.items()}))
            groups |= set(map(tuple, masks_of.values()))
        if sum(map(len, groups)) > len(set().union(*groups)):
            raise SodlabError(
                f"The methods in {maps} divide the masks of {folder} among their maps in different "
                "ways. Give every method a map for each image."
            )
        further = {first: others for first, *others in groups if others}
        merged = set().union(*further.values())
        return MaskSet(
            name,
            folder,
            [f for f in files if f in scored and f not in merged],
            paired,
            further,
            bool(clips),
        )

    if tree := _find_tree(maps, masks):
        return Layout([mask_set(name, masks / name, tree[name]) for name in sorted(tree)], True)

    name, around_masks, place = masks.resolve().name, masks.resolve().parent, maps.resolve()
    if place != around_masks and place.name == around_masks.name:  # as in ECSSD/ground_truth_mask
        name = place.name
    # A folder that is named after the set usually lies in one that is named after the method.
    only = mask_set(name, masks, {(place.parent if place.name == name else place).name: maps})
    parts = sorted({file.partition("/")[0] for file in only.methods[0].maps if "/" in file})
    if len(parts) > 1 and not clips:
        # No warning, as nothing in the files tells groups from sets or clips.
        log(
            f"The folders {some_of(parts)} of {masks} are scored as one set, as categories and "
            f"co-saliency groups should be. {_AS_A_TREE} For video, see --clips."
        )
    return Layout([only], False)


def _find_tree(maps: Path, masks: Path) -> dict[str, dict[str, Path]]:
    """Return each set's folder of maps by method; nothing if `maps` is not such a tree."""
    names = [folder.name for folder in _subfolders(masks)]
    known = {casefolded(name): name for name in names} | {name: name for name in names}
    tree: dict[str, dict[str, Path]] = {}
    unknown = []
    for method in _subfolders(maps):
        if method.samefile(masks):
            continue
        folders = _subfolders(method)
        if not folders:
            unknown.append(method.relative_to(maps))
        for folder in folders:
            name = known.get(folder.name) or known.get(casefolded(folder.name))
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


def _list_files(
    folder: Path, role: str, without: Path, pattern: str = "*", beside: Sequence[str] = ()
) -> list[str]:
    if not (files := list_pictures(folder, pattern, without=without, beside=beside)):
        matching = "" if pattern == "*" else f" that match '{pattern}'"
        raise SodlabError(f"No {role} were found in {folder}{matching}. Check the path.")
    return files


def _masks_by_map(
    folders: _FolderPair,
    suffix: str | None,
    merge_masks: bool,
    allow_missing: bool,
    scored: set[str],
) -> dict[str, list[str]]:
    maps, map_files, masks, mask_files = folders
    pairing = pair_by_name(mask_files, map_files, suffix)
    _refuse_ambiguity(pairing, folders, merge_masks)
    in_play = [*(file for _, file in pairing.pairs), *pairing.only_right]
    masks_of, spare, missing, irregular, _ = assign_masks(
        map_files if suffix is None else in_play, mask_files, pairing.mirrored(), merge=merge_masks
    )
    pairs = ((mask, file) for file, own in masks_of.items() for mask in own)
    if pair := mismatched_pair(pairs, pairing.affixes):
        raise SodlabError(
            f"The folders in {maps} and {masks} are named after different pictures: compare "
            f"{pair[1]} with {pair[0]}. If they do belong together, give those folders themselves "
            f"as MAPS and MASKS. {_AS_A_TREE}"
        )
    several = [some_of(own, separator=" + ") for own in masks_of.values() if len(own) > 1]
    if not merge_masks and (several or irregular):
        # Beside a plain `a.png`, `a_1.png` may as well be the mask of an image without a map.
        if pairing.affixes[0].suffix or not (allow_missing and pairing.pairs):
            raise SodlabError(
                f"Masks in {masks} that add to the name of a map in {maps}: "
                f"{some_of(several + irregular)}. {_AS_A_UNION} If they belong to other images, "
                f"add their maps. {_BY_PATTERN}"
            )
        masks_of, spare = {file: [mask] for mask, file in pairing.pairs}, pairing.only_right
    masks_of = {file: own for file, own in masks_of.items() if own[0] in scored}
    missing = [mask for mask in missing if mask in scored]
    if not masks_of:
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
    if not pairing.is_plain():
        warn("Masks {} go with maps {}.".format(*pairing.affixes))
    if maps.samefile(masks):
        warn(f"{masks} is scored against itself.")
    return masks_of


def _refuse_ambiguity(pairing: Pairing, folders: _FolderPair, merge_masks: bool) -> None:
    for_masks = f"{_BY_PATTERN} {_AS_A_UNION}"
    if pairing.rival:
        readings = (f"{a} with {b}" for a, b in (pairing.affixes, pairing.rival))
        are_masks = pairing.is_rival_left
        if not are_masks or not merge_masks:
            by_suffix = pairing.affixes[1].inner == pairing.rival[1].inner
            for_maps = "Choose the maps with --suffix." if by_suffix else _A_FOLDER_EACH
            raise SodlabError(
                f"The masks of {folders.masks} and the maps of {folders.maps} pair in two ways: "
                f"{', or '.join(readings)}. {for_masks if are_masks else for_maps}"
            )
    mask_files = set(folders.mask_files)
    for files in pairing.clashes:
        are_masks = mask_files.issuperset(files)
        if not are_masks or not merge_masks:
            folder = folders.masks if are_masks else folders.maps
            remedy = for_masks if are_masks else _A_FOLDER_EACH
            raise SodlabError(
                f"These files in {folder} claim one name: {some_of(files)}. {remedy} {_AS_A_TREE}"
            )
