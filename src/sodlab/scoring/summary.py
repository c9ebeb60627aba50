"""Turning a tally into a result."""

import math
from collections.abc import Sequence
from dataclasses import asdict

from sodlab.metrics.tally import Tally
from sodlab.runs.results import DetailedResult, Result
from sodlab.runs.tables import Cell


def summarise(
    tally: Tally,
    names: Sequence[str],
    *,
    fingerprint: str,
    expected_n: int | None,
    resized_maps: int,
    hide_f: bool = False,
) -> DetailedResult:
    """Return the result of the images called `names`, in the tally's order."""
    result = Result(
        n=len(names),
        protocol=tally.protocol.name,
        scores={name: score.item() for name, score in tally.scores().items()},
        rules=asdict(tally.protocol),
        expected_n=expected_n,
        empty_masks=tally.empty_masks(),
        resized_maps=resized_maps,
        fingerprint=fingerprint,
        hide_f=hide_f,
    )
    images: dict[str, Sequence[Cell]] = {"name": names}
    for column, values in tally.per_image().items():
        images[column] = [None if math.isnan(value) else value for value in values.tolist()]
    curves = {name: curve.tolist() for name, curve in tally.curves().items()}
    return DetailedResult(result, curves, images)
