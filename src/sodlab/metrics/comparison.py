"""Per-image scores and curves of one batch of maps. Only what is asked for is computed."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import cv2
import numpy as np
import torch
from torch import Tensor

from sodlab.metrics.confusion import EPSILON, f_measure, ratio
from sodlab.metrics.correction_effort import correction_effort
from sodlab.metrics.curve_scores import area_under_roc
from sodlab.metrics.levels import level_table
from sodlab.metrics.masks import Masks
from sodlab.metrics.multiscale_iou import multiscale_iou, multiscale_iou_curve
from sodlab.metrics.protocols import Protocol
from sodlab.metrics.shapes import MaskShape
from sodlab.metrics.size_invariance import Objects
from sodlab.metrics.structure import s_measure
from sodlab.metrics.thresholding import Thresholding


class Comparison(Thresholding):
    """N maps against their masks, under one protocol."""

    def __init__(self, maps: Sequence[Tensor], masks: Masks, protocol: Protocol) -> None:
        self.maps, self.masks = masks.arrange(maps), masks
        self.histogram = masks.histogram(self.maps)
        counts = self.histogram.sum(dim=1)
        super().__init__(counts, level_table(counts.sum(dim=1), protocol), protocol)
        self.foreground = counts[:, 1].sum(dim=1)

    @cached_property
    def e_curve(self) -> Tensor:
        return self.sweep.e_measure()

    def mae(self) -> Tensor:
        if self.protocol.grey_mae:
            return self.masks.grey_error(self.maps, self.values) / self.pixels
        return self.absolute_error / self.pixels

    def weighted_f(self) -> Tensor:
        """Weighted F with β² = 1 (Margolin et al., 2014); 0 for an empty mask."""
        false_alarms, misses = self.masks.weighted_errors(self.maps, self.values).unbind(dim=1)
        hits = self.foreground - misses
        precision, recall = hits / (hits + false_alarms + EPSILON), ratio(hits, self.foreground)
        return 2 * precision * recall / (precision + recall + EPSILON)

    def boundary_f(self) -> Tensor:
        """Relaxed boundary F (Qin et al., 2019); 1 where neither side has a boundary."""
        matched, total = self.masks.boundary_counts(self.maps, self.above_half).unbind(dim=2)
        precision, recall = ratio(matched, total).unbind(dim=1)
        return torch.where(total.sum(dim=1) == 0, 1.0, f_measure(precision, recall))

    def brightest(self) -> Tensor:
        """Each map's highest level."""
        levels = torch.arange(256, dtype=torch.float64, device=self.values.device)
        return (self.level_counts.sign() * levels).amax(dim=1)

    def centre(self, axis: int) -> Tensor:
        """The object's centre as a share of the height (0) or width (1); NaN without one."""
        share = (self.masks.centroids[:, axis] + 0.5) / self.masks.sizes[:, axis]
        return share.masked_fill(self.foreground == 0, torch.nan)

    def hce(self) -> Tensor:
        each = self._relabel(self.above_half)
        clicks = [
            correction_effort(marked, mask.foreground, mask.skeleton) for marked, mask in each
        ]
        return self.pixels.new_tensor(clicks)

    def msiou(self, marked_levels: Tensor) -> Tensor:
        each = self._relabel(marked_levels)
        scores = [multiscale_iou(marked, mask.edge_grids) for marked, mask in each]
        return self.pixels.new_tensor(scores)

    @cached_property
    def msiou_curve(self) -> Tensor:
        each = self._relabel(self.bins)
        curves = [multiscale_iou_curve(bins, mask.edge_grids) for bins, mask in each]
        return self.pixels.new_tensor(np.stack(curves))

    @cached_property
    def objects(self) -> Objects:
        return Objects(self, self._on_host)

    @cached_property
    def _on_host(self) -> list[tuple[np.ndarray, MaskShape]]:
        return list(zip(self.masks.to_host(self.maps), self.masks.shapes, strict=True))

    def _relabel(self, tables: Tensor) -> Iterator[tuple[np.ndarray, MaskShape]]:
        """Yield each map as uint8 through its row of the (N, 256) `tables`, with its mask."""
        for (levels, mask), table in zip(self._on_host, tables.byte().cpu().numpy(), strict=True):
            yield cv2.LUT(levels, table), mask


Measure = Callable[[Comparison], Tensor]


def _size_invariant(score: Callable[[Thresholding], Tensor]) -> Measure:
    return lambda comparison: comparison.objects.mean(score(comparison.objects))


# Each gives a value per image, or per object.
_COUNT_SCORES: dict[str, Callable[[Thresholding], Tensor]] = {
    "adaptive_f": lambda c: c.adaptive.f_measure(c.protocol),
    "mean_f": lambda c: c.f_curve.mean(dim=1),
    "fixed_f": lambda c: c.fixed.f_measure(c.protocol),
    "precision": lambda c: c.fixed.precision(c.protocol),
    "recall": lambda c: c.fixed.recall(c.protocol),
    "specificity": lambda c: c.fixed.specificity(),
    "fpr": lambda c: c.fixed.fpr(),
    "fnr": lambda c: c.fixed.fnr(),
    "pwc": lambda c: c.fixed.pwc(),
    "iou": lambda c: c.fixed.iou(),
    "dice": lambda c: c.fixed.dice(),
    "ber": lambda c: c.fixed.ber(),
}

# Each gives (N,). A set's score is the mean over its images.
IMAGE_SCORES: dict[str, Measure] = {
    "mae": Comparison.mae,
    "s_measure": lambda c: s_measure(c.histogram, c.values),
    "s_measure_foreground": lambda c: s_measure(c.histogram, c.values, weigh_by_foreground=True),
    "weighted_f": Comparison.weighted_f,
    "adaptive_e": lambda c: c.adaptive.e_measure(),
    "mean_e": lambda c: c.e_curve.mean(dim=1),
    "boundary_f": Comparison.boundary_f,
    **_COUNT_SCORES,
    "hce": Comparison.hce,
    "msiou": lambda c: c.msiou(c.above_half),
    "adaptive_msiou": lambda c: c.msiou(c.above_twice_the_mean),
    "mean_msiou": lambda c: c.msiou_curve.mean(dim=1),
    "si_mae": lambda c: c.objects.mae(),
    "si_max_f": _size_invariant(lambda c: c.f_curve.amax(dim=1)),
    "si_auc": _size_invariant(lambda c: area_under_roc(c.roc.tpr(), c.roc.fpr())),
    **{f"si_{name}": _size_invariant(score) for name, score in _COUNT_SCORES.items()},
}

# Each gives (N,). They are kept beside the scores, for analyses that pool or group images.
IMAGE_FACTS: dict[str, Measure] = {
    "tp": lambda c: c.fixed.tp,
    "fp": lambda c: c.fixed.fp,
    "fn": lambda c: c.fixed.fn,
    "tn": lambda c: c.fixed.tn,
    "area": lambda c: c.foreground / c.pixels,
    "centre_y": lambda c: c.centre(0),
    "centre_x": lambda c: c.centre(1),
}

# Each gives (N, thresholds), from the lowest threshold up.
CURVES: dict[str, Measure] = {
    "precision": lambda c: c.sweep.precision(c.protocol),
    "recall": lambda c: c.sweep.recall(c.protocol),
    "f": lambda c: c.f_curve,
    "e": lambda c: c.e_curve,
    "tpr": lambda c: c.roc.tpr(),
    "fpr": lambda c: c.roc.fpr(),
    "ppv": lambda c: c.roc.ppv(),
    "msiou": lambda c: c.msiou_curve,
}
