"""Multi-scale training: each batch at one of several sizes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from sodlab.augment.schedules import Epoch, check_range
from sodlab.augment.steps import BatchStep
from sodlab.data.batches import SHORTEST_NATIVE_SIDE
from sodlab.data.layers.transforms import Resize
from sodlab.errors import SodlabError


@dataclass(frozen=True, kw_only=True)
class MultiScale(BatchStep):
    """Resizes a whole batch by one of several factors, as F3Net does (Wei et al., 2020).

    The batch's first sample draws the factor, so each device draws its own.

    Attributes:
        factors: On the batch's height and width. Each is as likely as the others.
        multiple_of: The new sides are rounded to multiples of this, and are at least 32.

    Example:
        >>> import torch
        >>> masks, randoms = torch.zeros(1, 1, 352, 352).byte(), [np.random.default_rng(0)]
        >>> step = MultiScale(factors=[0.64])
        >>> step.on_batch(masks.repeat(1, 3, 1, 1), masks, randoms, Epoch(0, 1))[1].shape
        torch.Size([1, 1, 224, 224])
    """

    factors: Sequence[float] = (0.75, 1.0, 1.25)
    multiple_of: int = 32

    def __post_init__(self) -> None:
        if not self.factors:
            raise SodlabError("factors must hold at least one number.")
        for factor in self.factors:
            check_range("factors", factor, 0.1, 4)
        check_range("multiple_of", self.multiple_of, 1, 256)

    def on_batch(
        self, images: Tensor, masks: Tensor, randoms: Sequence[np.random.Generator], epoch: Epoch
    ) -> tuple[Tensor, Tensor]:
        if not (resize := self.draw_transform(images, masks, randoms, epoch)):
            return images, masks
        images, masks = (resize.planes(part.float()).round_().byte() for part in (images, masks))
        return images, masks

    def draw_transform(
        self, images: Tensor, masks: Tensor, randoms: Sequence[np.random.Generator], epoch: Epoch
    ) -> Resize | None:
        factor, unit = float(randoms[0].choice(self.factors)), self.multiple_of
        if factor == 1:
            return None
        sides = (round(factor * side / unit) * unit for side in images.shape[2:])
        height, width = (max(side, SHORTEST_NATIVE_SIDE) for side in sides)
        return Resize((height, width))
