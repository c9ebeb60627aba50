"""Look-up tables from a map's 256 levels to its saliency after the protocol's stretch.

Stretching only relabels levels, so it is done on a table per image and never on pixels. The
arithmetic is float64 and in the toolkits' own order, since flooring exposes the last bit.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from sodlab.metrics.protocols import Protocol

# BASNet's toolkit divides by the maximum plus this, which drops whole values by one bin.
_BASNET_GUARD = 1e-8


class LevelTable(NamedTuple):
    """A row per image and a column per 8-bit level.

    Attributes:
        values: (N, 256) float64 saliency in [0, 1].
        bins: (N, 256) int64 in 0..255: the value as the curves quantise it.
    """

    values: Tensor
    bins: Tensor


def level_table(level_counts: Tensor, protocol: Protocol) -> LevelTable:
    """Build the table for maps whose pixels per level are `level_counts`, (N, 256)."""
    levels = torch.arange(256, dtype=torch.float64, device=level_counts.device)
    # A tensor divisor: CUDA turns division by a Python number into a multiplication.
    unit = levels / levels[-1]
    absent = level_counts == 0

    if protocol.map_scaling == "min_max":
        lowest = unit.masked_fill(absent, 1).amin(dim=1, keepdim=True)
        highest = unit.masked_fill(absent, 0).amax(dim=1, keepdim=True)
        stretched = ((unit - lowest) / (highest - lowest)).clamp(0, 1)
        values = torch.where(highest > lowest, stretched, unit)
        quantised = values * 255
    elif protocol.map_scaling == "max":
        highest = levels.masked_fill(absent, 0).amax(dim=1, keepdim=True).clamp(min=1)
        values = (levels / highest).clamp(max=1)
        quantised = (levels / (highest + _BASNET_GUARD)).clamp(max=1) * 255
    else:
        values = unit.expand_as(level_counts)
        quantised = levels.expand_as(level_counts)
    return LevelTable(values, quantised.long())
