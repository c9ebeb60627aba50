"""Building the result that is stored from a set's accumulated measurements."""

import hashlib
import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import NamedTuple

import cv2
import numpy as np

from sodlab.metrics.conventions import FOREGROUND_ABOVE
from sodlab.metrics.tally import Tally
from sodlab.runs.results import DetailedResult, Result, SavedMaps
from sodlab.runs.tables import Cell

# A region with less than this share of the largest one's area is a speck, and no object.
_SPECK = 0.01


class MaskFacts(NamedTuple):
    """A mask's `digest`, and how many `objects` it has."""

    digest: bytes
    objects: int


def describe_mask(mask: np.ndarray) -> MaskFacts:
    """Describe an (H, W) uint8 mask. An object is a connected region, with all that it encloses."""
    foreground = (mask > FOREGROUND_ABOVE).view(np.uint8)
    # Outlines take a small part of the time that labelling every pixel would.
    outlines, _ = cv2.findContours(foreground, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    # An outline runs through the centres of pixels. Pick's theorem gives the pixels' number.
    areas = np.array([cv2.contourArea(outline) + len(outline) / 2 + 1 for outline in outlines])
    digest = hashlib.sha256(str(mask.shape).encode() + mask.tobytes()).digest()
    return MaskFacts(digest, int((areas >= _SPECK * areas.max(initial=0)).sum()))


def targets_fingerprint(digests: Iterable[bytes]) -> str:
    """Return a result's `mask_fingerprint`, from each image's digest in any order."""
    return hashlib.sha256(b"".join(sorted(digests))).hexdigest()


def summarise(
    tally: Tally,
    names: Sequence[str],
    masks: Sequence[MaskFacts],
    *,
    fingerprint: str | None = None,
    expected_n: int | None,
    resized_maps: int,
    hide_f: bool = False,
    clips: Sequence[int] | None = None,
    maps: SavedMaps | None = None,
) -> DetailedResult:
    """Return the result of the images called `names`, in the tally's order.

    `fingerprint` is that of the set with its photographs, where they were read. `clips` numbers
    each frame's clip, where the tally was measured with their `frame_weights`.
    """
    mask_fingerprint = targets_fingerprint(mask.digest for mask in masks)
    result = Result(
        n=len(names),
        protocol=tally.protocol.name,
        scores={name: score.item() for name, score in tally.scores().items()},
        rules=asdict(tally.protocol),
        expected_n=expected_n,
        empty_masks=tally.empty_masks(),
        resized_maps=resized_maps,
        fingerprint=fingerprint or mask_fingerprint,
        mask_fingerprint=mask_fingerprint,
        hide_f=hide_f,
        maps=maps,
        clips=len(set(clips)) if clips else None,
    )
    images: dict[str, Sequence[Cell]] = {"name": names}
    for column, values in tally.per_image().items():
        images[column] = [None if math.isnan(value) else value for value in values.tolist()]
    images["objects"] = [mask.objects for mask in masks]
    if clips:
        images["clip"] = clips
    curves = {name: curve.tolist() for name, curve in tally.curves().items()}
    return DetailedResult(result, curves, images)
