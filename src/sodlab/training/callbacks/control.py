"""The callbacks that decide a run's weights: its randomness and where it ends."""

from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule, Trainer

from sodlab.data.keys import Purpose, keyed_seed
from sodlab.errors import SodlabError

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
    """Stops after a number of updates. Lightning's `max_steps` would skip the validation."""

    def __init__(self, updates: int) -> None:
        self._updates = updates

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        if trainer.global_step >= self._updates:
            trainer.should_stop = True
            # The minimums hold back an early stop, and not the run's end.
            trainer.fit_loop.min_epochs = trainer.fit_loop.epoch_loop.min_steps = 0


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
                raise _divergence_error("loss is", trainer)
            self._finite.clear()

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        check_weights(trainer)


def check_weights(trainer: Trainer) -> None:
    """Fail a run whose weights have diverged, before they replace a good checkpoint."""
    if not all(
        tensor.isfinite().all() for tensor in trainer.lightning_module.state_dict().values()
    ):
        raise _divergence_error("weights are", trainer)


def _divergence_error(what: str, trainer: Trainer) -> SodlabError:
    return SodlabError(
        f"The {what} NaN or infinite after {trainer.global_step} updates. Earlier checkpoints are "
        "kept. Lower optimizer.lr, or set trainer.gradient_clip_val=1."
    )
