"""Choosing the white of a set's images of more than 8 bits, and reporting those it spoils."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from sodlab.data.findings import Findings, named
from sodlab.data.io.scales import Scale, white_holding

# An image that stays below this share of white is left with 16 levels at most.
_FLAT_SHARE = 1 / 16


class Exposure(NamedTuple):
    """An image's `median` value, and its `highlight`: the 99.9th percentile."""

    median: float = 0
    highlight: float = 0

    @classmethod
    def of(cls, values: np.ndarray) -> "Exposure":
        """Measure a picture's values. Those of 8 bits have no say in the scale."""
        if values.dtype == np.uint8:
            return cls()
        return cls(*map(float, np.quantile(values, [0.5, 0.999], method="lower")))


def scale_of_set(
    images: Mapping[str, tuple[Scale, Exposure]], white: int | None, findings: Findings
) -> Scale:
    """Return the scale of a set's images, and report those that it does not suit.

    Args:
        images: By name, each image's own scale and its exposure.
        white: The user's setting, if any.
        findings: Where faults and notes go.
    """
    scale = Scale().completed_by(own for own, _ in images.values())
    setting = findings.setting("image_white")
    if white is not None:
        floats = white if (scale.floats or 1) > 1 else scale.floats
        scale = Scale(integers=scale.integers and white, floats=floats)
    whites = {
        name: (scale.floats if own.floats else scale.integers) or 255
        for name, (own, _) in images.items()
    }
    exposures = {name: exposure for name, (_, exposure) in images.items()}
    median = max((exposure.median for exposure in exposures.values()), default=0)
    if white is not None:
        if clipped := [name for name in images if exposures[name].median > max(whites[name], 2)]:
            findings.fault(
                f"Images that lie above the white of {white} for the most part {named(clipped)}. "
                f"Set {setting}{white_holding(median)}."
            )
        return scale

    flat = [
        name
        for name in images
        if whites[name] > 255 and 0 < exposures[name].highlight < _FLAT_SHARE * whites[name]
    ]
    if flat:
        brightest = max(images, key=lambda name: max(filter(None, images[name][0]), default=0))
        widest = max(whites[name] for name in flat)
        fitting = white_holding(max(median, *(exposures[name].highlight for name in flat)))
        clip = f"{setting}{fitting} to clip what is brighter, or " if fitting < widest else ""
        report = findings.fault if 2 * len(flat) > len(images) else findings.note
        report(
            f"The highest values, as in {brightest}, make {widest} white, which leaves images "
            f"nearly black {named(flat)}. Set {clip}{setting}{widest} to keep them so."
        )
    return scale
