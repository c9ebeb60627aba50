"""Commands work where people run them: in a hosted notebook, and in a terminal that is closed."""

import os
import pty
import signal
import subprocess
import sys
import time
from contextlib import suppress

import pytest

from sodlab.launch.signals import stoppable
from sodlab.runs.folder import runs_below
from tests.probes import PROBED, TRUSTING
from tests.tiny import overrides

# matplotlib refuses this name as it does `module://matplotlib_inline.backend_inline` where that
# package is missing.
ABSENT_BACKEND = {"MPLBACKEND": "inline_of_another_environment"}


@pytest.mark.exhaustive
@pytest.mark.slow
def test_a_run_saves_when_its_terminal_closes_and_needs_no_plotting_backend(tmp_path):
    window, terminal = pty.openpty()
    command = subprocess.Popen(
        [sys.executable, "-m", "sodlab", "train", *overrides(PROBED, "workers=1")],
        cwd=tmp_path,
        env=os.environ | TRUSTING | ABSENT_BACKEND | {"PROBE": "wait_for_signal 1 1"},
        stdout=terminal,
        stderr=terminal,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),  # even under `nohup`
    )
    os.close(terminal)
    try:
        os.set_blocking(window, False)
        printed, deadline = b"", time.monotonic() + 300
        while not (tmp_path / "waiting-0").exists():
            with suppress(OSError):
                printed += os.read(window, 100_000)
            assert command.poll() is None, printed.decode()
            assert time.monotonic() < deadline
            time.sleep(0.05)
        os.close(window)
        for _ in ("the shell", "the kernel"):
            os.killpg(command.pid, signal.SIGHUP)
        assert command.wait(300) == 128 + signal.SIGHUP
    finally:
        with suppress(ProcessLookupError):
            os.killpg(command.pid, signal.SIGKILL)
    (run,) = runs_below(tmp_path / "outputs")
    assert (run.record().status, run.record().updates) == ("interrupted", 6)


def test_under_nohup_a_closed_terminal_stops_nothing():
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        with stoppable():
            assert signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    finally:
        signal.signal(signal.SIGHUP, before)


def test_a_message_into_a_closed_pipe_ends_nothing():
    reader, writer = os.pipe()
    os.close(reader)
    code = "from sodlab.console import log, show; log('lost'); show('saved')"
    done = subprocess.run([sys.executable, "-c", code], stdout=subprocess.PIPE, stderr=writer)
    os.close(writer)
    assert (done.returncode, done.stdout) == (0, b"saved\n")


@pytest.mark.slow
def test_loading_a_network_imports_matplotlib_whatever_its_backend():
    code = "from sodlab.engine.matplotlib_backend import *; import_matplotlib(); import matplotlib"
    subprocess.run([sys.executable, "-c", code], env=os.environ | ABSENT_BACKEND, check=True)
