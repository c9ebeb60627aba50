"""Predicting with InSPyReNet by pyramid blending."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.optim import Optimizer

from sodlab.data.resizing import Size, resize_input, size_of
from sodlab.errors import SodlabError
from sodlab.losses import WeightedSum
from sodlab.models import InSPyReNet, Network
from sodlab.training.module import ParameterGroup, SaliencyModule, as_network_images
from sodlab.training.procedure import PredictionProcedure
from sodlab.training.schedules import Rate

# An image is blended if its short side exceeds the first, and is reduced to at most the second.
_LEAST_BLENDED_SIDE, _GREATEST_BLENDED_SIDE = 512, 1280


class InSPyReNetModule(SaliencyModule):
    """InSPyReNet's LightningModule, which can predict large images by pyramid blending.

    It takes `SaliencyModule`'s arguments, and has its shapes.

    Args:
        pyramid_blending: Whether the network also runs on each image of over 512 pixels a side,
            at a short side of up to 1280, for the details along the boundaries.

    Example:
        `sodlab train model=inspyrenet module.pyramid_blending=true`
    """

    def __init__(
        self,
        network: Network,
        loss: WeightedSum,
        optimizer: Callable[[list[ParameterGroup]], Optimizer],
        rate: Rate | Callable[[int], float],
        backbone_lr_scale: float = 1.0,
        procedure: PredictionProcedure | None = None,
        pyramid_blending: bool = False,
    ) -> None:
        super().__init__(network, loss, optimizer, rate, backbone_lr_scale, procedure)
        if pyramid_blending and not isinstance(network, InSPyReNet):
            raise SodlabError(
                f"pyramid_blending needs an InSPyReNet, not a {type(network).__name__}."
            )
        self.needs_originals = pyramid_blending

    def infer(
        self, images: Tensor, originals: Sequence[np.ndarray] = ()
    ) -> Tensor | Sequence[Tensor]:
        if not (self.needs_originals and isinstance(self.network, InSPyReNet)):
            return super().infer(images)
        outputs = []
        for logits, original in zip(self(images).final.split(1), originals, strict=True):
            size = _blending_size(size_of(original))
            if min(size) > _LEAST_BLENDED_SIDE:
                large = torch.tensor(resize_input(original, size), device=self.device)
                large = as_network_images(large.permute(2, 0, 1)[None])
                outputs.append(self.network.blend(logits, large)[0])
            else:
                outputs.append(logits[0])
        return outputs if self.procedure.resized == "logits" else [o.sigmoid() for o in outputs]


def _blending_size(size: Size) -> Size:
    """Return the size of an image's large copy: within the bound, in multiples of 32."""
    shrinking = max(min(size) / _GREATEST_BLENDED_SIDE, 1)
    height, width = (32 * round(side / shrinking / 32) for side in size)
    return height, width
