"""MLflow, by default in an SQLite file in the study's folder."""

import os
import re
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from pytorch_lightning import loggers

from sodlab.console import log
from sodlab.errors import SodlabError
from sodlab.nested import leaves
from sodlab.training.loggers.base import LoggedRun, RunLogger
from sodlab.training.loggers.mlflow_store import open_store
from sodlab.training.loggers.privacy import shareable_checkpoint, shareable_config

_ID_TAG = "sodlab_id"
_STATUSES = {"success": "FINISHED", "failed": "FAILED", "interrupted": "KILLED"}


class MLFlowLogger(RunLogger, loggers.MLFlowLogger):
    """Logs each run as one MLflow run, however often it is resumed.

    Args:
        tracking_uri: The store; by default `MLFLOW_TRACKING_URI`, or else the study's `mlflow.db`.
        experiment_name: By default `MLFLOW_EXPERIMENT_NAME`, or else the study's name.
        tags: The run's further tags.
        save_checkpoint: Whether to store the tested checkpoint as an artifact.
        log_images: Whether to store the panels, which show the data set's images and masks.
        log_environment: Whether to store absolute paths, the user, the script and git's state.

    Example:
        `sodlab train logger=mlflow logger.experiment_name=ablations`
    """

    def __init__(
        self,
        tracking_uri: str | None = None,
        experiment_name: str | None = None,
        tags: dict[str, str] | None = None,
        save_checkpoint: bool = False,
        log_images: bool = False,
        log_environment: bool = False,
    ) -> None:
        if not all(map(find_spec, ("mlflow", "sqlalchemy", "alembic"))):
            raise SodlabError(
                "MLflow is not installed. Run: pip install mlflow-skinny sqlalchemy alembic"
            )
        self._given_uri, self._given_name, self._tags = tracking_uri, experiment_name, tags or {}
        self._saves_checkpoint = save_checkpoint
        self._logs_images, self._logs_environment = log_images, log_environment
        self._unsent: list[tuple[dict[str, float], int | None]] = []

    def start(self, run: LoggedRun) -> None:
        given = self._given_uri or os.environ.get("MLFLOW_TRACKING_URI")
        uri, artifacts = open_store(given, study=run.folder.parents[1])
        name = self._given_name or os.environ.get("MLFLOW_EXPERIMENT_NAME") or run.study
        # Lightning's own `experiment` would point the whole process at this store.
        super().__init__(name, run.name, uri, artifact_location=artifacts)
        self._experiment = client = self._mlflow_client
        found = self._earlier_run(run) or self._new_run(run)
        self._run_id, self._experiment_id = found.info.run_id, found.info.experiment_id
        client.update_run(self._run_id, status="RUNNING")
        self._folder, self._params = run.folder, set(found.data.params)
        # A resume repeats the updates since the last checkpoint.
        self._earlier_points = {
            (point.key, point.step, point.value)
            for key in found.data.metrics
            for point in client.get_metric_history(self._run_id, key)
        }
        self.log_hyperparams(shareable_config(run.config, with_paths=self._logs_environment))
        if not given:
            log(f"MLflow's store: {uri}")

    def log_hyperparams(self, params: Any) -> None:
        """Log those that are new, with dots as in overrides. MLflow lets none change."""
        given = params if isinstance(params, Mapping) else vars(params)
        flat = {_allowed(key): value for key, value in leaves(given, into_lists=True)}
        super().log_hyperparams({key: flat[key] for key in flat.keys() - self._params})
        self._params |= flat.keys()

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        values = {_allowed(name): float(value) for name, value in metrics.items()}
        new = {n: v for n, v in values.items() if (n, step, v) not in self._earlier_points}
        self._unsent.append((new, step))
        if len(self._unsent) == 1:  # a store that has failed is tried again only in `save`
            self.save()

    def log_panel(self, name: str, panel: np.ndarray, updates: int) -> None:
        if self._logs_images:
            self.experiment.log_image(self._run_id, panel, f"{name}/{updates}.png")

    def log_pr_curve(self, name: str, curves: Mapping[str, Sequence[float]], updates: int) -> None:
        points = zip(curves["recall"], curves["precision"], strict=True)
        lines = "".join(f"{recall},{precision}\n" for recall, precision in points)
        self.experiment.log_text(self._run_id, f"recall,precision\n{lines}", f"{name}.csv")

    def log_checkpoint(self, file: Path) -> None:
        if self._saves_checkpoint:
            with_paths = self._logs_environment
            with shareable_checkpoint(file, self._folder, with_paths=with_paths) as copy:
                self.experiment.log_artifact(self._run_id, str(copy))

    def save(self) -> None:
        """Send what the store has not taken yet."""
        from mlflow.exceptions import MlflowException

        while self._unsent:
            try:
                super().log_metrics(*self._unsent[0])
            except MlflowException as error:
                if error.error_code == "INVALID_PARAMETER_VALUE":
                    del self._unsent[0]  # or it would hold up all the others for ever
                raise
            del self._unsent[0]

    def finalize(self, status: str = "success") -> None:
        self.save()
        self.experiment.set_terminated(self._run_id, _STATUSES[status])

    def _earlier_run(self, run: LoggedRun) -> Any:
        """Find the run by its tag, in any experiment, as a study may have been renamed."""
        ids = [experiment.experiment_id for experiment in self.experiment.search_experiments()]
        found = self.experiment.search_runs(ids, f"tags.`{_ID_TAG}` = '{run.id}'", max_results=1)
        return found[0] if found else None

    def _new_run(self, run: LoggedRun) -> Any:
        from mlflow.exceptions import MlflowException
        from mlflow.tracking.context.registry import resolve_tags

        client, name = self.experiment, self._experiment_name
        if not (experiment := client.get_experiment_by_name(name)):
            try:
                client.create_experiment(name, self._artifact_location)
            except MlflowException:
                if not client.get_experiment_by_name(name):  # or a parallel job was first
                    raise
            experiment = client.get_experiment_by_name(name)
        tags = self._tags | {_ID_TAG: run.id, "sodlab_group": run.group}
        tags = resolve_tags(tags) if self._logs_environment else tags
        return client.create_run(experiment.experiment_id, tags=tags, run_name=run.name)


def _allowed(name: str) -> str:
    """Replace what Lightning would cut out of a name, which could make two names one."""
    return re.sub(r"[^\w/. -]", lambda found: f"_{ord(found[0]):x}", name, flags=re.ASCII)
