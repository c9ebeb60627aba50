"""Stepping `ReduceLROnPlateau` before an epoch's checkpoint is saved."""

import sys
from typing import Any

from pytorch_lightning import Callback, LightningModule, Trainer

from sodlab.errors import SodlabError, suggest
from sodlab.training.callbacks.history import History


class StepOnPlateau(Callback):
    """Takes the step over from Lightning, whose own comes after the save and is lost on resume."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._schedulers: list[tuple[Any, str, int]] = []

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        for config in trainer.lr_scheduler_configs:
            if config.reduce_on_plateau and config.interval == "epoch":
                self._schedulers.append((config.scheduler, str(config.monitor), config.frequency))
                config.frequency = sys.maxsize  # Lightning still saves and restores its state

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        row = self._history.rows[-1]
        is_validated = any(name.startswith("val/") for name in row)
        for scheduler, monitor, frequency in self._schedulers:
            if (trainer.current_epoch + 1) % frequency:
                continue
            if monitor in row:
                scheduler.step(row[monitor])
            elif is_validated or not monitor.startswith("val/"):
                raise SodlabError(
                    f"scheduler.monitor: {monitor} is not logged. {suggest(monitor, row)}"
                )
