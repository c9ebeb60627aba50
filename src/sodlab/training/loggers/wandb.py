"""Weights & Biases, without prompts and without long waits."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from sodlab.runs.wandb_runs import finish_run, start_run
from sodlab.training.checkpoints import read_checkpoint, write_checkpoint
from sodlab.training.loggers.tracker import TrackedRun, Tracker

if TYPE_CHECKING:
    import wandb

# W&B's own step starts again at 0 when an offline run is resumed.
_X_AXIS = "trainer/global_step"
_ROOTS = ("data_root", "output_root", "cache_root")


class WandbTracker(Tracker):
    """Logs to W&B when logged in and connected, and otherwise to files that can be synced later.

    Args:
        project: The W&B project.
        entity: The team; by default the account's own.
        mode: `auto` also follows `WANDB_MODE` and `wandb offline`.
        timeout: The seconds to wait for the server at the start. The end waits ten times as long.
        save_checkpoint: Whether to upload the tested checkpoint as an artifact.
        log_images: Whether to upload the panels, which show the data set's images and masks.
        log_environment: Whether to upload absolute paths, and let W&B record the machine, the
            command line, the installed packages and git's state.
    """

    def __init__(
        self,
        project: str = "sodlab",
        entity: str | None = None,
        mode: Literal["auto", "offline"] = "auto",
        timeout: float = 30.0,
        save_checkpoint: bool = False,
        log_images: bool = False,
        log_environment: bool = False,
    ) -> None:
        self._project, self._entity, self._mode, self._timeout = project, entity, mode, timeout
        self._saves_checkpoint = save_checkpoint
        self._logs_images, self._logs_environment = log_images, log_environment
        self._run: wandb.Run

    def start(self, run: TrackedRun) -> None:
        self._run = start_run(
            run.folder,
            self._mode,
            self._timeout,
            log_environment=self._logs_environment,
            project=self._project,
            entity=self._entity,
            id=run.id,
            resume="allow",
            name=f"{run.variant}/seed{run.seed}",
            group=f"{run.study}/{run.variant}"[-128:],
            config=self._shareable({**run.config, "choices": dict(run.choices)}),
        )
        self._run.define_metric("*", step_metric=_X_AXIS)

    def log(self, values: Mapping[str, float], updates: int) -> None:
        self._run.log({**values, _X_AXIS: updates})

    def log_panel(self, name: str, panel: np.ndarray, updates: int) -> None:
        if not self._logs_images:
            return
        import wandb

        picture = wandb.Image(panel, caption="Rows: image, mask, prediction")
        self._run.log({name: picture, _X_AXIS: updates})

    def log_pr_curve(self, name: str, curves: Mapping[str, Sequence[float]], updates: int) -> None:
        import wandb

        points = [list(point) for point in zip(curves["recall"], curves["precision"], strict=True)]
        table = wandb.Table(columns=["recall", "precision"], data=points)
        # An unbound table also becomes an artifact, whose manifest holds the run folder's path.
        table.bind_to_run(self._run, f"{name}_table", updates)
        plot = wandb.plot.line(table, "recall", "precision", title=name)
        self._run.log({name: plot, _X_AXIS: updates})

    def log_checkpoint(self, file: Path) -> None:
        if not self._saves_checkpoint:
            return
        checkpoint = read_checkpoint(file)
        checkpoint.pop("record", None)  # it names images, and quotes errors
        # W&B takes a copy of its own. The run folder has room where /tmp may not.
        with TemporaryDirectory(dir=self._run.settings.wandb_dir) as folder:
            copy = Path(folder, file.name)
            write_checkpoint(copy, checkpoint, self._shareable(checkpoint["config"]))
            self._run.log_artifact(copy, name=f"checkpoint-{self._run.id}", type="model")

    def finish(self, *, failed: bool) -> None:
        finish_run(self._run, failed=failed)

    def _shareable(self, config: dict[str, Any]) -> dict[str, Any]:
        if self._logs_environment:
            return config
        # A root's own name may be the user's, as in /scratch/<user>.
        roots = {key: "." for key in _ROOTS if config.get(key)}
        return {**_without_folders(config), **roots}


def _without_folders(value: Any) -> Any:
    """Copy plain data, with each absolute path cut to its last part."""
    if isinstance(value, dict):
        return {key: _without_folders(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_without_folders(inner) for inner in value]
    return Path(value).name if isinstance(value, str) and Path(value).is_absolute() else value
