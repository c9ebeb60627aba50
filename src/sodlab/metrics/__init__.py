"""Saliency measures, as functions on tensors and as torchmetrics classes.

`docs/metrics.md` defines each score and protocol.
"""

from typing import TYPE_CHECKING, Any

from sodlab.metrics.functional import saliency_score, saliency_scores
from sodlab.metrics.names import SCORES

if TYPE_CHECKING:
    from sodlab.metrics.classes import SaliencyMetrics, SaliencyScore

__all__ = ["SCORES", "SaliencyMetrics", "SaliencyScore", "saliency_score", "saliency_scores"]


def __getattr__(name: str) -> Any:
    # torchmetrics takes seconds to import, which users of the functions should not pay.
    if name in ("SaliencyMetrics", "SaliencyScore"):
        from sodlab.metrics import classes

        return getattr(classes, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
