"""Training BiRefNet, whose loss changes in the last epochs."""

from collections.abc import Callable
from typing import cast

import torch
from torch.optim import Optimizer

from sodlab.data.batches import TrainingBatch
from sodlab.errors import check_within
from sodlab.losses import BCE, IoU, Loss, Term, WeightedSum
from sodlab.models import Network
from sodlab.training.module import ParameterGroup, SaliencyModule
from sodlab.training.procedure import PredictionProcedure
from sodlab.training.schedules import Rate


class BiRefNetModule(SaliencyModule):
    """BiRefNet's LightningModule, which can end a run as the authors do.

    It takes `SaliencyModule`'s arguments, and has its shapes.

    Args:
        finetuning: The share of the epochs, at the end, in which every `BCE` term is off, and the
            weight of every `IoU` term halves each epoch.

    Example:
        `sodlab train model=birefnet module.finetuning=0.1`
    """

    def __init__(
        self,
        network: Network,
        loss: WeightedSum,
        optimizer: Callable[[list[ParameterGroup]], Optimizer],
        rate: Rate | Callable[[int], float],
        backbone_lr_scale: float = 1.0,
        procedure: PredictionProcedure | None = None,
        finetuning: float = 0.0,
    ) -> None:
        super().__init__(network, loss, optimizer, rate, backbone_lr_scale, procedure)
        check_within("finetuning", finetuning, 0, 1)
        self._finetuning = finetuning

    def compute_loss(self, batch: TrainingBatch) -> Loss:
        loss = super().compute_loss(batch)
        # From the epoch's number at each step, since a resumed epoch has no start.
        epochs = max(self._trainer.max_epochs or 0, 0) if self._trainer else 0
        halvings = self.current_epoch + 1 - (epochs - round(self._finetuning * epochs))
        if not epochs or halvings < 1:
            return loss
        weights = dict.fromkeys(loss.terms, 1.0)  # auxiliary losses come weighted
        for name, term in self.loss.terms.items():
            factor = 0 if isinstance(term, BCE) else 0.5**halvings if isinstance(term, IoU) else 1
            weights[name] = factor * cast(Term, term).weight
        weighted = [weights[name] * value for name, value in loss.terms.items()]
        return Loss(torch.stack(weighted).sum(), loss.terms)
