"""Finding the photograph of each mask that is scored, for the thresholds that look at it."""

from pathlib import Path

from sodlab.data.io.listing import list_pictures
from sodlab.data.io.pairing.by_name import mismatched_pair, pair_by_name
from sodlab.errors import SodlabError, some_of
from sodlab.scoring.layout import MaskSet


def find_photographs(folder: Path, mask_set: MaskSet) -> dict[str, Path]:
    """Pair a folder's pictures with the masks that have a map. Masks and maps may lie there too."""
    if not folder.is_dir():
        raise SodlabError(
            f"There is no folder {folder}. Check --images, which for a tree holds a folder per set."
        )
    masks = [*mask_set.masks, *(file for own in mask_set.further_masks.values() for file in own)]
    taken = {(mask_set.folder / file).resolve() for file in masks} | {
        (method.folder / file).resolve()
        for method in mask_set.methods
        for file in method.maps.values()
    }
    files = [file for file in list_pictures(folder) if (folder / file).resolve() not in taken]
    pairing = pair_by_name(mask_set.masks, files)
    if pairing.rival or pairing.clashes or mismatched_pair(pairing.pairs, pairing.affixes):
        raise SodlabError(
            f"The pictures in {folder} do not pair one to one with the masks in {mask_set.folder}. "
            "Give --images a folder of their photographs alone."
        )
    photographs = {mask: folder / file for mask, file in pairing.pairs}
    scored = {file for method in mask_set.methods for file in method.maps}
    if missing := sorted(scored - photographs.keys()):
        raise SodlabError(
            f"{len(missing)} masks in {mask_set.folder} have no photograph in {folder}: "
            f"{some_of(missing)}. Add them, or check --images."
        )
    return photographs
