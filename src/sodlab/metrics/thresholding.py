"""The four counts of maps at the fixed threshold, the adaptive one and every other."""

from functools import cached_property

from torch import Tensor

from sodlab.metrics.confusion import Confusion
from sodlab.metrics.levels import LevelTable
from sodlab.metrics.protocols import Protocol

# A level that equals the adaptive threshold must not be lost to rounding. One that differs
# does so by at least 1 / (255 · pixels), which is far more than this.
_TIE = 1e-13


class Thresholding:
    """N maps, known by their pixels per label and level: `counts`, (N, 2, 256) float64."""

    def __init__(self, counts: Tensor, table: LevelTable, protocol: Protocol) -> None:
        self.counts, self.protocol = counts, protocol
        self.values, self.bins = table
        self.level_counts = counts.sum(dim=1)
        self.pixels = self.level_counts.sum(dim=1)

    @cached_property
    def above_half(self) -> Tensor:
        """The levels that the fixed threshold marks, (N, 256) bool."""
        return self.values > 0.5

    @cached_property
    def above_twice_the_mean(self) -> Tensor:
        """The levels that the adaptive threshold marks (Achanta et al., 2009), (N, 256) bool."""
        mean = (self.level_counts * self.values).sum(dim=1) / self.pixels
        return self.values >= (2 * mean).clamp(max=1)[:, None] - _TIE

    @cached_property
    def fixed(self) -> Confusion:
        return Confusion.of_levels(self.counts, self.above_half)

    @cached_property
    def adaptive(self) -> Confusion:
        return Confusion.of_levels(self.counts, self.above_twice_the_mean)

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
    def absolute_error(self) -> Tensor:
        """The summed difference from the binary mask, (N,)."""
        errors = self.counts[:, 0] * self.values + self.counts[:, 1] * (1 - self.values)
        return errors.sum(dim=1)
