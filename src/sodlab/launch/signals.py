"""Passing a stop signal on to the workers, and waiting until they have saved."""

import math
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from sodlab.console import log

# submitit has Slurm send SIGUSR2 before a time-out, and requeues the job when it gets it.
# SIGHUP comes when the terminal is closed. Windows has neither.
WARNING_SIGNAL: int | None = getattr(signal, "SIGUSR2", None)
HANGUP_SIGNAL: int | None = getattr(signal, "SIGHUP", None)
CAN_TERMINATE_GENTLY = HANGUP_SIGNAL is not None
"""False on Windows, where terminating a process kills it. A worker there heeds Ctrl-C itself."""

_SECONDS_TO_SAVE_ALONE = 30
_received: list[int] = []


@contextmanager
def stoppable() -> Iterator[None]:
    """Have a stop signal end the command, once its parallel jobs, if any, have saved."""

    def stop(number: int, frame: FrameType | None) -> None:
        if number == HANGUP_SIGNAL and _received:
            return  # both the shell and the kernel send it
        pool = multiprocessing.active_children()
        if not pool or _received:
            sys.exit(128 + number)
        _received.append(number)
        for process in pool if CAN_TERMINATE_GENTLY else ():
            os.kill(process.pid or 0, signal.SIGTERM)

    handlers = _handle_stop_signals(stop)
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if _received:
            first = _received[0]
            _received.clear()
            sys.exit(128 + first)


def outlast_stop_signals_in_pool() -> None:
    """Keep a process of joblib's pool alive on a signal: its end would kill the others unsaved."""
    if multiprocessing.parent_process():
        _handle_stop_signals(_note)


def is_stopping() -> bool:
    """Say whether this process has been told to stop, or is of a pool whose command is gone."""
    command = multiprocessing.parent_process()
    if command and os.getppid() != command.pid and not _received:
        _received.append(signal.SIGTERM)
    return bool(_received)


def is_interrupted_twice() -> bool:
    """Say whether a second Ctrl-C has come, after which nothing is waited for."""
    return _received.count(signal.SIGINT) > 1


def wait_for(
    worker: subprocess.Popen[bytes], is_abandoned: Callable[[], bool] = lambda: False
) -> int:
    """Return a worker's exit status. A stop signal has it save, and a second Ctrl-C kills it.

    Once it `is_abandoned` by another node it is stopped too, and soon killed: while it waits for
    that node's ranks, it heeds no signal.
    """
    is_told, deadline = False, math.inf
    while (status := worker.poll()) is None:
        if deadline == math.inf and is_abandoned():
            deadline = time.monotonic() + _SECONDS_TO_SAVE_ALONE
        if is_interrupted_twice() or time.monotonic() > deadline:
            worker.kill()
        elif (is_stopping() or deadline < math.inf) and CAN_TERMINATE_GENTLY and not is_told:
            worker.terminate()
            is_told = True
        time.sleep(0.05)
    return status


def heeded_hangup() -> int | None:
    """Return SIGHUP, unless the system has none or it is ignored, as under `nohup`."""
    is_heeded = HANGUP_SIGNAL and signal.getsignal(HANGUP_SIGNAL) != signal.SIG_IGN
    return HANGUP_SIGNAL if is_heeded else None


def _handle_stop_signals(handler: Callable[[int, FrameType | None], None]) -> dict[int, Any]:
    """Set the handler, and return the earlier ones."""
    heeded = (signal.SIGINT, signal.SIGTERM, WARNING_SIGNAL, heeded_hangup())
    return {number: signal.signal(number, handler) for number in heeded if number}


def _note(number: int, frame: FrameType | None) -> None:
    _received.append(number)


@contextmanager
def stop_signals_deferred() -> Iterator[None]:
    """Note the stop signals that come during the block, and act on them after it."""
    handlers = _handle_stop_signals(_note)
    try:
        yield
    finally:
        if not multiprocessing.parent_process():
            for number, handler in handlers.items():
                signal.signal(number, handler)
            if _received:
                heeded = next(
                    (number for number in _received if number == WARNING_SIGNAL), _received[0]
                )
                _received.clear()
                signal.raise_signal(heeded)
                if heeded == signal.SIGTERM:
                    _wait_for_slurm()
                sys.exit(128 + heeded)


def _wait_for_slurm() -> None:
    """Outlast a SIGTERM that submitit has ignored.

    A pre-empted job that ends by itself within its grace time is not requeued.
    """
    log("Waiting for Slurm to end or requeue the job.")
    while True:
        time.sleep(3600)
