"""When checkpoints are saved: after validated epochs, every few minutes, and on a stop signal."""

import signal
import sys
import threading
import time
from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.callbacks import Checkpoint, EarlyStopping, Timer
from torch import distributed

from sodlab.metrics.names import higher_is_better
from sodlab.runs.folder import RunFolder
from sodlab.training.callbacks.control import check_weights
from sodlab.training.checkpoints import Saving, read_checkpoint


class StopWithoutFolder(Callback):
    """Fails a run whose folder has been deleted, since another run may now have that path."""

    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder

    def on_train_batch_end(self, *_: Any) -> None:
        self._folder.check_still_held()

    def on_train_epoch_end(self, *_: Any) -> None:
        self._folder.check_still_held()


class ValidatedWeights(Callback):
    """Copies the weights while they are being validated, whatever another callback swaps in."""

    def __init__(self) -> None:
        self._updates = -1
        self._weights: dict[str, Any] = {}

    def on_train_batch_start(self, *_: Any) -> None:
        self._updates = -1  # a batch moves the norms' statistics, also if it brings no update

    def on_validation_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, *_: Any
    ) -> None:
        if trainer.is_global_zero and trainer.validating and self._updates != trainer.global_step:
            self._updates = trainer.global_step
            self._weights = {
                name: value.to("cpu", copy=True) if torch.is_tensor(value) else value
                for name, value in pl_module.state_dict().items()
            }

    def entries(self, trainer: Trainer) -> dict[str, Any]:
        """Return the copy as a checkpoint's `state_dict`, unless training has gone on since."""
        return {"state_dict": self._weights} if self._updates == trainer.global_step else {}


class KeepBest(Checkpoint):
    """Saves the validated weights as `best.ckpt` when the validation score improves."""

    def __init__(self, folder: RunFolder, monitor: str, validated: ValidatedWeights) -> None:
        self._folder, self._monitor, self._validated = folder, monitor, validated
        best = folder.checkpoint_file("best")
        # From the file itself, which a kill can leave an epoch ahead of `last.ckpt`.
        self._best_score: float | None = read_checkpoint(best)["score"] if best.exists() else None

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        score = trainer.callback_metrics.get(f"val/{self._monitor}")
        if score is None or trainer.sanity_checking:
            return
        if trainer.strategy.broadcast(self._improves(score.item())):
            check_weights(trainer)
            self._best_score = score.item()
            entries = {"score": self._best_score, **self._validated.entries(trainer)}
            saving = Saving(entries, is_resumable=False)
            trainer.save_checkpoint(self._folder.checkpoint_file("best"), False, saving)
        if trainer.is_global_zero:
            self._folder.update_record(best={self._monitor: self._best_score})

    def _improves(self, score: float) -> bool:
        if self._best_score is None:
            return True
        if higher_is_better(self._monitor):
            return score > self._best_score
        return score < self._best_score


class KeepLast(Checkpoint):
    """Saves `last.ckpt` right after an update, and records the progress. On a signal it exits."""

    def __init__(self, folder: RunFolder, minutes: float, validated: ValidatedWeights) -> None:
        self._folder, self._seconds, self._validated = folder, 60 * minutes, validated
        self._signal = 0
        self._group: Any = None

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # In place of Lightning's handlers, which save nothing. It restores those from before.
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, self._note_signal)
            if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:  # as it is in a worker
                signal.signal(signal.SIGINT, self._note_signal)
        if trainer.world_size > 1:
            self._group = distributed.new_group(backend="gloo")  # agrees without waiting for a GPU
        self._saved_at = time.monotonic()
        if trainer.is_global_zero:  # on another node, a file that is being replaced may be stale
            before = self._folder.record().training_seconds
            # A run that was begun without a clock gets none, or its pace would be wrong.
            is_timed = before or not trainer.global_step
            self._began_at = self._saved_at - (before or 0) if is_timed else None
            network = pl_module.get_submodule("network")
            self._folder.update_record(parameters=sum(p.numel() for p in network.parameters()))

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        has_updated = (batch_idx + 1) % trainer.accumulate_grad_batches == 0
        ends_epoch = trainer.is_last_batch or trainer.should_stop
        # Lightning would resume before a validation that is due, and leave that out.
        period = trainer.enable_validation and trainer.val_check_batch
        is_validated = period and (batch_idx + 1) % period == 0
        if has_updated and not (ends_epoch or is_validated):
            self._save_if(trainer, self._is_overdue())

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # Validation is spaced out where epochs are short, and a save after each would be costly.
        epochs = trainer.current_epoch + 1
        ends_period = epochs % (trainer.check_val_every_n_epoch or 1) == 0
        ends_run = epochs == trainer.max_epochs or trainer.should_stop
        self._save_if(trainer, ends_period or ends_run or self._is_overdue())

    def on_load_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        # Lightning forgets this, and would train on after a kill between the stop and the test.
        trainer.should_stop = bool(checkpoint.get("stopped_by"))

    def on_train_end(self, *_: Any) -> None:
        if self._signal == signal.SIGINT:  # which came during the last save
            sys.exit(128 + self._signal)

    def _is_overdue(self) -> bool:
        return time.monotonic() - self._saved_at >= self._seconds

    def _note_signal(self, number: int, _: Any) -> None:
        if number == self._signal == signal.SIGINT:
            raise KeyboardInterrupt  # a second Ctrl-C waits for no save
        self._signal = number

    def _save_if(self, trainer: Trainer, is_due: bool) -> None:
        flags = torch.tensor([is_due, bool(self._signal)], dtype=torch.int32)
        if trainer.world_size > 1:
            distributed.all_reduce(flags, group=self._group)
        if not flags.any():
            return
        check_weights(trainer)
        entries: dict[str, Any] = {"stopped_by": _stopper(trainer)}
        if trainer.should_stop and trainer.fit_loop._can_stop_early:
            entries |= self._validated.entries(trainer)  # nothing is resumed, and these are tested
        for logger in trainer.loggers:
            logger.save()  # first, or a kill would lose the steps that a resume does not repeat
        trainer.save_checkpoint(self._folder.checkpoint_file("last"), False, Saving(entries))
        if trainer.is_global_zero:
            seconds = None if self._began_at is None else time.monotonic() - self._began_at
            self._folder.update_record(updates=trainer.global_step, training_seconds=seconds)
        self._saved_at = time.monotonic()
        if flags[1]:
            # Lightning would kill the first process if another failed.
            sys.exit(128 + (self._signal or signal.SIGTERM) if trainer.is_global_zero else 0)


def _stopper(trainer: Trainer) -> str | None:
    """Name what has told the trainer to stop, if anything has."""
    if not trainer.should_stop:
        return None
    for callback in trainer.callbacks:  # type: ignore[attr-defined]
        if isinstance(callback, EarlyStopping) and callback.stopping_reason_message:
            return f"early stopping on {callback.monitor}"
        if isinstance(callback, Timer) and (callback.time_remaining() or 0) < 0:
            return "its time limit"
    return "a callback"
