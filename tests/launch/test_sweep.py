"""Sweeps, and runs on two devices, as real processes."""

import re
from collections import defaultdict

import pytest

from sodlab.runs.folder import runs_below
from sodlab.runs.results import read_result
from tests.probes import PROBED
from tests.tiny import (
    batches_in,
    history,
    load,
    overrides,
    read_wandb,
    same_weights,
    train_tiny,
    wandb_curve,
    wandb_files,
)

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("trusting")]

# 15 training scenes make a last batch of three, and five validation scenes share unevenly.
ON_TWO = (PROBED, "trainer.devices=2", "val_fraction=0.25")


@pytest.fixture
def train(sodlab, monkeypatch):
    """Runs `sodlab train` with variables for the probe. The jobs get processes of their own."""

    def run(*arguments, **environment):
        with monkeypatch.context() as patch:
            for name, value in environment.items():
                patch.setenv(name, value)
            return sodlab("train", *arguments)

    return run


@pytest.mark.exhaustive
def test_a_failed_job_stops_no_other_and_each_has_its_own_wandb_run(
    tmp_path, train, sodlab, shared_run
):
    sweep = ("-m", *overrides(PROBED, "logger=wandb", "augment=hflip,none", "seed=0,1"))
    outcome = train(*sweep, PROBE="fail_one_job 1 0")
    assert outcome.status == 1
    assert re.search(r"hflip +1 +failed +outputs/quickstart/", outcome.out)

    runs = runs_below(tmp_path / "outputs")
    assert [run.record().status for run in runs] == ["finished", "failed", "finished", "finished"]
    assert len({run.record().tracker_id for run in runs}) == 4
    jobs = [(policy, seed) for policy in ("hflip", "none") for seed in (0, 1)]
    for run, (policy, seed) in zip(runs, jobs, strict=True):
        (file,) = wandb_files(run)
        summary = read_wandb("summary", file)
        assert (summary["config"]["augment"]["name"], summary["config"]["seed"]) == (policy, seed)
        assert summary["exit_code"] == (run is runs[1])
        assert wandb_curve(file, "epoch")[0] == (4, 0)
        assert f"quickstart/{run.path.parent.name}".encode() in file.read_bytes()
    status = sodlab("status", "outputs").out
    assert "seed1: RuntimeError: the probe failed" in status
    assert "3 finished, 1 failed" in status

    # Each seed decides its weights in any process, and 0 is a seed like any other.
    assert same_weights(runs[0], shared_run(PROBED, "workers=0"))
    assert not same_weights(runs[2], runs[3])


@pytest.mark.exhaustive
def test_each_job_of_a_sweep_trains_resumes_and_scores_on_two_devices(tmp_path, train):
    outcome = train("-m", *overrides(*ON_TWO, "seed=0,1"), PROBE_LOG="seen")
    assert outcome.status == 0, outcome.err
    runs = runs_below(tmp_path / "outputs")
    assert [(run.path.name, run.record().devices) for run in runs] == [("seed0", 2), ("seed1", 2)]
    seen = defaultdict(list)
    for batch in batches_in(tmp_path / "seen"):
        seen[batch["seed"], batch["epoch"], batch["rank"]] += batch["images"]
    assert [len(images) for images in seen.values()] == [8] * 8
    assert len({*seen[0, 0, 0], *seen[0, 0, 1]}) == 15  # one is repeated to fill the last batch

    assert_scored_as_one_process_does(runs[0], tmp_path)

    again = overrides(*ON_TWO, "output_root=again")
    # Only the second process gets the signal, so to the command it is a job that did not finish.
    outcome = train(*again, PROBE="terminate 1 1")
    assert outcome.status == 1
    assert outcome.err.endswith("The same command resumes after update 6.\n")
    (resumed,) = runs_below(tmp_path / "again")
    assert (resumed.record().status, resumed.record().updates) == ("interrupted", 6)
    assert train(*again, PROBE_LOG="resumed").status == 0
    assert len(batches_in(tmp_path / "resumed")) == 2 * 2  # updates 7 and 8, on each device
    assert same_weights(resumed, runs[0])
    assert history(resumed) == history(runs[0])


def assert_scored_as_one_process_does(run, tmp_path):
    """A run on one device that starts from these weights, and cannot change them, validates."""
    alone = train_tiny(
        tmp_path / "alone",
        *("module._target_=tests.probes.FrozenModule", "val_fraction=0.25", "epochs=1"),
        f"init_from={run.checkpoint_file('best')}",
    )
    ours, theirs = history(run)[load(run, "best")["epoch"]], history(alone)[0]
    for name in filter(lambda name: name.startswith("val/"), ours):
        assert ours[name] == pytest.approx(theirs[name], abs=1e-12), name
    results = [read_result(folder.result_file("synthetic_clean")) for folder in (run, alone)]
    # What the weights of `init_from` have seen is not known.
    assert results[0].model_copy(update={"trained_on": None}) == results[1]


@pytest.mark.exhaustive
def test_a_failure_on_another_device_ends_the_job_with_its_cause(tmp_path, train):
    outcome = train(*overrides(*ON_TWO), PROBE="fail_last_rank 1 1")
    assert outcome.status == 1
    (run,) = runs_below(tmp_path / "outputs")
    assert (run.record().status, run.record().error) == ("failed", "RuntimeError: the probe failed")


def test_a_run_writes_nothing_outside_its_output_root(tmp_path, train):
    assert train(*overrides()).status == 0
    assert [path.name for path in tmp_path.iterdir()] == ["outputs"]


@pytest.mark.exhaustive
def test_every_line_of_a_parallel_job_has_its_number(sodlab_process):
    launcher = ("-m", "hydra/launcher=local_gpus", "hydra.launcher.n_jobs=2")
    outcome = sodlab_process("train", *launcher, *overrides("init_from=null,missing"))
    messages = outcome.err.partition("1 refused.\n")[2].splitlines()[:-1]  # the launch's own aside
    assert any(line.startswith("#1 Error: There is no run folder") for line in messages)
    assert {line[:3] for line in messages} == {"#0 ", "#1 "}
    results = outcome.out.partition("\ninit_from  ")[0].splitlines()  # before the summary
    results = [line for line in results if "[HYDRA]" not in line]
    assert {line[:3] for line in results} == {"#0 "}
    assert results[-1].startswith("#0 Run folder: ")
