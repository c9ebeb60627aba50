"""The LightningModules of IS-Net's two stages: the mask encoder, and the network that it guides."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch.optim import Optimizer

from sodlab.data.batches import NetworkInput, ScoringBatch, TrainingBatch
from sodlab.data.resizing import resize_input, size_of
from sodlab.errors import SodlabError
from sodlab.losses import Loss, WeightedSum
from sodlab.models import ISNet, ISNetMaskEncoder, Network
from sodlab.training.checkpoints import network_weights, read_checkpoint
from sodlab.training.module import ParameterGroup, SaliencyModule
from sodlab.training.procedure import PredictionProcedure
from sodlab.training.schedules import Rate


class MaskEncoderModule(SaliencyModule):
    """Trains and validates a network on each sample's mask, in place of its image.

    It takes `SaliencyModule`'s arguments, and has its shapes.

    Example:
        `sodlab train experiment=isnet_mask_encoder`
    """

    def compute_loss(self, batch: TrainingBatch) -> Loss:
        return super().compute_loss(batch._replace(images=batch.masks.expand_as(batch.images)))

    def validation_step(self, batch: ScoringBatch) -> None:
        inputs = [
            NetworkInput(np.dstack([resize_input(mask, size_of(given.image))] * 3), size_of(mask))
            for given, mask in zip(batch.inputs, batch.masks, strict=True)
        ]
        super().validation_step(batch._replace(inputs=inputs))


class ISNetModule(SaliencyModule):
    """IS-Net's LightningModule, which can add the paper's feature supervision.

    It takes `SaliencyModule`'s arguments, and has its shapes.

    Args:
        mask_encoder: The checkpoint of a trained `ISNetMaskEncoder`. Only training reads it.

    Example:
        `sodlab train model=isnet module.mask_encoder=RUN/checkpoints/best.ckpt`
    """

    def __init__(
        self,
        network: Network,
        loss: WeightedSum,
        optimizer: Callable[[list[ParameterGroup]], Optimizer],
        rate: Rate | Callable[[int], float],
        backbone_lr_scale: float = 1.0,
        procedure: PredictionProcedure | None = None,
        mask_encoder: Path | None = None,
    ) -> None:
        super().__init__(network, loss, optimizer, rate, backbone_lr_scale, procedure)
        if not isinstance(network, ISNet):
            raise SodlabError(f"ISNetModule needs an ISNet, not a {type(network).__name__}.")
        self._unread_encoder = mask_encoder

    def compute_loss(self, batch: TrainingBatch) -> Loss:
        if self._unread_encoder and isinstance(network := self.network, ISNet):
            network.supervise_features(_read_mask_encoder(self._unread_encoder, network.width))
            self._unread_encoder = None
        return super().compute_loss(batch)


def _read_mask_encoder(file: Path, width: float) -> ISNetMaskEncoder:
    remedy = (
        "Set module.mask_encoder to the .ckpt file of a run of model=isnet_mask_encoder with "
        f"model.width={width:g}."
    )
    weights = network_weights(read_checkpoint(file, remedy))
    # A resumed run builds it at another step, whose random draws must not move.
    with torch.random.fork_rng(devices=[]):
        encoder = ISNetMaskEncoder(width)
    try:
        encoder.load_state_dict(weights)
    except RuntimeError:
        raise SodlabError(f"{file} holds another network. {remedy}") from None
    return encoder.to(memory_format=torch.channels_last)
