"""What a real MLflow client reads back from a local store."""

import getpass
import multiprocessing
import os
from unittest import mock

import pytest

import sodlab as package
from sodlab.runs.folder import runs_below
from sodlab.runs.results import read_result
from sodlab.training import MLFlowLogger
from sodlab.training.loggers.base import LoggedRun
from tests.probes import PROBED
from tests.tiny import history, train_tiny
from tests.training.own_loggers import mlflow_curve, mlflow_run

pytestmark = pytest.mark.slow


@pytest.mark.usefixtures("trusting")
def test_a_run_that_is_stopped_moved_and_resumed_is_one_run(sodlab, tmp_path, monkeypatch, capfd):
    from mlflow.tracking._tracking_service.utils import _artifact_repos_cache

    first, moved = tmp_path / "private-outputs", tmp_path / "private 100% ü?#"
    asked = ("logger.log_images=true", "logger.save_checkpoint=true", "+logger.tags.paper=ida")
    changes = (PROBED, "logger=mlflow", "trainer.log_every_n_steps=1", *asked)
    for probe, status in (("terminate 0 1", "KILLED"), ("fail 1 2", "FAILED")):
        with monkeypatch.context() as patch:
            patch.setenv("PROBE", probe)
            with pytest.raises((SystemExit, RuntimeError)):
                train_tiny(first, *changes)
        assert mlflow_run(*runs_below(first))[1].info.status == status
    moved.mkdir()
    (first / "quickstart").rename(moved / "quickstart")
    _artifact_repos_cache.clear()  # as in a new process
    run = train_tiny(moved, *changes, "workers=1")
    assert "The logger has failed" not in capfd.readouterr().err
    assert not (first / "quickstart").exists()
    assert "MLFLOW_TRACKING_URI" not in os.environ

    client, found = mlflow_run(run)
    for name in ("train/loss", "val/mae", "val/s_measure"):
        assert mlflow_curve(run, name) == [(row["updates"], row[name]) for row in history(run)]
    assert [step for step, _ in mlflow_curve(run, "train/batch_loss")] == [*range(1, 9)]
    for name, score in read_result(run.result_file("synthetic_clean")).scores.items():
        assert found.data.metrics[f"test/synthetic_clean/{name}"] == score
    assert (found.info.status, found.data.params["optimizer.lr"]) == ("FINISHED", "0.003")
    assert found.data.tags == {
        "mlflow.runName": f"{run.path.parent.name}/seed0",
        "paper": "ida",
        "sodlab_group": f"quickstart/{run.path.parent.name}",
        "sodlab_id": run.record().tracker_id,
    }
    assert "private" not in str(found.data.params)
    assert found.info.user_id != getpass.getuser()

    def artifacts(folder):
        return [file.path for file in client.list_artifacts(found.info.run_id, folder)]

    assert artifacts("val/panel") == ["val/panel/4.png", "val/panel/8.png"]
    assert "test/synthetic_clean/pr_curve.csv" in artifacts("test/synthetic_clean")
    (checkpoint,) = moved.glob("quickstart/mlartifacts/*/artifacts/best.ckpt")
    assert package.load(checkpoint).identity == package.load(run.path).identity
    assert sodlab("status", moved).out.endswith("\n1 finished\n")


def log_a_seed(study, seed, **keys):
    logger = MLFlowLogger(**keys)
    config = {"logger": keys, "test_sets": {"a+b": {"count": 1}}}
    logger.start(LoggedRun(f"id{seed}", "study", "v", seed, config, study / f"v/seed{seed}"))
    for step in range(20):
        logger.log_metrics({"score": seed}, step)
    return logger


def finish_a_seed(study, seed):
    log_a_seed(study, seed).finalize("success")


@pytest.mark.exhaustive
def test_parallel_jobs_share_a_new_store(tmp_path):
    from mlflow.tracking import MlflowClient

    fork = multiprocessing.get_context("fork")
    jobs = [fork.Process(target=finish_a_seed, args=(tmp_path, seed)) for seed in range(3)]
    for job in jobs:
        job.start()
    for job in jobs:
        job.join()
    assert [job.exitcode for job in jobs] == [0, 0, 0]
    client = MlflowClient(f"sqlite:///{tmp_path}/mlflow.db")
    runs = client.search_runs([client.get_experiment_by_name("study").experiment_id])
    assert [len(client.get_metric_history(run.info.run_id, "score")) for run in runs] == [20] * 3


def test_a_given_store_gets_what_it_missed_and_not_its_own_address(tmp_path, monkeypatch):
    monkeypatch.setenv("DO_NOT_TRACK", "true")  # keeps it off, whatever this test finds
    monkeypatch.delenv("MLFLOW_DISABLE_TELEMETRY")
    logger = log_a_seed(tmp_path, 0, tracking_uri=f"sqlite:///{tmp_path}/private.db")
    assert os.environ["MLFLOW_DISABLE_TELEMETRY"] == "true"
    with mock.patch.object(logger.experiment, "log_batch", side_effect=ConnectionError):
        with pytest.raises(ConnectionError):
            logger.log_metrics({"score": 0}, 20)
        logger.log_metrics({"score": 0}, 21)  # without another wait
    logger.save()
    assert len(logger.experiment.get_metric_history(logger.run_id, "score")) == 22
    params = logger.experiment.get_run(logger.run_id).data.params
    assert params == {"logger.tracking_uri": "None", "test_sets.a_2bb.count": "1"}
    assert not (tmp_path / "mlflow.db").exists()
