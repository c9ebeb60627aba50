"""The callbacks that report on training: to `history.csv`, the tracker and the terminal."""

import math
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, cast

from pytorch_lightning import Callback, LightningModule, Trainer

from sodlab.console import Progress, tell
from sodlab.data.sets import Sample
from sodlab.runs.tables import write_table
from sodlab.training.module import SaliencyModule
from sodlab.training.panel import draw_panel
from sodlab.training.tracker import Tracker


class History(Callback):
    """Keeps a row per epoch of all that the module logs. Checkpoints carry the rows."""

    def __init__(self, file: Path, tracker: Tracker) -> None:
        self._file, self._tracker = file, tracker
        self._rows: list[dict[str, float]] = []
        self._rate = math.nan

    def on_train_batch_start(self, trainer: Trainer, *_: Any) -> None:
        self._rate = trainer.optimizers[0].param_groups[0]["lr"]
        self._updates_before = trainer.global_step

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, *_: Any
    ) -> None:
        updates = trainer.global_step
        if updates > self._updates_before and updates % trainer.log_every_n_steps == 0:  # type: ignore[attr-defined]
            # Lightning has divided the loss by the number of batches that it accumulates.
            loss = outputs["loss"].item() * trainer.accumulate_grad_batches
            self._tracker.log({"train/batch_loss": loss, "lr": self._rate}, updates)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        logged = {name: value.item() for name, value in trainer.callback_metrics.items()}
        row = {"epoch": trainer.current_epoch, "updates": trainer.global_step, "lr": self._rate}
        self._rows.append(row | dict(sorted(logged.items())))
        columns = list(dict.fromkeys(name for row in self._rows for name in row))
        write_table(self._file, columns, (map(row.get, columns) for row in self._rows))
        self._tracker.log(self._rows[-1], trainer.global_step)

    def state_dict(self) -> dict[str, Any]:
        return {"rows": self._rows}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._rows = state_dict["rows"]


class ValidationPanel(Callback):
    """Shows the tracker the first validation images after each epoch."""

    def __init__(self, samples: Sequence[Sample], image_size: int | None, tracker: Tracker) -> None:
        self._samples, self._image_size, self._tracker = samples, image_size, tracker

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        panel = draw_panel(cast(SaliencyModule, pl_module), self._samples, self._image_size)
        self._tracker.log_panel("val/panel", panel, trainer.global_step)


class EpochProgress(Callback):
    """Shows progress within an epoch, and a line after it."""

    def __init__(self, monitor: str) -> None:
        self._shown = dict.fromkeys(["train/loss", "val/mae", f"val/{monitor}"])
        self._open = ExitStack()

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._label = f"Epoch {trainer.current_epoch + 1}/{trainer.max_epochs}"
        self._start = time.monotonic()
        progress = Progress(self._label, int(trainer.num_training_batches))
        self._progress = self._open.enter_context(progress)

    def on_train_batch_end(self, *_: Any) -> None:
        self._progress.advance()

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._open.close()
        logged = trainer.callback_metrics
        values = "  ".join(f"{name} {logged[name]:.4f}" for name in self._shown if name in logged)
        tell(f"{self._label}  {values}  ({time.monotonic() - self._start:.0f} s)")

    def on_exception(self, *_: Any) -> None:
        self._open.close()
