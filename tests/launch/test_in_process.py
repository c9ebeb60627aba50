"""`sodlab.train`, which runs in its caller's process."""

import logging
import os
import random
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import hydra
import nbformat
import pytest
import torch
from hydra.core.hydra_config import HydraConfig
from nbclient import NotebookClient
from omegaconf import OmegaConf

import sodlab
from sodlab.errors import SodlabError
from sodlab.runs.folder import RunFolder, runs_below
from sodlab.runs.results import read_result
from tests.plugins import OWN_LOSS, PlugIn
from tests.probes import PROBED
from tests.tiny import history, overrides, same_weights

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield
    sys.modules.pop("mine", None)


def train(*changes):
    return sodlab.train(*overrides(*changes))


def state_of_process():
    return {
        "signals": {number: signal.getsignal(number) for number in signal.valid_signals()},
        "places": (Path.cwd(), list(sys.argv), list(sys.path)),
        "environment": dict(os.environ),
        "logging": (logging.getLogger("pytorch_lightning").level, list(logging.root.handlers)),
        "generators": (torch.get_rng_state().tolist(), random.getstate()),
        "flags": (torch.are_deterministic_algorithms_enabled(), torch.backends.cudnn.benchmark),
        "tf32": torch.backends.cudnn.allow_tf32,
        "precision": (torch.get_default_dtype(), torch.get_float32_matmul_precision()),
    }


def test_it_makes_the_commands_run_and_returns_it(shared_run):
    run, expected = train(), shared_run()
    folder = RunFolder(run.path)
    assert run.path == Path.cwd().joinpath("outputs", *expected.path.parts[-3:])
    assert same_weights(folder, expected)
    stored = read_result(folder.result_file("synthetic_clean"))
    assert run.scores == {"synthetic_clean": stored.scores}
    assert run.history.to_dict("records") == history(folder)
    assert run.val_score == run.history["val/s_measure"].max()
    origin = folder.record().origin
    assert (origin.choices["experiment"], origin.overrides["epochs"]) == ("quickstart", "2")
    assert train() == run

    network = sodlab.load(run.path).network
    assert isinstance(network, torch.nn.Module)
    assert network(torch.rand(1, 3, 32, 32)).final.shape == (1, 1, 32, 32)
    with pytest.raises(SodlabError, match="hc is a baseline, which has no network"):
        _ = sodlab.load("hc").network


def test_the_score_is_that_of_the_tested_checkpoint():
    worsening = "module._target_=tests.probes.WorseningModule"
    assert train(worsening).val_score == pytest.approx(0.9)
    assert train(worsening, "checkpoint=last").val_score == pytest.approx(0.8)
    assert train("val_fraction=0", "checkpoint=last", "epochs=1").val_score is None


@pytest.mark.exhaustive
def test_it_and_its_caller_leave_each_other_alone(shared_run, monkeypatch, request):
    expected = shared_run(PROBED, "workers=0")
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", True)
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    monkeypatch.setattr(logging.getLogger("pytorch_lightning"), "level", logging.INFO)
    monkeypatch.delenv("SODLAB_RUN_FOLDER", raising=False)
    request.addfinalizer(lambda: torch.set_default_dtype(torch.float32))
    request.addfinalizer(lambda: torch.set_float32_matmul_precision("highest"))
    torch.set_default_dtype(torch.float64)
    torch.set_float32_matmul_precision("medium")
    before = state_of_process()
    with torch.no_grad(), torch.autocast("cpu"):
        run = train(PROBED, "workers=1")
        assert not torch.is_grad_enabled()
    train("trainer.deterministic=true", "trainer.tf32=true", "epochs=1")
    assert state_of_process() == before
    assert same_weights(RunFolder(run.path), expected)


def test_the_callers_hydra_stays_as_it_is(tmp_path):
    (tmp_path / "theirs").mkdir()
    (tmp_path / "theirs/job.yaml").write_text("rate: 3")
    OmegaConf.clear_resolver("sweeps_in")
    with hydra.initialize_config_dir(str(tmp_path / "theirs"), version_base="1.2"):
        HydraConfig.instance().set_config(hydra.compose("job", return_hydra_config=True))
        with pytest.raises(SodlabError, match="no setting 'epoch'"):
            train("epoch=1")
        assert HydraConfig.get().job.config_name == "job"
        assert hydra.compose("job").rate == 3
        assert str(hydra.version.getbase()) == "1.2"
        assert not OmegaConf.has_resolver("sweeps_in")


@pytest.mark.exhaustive
def test_threads_take_turns(shared_run):
    expected = shared_run(PROBED, "workers=0")
    with ThreadPoolExecutor(2) as pool:
        runs = list(pool.map(lambda study: train(PROBED, f"study={study}"), "ab"))
    assert [same_weights(RunFolder(run.path), expected) for run in runs] == [True, True]


@pytest.fixture
def heeding_ctrl_c():
    """A shell has the commands that it starts in the background ignore SIGINT."""
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, handler)


@pytest.mark.usefixtures("heeding_ctrl_c")
def test_ctrl_c_saves_and_the_same_call_resumes(shared_run, monkeypatch):
    expected, before = shared_run(PROBED, "workers=0"), state_of_process()["signals"]
    for probe, updates in (("interrupt 0 1", 2), ("interrupt_twice 1 1", 4)):
        monkeypatch.setenv("PROBE", probe)
        with pytest.raises(KeyboardInterrupt):
            train(PROBED)
        (folder,) = runs_below(Path("outputs"))
        assert (folder.record().status, folder.record().updates) == ("interrupted", updates)
        assert state_of_process()["signals"] == before

    received = []
    handler = signal.signal(signal.SIGTERM, lambda *_: received.append(folder.record().updates))
    monkeypatch.setenv("PROBE", "terminate 1 1")
    with pytest.raises(SodlabError, match="stopped by SIGTERM"):
        train(PROBED)
    signal.signal(signal.SIGTERM, handler)
    assert received == [6]

    monkeypatch.delenv("PROBE")
    assert same_weights(RunFolder(train(PROBED).path), expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["seed=0,1"], "makes one run, but seed=0,1 has several values"),
        (["experiment=ida_ablation"], "declares a sweep over .*seed"),
        (["hydra/launcher=local_gpus"], "no launcher"),
        (["-m"], "not an override"),
        ([["epochs=1"]], "strings, not a list"),
        (overrides("loss.terms.bce._target_=__main__.Term"), "Move it into a file"),
    ],
)
def test_what_is_not_one_run_is_refused(arguments, message):
    with pytest.raises(SodlabError, match=message):
        sodlab.train(*arguments)
    assert not runs_below(Path())


def test_a_declared_sweep_with_one_job_left_is_that_job():
    Path("experiments").mkdir()
    Path("experiments/mine.yaml").write_text(
        "defaults: [quickstart]\n"
        "hydra: {mode: MULTIRUN, sweeper: {params: {seed: '0,1', augment: none}}}"
    )
    assert train("experiment=mine", "seed=1", "epochs=1").path.match("mine/*-none-*/seed1")


@pytest.mark.exhaustive
def test_code_that_is_edited_between_calls_is_what_trains(tmp_path):
    plug_in = PlugIn(tmp_path)
    first = train(OWN_LOSS, "epochs=1")
    plug_in.edit(2)
    second = train(OWN_LOSS, "epochs=1")
    assert second.path == first.path
    assert second.history["train/loss"][0] != first.history["train/loss"][0]
    imported = sys.modules["mine"]
    sodlab.load(second.path)
    assert sys.modules["mine"] is imported
    plug_in.edit(3)
    sodlab.load(second.path)
    assert sys.modules["mine"] is not imported


def test_two_devices_get_a_worker_whose_error_is_raised(tmp_path):
    PlugIn(tmp_path)
    with pytest.raises(SodlabError, match="2 devices cannot share 1 validation"):
        train(OWN_LOSS, "trainer.devices=2", "val_fraction=0.05")
    assert "mine" not in sys.modules


@pytest.mark.exhaustive
def test_a_script_on_two_devices_is_not_started_again(tmp_path):
    PlugIn(tmp_path)
    arguments = overrides(OWN_LOSS, "trainer.devices=2", "workers=1", "epochs=1")
    Path("script.py").write_text(
        f"import sodlab\nprint('started')\nprint('score', sodlab.train(*{arguments}).val_score)"
    )
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    (folder,) = runs_below(Path("outputs"))
    assert done.stdout.count("started") == 1
    assert f"score {folder.record().best['s_measure']}" in done.stdout
    assert folder.record().devices == 2


@pytest.mark.exhaustive
def test_a_notebook_trains_twice(tmp_path, monkeypatch, shared_run):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.delenv("MPLBACKEND", raising=False)
    for name in ("IPYTHONDIR", "JUPYTER_DATA_DIR"):
        monkeypatch.setenv(name, str(tmp_path / "jupyter"))
    cells = [
        "import sodlab",
        *(f"sodlab.train(*{overrides(f'seed={seed}', 'logger=wandb')})" for seed in (0, 1)),
    ]
    notebook = nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, cells)])
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    first, second = runs_below(Path("outputs"))
    assert same_weights(first, shared_run())
    assert str(second.path) in notebook.cells[-1].outputs[-1]["data"]["text/plain"]
    assert [len(list(run.path.glob("wandb/offline-run-*"))) for run in (first, second)] == [1, 1]
    assert "Warning" not in str(notebook)
