"""A thin LightningModule per architecture, with only what differs from `SaliencyModule`."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from sodlab.errors import SodlabError
from sodlab.losses import WeightedSum
from sodlab.models import DSS, F3Net, Logits, Network
from sodlab.training.module import ParameterGroup, SaliencyModule, as_network_images, checked_scale
from sodlab.training.procedure import PredictionProcedure, min_max_normalise
from sodlab.training.schedules import Rate

_DSS_TESTED_STRIDES = (4, 8, 16)


class _BackboneModule(SaliencyModule):
    """Has a parameter group for the backbone at any rate, as its checkpoints always have."""

    def parameter_groups(self) -> list[ParameterGroup]:
        return self._groups_with_backbone_apart()


class UNetModule(_BackboneModule):
    """UNet's LightningModule, which supervises and predicts its only output.

    It takes `SaliencyModule`'s arguments, and has its shapes.

    Example:
        `sodlab train model=unet module.backbone_lr_scale=0.1`
    """


class DSSModule(_BackboneModule):
    """The LightningModule of DSS and HED.

    It supervises every side and the fusion, and predicts from the fusion and the middle sides.

    As in the authors' solver, biases have no weight decay. Theirs also has a `bias_lr_scale` of 2,
    and a `score_lr_scale` of 0.1, which applies to the layers that put out a score map.

    It takes `SaliencyModule`'s arguments, and has its shapes.

    Args:
        bias_lr_scale: The factor for biases.
        score_lr_scale: The factor for the layers that put out a score map.

    Example:
        `sodlab train model=dss module.backbone_lr_scale=0.1`
    """

    def __init__(
        self,
        network: Network,
        loss: WeightedSum,
        optimizer: Callable[[list[ParameterGroup]], Optimizer],
        rate: Rate | Callable[[int], float],
        backbone_lr_scale: float = 1.0,
        bias_lr_scale: float = 1.0,
        score_lr_scale: float = 1.0,
        procedure: PredictionProcedure | None = None,
    ) -> None:
        super().__init__(network, loss, optimizer, rate, backbone_lr_scale, procedure)
        if not isinstance(network, DSS):
            raise SodlabError(f"DSSModule needs a DSS or HED, not a {type(network).__name__}.")
        self._side_strides = network.strides
        self._bias_lr_scale = checked_scale("bias_lr_scale", bias_lr_scale)
        self._score_lr_scale = checked_scale("score_lr_scale", score_lr_scale)

    def saliency(self, logits: Logits) -> Tensor:
        sides = zip(self._side_strides, logits.sides, strict=True)
        middle = [side for stride, side in sides if stride in _DSS_TESTED_STRIDES]
        return min_max_normalise(torch.stack([logits.final, *middle]).sigmoid().mean(dim=0))

    def parameter_groups(self) -> list[ParameterGroup]:
        biases = {p for name, p in self.named_parameters() if name.endswith(".bias")}
        convolutions = (layer for layer in self.modules() if isinstance(layer, nn.Conv2d))
        scoring = {p for conv in convolutions if conv.out_channels == 1 for p in conv.parameters()}
        alike = defaultdict(list)
        for group in super().parameter_groups():
            for parameter in group["params"]:
                scale = group["lr_scale"] * (self._bias_lr_scale if parameter in biases else 1)
                scale *= self._score_lr_scale if parameter in scoring else 1
                alike[scale, parameter in biases].append(parameter)
        return [
            {"params": parameters, "lr_scale": scale, **({"weight_decay": 0.0} if is_bias else {})}
            for (scale, is_bias), parameters in alike.items()
        ]


class BASNetModule(_BackboneModule):
    """BASNet's LightningModule.

    It supervises all eight outputs, and predicts the refined one, min-max normalised.

    It takes `SaliencyModule`'s arguments, and has its shapes.

    Example:
        `sodlab train model=basnet module.backbone_lr_scale=0.1`
    """

    def saliency(self, logits: Logits) -> Tensor:
        return min_max_normalise(logits.final.sigmoid())


class PoolNetModule(_BackboneModule):
    """PoolNet's LightningModule.

    As the authors do, it resets the optimizer's state when the learning rate steps down.

    It takes `SaliencyModule`'s arguments, and has its shapes.

    Example:
        `sodlab train model=poolnet module.backbone_lr_scale=0.1`
    """

    def on_before_optimizer_step(self, optimizer: Optimizer) -> None:
        update = self.global_step
        if update and self._rate(update - 1) > self._rate(update) == self._rate(update + 1):
            optimizer.state.clear()


class F3NetModule(SaliencyModule):
    """F3Net's LightningModule. Logits are resized straight from the decoder's size to the image's.

    It takes `SaliencyModule`'s arguments, and has its shapes.

    Example:
        `sodlab train model=f3net module.backbone_lr_scale=0.1`
    """

    def infer(
        self, images: Tensor, originals: Sequence[np.ndarray] = ()
    ) -> Tensor | Sequence[Tensor]:
        if self.procedure.resized == "logits" and isinstance(self.network, F3Net):
            return self.network.coarse_logits(as_network_images(images))
        return super().infer(images, originals)
