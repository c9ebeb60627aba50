"""The callbacks that decide a run's weights: its randomness, its average and where it ends."""

import random
from typing import Any

import numpy as np
import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.callbacks import WeightAveraging

from sodlab.data.keys import Purpose, keyed_seed
from sodlab.data.torch_seed import seed_torch
from sodlab.errors import SodlabError

# In float16 a few losses may overflow, and the gradient scaler skips those updates.
_BATCHES_PER_NAN_CHECK = 20


class KeyedRandomness(Callback):
    """Seeds the global generators from each position, so that draws are the same after a resume.

    Args:
        seed: The run's.
        for_callbacks: Gives the user's callbacks a stream of their own, so that their draws do not
            move the module's.
    """

    def __init__(self, seed: int, *, for_callbacks: bool = False) -> None:
        self._seed = seed
        self._of_epoch = Purpose.CALLBACK if for_callbacks else Purpose.EPOCH
        self._of_batch = Purpose.CALLBACK if for_callbacks else Purpose.BATCH

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        seed_generators(self._seed, self._of_epoch, trainer.global_rank)

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        seed_generators(self._seed, self._of_epoch, trainer.current_epoch, trainer.global_rank)

    def on_train_batch_start(
        self, trainer: Trainer, pl_module: LightningModule, batch: Any, batch_idx: int
    ) -> None:
        position = (trainer.current_epoch, batch_idx, trainer.global_rank)
        seed_generators(self._seed, self._of_batch, *position)


def seed_generators(seed: int, purpose: Purpose, *position: int) -> None:
    """Seed the global generators of torch, NumPy and Python, for one purpose and position."""
    keyed = keyed_seed(seed, purpose, *position)
    seed_torch(keyed)
    np.random.seed(keyed >> 31)
    random.seed(keyed)


class ExactTables(Callback):
    """Keeps the buffers that are tables, and no statistics, out of a weight average.

    Lightning averages them too. Rounding then turns an index of Swin's attention into the one
    below, and the network that is validated is not the one that a checkpoint gives.
    """

    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._restore(trainer, pl_module)

    def on_save_checkpoint(self, trainer: Trainer, pl_module: LightningModule, *_: Any) -> None:
        self._restore(trainer, pl_module)

    def _restore(self, trainer: Trainer, module: LightningModule) -> None:
        for callback in trainer.callbacks:  # type: ignore[attr-defined]
            if isinstance(callback, WeightAveraging) and callback._average_model is not None:
                stored, average = module.state_dict(), callback._average_model.module
                for name, buffer in module.named_buffers():
                    if name not in stored or not buffer.is_floating_point():
                        average.get_buffer(name).copy_(buffer)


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
