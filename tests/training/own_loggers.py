"""A user's logger, and a module that logs in every way that Lightning has."""

import json
from pathlib import Path

import psutil
from pytorch_lightning.loggers import Logger

from tests.probes import ProbeModule

CHATTY = "module._target_=tests.training.own_loggers.ChattyModule"
RECORDER = "logger._target_=tests.training.own_loggers.Recorder"


class ChattyModule(ProbeModule):
    """Each value is the number of updates that it belongs to, or the epoch."""

    def training_step(self, batch):
        update, size = float(self.global_step + 1), {"batch_size": 1}
        self.log("per_step", update, **size)
        self.log("train/both", update, on_epoch=True, **size)
        self.log("train/per_epoch", float(self.current_epoch), on_step=False, on_epoch=True, **size)
        self.log("train/hidden", update, logger=False, **size)
        return super().training_step(batch)

    def on_train_batch_end(self, *_):
        self.log("after_step", float(self.global_step), batch_size=1)

    def on_train_epoch_end(self):
        self.log("after_epoch", float(self.current_epoch))

    def kill(self):
        """Die with the logger's own process, as on a node that fails."""
        for child in psutil.Process().children(recursive=True):
            if "wandb" in child.name():
                child.kill()
        super().kill()


class ClientModule(ChattyModule):
    def on_train_start(self):
        self.logger.experiment.append(["own", isinstance(self.logger, Recorder)])
        self.logger.log_metrics({"direct": 1.0}, step=0)
        assert Path(self.trainer.log_dir, "run.json").exists()


class Recorder(Logger):
    """Keeps its calls until `save`, and does not ask for its rank."""

    name, version = "recorder", 0

    def __init__(self, save_dir):
        self._file, self.experiment = Path(save_dir, "calls.jsonl"), []

    def log_hyperparams(self, params):
        self.experiment.append(["params", params])

    def log_metrics(self, metrics, step=None):
        self.experiment += [["point", name, step, value] for name, value in metrics.items()]

    def log_panel(self, name, panel, updates):
        self.experiment.append(["panel", name, updates])

    def save(self):
        with self._file.open("a") as file:
            file.writelines(json.dumps(call) + "\n" for call in self.experiment)
        self.experiment.clear()

    def finalize(self, status):
        self.experiment.append(["finalize", status])
        self.save()


def calls_in(run, kind):
    calls = map(json.loads, (run.path / "calls.jsonl").read_text().splitlines())
    return [call[1:] for call in calls if call[0] == kind]


def mlflow_run(run):
    """Return a real client of a run's store, and the one MLflow run that it has for it."""
    from mlflow.tracking import MlflowClient
    from sqlalchemy import URL

    store = URL.create("sqlite", database=str(run.path.parents[1] / "mlflow.db"))
    client = MlflowClient(store.render_as_string())
    experiment = client.get_experiment_by_name("quickstart")
    name = f"{run.path.parent.name}/{run.path.name}"
    (found,) = client.search_runs([experiment.experiment_id], f"run_name = '{name}'")
    return client, found


def mlflow_curve(run, name):
    client, found = mlflow_run(run)
    points = client.get_metric_history(found.info.run_id, name)
    return sorted((point.step, point.value) for point in points)
