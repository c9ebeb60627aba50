"""The callbacks that record what is logged in training: in `history.csv`, and with the logger."""

import math
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, cast

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.callbacks import Checkpoint
from torch import Tensor

from sodlab.data.batches import image_count
from sodlab.metrics.inputs import scoring_device
from sodlab.runs.tables import write_table

_IMAGES = "images"
_POSITION = ("epoch", "updates", "lr")


class History(Callback):
    """Keeps a row per epoch of all that the module logs, with each `train/` value averaged.

    Lightning's own averages would forget the part of an epoch before a resume.
    """

    def __init__(self, file: Path) -> None:
        self._file = file
        self.rows: list[dict[str, float]] = []
        self._sums: dict[str, Any] = {}
        self._scores: dict[str, float] = {}  # of this epoch's last validation, if it has had one
        self.rate = math.nan

    def on_train_batch_start(self, trainer: Trainer, *_: Any) -> None:
        self.rate = trainer.optimizers[0].param_groups[0]["lr"]

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        values = _averaged(_current(trainer)["callback"])
        count = image_count(batch)
        for name, value in {**values, _IMAGES: torch.tensor(1)}.items():
            exact = value.to(scoring_device(value.device)).double()
            self._sums[name] = self._sums.get(name, 0) + count * exact

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not trainer.sanity_checking:
            self._scores = _logged(trainer, by_validation=True)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        sums, self._sums = self._sums_of_all(trainer), {}
        images = sums.pop(_IMAGES)
        logged, self._scores = _logged(trainer, by_validation=False) | self._scores, {}
        logged |= {name: total / images for name, total in sums.items()}
        row = {"epoch": trainer.current_epoch, "updates": trainer.global_step, "lr": self.rate}
        self.rows.append(row | dict(sorted(logged.items())))
        self._write(trainer)

    def amend(self, trainer: Trainer) -> None:
        """Complete the last row with what the module has logged in its `on_train_epoch_end`."""
        late = {name: float(v) for name, v in _current(trainer)["callback"].items()}
        if (row := self.rows[-1] | late) != self.rows[-1]:
            self.rows[-1] = row | {name: self.rows[-1][name] for name in _POSITION}
            self._write(trainer)

    def _write(self, trainer: Trainer) -> None:
        if trainer.is_global_zero:
            columns = list(dict.fromkeys(name for row in self.rows for name in row))
            write_table(self._file, columns, (map(row.get, columns) for row in self.rows))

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
        if self._sums and trainer.world_size > 1:
            own = trainer.strategy.reduce(own.to(trainer.strategy.root_device), reduce_op="sum")
        return dict(zip(self._sums, own.tolist(), strict=True))


def _logged(trainer: Trainer, *, by_validation: bool) -> dict[str, float]:
    """Return the latest `val/` values, which Lightning keeps for epochs, or all the others."""
    values = trainer.callback_metrics.items()
    return {name: float(v) for name, v in values if name.startswith("val/") == by_validation}


def _current(trainer: Trainer) -> Any:
    """Return what is logged for this batch or epoch. The Trainer's own dicts keep stale values."""
    return trainer._logger_connector.metrics


def _averaged(values: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Return those of a batch's values whose names stand for their mean over the epoch."""
    return {n: v for n, v in values.items() if n.startswith("train/") and not n.endswith("_step")}


class LogValues(Checkpoint):
    """Gives the logger each value once, against the number of updates, in Lightning's place.

    Lightning would count from 0, give a batch's loss the name of the epoch's, and log after
    `last.ckpt` is saved, so that a kill would lose the step. As a `Checkpoint`, this comes after
    the other callbacks, and at an epoch's end after the module.
    """

    def __init__(self, history: History) -> None:
        self._history = history
        self._means = {"train/loss"}
        self._sent_at: dict[str, int] = {}

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        trainer._logger_connector.log_metrics = partial(self._relay, trainer)  # type: ignore[method-assign]

    def on_train_batch_start(self, trainer: Trainer, *_: Any) -> None:
        self._updates_before = trainer.global_step

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        current, updates = _current(trainer), trainer.global_step
        self._means.update(_averaged(current["log"]))
        if updates > self._updates_before and updates % trainer.log_every_n_steps == 0:  # type: ignore[attr-defined]
            loss = current["callback"]["train/loss"]
            self._send(trainer, {"train/batch_loss": loss, "lr": self._history.rate})
            # The module's own `on_train_batch_end` is still to come, and is relayed then.
            kinds = (result.meta for result in cast(Any, trainer._results).values())
            stale = {kind.forked_name(True) for kind in kinds if kind.fx == "on_train_batch_end"}
            self._relay(trainer, {n: v for n, v in current["log"].items() if n not in stale})

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._history.amend(trainer)
        row = self._history.rows[-1]
        self._send(trainer, {n: v for n, v in row.items() if n in _POSITION or n in self._means})
        self._relay(trainer, _current(trainer)["log"])

    def _relay(self, trainer: Trainer, values: Mapping[str, Any], step: int | None = None) -> None:
        if step is None:
            self._send(trainer, {n: v for n, v in values.items() if n not in self._means})
        elif values:  # of a validation batch, which Lightning counts on its own
            cast(Any, trainer.logger).log_metrics({n: float(v) for n, v in values.items()}, step)

    def _send(self, trainer: Trainer, values: Mapping[str, Any]) -> None:
        updates = trainer.global_step
        new = {n: v for n, v in values.items() if self._sent_at.get(n) != updates}
        if new:
            self._sent_at |= dict.fromkeys(new, updates)
            plain = {n: v.item() if isinstance(v, Tensor) else v for n, v in new.items()}
            cast(Any, trainer.logger).log_metrics(plain, updates)


class LogSchedules(Callback):
    """Logs the values that a policy's schedules have in an epoch, each as `train/<name>`."""

    def __init__(self, values_in: Callable[[int], dict[str, float]]) -> None:
        self._values_in = lru_cache(maxsize=1)(values_in)

    def on_train_batch_start(self, trainer: Trainer, pl_module: LightningModule, *_: Any) -> None:
        for name, value in self._values_in(trainer.current_epoch).items():
            pl_module.log(f"train/{name}", torch.tensor(value, dtype=torch.float64))
