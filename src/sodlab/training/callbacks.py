"""The callbacks that decide a run's weights: its randomness, its length and what is kept."""

from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule, Trainer

from sodlab.data.keys import Purpose, keyed_seed
from sodlab.errors import SodlabError
from sodlab.metrics.names import higher_is_better
from sodlab.runs.folder import RunFolder
from sodlab.training.checkpoints import read_checkpoint, write_checkpoint

# In float16 a few losses may overflow, and the gradient scaler skips those updates.
_BATCHES_PER_NAN_CHECK = 20


class KeyedBatches(Callback):
    """Seeds torch from each batch's position, so that dropout is the same after a resume."""

    def __init__(self, seed: int) -> None:
        self._seed = seed

    def on_train_batch_start(
        self, trainer: Trainer, pl_module: LightningModule, batch: Any, batch_idx: int
    ) -> None:
        position = (trainer.current_epoch, batch_idx, trainer.global_rank)
        torch.manual_seed(keyed_seed(self._seed, Purpose.BATCH, *position))


class StopAfter(Callback):
    """Ends the run after so many updates. Lightning's `max_steps` would skip the validation."""

    def __init__(self, updates: int) -> None:
        self._updates = updates

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        if trainer.global_step >= self._updates:
            trainer.should_stop = True


class StopOnDivergence(Callback):
    """Fails a run whose loss stays NaN, before it can replace a good checkpoint."""

    def __init__(self) -> None:
        self._finite: list[torch.Tensor] = []

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, *_: Any
    ) -> None:
        self._finite.append(outputs["loss"].isfinite())
        if len(self._finite) == _BATCHES_PER_NAN_CHECK:
            if not torch.stack(self._finite).any():
                raise _diverged("loss is", trainer)
            self._finite.clear()

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not all(tensor.isfinite().all() for tensor in pl_module.state_dict().values()):
            raise _diverged("weights are", trainer)


class KeepCheckpoints(Callback):
    """Saves `last.ckpt` after every epoch, and `best.ckpt` when the validation score improves."""

    def __init__(self, folder: RunFolder, monitor: str, config: dict[str, Any]) -> None:
        self._folder, self._monitor, self._config = folder, monitor, config
        best = folder.checkpoint_file("best")
        # From the file itself, which a kill can leave an epoch ahead of `last.ckpt`.
        self._best_score: float | None = read_checkpoint(best)["score"] if best.exists() else None

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # Best before last: once `last.ckpt` has passed an epoch, that epoch never comes again.
        score = trainer.callback_metrics.get(f"val/{self._monitor}")
        if score is not None and self._improves(score.item()):
            self._best_score = score.item()
            content = {
                "epoch": trainer.current_epoch,
                "global_step": trainer.global_step,
                "score": self._best_score,
                "state_dict": {name: t.cpu() for name, t in pl_module.state_dict().items()},
            }
            write_checkpoint(self._folder.checkpoint_file("best"), content, self._config)
        trainer.save_checkpoint(self._folder.checkpoint_file("last"), weights_only=False)
        self._folder.update_record(updates=trainer.global_step)

    def _improves(self, score: float) -> bool:
        if self._best_score is None:
            return True
        return (
            score > self._best_score
            if higher_is_better(self._monitor)
            else score < self._best_score
        )


def _diverged(what: str, trainer: Trainer) -> SodlabError:
    return SodlabError(
        f"The {what} NaN or infinite after {trainer.global_step} updates. Earlier checkpoints are "
        "kept. Lower optimizer.lr, or set trainer.gradient_clip_val=1."
    )
