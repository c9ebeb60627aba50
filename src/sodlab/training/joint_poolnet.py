"""The LightningModule that trains PoolNet on saliency and on edges together."""

from collections.abc import Callable, Mapping
from typing import ClassVar, cast

import torch
from torch.optim import Optimizer

from sodlab.data.batches import TrainingBatch
from sodlab.data.companion import Companion
from sodlab.data.layers.base import Layer
from sodlab.errors import SodlabError
from sodlab.losses import BalancedBCE, Loss, WeightedSum
from sodlab.models import JointPoolNet, Network
from sodlab.training.architectures import PoolNetModule
from sodlab.training.module import ParameterGroup, checked_scale
from sodlab.training.procedure import PredictionProcedure
from sodlab.training.schedules import Rate


class JointPoolNetModule(PoolNetModule):
    """Adds the loss of one edge image to that of each saliency image, as PoolNet's authors do.

    The edge image is the layer `edges`, a `Companion`. It has a pass of its own, and `BalancedBCE`
    is taken of the fusion and of every side. That loss is logged as `train/edges`.

    It takes `SaliencyModule`'s arguments, and has its shapes.

    Args:
        edge_weight: The factor on that loss. It is a sum over pixels, as `loss=bce_sum` is.

    Example:
        `sodlab train model=poolnet_edges edge_set=bsds500`
    """

    target_layers: ClassVar[Mapping[str, type[Layer]]] = {"edges": Companion}

    def __init__(
        self,
        network: Network,
        loss: WeightedSum,
        optimizer: Callable[[list[ParameterGroup]], Optimizer],
        rate: Rate | Callable[[int], float],
        backbone_lr_scale: float = 1.0,
        procedure: PredictionProcedure | None = None,
        edge_weight: float = 1.0,
    ) -> None:
        super().__init__(network, loss, optimizer, rate, backbone_lr_scale, procedure)
        if not isinstance(network, JointPoolNet):
            raise SodlabError(
                f"JointPoolNetModule needs a JointPoolNet, not a {type(network).__name__}."
            )
        self._edge_loss = BalancedBCE(checked_scale("edge_weight", edge_weight))

    def compute_loss(self, batch: TrainingBatch) -> Loss:
        total, terms = super().compute_loss(batch)
        images, labels = batch.layers["edges"].split([3, 1], dim=1)
        images = images.contiguous(memory_format=torch.channels_last)
        fused, sides = cast(JointPoolNet, self.network).edges(images)
        edges = self._edge_loss([fused, *sides], labels)
        return Loss(total + self._edge_loss.weight * edges, terms | {"edges": edges})
