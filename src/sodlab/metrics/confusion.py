"""Measures that follow from the four counts of a thresholded map."""

from dataclasses import dataclass

import torch
from torch import Tensor

from sodlab.metrics.conventions import BETA_SQUARED
from sodlab.metrics.protocols import Protocol

EPSILON = torch.finfo(torch.float64).eps


def ratio(numerator: Tensor, denominator: Tensor) -> Tensor:
    """Divide, giving 0 where the denominator is 0."""
    return (numerator / denominator).masked_fill_(denominator == 0, 0)


def f_measure(precision: Tensor, recall: Tensor) -> Tensor:
    """Combine precision and recall with β² = 0.3 (Achanta et al., 2009)."""
    return ratio((1 + BETA_SQUARED) * precision * recall, BETA_SQUARED * precision + recall)


@dataclass(frozen=True)
class Confusion:
    """Pixel counts as float64, shaped (N,) for one threshold or (N, T) for a curve."""

    tp: Tensor
    fp: Tensor
    fn: Tensor
    tn: Tensor

    @classmethod
    def of_levels(cls, counts: Tensor, marked: Tensor) -> "Confusion":
        """Count with the levels that `marked`, (N, 256) bool, calls salient.

        `counts` is (N, 2, 256): pixels by label (background first) and level.
        """
        positive = (counts * marked[:, None]).sum(dim=2)
        negative = counts.sum(dim=2) - positive
        return cls(tp=positive[:, 1], fp=positive[:, 0], fn=negative[:, 1], tn=negative[:, 0])

    @classmethod
    def of_every_threshold(cls, counts: Tensor, bins: Tensor) -> "Confusion":
        """Count for `bin >= t` with t = 0..256, giving (N, 257); the last marks nothing."""
        below = counts.new_zeros(len(counts), 2, 257)
        below.scatter_add_(2, (bins + 1)[:, None].expand_as(counts), counts)
        # As integers: torch 2.11 lists no deterministic sum of floats on CUDA.
        below = below.long().cumsum(dim=2).to(counts.dtype)
        above = below[:, :, -1:] - below
        return cls(tp=above[:, 1], fp=above[:, 0], fn=below[:, 1], tn=below[:, 0])

    def thresholds(self, start: int, count: int) -> "Confusion":
        """Keep part of a curve."""
        cells = (self.tp, self.fp, self.fn, self.tn)
        return Confusion(*(cell[:, start : start + count] for cell in cells))

    def precision(self, protocol: Protocol) -> Tensor:
        return self._share_of(self.tp + self.fp, protocol)

    def recall(self, protocol: Protocol) -> Tensor:
        return self._share_of(self.tp + self.fn, protocol)

    def f_measure(self, protocol: Protocol) -> Tensor:
        return f_measure(self.precision(protocol), self.recall(protocol))

    def ppv(self) -> Tensor:
        """Precision without any protocol's epsilon."""
        return ratio(self.tp, self.tp + self.fp)

    def tpr(self) -> Tensor:
        """Recall without any protocol's epsilon."""
        return ratio(self.tp, self.tp + self.fn)

    def specificity(self) -> Tensor:
        return ratio(self.tn, self.tn + self.fp)

    def fpr(self) -> Tensor:
        return ratio(self.fp, self.tn + self.fp)

    def fnr(self) -> Tensor:
        return ratio(self.fn, self.tp + self.fn)

    def pwc(self) -> Tensor:
        """Percentage of wrong classifications, 0 to 100."""
        return 100 * (self.fp + self.fn) / (self.tp + self.fp + self.fn + self.tn)

    def iou(self) -> Tensor:
        return ratio(self.tp, self.tp + self.fp + self.fn)

    def dice(self) -> Tensor:
        return ratio(2 * self.tp, 2 * self.tp + self.fp + self.fn)

    def ber(self) -> Tensor:
        """Balanced error rate, 0 to 1."""
        return 1 - (self.tpr() + self.specificity()) / 2

    def e_measure(self) -> Tensor:
        """Enhanced-alignment measure (Fan et al., 2018).

        Alignment takes one value per cell of the confusion matrix. As in the authors' code the
        sum is divided by the pixel count less one, so a perfect map scores slightly above 1.
        """
        marked, foreground = self.tp + self.fp, self.tp + self.fn
        pixels = marked + self.fn + self.tn
        # By the map's label, then by the mask's.
        cells = torch.stack([self.tn, self.fn, self.fp, self.tp]).unflatten(0, (2, 2))
        map_bias = (torch.stack([-marked, pixels - marked]) / pixels)[:, None]
        mask_bias = torch.stack([-foreground, pixels - foreground]) / pixels

        alignment = 2 * map_bias * mask_bias / (map_bias.square() + EPSILON + mask_bias.square())
        total = (cells * alignment.add_(1).square_()).sum(dim=(0, 1)) / 4
        one_label = (foreground == 0) | (foreground == pixels)
        return torch.where(one_label, self.tp + self.tn, total) / (pixels - 1).clamp(min=1)

    def _share_of(self, total: Tensor, protocol: Protocol) -> Tensor:
        return ratio(self.tp + protocol.numerator_epsilon, total + protocol.denominator_epsilon)
