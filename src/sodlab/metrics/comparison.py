"""Per-image scores and curves of one batch of maps. Only what is asked for is computed."""

from collections.abc import Callable, Sequence
from functools import cached_property

import torch
from torch import Tensor

from sodlab.metrics.confusion import EPSILON, Confusion, f_measure, ratio
from sodlab.metrics.levels import level_table
from sodlab.metrics.masks import Masks
from sodlab.metrics.protocols import Protocol
from sodlab.metrics.structure import s_measure

# A level that equals the adaptive threshold must not be lost to rounding. One that differs
# does so by at least 1 / (255 · pixels), which is far more than this.
_TIE = 1e-13


class Comparison:
    """N maps against their masks, under one protocol."""

    def __init__(self, maps: Sequence[Tensor], masks: Masks, protocol: Protocol) -> None:
        self.maps, self.masks, self.protocol = masks.arrange(maps), masks, protocol
        self.histogram = masks.histogram(self.maps)
        self.counts = self.histogram.sum(dim=1)
        self.level_counts = self.counts.sum(dim=1)
        self.pixels = self.level_counts.sum(dim=1)
        self.foreground = self.counts[:, 1].sum(dim=1)
        self.values, self.bins = level_table(self.level_counts, protocol)

    @cached_property
    def above_half(self) -> Tensor:
        """The levels that the fixed threshold marks, (N, 256) bool."""
        return self.values > 0.5

    @cached_property
    def fixed(self) -> Confusion:
        return Confusion.of_levels(self.counts, self.above_half)

    @cached_property
    def adaptive(self) -> Confusion:
        """Counts at twice the map's mean (Achanta et al., 2009)."""
        mean = (self.level_counts * self.values).sum(dim=1) / self.pixels
        threshold = (2 * mean).clamp(max=1)
        return Confusion.of_levels(self.counts, self.values >= threshold[:, None] - _TIE)

    @cached_property
    def every_threshold(self) -> Confusion:
        return Confusion.of_every_threshold(self.counts, self.bins)

    @cached_property
    def roc(self) -> Confusion:
        """Counts for `bin >= t`, t = 0..255, whatever thresholds the protocol has."""
        return self.every_threshold.thresholds(0, 256)

    @cached_property
    def sweep(self) -> Confusion:
        """Counts at the protocol's thresholds."""
        start = 1 if self.protocol.comparison == ">" else 0
        return self.every_threshold.thresholds(start, self.protocol.thresholds)

    @cached_property
    def f_curve(self) -> Tensor:
        return self.sweep.f_measure(self.protocol)

    @cached_property
    def e_curve(self) -> Tensor:
        return self.sweep.e_measure()

    def mae(self) -> Tensor:
        if self.protocol.grey_mae:
            return self.masks.grey_error(self.maps, self.values) / self.pixels
        errors = self.counts[:, 0] * self.values + self.counts[:, 1] * (1 - self.values)
        return errors.sum(dim=1) / self.pixels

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


Measure = Callable[[Comparison], Tensor]

# Each gives (N,). A set's score is the mean over its images.
IMAGE_SCORES: dict[str, Measure] = {
    "mae": Comparison.mae,
    "s_measure": lambda c: s_measure(c.histogram, c.values),
    "s_measure_foreground": lambda c: s_measure(c.histogram, c.values, weigh_by_foreground=True),
    "weighted_f": Comparison.weighted_f,
    "adaptive_f": lambda c: c.adaptive.f_measure(c.protocol),
    "mean_f": lambda c: c.f_curve.mean(dim=1),
    "adaptive_e": lambda c: c.adaptive.e_measure(),
    "mean_e": lambda c: c.e_curve.mean(dim=1),
    "boundary_f": Comparison.boundary_f,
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
}
