"""Weights & Biases, without prompts and without long waits."""

import json
import math
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from numbers import Real
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from pytorch_lightning import loggers

from sodlab.atomic import remove, write_atomically
from sodlab.runs.wandb_runs import finish_run, flush_run, start_run, without_agent
from sodlab.training.loggers.base import LoggedRun, RunLogger
from sodlab.training.loggers.privacy import shareable_checkpoint, shareable_config

# W&B's own step starts again at 0 when an offline run is resumed.
_X_AXIS = "trainer/global_step"


class WandbLogger(RunLogger, loggers.WandbLogger):
    """Logs to W&B when logged in and connected, and otherwise to files that can be synced later.

    Args:
        project: The W&B project; by default `WANDB_PROJECT`, or else `sodlab`.
        entity: The team; by default `WANDB_ENTITY`, or else the account's own.
        mode: `auto` also follows `WANDB_MODE` and `wandb offline`.
        timeout: The seconds to wait for the server at the start.
        save_checkpoint: Whether to upload the tested checkpoint as an artifact.
        log_images: Whether to upload the panels, which show the data set's images and masks.
        log_environment: Whether to upload absolute paths, and let W&B record the machine, the
            command line, the installed packages and git's state.
        tags: The run's tags; by default `WANDB_TAGS`.
        notes: Its description; by default `WANDB_NOTES`.

    Example:
        `sodlab train logger=wandb logger.project=ablations 'logger.tags=[paper]'`
    """

    def __init__(
        self,
        project: str | None = None,
        entity: str | None = None,
        mode: Literal["auto", "offline"] = "auto",
        timeout: float = 30.0,
        save_checkpoint: bool = False,
        log_images: bool = False,
        log_environment: bool = False,
        tags: list[str] | None = None,
        notes: str | None = None,
    ) -> None:
        super().__init__()
        self._details = {"project": project, "entity": entity, "tags": tags, "notes": notes}
        self._mode, self._timeout, self._saves_checkpoint = mode, timeout, save_checkpoint
        self._logs_images, self._logs_environment = log_images, log_environment
        # What a kill could still lose: W&B's own step, the updates and the values.
        self._unconfirmed: list[tuple[float, int | None, dict[str, float]]] = []
        self._is_flushed = False
        self._held = ExitStack()

    def start(self, run: LoggedRun) -> None:
        with ExitStack() as held:
            if not run.is_only_run:
                held.enter_context(without_agent())
            self._experiment = start_run(
                run.folder,
                self._mode,
                self._timeout,
                log_environment=self._logs_environment,
                defaults={"project": "sodlab", "run_id": run.wandb_id or run.id},
                resume="allow",
                name=run.name,
                group=run.group[-128:],
                config=shareable_config(run.config, with_paths=self._logs_environment),
                **self._details,
            )
            self._held = held.pop_all()
        self._project, self._save_dir = self.experiment.project, str(run.folder)
        self.experiment.define_metric("*", step_metric=_X_AXIS)
        if self.experiment.resumed:
            self.experiment.log({}, commit=False)  # until something is logged, its `step` is 0
        self._journal = run.folder / "wandb" / "unconfirmed.json"
        if self._journal.exists():
            uploaded = self.experiment.step  # 0 when offline
            for wandb_step, updates, values in json.loads(self._journal.read_bytes()):
                if wandb_step >= uploaded:
                    self.log_metrics(values, updates)

    def log_metrics(self, metrics: Mapping[str, Any], step: int | None = None) -> None:
        numbers = {name: float(value) for name, value in metrics.items() if _is_number(value)}
        wandb_step: float = math.inf
        self._is_flushed = False
        try:
            if numbers and self.experiment.settings.mode == "online":
                wandb_step = self.experiment.step
            super().log_metrics(metrics, step)
        finally:
            if numbers:
                self._unconfirmed.append((wandb_step, step, numbers))

    def log_panel(self, name: str, panel: np.ndarray, updates: int) -> None:
        if self._logs_images:
            import wandb

            picture = wandb.Image(panel, caption="Rows: image, mask, prediction")
            self.log_metrics({name: picture}, updates)

    def log_pr_curve(self, name: str, curves: Mapping[str, Sequence[float]], updates: int) -> None:
        import wandb

        points = [list(point) for point in zip(curves["recall"], curves["precision"], strict=True)]
        table = wandb.Table(columns=["recall", "precision"], data=points)
        # An unbound table also becomes an artifact, whose manifest holds the run folder's path.
        table.bind_to_run(self.experiment, f"{name}_table", updates)
        self.log_metrics({name: wandb.plot.line(table, "recall", "precision", title=name)}, updates)

    def log_checkpoint(self, file: Path) -> None:
        if self._saves_checkpoint:
            room, name = self._journal.parent, f"checkpoint-{self.version}"
            with shareable_checkpoint(file, room, with_paths=self._logs_environment) as copy:
                self.experiment.log_artifact(copy, name=name, type="model")  # takes its own copy

    def save(self) -> None:
        """Make what has been logged outlast a kill.

        Nothing confirms an upload, and Slurm's SIGTERM ends W&B's process too. So whatever is not
        in an offline run's file goes into a journal, from which a resume logs what W&B lacks.
        """
        if self._is_flushed or self.experiment.disabled:
            return
        if self.experiment.offline:
            with suppress(OSError):
                flush_run(self.experiment)
                self._unconfirmed.clear()
        self._write_journal()
        self._is_flushed = True

    def finalize(self, status: str) -> None:
        with self._held:
            if finish_run(self.experiment, status):
                self._unconfirmed.clear()
            self._write_journal()

    def _write_journal(self) -> None:
        if self._unconfirmed:
            write_atomically(self._journal, json.dumps(self._unconfirmed))
        else:
            remove(self._journal)


def _is_number(value: object) -> bool:
    return isinstance(value, Real) or (isinstance(value, torch.Tensor) and value.numel() == 1)
