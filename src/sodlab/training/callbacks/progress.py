"""The callbacks that show how training is going: a picture and a line after each epoch."""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, cast

from pytorch_lightning import Callback, LightningModule, Trainer

from sodlab.console import Progress, log
from sodlab.data.resizing import ImageSize
from sodlab.data.sets import Sample
from sodlab.metrics.names import family_of
from sodlab.runs.folder import RunFolder
from sodlab.training.callbacks.history import History
from sodlab.training.module import SaliencyModule
from sodlab.training.panel import TargetPicture, draw_panel, save_panel


class ValidationPanel(Callback):
    """Keeps a picture of the first validation images after each epoch."""

    def __init__(
        self,
        samples: Sequence[Sample],
        image_size: ImageSize | None,
        folder: RunFolder,
        target_of: TargetPicture,
    ) -> None:
        self._samples, self._image_size, self._folder = samples, image_size, folder
        self._target_of = target_of

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.is_global_zero and not trainer.sanity_checking:
            module = cast(SaliencyModule, pl_module)
            panel = draw_panel(module, self._samples, self._image_size, self._target_of)
            self._folder.check_still_held()
            save_panel(self._folder.panel_file(f"val/epoch{trainer.current_epoch}"), panel)
            cast(Any, trainer.logger).log_panel("val/panel", panel, trainer.global_step)


class EpochProgress(Callback):
    """Shows progress within an epoch, and a line after it."""

    def __init__(self, history: History, monitor: str, total_updates: int) -> None:
        self._history, self._total_updates = history, total_updates
        self._shown = dict.fromkeys(
            ["train/loss", f"val/{family_of([monitor]).error}", f"val/{monitor}"]
        )
        self._open = ExitStack()
        self._progress: Progress | None = None

    def on_train_batch_start(
        self, trainer: Trainer, pl_module: LightningModule, batch: Any, batch_idx: int
    ) -> None:
        # Here, because Lightning does not announce an epoch that it resumes.
        if self._progress is None:
            self._label = f"Epoch {trainer.current_epoch + 1}/{trainer.max_epochs}"
            self._start = time.monotonic()
            left = (self._total_updates - trainer.global_step) * trainer.accumulate_grad_batches
            batches = min(int(trainer.num_training_batches), batch_idx + left)
            progress = Progress(self._label, batches)
            self._progress = self._open.enter_context(progress)
            self._progress.advance(batch_idx)

    def on_train_batch_end(self, *_: Any) -> None:
        assert self._progress
        self._progress.advance()

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._open.close()
        self._progress = None
        logged = self._history.rows[-1]
        values = "  ".join(f"{name} {logged[name]:.4f}" for name in self._shown if name in logged)
        log(f"{self._label}  {values}  ({time.monotonic() - self._start:.0f} s)")

    def on_exception(self, *_: Any) -> None:
        self._open.close()
