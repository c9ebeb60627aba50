"""The terms in which pixels near a mask's boundary weigh more."""

import torch
from kornia.filters import box_blur
from torch import Tensor

from sodlab.losses.bce import pixel_entropy
from sodlab.losses.term import Term
from sodlab.losses.validity import (
    LEAST_DIVISOR,
    PIXELS,
    image_mean,
    pixel_means,
    valid_mean,
    weighted,
)


class Structure(Term):
    """F3Net's loss (Wei et al., 2020): BCE plus IoU, with pixels near a boundary weighing more.

    A pixel weighs 1 + 5 |A - G|, where G is the mask and A its zero-padded 31×31 mean.

    Args:
        weight: Its factor in a `WeightedSum`, at least 0.
        weighted_bce: True follows the paper. False follows the authors' code, in which a misnamed
            argument leaves the BCE unweighted.

    Shape:
        - Input: (N, 1, H, W) logits, or a list of them, and masks of that shape in [0, 1].
        - Output: a float32 scalar, at least 0.

    Example:
        >>> logits, masks = torch.zeros(1, 1, 4, 4), torch.ones(1, 1, 4, 4)
        >>> Structure()(logits, masks)
        tensor(1.1879)
    """

    def __init__(self, weight: float = 1.0, weighted_bce: bool = True) -> None:
        super().__init__(weight)
        self.weighted_bce = weighted_bce

    def measure(self, logits: Tensor, masks: Tensor, valid: Tensor | None = None) -> Tensor:
        emphasis = weighted(_boundary_emphasis(masks, valid), valid)
        entropy = pixel_entropy(logits, masks)
        if self.weighted_bce:
            entropy = image_mean(pixel_means(entropy, emphasis), valid)
        else:
            entropy = valid_mean(entropy, valid)

        probabilities = logits.sigmoid()
        overlap = (emphasis * probabilities * masks).sum(PIXELS)
        union = (emphasis * (probabilities + masks)).sum(PIXELS) - overlap
        return entropy + image_mean(1 - (overlap + 1) / (union + 1), valid)


class BoundaryBCE(Term):
    """InSPyReNet's BCE (Kim et al., 2022): with the weights of `Structure`, not divided by them.

    Args:
        weight: Its factor in a `WeightedSum`, at least 0.

    Shape:
        - Input: (N, 1, H, W) logits, or a list of them, and masks of that shape in [0, 1].
        - Output: a float32 scalar, at least 0.

    Example:
        >>> BoundaryBCE()(torch.zeros(1, 1, 4, 4), torch.zeros(1, 1, 4, 4))
        tensor(0.6931)
    """

    def measure(self, logits: Tensor, masks: Tensor, valid: Tensor | None = None) -> Tensor:
        return valid_mean(_boundary_emphasis(masks, valid) * pixel_entropy(logits, masks), valid)


def _boundary_emphasis(masks: Tensor, valid: Tensor | None) -> Tensor:
    around = _mean_around(weighted(masks, valid))
    if valid is not None:  # or the rim of an object's stroke would pass for a boundary
        known = _mean_around(valid) / _mean_around(torch.ones_like(valid[:1]))
        around = around / known.clamp(min=LEAST_DIVISOR)
    return 1 + 5 * (around - masks).abs()


def _mean_around(maps: Tensor) -> Tensor:
    return box_blur(_as_channels(maps), 31, border_type="constant", separable=True).reshape_as(maps)


def _as_channels(maps: Tensor) -> Tensor:
    """Turn (N, 1, H, W) into (1, N, H, W), which a CPU filters several times as fast."""
    return maps.flatten(0, 1)[None]
