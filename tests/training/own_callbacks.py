"""Callbacks as a Lightning user writes them."""

import os
import random
import signal

import numpy as np
import torch
from pytorch_lightning import Callback
from pytorch_lightning.callbacks import EarlyStopping, EMAWeightAveraging

from sodlab.training import UNetModule


class Halving(Callback):
    """Validates halved weights, and tells no checkpoint."""

    def on_validation_start(self, trainer, pl_module):
        self._scale(pl_module, 0.5)

    def on_validation_end(self, trainer, pl_module):
        self._scale(pl_module, 2)

    @torch.no_grad()
    def _scale(self, module, factor):
        for parameter in module.parameters():
            parameter.mul_(factor)


class Counter(Callback):
    """Logs a count that only its state carries over a resume, and can kill a run after its fit."""

    def __init__(self, as_array: bool = False):
        self.count, self._as_array = 0, as_array

    def on_train_batch_end(self, *_):
        self.count += 1

    def on_train_epoch_end(self, trainer, pl_module):
        pl_module.log("batches", float(self.count))

    def on_train_end(self, trainer, pl_module):
        if os.environ.get("PROBE") == "kill at end":
            os.kill(os.getpid(), signal.SIGKILL)

    def on_save_checkpoint(self, trainer, pl_module, checkpoint):
        checkpoint["counted"] = self.count

    def state_dict(self):
        return {"count": np.array(self.count) if self._as_array else self.count}

    def load_state_dict(self, state):
        self.count = state["count"]


class AveragingModule(UNetModule):
    def configure_callbacks(self):
        stopping = EarlyStopping("val/mae", min_delta=1, patience=1)
        return [EMAWeightAveraging(decay=0.5), stopping]


class Jitter(Callback):
    """Draws from the three global generators, and adds that much of it to a weight."""

    def __init__(self, scale: float):
        self._scale = scale

    @torch.no_grad()
    def on_train_epoch_start(self, trainer, pl_module, *_):
        drawn = torch.rand(()).item() + random.random() + np.random.rand()
        next(pl_module.parameters()).add_(self._scale * drawn)

    on_train_batch_start = on_train_epoch_start


class PatientStopping(EarlyStopping):
    """A class of the user's, which would minimise."""


class IndexedModule(UNetModule):
    """Has a table of indices that no checkpoint holds, as Swin's attention does."""

    def __init__(self, network, loss, optimizer, rate, backbone_lr_scale=1.0):
        super().__init__(network, loss, optimizer, rate, backbone_lr_scale)
        self.register_buffer("index", torch.arange(169), persistent=False)

    def validation_step(self, batch):
        self.log("wrong_indices", (self.index != torch.arange(169)).sum().float(), batch_size=1)
        super().validation_step(batch)
