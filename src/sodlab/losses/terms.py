"""The terms that losses are made of.

Each takes (N, 1, H, W) logits and masks in [0, 1], and works in float32 whatever it is given.
"""

from abc import ABC, abstractmethod

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sodlab.errors import SodlabError


class Term(nn.Module, ABC):
    """One term of a loss.

    Args:
        weight: Its factor in a `WeightedSum`. Called alone, a term is not weighted.
    """

    def __init__(self, weight: float = 1.0) -> None:
        super().__init__()
        if not weight >= 0:
            raise SodlabError(f"weight must be at least 0, but is {weight}.")
        self.weight = weight

    def forward(self, logits: Tensor, masks: Tensor) -> Tensor:
        """Return the term as a float32 scalar."""
        if logits.ndim != 4 or logits.shape != masks.shape:
            raise SodlabError(
                "Expected logits and masks of one shape, (N, 1, H, W), "
                f"but got {tuple(logits.shape)} and {tuple(masks.shape)}."
            )
        with torch.autocast(logits.device.type, enabled=False):
            return self.measure(logits.float(), masks.float())

    @abstractmethod
    def measure(self, logits: Tensor, masks: Tensor) -> Tensor:
        """Compute the term from float32 tensors."""


class BCE(Term):
    """Binary cross-entropy, averaged over pixels and images."""

    def measure(self, logits: Tensor, masks: Tensor) -> Tensor:
        return F.binary_cross_entropy_with_logits(logits, masks)


class IoU(Term):
    """One less the soft intersection over union of each image, averaged (Qin et al., 2019)."""

    def measure(self, logits: Tensor, masks: Tensor) -> Tensor:
        probabilities = logits.sigmoid()
        overlap = (probabilities * masks).sum(dim=(1, 2, 3))
        union = (probabilities + masks).sum(dim=(1, 2, 3)) - overlap
        # The authors' code gives NaN where mask and prediction are both empty.
        return (1 - overlap / union.clamp(min=1e-6)).mean()
