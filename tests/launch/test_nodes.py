"""One run on two "nodes", which meet on loopback."""

import os
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pytest
import torch

from sodlab.errors import SodlabError
from sodlab.launch import nodes, signals
from sodlab.launch.nodes import Node, follow
from sodlab.runs.folder import runs_below
from sodlab.runs.results import read_result
from tests.engine.test_resume import waiting_command
from tests.launch import fake_slurm
from tests.probes import PROBED
from tests.tiny import batches_in, history, overrides, same_weights, tiny_settings

pytestmark = pytest.mark.usefixtures("trusting")

# 15 training scenes make a last batch of three, and five validation scenes share unevenly.
RUN = (PROBED, "val_fraction=0.25")
ON_NODES = (*RUN, "trainer.num_nodes=2")
SLURM = {"JOB_NUM_NODES": "2", "NTASKS": "2", "NTASKS_PER_NODE": "1", "JOB_ID": "123456"}


@pytest.fixture(autouse=True)
def _no_cluster(monkeypatch):
    slurms = [name for name in os.environ if name.startswith("SLURM_")]
    for name in ("NODE_RANK", "MASTER_ADDR", "MASTER_PORT", *slurms):
        monkeypatch.setenv(name, "")  # so that it is restored, whoever sets it
        monkeypatch.delenv(name)


@pytest.fixture
def port(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as free:
        monkeypatch.setenv("MASTER_PORT", str(number := free.getsockname()[1]))
    return number


@pytest.fixture
def on_nodes(sodlab, tmp_path, monkeypatch, port):
    """Runs the command as the first node, and the second in a thread. Each has its worker."""
    monkeypatch.setattr(nodes, "stop_signals_deferred", nullcontext)
    monkeypatch.setenv("NODE_RANK", "0")
    monkeypatch.setenv("MASTER_ADDR", "127.0.0.1")

    def run(*changes, second=()):
        settings = tiny_settings(tmp_path / "outputs", *ON_NODES, *changes, *second)
        with ThreadPoolExecutor() as pool:
            followed = pool.submit(follow, Node(1, "127.0.0.1", port), settings)
            return sodlab("train", *overrides(*ON_NODES, *changes)), followed

    return run


@pytest.fixture
def assert_as_on_one_machine(sodlab, tmp_path):
    def check(run, *changes, devices=2):
        local = overrides(*RUN, *changes, f"trainer.devices={devices}", "output_root=local")
        assert sodlab("train", *local).status == 0
        (twin,) = (
            r for r in runs_below(tmp_path / "local") if r.path.parts[-2:] == run.path.parts[-2:]
        )
        assert same_weights(run, twin)
        assert history(run) == history(twin)
        assert (run.record().status, run.record().devices) == ("finished", devices)
        ours, theirs = (read_result(r.result_file("synthetic_clean")) for r in (run, twin))
        assert ours == theirs

    return check


@pytest.mark.exhaustive
@pytest.mark.slow
def test_two_nodes_train_the_run_of_two_local_processes(
    on_nodes, assert_as_on_one_machine, tmp_path, monkeypatch
):
    monkeypatch.setenv("PROBE_LOG", str(tmp_path / "seen"))
    outcome, followed = on_nodes()
    assert (outcome.status, bool(followed.result())) == (0, True), outcome.err
    assert "2 × cpu over 2 nodes" in outcome.err
    assert sorted(batch["rank"] for batch in batches_in(tmp_path / "seen")) == [0] * 8 + [1] * 8
    (run,) = runs_below(tmp_path / "outputs")
    assert_as_on_one_machine(run)


@pytest.mark.exhaustive
def test_a_stop_on_the_second_node_is_saved_resumed_and_then_skipped(
    on_nodes, tmp_path, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setenv("PROBE", "terminate 1 1")
        outcome, followed = on_nodes()
    assert (outcome.status, bool(followed.result())) == (1, False)
    (run,) = runs_below(tmp_path / "outputs")
    assert (run.record().status, run.record().updates) == ("interrupted", 6)
    for said in ("updates 7 to 8", "finished already"):
        outcome, followed = on_nodes()
        assert (outcome.status, bool(followed.result()), said in outcome.err) == (0, True, True)


@pytest.mark.exhaustive
def test_the_run_that_a_policy_needs_trains_on_all_nodes_too(on_nodes, tmp_path):
    outcome, followed = on_nodes("augment=ida_gridmask_hflip_filtered", "epochs=1")
    assert (outcome.status, bool(followed.result())) == (0, True), outcome.err
    records = [run.record() for run in runs_below(tmp_path / "outputs")]
    assert [(record.status, record.devices) for record in records] == [("finished", 2)] * 2


@pytest.mark.exhaustive
def test_a_failure_on_the_second_node_ends_the_job_with_its_cause(on_nodes, tmp_path, monkeypatch):
    monkeypatch.setenv("PROBE", "fail_last_rank 1 1")
    outcome, followed = on_nodes()
    assert (outcome.status, bool(followed.result())) == (1, False)
    assert "On node 1: RuntimeError: the probe failed" in outcome.err
    (run,) = runs_below(tmp_path / "outputs")
    assert (run.record().status, run.record().error) == ("failed", "RuntimeError: the probe failed")


@pytest.mark.exhaustive
def test_a_node_with_another_folder_is_not_waited_for(on_nodes, monkeypatch):
    monkeypatch.setattr(nodes, "record_digest", lambda _: "of another disk")
    monkeypatch.setattr(nodes, "_MOST_SECONDS_TO_SEE_FILES", 0)
    monkeypatch.setattr(signals, "_SECONDS_TO_SAVE_ALONE", 0.5)
    outcome, followed = on_nodes()
    assert (outcome.status, bool(followed.result())) == (1, False)
    assert "a file system that the nodes share" in outcome.err


@pytest.mark.exhaustive
@pytest.mark.slow
@pytest.mark.parametrize(
    ("second", "cause"), [(["seed=1"], "settings differ"), ([], "torch finds none")]
)
def test_a_node_that_cannot_take_part_stops_the_job_before_it_begins(
    on_nodes, tmp_path, monkeypatch, second, cause
):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    outcome, followed = on_nodes("trainer.accelerator=gpu", second=second)
    assert (outcome.status, cause in outcome.err.partition("On node 1: ")[2]) == (1, True)
    assert cause in str(followed.exception())
    assert not runs_below(tmp_path / "outputs")


@pytest.mark.slow
def test_one_machine_alone_is_refused(sodlab):
    assert "not one of 2 tasks" in sodlab("train", *overrides(*ON_NODES)).err
    assert "needs hydra/launcher=slurm" in sodlab("train", "-m", *overrides(*ON_NODES)).err


def test_a_node_finds_its_place_in_slurms_variables(monkeypatch):
    for name, value in (SLURM | {"NODEID": "1", "NODELIST": "gpu[07-08]"}).items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    assert Node.among(2) == (1, "gpu07", 18456)
    monkeypatch.setenv("SLURM_NTASKS", "8")  # a task per GPU, as Lightning's own recipe has it
    with pytest.raises(SodlabError, match="--ntasks-per-node=1"):
        Node.among(2)


@pytest.mark.exhaustive
def test_a_slurm_job_on_two_nodes_saves_and_is_requeued(assert_as_on_one_machine, tmp_path, port):
    fake_slurm.install(slurm := tmp_path / "slurm")
    sweep = ("-m", "hydra/launcher=slurm", *overrides(*ON_NODES, "fresh=true"))
    path = f"{slurm}{os.pathsep}{os.environ['PATH']}"
    with waiting_command(tmp_path, *sweep, PATH=path) as command:
        fake_slurm.warn_of_time_limit(slurm)
        assert command.wait(600) == 0, (tmp_path / "log").read_text()
    logs = "".join(file.read_text() for file in tmp_path.glob("outputs/.sweeps/**/*_log.*"))
    assert ("updates 7 to 8" in logs, "Traceback" in logs) == (True, False), logs
    (run,) = runs_below(tmp_path / "outputs")
    assert not (run.path.parent / "superseded").exists()
    assert_as_on_one_machine(run)
