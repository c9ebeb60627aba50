"""The rules in which evaluation toolkits differ, as plain data."""

from dataclasses import dataclass
from typing import Literal

from sodlab.errors import SodlabError, suggest

DEFAULT_PROTOCOL = "pysodmetrics"


@dataclass(frozen=True)
class Protocol:
    """One toolkit's rules.

    Attributes:
        name: What users call it.
        map_scaling: How each map is stretched to [0, 1] before it is scored.
        scale_masks: Whether each mask is scaled to a maximum of 255 before `> 128` is applied.
        grey_mae: Whether MAE is taken against the grey mask rather than the binary one.
        comparison: How a pixel's level is compared with a curve's threshold.
        thresholds: The curves' thresholds are 0 to this number, exclusive.
        numerator_epsilon: Added above the line in precision and recall.
        denominator_epsilon: Added below it.
    """

    name: str
    map_scaling: Literal["min_max", "max", "none"]
    scale_masks: bool = False
    grey_mae: bool = False
    comparison: Literal[">=", ">"] = ">="
    thresholds: int = 256
    numerator_epsilon: float = 0.0
    denominator_epsilon: float = 0.0


_PROTOCOLS = (
    Protocol("pysodmetrics", map_scaling="min_max"),
    Protocol(
        "ida",
        map_scaling="none",
        grey_mae=True,
        comparison=">",
        numerator_epsilon=1e-4,
        denominator_epsilon=1e-4,
    ),
    Protocol(
        "basnet",
        map_scaling="max",
        scale_masks=True,
        grey_mae=True,
        thresholds=255,
        denominator_epsilon=1e-8,
    ),
)


def protocol_named(name: str) -> Protocol:
    """Look a protocol up."""
    protocols = {protocol.name: protocol for protocol in _PROTOCOLS}
    if name not in protocols:
        raise SodlabError(f"There is no protocol '{name}'. {suggest(name, protocols)}")
    return protocols[name]
