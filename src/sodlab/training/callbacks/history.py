"""The callbacks that report on training: to `history.csv`, the tracker and the terminal."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import lru_cache
from pathlib import Path
from typing import Any, cast

import torch
from pytorch_lightning import Callback, LightningModule, Trainer

from sodlab.console import Progress, log
from sodlab.data.batches import image_count
from sodlab.data.resizing import ImageSize
from sodlab.data.sets import Sample
from sodlab.runs.folder import RunFolder
from sodlab.runs.tables import write_table
from sodlab.training.loggers.tracker import Tracker
from sodlab.training.module import SaliencyModule
from sodlab.training.panel import draw_panel, save_panel

_IMAGES = "images"


class History(Callback):
    """Keeps a row per epoch of all that the module logs, with each `train/` value averaged.

    Lightning's own averages would forget the part of an epoch before a resume.
    """

    def __init__(self, file: Path, tracker: Tracker) -> None:
        self._file, self._tracker = file, tracker
        self.rows: list[dict[str, float]] = []
        self._sums: dict[str, Any] = {}
        self._scores: dict[str, float] = {}  # of this epoch's last validation, if it has had one
        self._rate = math.nan

    def on_train_batch_start(self, trainer: Trainer, *_: Any) -> None:
        self._rate = trainer.optimizers[0].param_groups[0]["lr"]
        self._updates_before = trainer.global_step

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        logged = trainer.callback_metrics
        values = {name: value for name, value in logged.items() if name.startswith("train/")}
        count = image_count(batch)
        for name, value in {**values, _IMAGES: torch.tensor(1)}.items():
            self._sums[name] = self._sums.get(name, 0) + count * value.double()

        updates = trainer.global_step
        if updates > self._updates_before and updates % trainer.log_every_n_steps == 0:  # type: ignore[attr-defined]
            self._tracker.log(
                {"train/batch_loss": values["train/loss"].item(), "lr": self._rate}, updates
            )

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not trainer.sanity_checking:
            self._scores = _logged(trainer, by_validation=True)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        sums, self._sums = self._sums_of_all(trainer), {}
        images = sums.pop(_IMAGES)
        logged, self._scores = _logged(trainer, by_validation=False) | self._scores, {}
        logged |= {name: total / images for name, total in sums.items()}
        row = {"epoch": trainer.current_epoch, "updates": trainer.global_step, "lr": self._rate}
        self.rows.append(row | dict(sorted(logged.items())))
        if trainer.is_global_zero:
            columns = list(dict.fromkeys(name for row in self.rows for name in row))
            write_table(self._file, columns, (map(row.get, columns) for row in self.rows))
        self._tracker.log(self.rows[-1], trainer.global_step)

    def on_save_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        checkpoint["history"] = {
            "rows": self.rows,
            "sums": self._sums_of_all(trainer),
            "scores": self._scores,
        }

    def on_load_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        self.rows = checkpoint["history"]["rows"]
        self._scores = checkpoint["history"].get("scores", {})
        sums = checkpoint["history"]["sums"]
        self._sums = {name: total / trainer.world_size for name, total in sums.items()}

    def _sums_of_all(self, trainer: Trainer) -> dict[str, float]:
        own = torch.tensor([float(total) for total in self._sums.values()], dtype=torch.float64)
        if self._sums:
            own = trainer.strategy.reduce(own.to(trainer.strategy.root_device), reduce_op="sum")
        return dict(zip(self._sums, own.tolist(), strict=True))


def _logged(trainer: Trainer, *, by_validation: bool) -> dict[str, float]:
    """Return the latest `val/` values, which Lightning keeps for epochs, or all the others."""
    values = trainer.callback_metrics.items()
    return {name: float(v) for name, v in values if name.startswith("val/") == by_validation}


class LogSchedules(Callback):
    """Logs the values that a policy's schedules have in an epoch, each as `train/<name>`."""

    def __init__(self, values_in: Callable[[int], dict[str, float]]) -> None:
        self._values_in = lru_cache(maxsize=1)(values_in)

    def on_train_batch_start(self, trainer: Trainer, pl_module: LightningModule, *_: Any) -> None:
        for name, value in self._values_in(trainer.current_epoch).items():
            pl_module.log(f"train/{name}", torch.tensor(value, dtype=torch.float64))


class ValidationPanel(Callback):
    """Keeps a picture of the first validation images after each epoch."""

    def __init__(
        self,
        samples: Sequence[Sample],
        image_size: ImageSize | None,
        folder: RunFolder,
        tracker: Tracker,
    ) -> None:
        self._samples, self._image_size = samples, image_size
        self._folder, self._tracker = folder, tracker

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.is_global_zero and not trainer.sanity_checking:
            panel = draw_panel(cast(SaliencyModule, pl_module), self._samples, self._image_size)
            self._folder.check_still_held()
            save_panel(self._folder.panel_file(f"val/epoch{trainer.current_epoch}"), panel)
            self._tracker.log_panel("val/panel", panel, trainer.global_step)


class EpochProgress(Callback):
    """Shows progress within an epoch, and a line after it."""

    def __init__(self, history: History, monitor: str, total_updates: int) -> None:
        self._history, self._total_updates = history, total_updates
        self._shown = dict.fromkeys(["train/loss", "val/mae", f"val/{monitor}"])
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
