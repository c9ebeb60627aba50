"""Weights & Biases, without prompts and without long waits."""

import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from sodlab.console import tell, warn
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
        # Or W&B would stage files in the home folder.
        os.environ.setdefault("WANDB_DATA_DIR", str(run.folder / "wandb" / "data"))
        import wandb  # takes a second, which `predict` should not pay

        mode = wandb.setup().settings.mode if self._mode == "auto" else self._mode
        try:
            if mode == "online" and not wandb.login(prompt=False, verify=False):
                tell("Not logged in to W&B, so logging offline. `wandb login` changes that.")
                mode = "offline"
            self._run = self._init(run, mode)
        except wandb.Error as error:
            if mode != "online":
                raise
            warn(f"W&B cannot be used online, so logging offline. It says: {error}")
            self._run = self._init(run, "offline")
        self._run.define_metric("*", step_metric=_X_AXIS)
        if not self._run.offline:
            tell(f"W&B: {self._run.url}")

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
        is_offline, files = self._run.offline, Path(self._run.settings.sync_dir)
        self._run.finish(exit_code=int(failed))
        if is_offline and not failed:
            # A resumed run has a folder for each of its parts.
            parts = sorted(map(str, files.parent.glob("offline-run-*")))
            tell(f"To upload the run to W&B: wandb sync {shlex.join(parts)}")

    def _init(self, run: TrackedRun, mode: Any) -> "wandb.Run":
        import wandb

        return wandb.init(
            project=self._project,
            entity=self._entity,
            id=run.id,
            resume="allow",
            name=f"{run.variant}/seed{run.seed}",
            group=f"{run.study}/{run.variant}"[-128:],
            config=run.config,
            dir=run.folder,
            mode=mode,
            settings=wandb.Settings(
                silent=True,
                console="off",
                init_timeout=self._timeout,
                finish_timeout=10 * self._timeout,
            ),
        )
