"""The class-balanced cross-entropy of edge detectors."""

import torch.nn.functional as F
from torch import Tensor

from sodlab.losses.term import Term
from sodlab.losses.validity import PIXELS, image_mean

_NEGATIVES_FACTOR = 1.1


class BalancedBCE(Term):
    """Binary cross-entropy in which a few positives weigh about as much as all the negatives.

    This is PoolNet's edge loss, after RCF (Liu et al., CVPR 2017). Labels above 0.5 are positive,
    zeros are negative, and those between, on which annotators differ, are ignored. In each image, a
    positive weighs the negatives' share, and a negative 1.1 times the positives' share. Pixels are
    summed, and images averaged.

    Args:
        weight: Its factor in a `WeightedSum`, at least 0.

    Shape:
        - Input: (N, 1, H, W) logits, or a list of them, and labels of that shape in [0, 1].
        - Output: a float32 scalar, which is 0 without a positive label.

    Example:
        >>> import torch
        >>> BalancedBCE()(torch.zeros(1, 1, 1, 3), torch.tensor([[[[1, 0.25, 0]]]]))  # 1.05 ln 2
        tensor(0.7278)
    """

    def measure(self, logits: Tensor, masks: Tensor, valid: Tensor | None = None) -> Tensor:
        positive, negative = (masks > 0.5).float(), (masks == 0).float()
        known = 1 if valid is None else valid
        positives, negatives = (
            (side * known).sum(PIXELS, keepdim=True) for side in (positive, negative)
        )
        weights = positive * negatives + negative * _NEGATIVES_FACTOR * positives
        weights = weights / (positives + negatives).clamp(min=1)
        if valid is not None:  # scaled to the whole image, as `BCE`'s sum is
            weights = weights * valid / valid.mean(PIXELS, keepdim=True).clamp(min=1e-12)
            entropy = F.binary_cross_entropy_with_logits(logits, positive, reduction="none")
            return image_mean((weights * entropy).sum(PIXELS), valid)
        total = F.binary_cross_entropy_with_logits(logits, positive, weights, reduction="sum")
        return total / len(logits)
