"""When checkpoints are saved: after each epoch, every few minutes, and on SIGTERM."""

import signal
import sys
import time
from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from torch import distributed

from sodlab.metrics.names import higher_is_better
from sodlab.runs.folder import RunFolder
from sodlab.training.callbacks.control import check_weights
from sodlab.training.checkpoints import read_checkpoint


class StopWithoutFolder(Callback):
    """Fails a run whose folder has been deleted, since another run may now have that path."""

    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder

    def on_train_batch_end(self, *_: Any) -> None:
        self._folder.check_still_held()

    def on_train_epoch_end(self, *_: Any) -> None:
        self._folder.check_still_held()


class KeepBest(Callback):
    """Saves the weights as `best.ckpt` when the validation score improves."""

    def __init__(self, folder: RunFolder, monitor: str) -> None:
        self._folder, self._monitor = folder, monitor
        best = folder.checkpoint_file("best")
        # From the file itself, which a kill can leave an epoch ahead of `last.ckpt`.
        self._best_score: float | None = read_checkpoint(best)["score"] if best.exists() else None

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        score = trainer.callback_metrics.get(f"val/{self._monitor}")
        if score is None or not trainer.is_global_zero:
            return
        if self._improves(score.item()):
            self._best_score = score.item()
            content = {
                "epoch": trainer.current_epoch,
                "global_step": trainer.global_step,
                "score": self._best_score,
                "state_dict": {name: t.cpu() for name, t in pl_module.state_dict().items()},
            }
            pl_module.on_save_checkpoint(content)
            trainer.strategy.save_checkpoint(content, self._folder.checkpoint_file("best"))
        self._folder.update_record(best={self._monitor: self._best_score})

    def _improves(self, score: float) -> bool:
        if self._best_score is None:
            return True
        if higher_is_better(self._monitor):
            return score > self._best_score
        return score < self._best_score


class KeepLast(Callback):
    """Saves `last.ckpt` right after an update, and records the progress. On SIGTERM it exits."""

    def __init__(self, folder: RunFolder, minutes: float) -> None:
        self._folder, self._seconds = folder, 60 * minutes
        self._is_signalled = False
        self._group: Any = None

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # In place of Lightning's handler, which saves nothing and exits with status 0.
        signal.signal(signal.SIGTERM, self._note_signal)
        if trainer.world_size > 1:
            self._group = distributed.new_group(backend="gloo")  # agrees without waiting for a GPU
        self._saved_at = time.monotonic()
        before = self._folder.record().training_seconds
        # A run that was begun without a clock gets none, or its pace would be wrong.
        is_timed = before or not trainer.global_step
        self._began_at = self._saved_at - (before or 0) if is_timed else None
        if trainer.is_global_zero:
            network = pl_module.get_submodule("network")
            self._folder.update_record(parameters=sum(p.numel() for p in network.parameters()))

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        has_updated = (batch_idx + 1) % trainer.accumulate_grad_batches == 0
        ends_epoch = trainer.is_last_batch or trainer.should_stop
        if has_updated and not ends_epoch:
            self._save_if(trainer, time.monotonic() - self._saved_at >= self._seconds)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._save_if(trainer, True)

    def _note_signal(self, *_: Any) -> None:
        self._is_signalled = True

    def _save_if(self, trainer: Trainer, is_due: bool) -> None:
        flags = torch.tensor([is_due, self._is_signalled], dtype=torch.int32)
        if trainer.world_size > 1:
            distributed.all_reduce(flags, group=self._group)
        if not flags.any():
            return
        check_weights(trainer)
        trainer.save_checkpoint(self._folder.checkpoint_file("last"), weights_only=False)
        if trainer.is_global_zero:
            seconds = None if self._began_at is None else time.monotonic() - self._began_at
            self._folder.update_record(updates=trainer.global_step, training_seconds=seconds)
        self._saved_at = time.monotonic()
        if flags[1]:
            # Lightning would kill the first process if another failed.
            sys.exit(128 + signal.SIGTERM if trainer.is_global_zero else 0)
