"""Saliency measures, as functions on tensors and as torchmetrics classes.

`docs/metrics.md` defines each score and protocol.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from sodlab.metrics.names import EXTRA_SCORES, FIXATION_SCORES, SCORES

__all__ = [
    "EXTRA_SCORES",
    "FIXATION_SCORES",
    "SCORES",
    "FixationMetrics",
    "FixationPool",
    "FixationScore",
    "SaliencyMetrics",
    "SaliencyScore",
    "auc_judd",
    "cc",
    "fixation_density",
    "kl",
    "nss",
    "saliency_score",
    "saliency_scores",
    "shuffled_auc",
    "sim",
]

if TYPE_CHECKING:
    from sodlab.metrics.classes import SaliencyMetrics, SaliencyScore
    from sodlab.metrics.fixation_classes import FixationMetrics, FixationScore
    from sodlab.metrics.fixations import (
        FixationPool,
        auc_judd,
        cc,
        fixation_density,
        kl,
        nss,
        shuffled_auc,
        sim,
    )
    from sodlab.metrics.functional import saliency_score, saliency_scores
else:
    # torch and torchmetrics each take seconds to import, so they load with the first name that
    # needs them.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        lightest_first = ("functional", "fixations", "classes", "fixation_classes")
        modules = (import_module(f"{__name__}.{module}") for module in lightest_first)
        return next(getattr(module, name) for module in modules if hasattr(module, name))

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
