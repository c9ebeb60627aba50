"""However a run is stopped, the same command ends where an unbroken run does."""

import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress

import psutil
import pytest

from sodlab.runs.folder import runs_below
from sodlab.runs.results import read_result
from tests.probes import PROBED
from tests.sampled import sampled
from tests.tiny import batches_in, history, load, overrides, same_weights, train_tiny, wait_until

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("trusting")]

# Eight batches an epoch, which make updates of three, three and two.
RUN = (PROBED, "epochs=3", "batch_size=2", "trainer.accumulate_grad_batches=3")


@pytest.fixture(scope="module")
def unbroken(shared_run):
    return shared_run(*RUN)


def batches_up_to(update):
    return 8 * (update // 3) + 3 * (update % 3)


def assert_resumes_to(unbroken, root, *changes):
    (stopped,) = runs_below(root)
    tracker_id = stopped.record().tracker_id
    saved = load(stopped)["global_step"] if stopped.checkpoint_file("last").exists() else 0
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PROBE_LOG", str(log := root / "resumed"))
        run = train_tiny(root, *RUN, *changes)
    # A run that began again would end alike.
    assert len(batches_in(log)) == batches_up_to(run.record().updates) - batches_up_to(saved)
    assert (run, run.record().tracker_id) == (stopped, tracker_id)
    assert (run.record().status, run.record().error) == ("finished", None)
    assert same_weights(run, unbroken)
    assert same_weights(run, unbroken, "best")
    assert history(run) == history(unbroken)
    results = [read_result(folder.result_file("synthetic_clean")) for folder in (run, unbroken)]
    assert results[0] == results[1]
    assert not list(run.path.rglob("*.partial"))


@pytest.mark.parametrize(
    ("probe", "changes", "saved"),
    sampled(
        [
            ("terminate 0 0", [], 1),
            ("terminate 1 3", ["workers=2"], 5),
            ("terminate 1 6", [], 6),
            ("terminate 0 validation", ["workers=2"], 3),
            ("terminate 2 7", [], 9),
            ("fail 1 4", [], 3),
            ("fail 1 4", ["trainer.checkpoint_minutes=0"], 4),
            ("fail 2 validation", ["trainer.checkpoint_minutes=0"], 8),
        ],
        3,
    ),
)
def test_a_stop_at_any_moment(unbroken, tmp_path, monkeypatch, probe, changes, saved):
    with monkeypatch.context() as patch:
        patch.setenv("PROBE", probe)
        with pytest.raises((SystemExit, RuntimeError), match=r"143|the probe failed"):
            train_tiny(tmp_path, *RUN, *changes)
    (run,) = runs_below(tmp_path)
    assert run.record().status == ("failed" if "fail" in probe else "interrupted")
    assert load(run)["global_step"] == run.record().updates == saved
    assert_resumes_to(unbroken, tmp_path, *changes)


UPDATES = [f"{epoch} {batch}" for epoch in range(3) for batch in (0, 3, 6)]


@pytest.mark.parametrize("moments", sampled([UPDATES[1:4], UPDATES], 0), ids=["three", "all"])
def test_a_stop_after_every_update(unbroken, tmp_path, monkeypatch, moments):
    for moment in moments:
        monkeypatch.setenv("PROBE", f"terminate {moment}")
        with pytest.raises(SystemExit):
            train_tiny(tmp_path, *RUN)
    assert_resumes_to(unbroken, tmp_path)


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("policy", "column", "values"),
    [
        ("ida_gridmask_hflip_ramp", "train/gridmask_probability", [0, 0.5, 1]),
        ("ida_online", "train/composites_share", [0.5, 0.25, 0]),
    ],
)
def test_a_stop_under_a_scheduled_policy(tmp_path, monkeypatch, policy, column, values):
    whole = train_tiny(tmp_path / "whole", *RUN, f"augment={policy}")
    assert [row[column] for row in history(whole)] == values
    with monkeypatch.context() as patch:
        patch.setenv("PROBE", "terminate 1 3")
        with pytest.raises(SystemExit):
            train_tiny(tmp_path / "cut", *RUN, f"augment={policy}")
    assert_resumes_to(whole, tmp_path / "cut", f"augment={policy}", "workers=2")


@pytest.mark.exhaustive
def test_a_stop_within_the_cut_epoch_of_max_updates(tmp_path, monkeypatch):
    whole = train_tiny(tmp_path / "whole", *RUN, "max_updates=5")
    with monkeypatch.context() as patch:
        patch.setenv("PROBE", "terminate 1 1")
        with pytest.raises(SystemExit):
            train_tiny(tmp_path / "cut", *RUN, "max_updates=5")
    assert_resumes_to(whole, tmp_path / "cut", "max_updates=5")


@pytest.mark.parametrize(
    ("probe", "message", "state"),
    sampled(
        [
            ("kill 0 1", "killed by SIGKILL", "dead"),
            ("kill_with_busy_loaders 1 0", "killed by SIGKILL", "dead"),
            ("kill_while_saving 1 4", "killed by SIGKILL", "dead"),
            ("fill_disk 1 4", "last.ckpt: File too large", "failed"),
            ("lose_validation_images 1 0", "gone.png", "failed"),
        ],
        2,
    ),
)
def test_a_process_that_dies(unbroken, tmp_path, sodlab_process, sodlab, probe, message, state):
    """The call returns only once no process is left, the loader's workers included."""
    run = overrides(*RUN, "trainer.checkpoint_minutes=0", "workers=2")
    outcome = sodlab_process("train", *run, PROBE=probe)
    assert outcome.status == 1
    assert message in outcome.err
    assert "Traceback" not in outcome.err
    assert f"1 {state}" in sodlab("status", "outputs").out
    assert_resumes_to(unbroken, tmp_path / "outputs")


@pytest.mark.exhaustive
def test_a_full_disk_fails_the_run_and_leaves_its_checkpoint(
    unbroken, tmp_path, sodlab, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setenv("PROBE", "fill_disk 1 4")
        status, _, err = sodlab("train", *overrides(*RUN, "trainer.checkpoint_minutes=0"))
    assert (status, "last.ckpt: File too large" in err, "Traceback" in err) == (1, True, False)
    assert "1 failed" in sodlab("status", "outputs").out
    assert_resumes_to(unbroken, tmp_path / "outputs")


@contextmanager
def waiting_command(folder, *arguments, markers=1, **environment):
    """Yield `sodlab train` once its jobs are held at batch 1 of epoch 1."""
    with (folder / "log").open("w") as log:
        command = subprocess.Popen(
            [sys.executable, "-m", "sodlab", "train", *arguments],
            cwd=folder,
            env=os.environ | {"PROBE": "wait_for_signal 1 1"} | environment,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        wait_until(
            lambda: len(list(folder.glob("waiting-*"))) == markers or command.poll() is not None
        )
        assert command.poll() is None, (folder / "log").read_text()
        yield command
    finally:
        with suppress(ProcessLookupError):
            os.killpg(command.pid, signal.SIGKILL)
        command.wait()


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("send", "number", "status"),
    [
        (os.killpg, signal.SIGTERM, 143),
        (os.killpg, signal.SIGINT, 130),
        (os.kill, signal.SIGKILL, -9),
    ],
)
def test_a_signal_from_outside(unbroken, tmp_path, sodlab, send, number, status):
    with waiting_command(tmp_path, *overrides(*RUN, "workers=2")) as command:
        assert "1 running" in sodlab("status", "outputs").out
        send(command.pid, number)
        assert command.wait(300) == status
        (run,) = runs_below(tmp_path / "outputs")
        wait_until(lambda: not run.is_locked())
    assert (run.record().status, run.record().updates) == ("interrupted", 4)
    assert "Traceback" not in (tmp_path / "log").read_text()
    assert_resumes_to(unbroken, tmp_path / "outputs")


@pytest.mark.exhaustive
def test_parallel_jobs_get_a_gpu_each_and_all_save_when_the_sweep_is_stopped(tmp_path):
    sweep = ("-m", "hydra/launcher=local_gpus", *overrides(*RUN, "seed=0,1,2"))
    # Names of GPUs that no machine has, so that the jobs train on the CPU.
    environment = {"CUDA_VISIBLE_DEVICES": "GPU-a,GPU-b", "PROBE_LOG": "seen", "TMPDIR": tmp_path}
    with waiting_command(tmp_path, *sweep, markers=2, **environment) as command:
        command.terminate()
        assert command.wait(300) == 143
    records = [run.record() for run in runs_below(tmp_path / "outputs")]
    assert [(record.status, record.updates) for record in records] == [("interrupted", 4)] * 2
    claims = {(batch["seed"], batch["gpus"]) for batch in batches_in(tmp_path / "seen")}
    assert sorted(gpus for _, gpus in claims) == ["GPU-a", "GPU-b"]
    log = (tmp_path / "log").read_text()
    assert sorted(re.findall(r"^(#\d) Interrupted", log, re.MULTILINE)) == ["#0", "#1"]


@pytest.mark.parametrize("is_preempted", sampled([False, True], 1))
def test_submitit_requeues_a_job_that_is_stopped(unbroken, tmp_path, is_preempted):
    def logs():
        return "".join(file.read_text() for file in tmp_path.glob("outputs/.sweeps/**/*_log.*"))

    sweep = ("-m", "hydra/launcher=submitit_local", *overrides(*RUN, "fresh=true", "logger=wandb"))
    with waiting_command(tmp_path, *sweep) as command:
        marker = tmp_path / "waiting-0"
        wait_until(marker.read_text)
        job = int(marker.read_text())
        if is_preempted:
            # As Slurm does: to every process, W&B's too. The job must stay until it is requeued.
            for process in [psutil.Process(job), *psutil.Process(job).children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):  # it may have followed its parent's signal
                    process.terminate()
            wait_until(lambda: "Waiting for Slurm" in logs() or command.poll() is not None)
        os.kill(job, signal.SIGUSR2)
        assert command.wait(300) == 0
    assert "updates 5 to 9" in logs()
    assert "Traceback" not in logs()
    (run,) = runs_below(tmp_path / "outputs")
    assert same_weights(run, unbroken)
    assert not (run.path.parent / "superseded").exists()
