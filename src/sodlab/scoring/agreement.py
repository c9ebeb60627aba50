"""How far several sets of masks of the same images agree, such as those of several annotators."""

import math
import unicodedata
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sodlab.console import Progress, warn
from sodlab.data.boxes import foreground_of
from sodlab.data.io.listing import list_pictures, stem_of
from sodlab.data.io.masks.reading import MaskReading
from sodlab.data.io.pairing.by_name import mismatched_pair, pair_by_name
from sodlab.data.threads import map_in_threads
from sodlab.errors import SodlabError, some_of
from sodlab.metrics.conventions import BETA_SQUARED
from sodlab.scoring.mask_checks import check_masks, new_census

# A pixel's labels are the bits of one integer.
_MOST_FOLDERS = 63
_MOST_SPLITS = 1000


class Agreement(NamedTuple):
    """The agreement of k masks of an image. Two empty masks agree wholly.

    Attributes:
        iou_of_all: What all of them mark, over what any of them marks.
        split_half_f: The F of one half's consensus against the other's, averaged over the splits.
        against_others: (k, 4): each one's precision, recall, F and IoU against the others.
    """

    iou_of_all: float
    split_half_f: float
    against_others: np.ndarray


def agreement_of(masks: Sequence[np.ndarray]) -> Agreement:
    """Compare (H, W) bool masks. A group's consensus is what at least half of its members mark."""
    count = len(masks)
    codes = sum((mask.astype(np.int64) << bit for bit, mask in enumerate(masks)), np.int64(0))
    patterns, pixels = np.unique(codes, return_counts=True)
    marks = (patterns >> np.arange(count)[:, None]) & 1

    def against_the_rest(groups: np.ndarray) -> np.ndarray:
        own, rest = (2 * side @ marks >= side.sum(1, keepdims=True) for side in (groups, ~groups))
        both, marked, wanted = ((part @ pixels)[:, None] for part in (own & rest, own, rest))
        weighted = (BETA_SQUARED * wanted + marked) / (1 + BETA_SQUARED)
        totals = np.hstack([marked, wanted, weighted, marked + wanted - both])
        return np.where(marked + wanted > 0, both / np.where(totals > 0, totals, 1), 1)

    by_any = marks.any(axis=0) @ pixels
    return Agreement(
        float(marks.all(axis=0) @ pixels / by_any) if by_any else 1.0,
        float(against_the_rest(_halves(count))[:, 2].mean()),
        against_the_rest(np.eye(count, dtype=bool)),
    )


def _halves(count: int) -> np.ndarray:
    """Return (splits, count) bool: the members of each half, with both sides of every split."""
    if math.comb(count, count // 2) <= _MOST_SPLITS:
        groups = list(combinations(range(count), count // 2))
        halves = np.eye(count, dtype=bool)[groups].any(axis=1)
    else:
        orders = np.random.RandomState(0).uniform(size=(_MOST_SPLITS, count)).argsort(axis=1)
        halves = orders < count // 2
    return np.vstack([halves, ~halves])


def measure_agreement(
    folders: Sequence[Path], reading: MaskReading, pattern: str, allow_missing: bool
) -> dict[str, Agreement]:
    """Pair the folders' masks by name, and return the agreement of each image by its name."""
    images = _paired_masks(folders, pattern, allow_missing)
    censuses = [new_census(reading) for _ in folders]

    def work(paths: Sequence[Path]) -> Agreement:
        masks = [foreground_of(own.read(path)) for own, path in zip(censuses, paths, strict=True)]
        for path, mask in zip(paths, masks, strict=True):
            if mask.shape != masks[0].shape:
                raise SodlabError(
                    f"{paths[0]} and {path} differ in size, and a mask is never resized. "
                    "Give each the size of its image."
                )
        return agreement_of(masks)

    while True:
        agreements = []
        with Progress("Comparing masks", len(images)) as progress:
            for agreement in map_in_threads(work, images.values()):
                agreements.append(agreement)
                progress.advance()
        if not any(recounts := [census.recount() for census in censuses]):
            break
        censuses = [again or census for again, census in zip(recounts, censuses, strict=True)]
    for census, folder in zip(censuses, folders, strict=True):
        check_masks(census, folder)
    return dict(zip(images, agreements, strict=True))


def _paired_masks(
    folders: Sequence[Path], pattern: str, allow_missing: bool
) -> dict[str, list[Path]]:
    if not 2 <= len(folders) <= _MOST_FOLDERS:
        raise SodlabError(f"Name 2 to {_MOST_FOLDERS} folders, each with one annotator's masks.")
    places = [folder.resolve() for folder in folders]
    if twice := [folder for folder in folders if places.count(folder.resolve()) > 1]:
        raise SodlabError(f"{twice[0]} is named twice, and would agree with itself. Name it once.")
    first, *others = folders
    files = _list_masks(first, pattern)
    images, unpaired = {file: [first / file] for file in files}, set()
    for folder in others:
        pairing = pair_by_name(files, _list_masks(folder, pattern))
        if pairing.rival or pairing.clashes or mismatched_pair(pairing.pairs, pairing.affixes):
            raise SodlabError(
                f"The masks of {first} and {folder} do not pair one to one by name. Name an "
                "image's mask alike in both, or choose the masks with --mask-pattern."
            )
        for file, partner in pairing.pairs:
            images[file].append(folder / partner)
        unpaired |= {first / file for file in pairing.only_left}
        unpaired |= {folder / file for file in pairing.only_right}
    complete = {
        unicodedata.normalize("NFC", stem_of(file)): paths
        for file, paths in images.items()
        if len(paths) == len(folders)
    }
    if not complete:
        raise SodlabError("No image has a mask in every folder. Check the folders and the names.")
    if unpaired:
        lacking = f"Some masks lack a partner in another folder: {some_of(sorted(unpaired))}."
        if not allow_missing:
            raise SodlabError(f"{lacking} Add those, or compare the rest with --allow-missing.")
        warn(f"{lacking} They are left out.")
    return complete


def _list_masks(folder: Path, pattern: str) -> list[str]:
    if not (folder.is_dir() and (files := list_pictures(folder, pattern))):
        raise SodlabError(f"No masks were found in {folder}. Check the path and --mask-pattern.")
    return files
