"""Saliency measures, as functions on tensors and as torchmetrics classes.

`docs/metrics.md` defines each score and protocol.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from sodlab.metrics.names import EXTRA_SCORES, SCORES

__all__ = [
    "EXTRA_SCORES",
    "SCORES",
    "SaliencyMetrics",
    "SaliencyScore",
    "saliency_score",
    "saliency_scores",
]

if TYPE_CHECKING:
    from sodlab.metrics.classes import SaliencyMetrics, SaliencyScore
    from sodlab.metrics.functional import saliency_score, saliency_scores
else:
    # torch and torchmetrics each take seconds to import, so they load with the first name that
    # needs them.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = "classes" if name[0].isupper() else "functional"
        return getattr(import_module(f"{__name__}.{module}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
