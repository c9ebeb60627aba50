"""Scores of a whole set that come from its image-averaged curves, not from a mean over images."""

from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from sodlab.metrics.confusion import f_measure


class CurveScore(NamedTuple):
    """A function, and the names of the curves that it takes as arguments."""

    curves: tuple[str, ...]
    compute: Callable[..., Tensor]


def _at_best_f(curve: Tensor, precision: Tensor, recall: Tensor) -> Tensor:
    # argmax takes the lowest threshold on a tie, as SalMetric does.
    return curve.gather(0, f_measure(precision, recall).argmax(dim=0, keepdim=True))[0]


def area_under_roc(tpr: Tensor, fpr: Tensor) -> Tensor:
    """Integrate curves whose last axis runs from the lowest threshold up."""
    # The origin is added, or background pixels at level 255 would cost area.
    return torch.trapezoid(F.pad(tpr, (0, 1)).flip(-1), F.pad(fpr, (0, 1)).flip(-1))


def _average_precision(ppv: Tensor, tpr: Tensor) -> Tensor:
    return (-F.pad(tpr, (0, 1)).diff() * ppv).sum()


CURVE_SCORES = {
    "max_f": CurveScore(("f",), torch.max),
    "max_e": CurveScore(("e",), torch.max),
    "f_star": CurveScore(("precision", "recall"), lambda p, r: f_measure(p, r).max()),
    "precision_star": CurveScore(("precision", "recall"), lambda p, r: _at_best_f(p, p, r)),
    "recall_star": CurveScore(("precision", "recall"), lambda p, r: _at_best_f(r, p, r)),
    "auc": CurveScore(("tpr", "fpr"), area_under_roc),
    "ap": CurveScore(("ppv", "tpr"), _average_precision),
    "max_msiou": CurveScore(("msiou",), torch.max),
}
