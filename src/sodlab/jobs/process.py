"""A process for each training job, so that no state, and no crash, passes on to the next."""

import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import FrameType

from sodlab.config.settings import Settings
from sodlab.config.text import write_config
from sodlab.console import tell

# submitit has Slurm send SIGUSR2 before a time-out, and requeues the job when it gets it.
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGUSR2)
_received: list[int] = []


@contextmanager
def stoppable() -> Iterator[None]:
    """Have a stop signal end the command, once its parallel jobs, if any, have saved."""

    def stop(number: int, frame: FrameType | None) -> None:
        pool = multiprocessing.active_children()
        if not pool or _received:
            sys.exit(128 + number)
        _received.append(number)
        for process in pool:
            os.kill(process.pid or 0, signal.SIGTERM)

    handlers = {number: signal.signal(number, stop) for number in _STOP_SIGNALS}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if _received:
            first = _received[0]
            _received.clear()
            sys.exit(128 + first)


def is_stopping() -> bool:
    """Say whether this process has been told to start no further job."""
    return bool(_received)


def train_in_worker(settings: Settings, launch: str, environment: Mapping[str, str]) -> bool:
    """Run the job, and say whether it succeeded. A stop signal makes it save and end."""
    inherited = {name: value for name, value in os.environ.items() if name != "LOCAL_RANK"}
    with tempfile.TemporaryDirectory(prefix="sodlab-") as scratch, _stop_signals_deferred():
        config_file = Path(scratch) / "config.yaml"
        write_config(config_file, settings.model_dump(mode="json"))
        worker = subprocess.Popen(
            [sys.executable, "-m", "sodlab.worker", config_file, launch],
            # The working directory's files must not shadow installed packages.
            env={**inherited, **environment, "PYTHONSAFEPATH": "1"},
        )
        status = _watch(worker)
        if status < 0 and not _received:
            tell(
                f"Error: the job was killed by {signal.Signals(-status).name}. If memory ran out, "
                "lower batch_size; otherwise the same command resumes it."
            )
    return status == 0


def _watch(worker: subprocess.Popen[bytes]) -> int:
    command, is_told = multiprocessing.parent_process(), False
    while (status := worker.poll()) is None:
        if command and os.getppid() != command.pid and not _received:
            _received.append(signal.SIGTERM)
        if _received.count(signal.SIGINT) > 1:
            worker.kill()
        elif _received and not is_told:
            worker.terminate()
            is_told = True
        time.sleep(0.05)
    return status


@contextmanager
def _stop_signals_deferred() -> Iterator[None]:
    handlers = {n: signal.signal(n, lambda n, _: _received.append(n)) for n in _STOP_SIGNALS}
    try:
        yield
    finally:
        # If one process of joblib's pool ended, it would kill the others before they have saved.
        if not multiprocessing.parent_process():
            for number, handler in handlers.items():
                signal.signal(number, handler)
            if _received:
                heeded = signal.SIGUSR2 if signal.SIGUSR2 in _received else _received[0]
                _received.clear()
                signal.raise_signal(heeded)
                if heeded == signal.SIGTERM:
                    _wait_for_slurm()
                sys.exit(128 + heeded)


def _wait_for_slurm() -> None:
    """Outlast a SIGTERM that submitit has ignored.

    A pre-empted job that ends by itself within its grace time is not requeued.
    """
    tell("Waiting for Slurm to end or requeue the job.")
    while True:
        signal.pause()
