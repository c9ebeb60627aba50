import compileall
import gc
import hashlib
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from filelock import FileLock

from sodlab.config.trust import trust_scope
from sodlab.launch.arguments import unchecked_help
from tests import warm_python

os.environ.update(
    WANDB_MODE="offline",
    WANDB_ERROR_REPORTING="false",
    NO_ALBUMENTATIONS_UPDATE="1",
    ORT_DISABLE_TELEMETRY="1",
    MLFLOW_DISABLE_TELEMETRY="true",
)
# Tests run side by side, and their tensors are too small to gain from threads.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
for name in ("SODLAB_DATA", "SODLAB_TRUST", "MLFLOW_TRACKING_URI"):
    os.environ.pop(name, None)


def pytest_configure():
    # Under PYTHONDONTWRITEBYTECODE, each process that a test starts would compile sodlab anew.
    compileall.compile_dir(Path(__file__).parents[1] / "src", quiet=2)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Keep the libraries' million objects out of every search for garbage, in forks too."""
    gc.disable()
    try:
        with unchecked_help():  # the promises build Hydra's parser
            return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark the slow tests of the promises, whose files stay as they are, and the GPU tests."""
    for item in items:
        if item.get_closest_marker("gpu"):
            item.add_marker(pytest.mark.exhaustive)
        if item.path.parent.name == "promises" and item.name.startswith(_SLOW_PROMISES):
            item.add_marker(pytest.mark.slow)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not os.environ.get("SODLAB_REHEARSE_GPU"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a GPU; `make gpu-check` rehearses it on the CPU")


_SLOW_PROMISES = (
    "test_a_program_runs",
    "test_it_is_",
    "test_it_predicts",
    "test_the_arguments_of_steps",
    "test_the_overrides_of_evaluate",
    "test_they_are_listed",
    "test_what_sodlab_lacks",
    "test_what_the_docs_show",
)


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def _warm_workers(monkeypatch):
    """Jobs that this process starts need not import torch. Those of `sodlab_process` do."""
    monkeypatch.setattr(subprocess, "Popen", warm_python.Popen)


@pytest.fixture(autouse=True)
def _own_trust(monkeypatch):
    monkeypatch.setattr("sodlab.config.trust._added", set())  # what shared fixtures have named
    with trust_scope():
        yield


@pytest.fixture
def real_data():
    """The benchmark subsets that tests marked `realdata` read."""
    if not (folder := os.environ.get("SODLAB_TEST_DATA")) or not Path(folder).is_dir():
        pytest.skip("SODLAB_TEST_DATA does not name a folder of benchmark data")
    return Path(folder).resolve()


@pytest.fixture
def reference(real_data):
    """The authors' checkpoint layouts, and their networks' outputs on seeded weights."""
    if not (folder := real_data.parent / "reference").is_dir():
        pytest.skip("there is no folder `reference` beside SODLAB_TEST_DATA")
    return folder


@pytest.fixture
def trusting(monkeypatch):
    """Lets this process, and those that it starts, build the classes of `tests.probes`."""
    from tests.probes import TRUSTING

    for name, value in TRUSTING.items():
        monkeypatch.setenv(name, value)


@pytest.fixture(scope="session")
def shared_run(tmp_path_factory):
    """Gives the finished run of `tests.tiny.TINY` with some changes, which a test may only read.

    Each is trained once, by whichever of pytest-xdist's workers asks first.
    """
    from sodlab.runs.folder import runs_below
    from tests.probes import TRUSTING
    from tests.tiny import train_tiny

    folder = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        folder = folder.parent

    def run(*changes):
        root = folder / f"run-{hashlib.sha256(repr(changes).encode()).hexdigest()[:12]}"
        with FileLock(root.with_suffix(".lock")), pytest.MonkeyPatch.context() as patch:
            if not root.with_suffix(".done").exists():
                patch.setenv("SODLAB_TRUST", TRUSTING["SODLAB_TRUST"])
                patch.delenv("PROBE", raising=False)
                patch.delenv("PROBE_LOG", raising=False)
                train_tiny(root, *changes)
                root.with_suffix(".done").touch()
        (finished,) = runs_below(root)
        return finished

    return run


@pytest.fixture(scope="session")
def _tiny_run(shared_run):
    return shared_run()


@pytest.fixture
def tiny_run(_tiny_run, tmp_path):
    """A finished run of `tests.tiny.TINY` below `tmp_path / "outputs"`, which a test may change."""
    from tests.tiny import copy_run

    return copy_run(_tiny_run, tmp_path / "outputs")


@pytest.fixture
def sodlab(monkeypatch, capfd, tmp_path):
    """Runs a command in this process, with `tmp_path` as the working directory."""
    from sodlab.cli.app import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["sodlab", *map(str, arguments)])
        capfd.readouterr()
        with pytest.raises(SystemExit) as exit_:
            main()
        out, err = capfd.readouterr()
        status = exit_.value.code
        if isinstance(status, str):
            return Outcome(1, out, f"{err}{status}\n")
        return Outcome(status or 0, out, err)

    monkeypatch.chdir(tmp_path)
    return run


@pytest.fixture
def sodlab_process(tmp_path):
    """Runs a command in a new process, as a user does, with `tmp_path` as the working directory."""

    def run(*arguments, **environment):
        done = subprocess.run(
            [sys.executable, "-m", "sodlab", *map(str, arguments)],
            cwd=tmp_path,
            env=os.environ | environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=600,
        )
        return Outcome(done.returncode, done.stdout, done.stderr)

    return run
