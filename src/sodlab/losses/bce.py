"""Binary cross-entropy as a term."""

from typing import Literal

import torch.nn.functional as F
from torch import Tensor

from sodlab.errors import SodlabError
from sodlab.losses.term import Term
from sodlab.losses.validity import valid_mean


class BCE(Term):
    """Binary cross-entropy, averaged over images.

    Args:
        weight: Its factor in a `WeightedSum`, at least 0.
        reduction: How an image's pixels are combined. DSS and PoolNet sum them, and their rates
            and weight decays are meant for that scale.

    Shape:
        - Input: (N, 1, H, W) logits, or a list of them, and masks of that shape in [0, 1].
        - Output: a float32 scalar, at least 0.

    Example:
        >>> import torch
        >>> logits, masks = torch.zeros(1, 1, 4, 4), torch.ones(1, 1, 4, 4)
        >>> BCE()(logits, masks), BCE(reduction="sum")(logits, masks)  # ln 2, and 16 ln 2
        (tensor(0.6931), tensor(11.0904))
    """

    def __init__(self, weight: float = 1.0, reduction: Literal["mean", "sum"] = "mean") -> None:
        super().__init__(weight)
        if reduction not in ("mean", "sum"):
            raise SodlabError(f"reduction must be 'mean' or 'sum', but is {reduction!r}.")
        self.reduction = reduction

    def measure(self, logits: Tensor, masks: Tensor, valid: Tensor | None = None) -> Tensor:
        if valid is not None:
            mean = valid_mean(pixel_entropy(logits, masks), valid)
            return mean * valid[0].numel() if self.reduction == "sum" else mean
        entropy = F.binary_cross_entropy_with_logits(logits, masks, reduction=self.reduction)
        return entropy / len(logits) if self.reduction == "sum" else entropy


def pixel_entropy(logits: Tensor, masks: Tensor) -> Tensor:
    """Return the binary cross-entropy of each pixel."""
    return F.binary_cross_entropy_with_logits(logits, masks, reduction="none")
