"""Building the result that is stored from a set's accumulated measurements."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import asdict

import numpy as np

from sodlab.metrics.tally import Tally
from sodlab.runs.results import DetailedResult, Result, SavedMaps
from sodlab.runs.tables import Cell


def mask_digest(mask: np.ndarray) -> bytes:
    """Return a digest of an (H, W) uint8 mask."""
    return hashlib.sha256(str(mask.shape).encode() + mask.tobytes()).digest()


def summarise(
    tally: Tally,
    names: Sequence[str],
    mask_digests: Sequence[bytes],
    *,
    fingerprint: str | None = None,
    expected_n: int | None,
    resized_maps: int,
    hide_f: bool = False,
    maps: SavedMaps | None = None,
    model: str | None = None,
) -> DetailedResult:
    """Return the result of the images called `names`, in the tally's order.

    `fingerprint` is that of the set with its photographs, where they were read.
    """
    mask_fingerprint = hashlib.sha256(b"".join(sorted(mask_digests))).hexdigest()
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
        model=model,
    )
    images: dict[str, Sequence[Cell]] = {"name": names}
    for column, values in tally.per_image().items():
        images[column] = [None if math.isnan(value) else value for value in values.tolist()]
    curves = {name: curve.tolist() for name, curve in tally.curves().items()}
    return DetailedResult(result, curves, images)
