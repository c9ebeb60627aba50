"""Systems that lack something: Unix's signals, or locks on a file system."""

import errno
import os

import pytest

from sodlab.runs.folder import runs_below
from sodlab.waiting import is_locked
from tests import warm_python
from tests.tiny import overrides, same_weights, wait_until


@pytest.mark.slow
def test_all_imports_and_a_run_need_nothing_of_unix(tmp_path, shared_run, capfd):
    command = ["tests.launch.without_unix", "train", *overrides(f"output_root={tmp_path}")]
    process = warm_python._Fork(command, dict(os.environ))
    wait_until(lambda: process.poll() is not None)
    printed = capfd.readouterr().err
    assert (process.poll(), "Traceback" in printed) == (0, False), printed
    (run,) = runs_below(tmp_path)
    assert same_weights(run, shared_run())


@pytest.mark.slow
@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK])
def test_a_file_system_without_locks_is_refused(sodlab, tmp_path, monkeypatch, number):
    def flock(*_):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr("fcntl.flock", flock)
    outcome = sodlab("train", "-m", *overrides())
    assert (outcome.status, "has no locks" in outcome.err) == (1, True), outcome.err
    assert not runs_below(tmp_path / "outputs")
    (left := tmp_path / "left.lock").touch()
    assert not is_locked(left)  # so that a study there can still be read
