"""Weights & Biases, without prompts and without long waits."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from sodlab.runs.wandb_runs import finish_run, start_run
from sodlab.training.tracker import TrackedRun, Tracker

if TYPE_CHECKING:
    import wandb

# W&B's own step starts again at 0 when an offline run is resumed.
_X_AXIS = "trainer/global_step"


class WandbTracker(Tracker):
    """Logs to W&B when logged in and connected, and otherwise to files that can be synced later.

    Args:
        project: The W&B project.
        entity: The team; by default the account's own.
        mode: `auto` also follows `WANDB_MODE` and `wandb offline`.
        timeout: The seconds to wait for the server at the start. The end waits ten times as long.
        save_checkpoint: Whether to upload the tested checkpoint as an artifact.
    """

    def __init__(
        self,
        project: str = "sodlab",
        entity: str | None = None,
        mode: Literal["auto", "offline"] = "auto",
        timeout: float = 30.0,
        save_checkpoint: bool = False,
    ) -> None:
        self._project, self._entity, self._mode, self._timeout = project, entity, mode, timeout
        self._saves_checkpoint = save_checkpoint
        self._run: wandb.Run

    def start(self, run: TrackedRun) -> None:
        self._run = start_run(
            run.folder,
            self._mode,
            self._timeout,
            project=self._project,
            entity=self._entity,
            id=run.id,
            resume="allow",
            name=f"{run.variant}/seed{run.seed}",
            group=f"{run.study}/{run.variant}"[-128:],
            config=run.config,
        )
        self._run.define_metric("*", step_metric=_X_AXIS)

    def log(self, values: Mapping[str, float], updates: int) -> None:
        self._run.log({**values, _X_AXIS: updates})

    def log_panel(self, name: str, panel: np.ndarray, updates: int) -> None:
        import wandb

        picture = wandb.Image(panel, caption="Rows: image, mask, prediction")
        self._run.log({name: picture, _X_AXIS: updates})

    def log_pr_curve(self, name: str, curves: Mapping[str, Sequence[float]], updates: int) -> None:
        import wandb

        points = [list(point) for point in zip(curves["recall"], curves["precision"], strict=True)]
        table = wandb.Table(columns=["recall", "precision"], data=points)
        plot = wandb.plot.line(table, "recall", "precision", title=name)
        self._run.log({name: plot, _X_AXIS: updates})

    def log_checkpoint(self, file: Path) -> None:
        if self._saves_checkpoint:
            self._run.log_artifact(file, name=f"checkpoint-{self._run.id}", type="model")

    def finish(self, *, failed: bool) -> None:
        finish_run(self._run, failed=failed)
