"""Terms that take a map as a distribution over its pixels, for learning where people look."""

import torch
from torch import Tensor

from sodlab.losses.term import Term
from sodlab.losses.validity import image_mean

_IMPOSSIBLE = -1e30  # not -inf, whose product with 0 is NaN


class KL(Term):
    """The Kullback-Leibler divergence of the softmax over pixels from the target, in nats.

    Each target is divided by its sum. An empty one, as after a crop, costs nothing.

    Args:
        weight: Its factor in a `WeightedSum`, at least 0.

    Shape:
        - Input: (N, 1, H, W) logits, or a list of them, and densities of that shape at any scale.
        - Output: a float32 scalar, at least 0.

    Example:
        >>> KL()(torch.zeros(1, 1, 1, 2), torch.tensor([[[[0.0, 0.5]]]]))  # ln 2
        tensor(0.6931)
    """

    uses_softmax = True

    def measure(self, logits: Tensor, masks: Tensor, valid: Tensor | None = None) -> Tensor:
        if valid is not None:  # the distributions are then those over the valid pixels
            masks, logits = masks * valid, (logits + valid.log()).where(valid > 0, _IMPOSSIBLE)
        density = masks.flatten(1)
        density = density / density.sum(1, keepdim=True).clamp(min=torch.finfo(masks.dtype).tiny)
        cross_entropy = -density * logits.flatten(1).log_softmax(1)
        return image_mean((density.xlogy(density) + cross_entropy).sum(1), valid)
