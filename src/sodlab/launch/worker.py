"""A process for each training job, so that no state, and no crash, passes on to the next.

`train_in_worker` starts this module as a program, whose `main` calls `engine.train`. DDP starts
that command again for each further rank, which would repeat a whole sweep if it were the user's.
"""

import atexit
import gc
import json
import multiprocessing.util
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, Any

from sodlab.atomic import write_atomically
from sodlab.config.trust import TRUST_VARIABLE, trusted_names
from sodlab.console import exit_on_mistakes, log
from sodlab.errors import SodlabError, lines_of
from sodlab.launch.signals import (
    CAN_TERMINATE_GENTLY,
    WARNING_SIGNAL,
    heeded_hangup,
    is_stopping,
    stop_signals_deferred,
    wait_for,
)
from sodlab.waiting import wait_until_orphaned

if TYPE_CHECKING:
    from sodlab.config.settings import Settings
    from sodlab.studies.jobs import Job

_ORPHAN_GRACE_SECONDS = 120
_OUTCOME_FILE = "outcome.json"
# A job's ranks hold their own rendezvous. What a cluster has set would join jobs, or hang them.
_RENDEZVOUS_VARIABLES = {
    *("LOCAL_RANK", "RANK", "NODE_RANK", "GROUP_RANK", "WORLD_SIZE"),
    *("MASTER_ADDR", "MASTER_PORT"),
}
# A W&B service that outlived a killed job would refuse its resume, as its id would be in use.
_NOT_INHERITED = {*_RENDEZVOUS_VARIABLES, "WANDB_SERVICE"}


@dataclass
class Worker:
    """A job's process, and the file in which it leaves its run folder or its error."""

    process: subprocess.Popen[bytes]
    outcome_file: Path

    def finished_run(self) -> Path | None:
        """Return the run folder, once the job has succeeded."""
        return Path(self._outcome()["run"]) if self.process.poll() == 0 else None

    def error(self) -> list[str]:
        """Return the lines of the error that has ended the job, if one has."""
        return self._outcome().get("error", [])

    def _outcome(self) -> dict[str, Any]:
        return json.loads(self.outcome_file.read_bytes()) if self.outcome_file.exists() else {}


@contextmanager
def started_worker(
    settings: "Settings", job: "Job", environment: Mapping[str, str]
) -> Iterator[Worker]:
    """Start a job in a new process with this added `environment`. The block must wait for it."""
    from sodlab.config.text import write_config

    inherited = {name: os.environ[name] for name in os.environ.keys() - _NOT_INHERITED}
    if trusted := trusted_names():
        inherited[TRUST_VARIABLE] = ",".join(trusted)
    with tempfile.TemporaryDirectory(prefix="sodlab-") as scratch:
        config_file, job_file = Path(scratch, "config.yaml"), Path(scratch, "job.json")
        write_atomically(job_file, json.dumps(job.model_dump(), default=str))
        config = settings.model_dump(mode="json") | {"postprocess": settings.postprocess}
        write_config(config_file, config)
        process = subprocess.Popen(
            [sys.executable, "-m", "sodlab.launch.worker", config_file, job_file],
            # The working directory's files must not shadow installed packages.
            env={**inherited, **environment, "PYTHONSAFEPATH": "1"},
        )
        yield Worker(process, job_file.with_name(_OUTCOME_FILE))


def train_in_worker(
    settings: "Settings",
    job: "Job",
    environment: Mapping[str, str],
    is_abandoned: Callable[[], bool] = lambda: False,
) -> Path | None:
    """Run a job in a `started_worker`, and return its run folder if it has succeeded."""
    with stop_signals_deferred(), started_worker(settings, job, environment) as worker:
        status = wait_for(worker.process, is_abandoned)
        if status < 0 and not (is_stopping() or is_abandoned()):
            log(
                f"Error: the job was killed by {signal.Signals(-status).name}. If memory ran out, "
                "lower batch_size; otherwise the same command resumes it"
                f"{' without fresh=true' * settings.fresh}."
            )
        return worker.finished_run()


def main() -> None:
    """Train the job in `sys.argv`: a config file, and a `Job` as JSON."""
    local_rank, node_rank = (int(os.environ.get(name, 0)) for name in ("LOCAL_RANK", "NODE_RANK"))
    is_further_rank = bool(local_rank or node_rank)
    _handle_signals(is_further_rank)
    # After the handlers, since loading torch takes seconds. Looking for garbage adds two more.
    gc.disable()
    from sodlab.config.text import read_settings
    from sodlab.engine.ranks import train_further_rank
    from sodlab.engine.train import train
    from sodlab.studies.jobs import Job

    gc.freeze()
    gc.enable()

    config_file, job_file = map(Path, sys.argv[1:])
    with exit_on_mistakes():
        settings = read_settings(config_file)
        try:
            if is_further_rank:
                train_further_rank(settings)
                return
            folder = train(settings, Job(**json.loads(job_file.read_bytes())), _train_prerequisite)
        except Exception as error:
            kind = "" if isinstance(error, SodlabError) else f"{type(error).__name__}: "
            if not local_rank:  # a node's ranks share the file
                _leave_outcome(job_file, error=lines_of(error, kind))
            raise
        _leave_outcome(job_file, run=str(folder.path))


def _leave_outcome(job_file: Path, **outcome: object) -> None:
    with suppress(OSError):  # a full disk must not hide the job's own error
        write_atomically(job_file.with_name(_OUTCOME_FILE), json.dumps(outcome))


def _train_prerequisite(settings: "Settings", job: "Job") -> None:
    if not train_in_worker(settings, job, {}):
        raise SodlabError(
            f"The {settings.augment['name']} run, which the policy needs, has failed. "
            "Mend what it printed, and repeat the command."
        )


def _handle_signals(is_further_rank: bool) -> None:
    # Ctrl-C and Slurm's warning reach the command too, which passes them on as SIGTERM.
    signal.signal(signal.SIGINT, signal.SIG_IGN if CAN_TERMINATE_GENTLY else _stop)
    if WARNING_SIGNAL:
        signal.signal(WARNING_SIGNAL, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, _stop)
    if hangup := heeded_hangup():
        signal.signal(hangup, lambda *_: signal.raise_signal(signal.SIGTERM))
    # The further ranks save nothing, and the sweep's next job needs their GPUs.
    grace = 0 if is_further_rank else _ORPHAN_GRACE_SECONDS
    threading.Thread(target=_stop_when_orphaned, args=[os.getppid(), grace], daemon=True).start()
    atexit.register(_kill_loaders)  # runs before the hook that `multiprocessing.util` has set


def _stop(number: int, frame: FrameType | None) -> None:
    # Schedulers signal every process, and the command passes its signal on: heed only the first.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    sys.exit(128 + number)


def _kill_loaders() -> None:
    """Kill the loader workers that an error has left. They ignore SIGTERM, so Python would wait."""
    if hasattr(signal, "SIGCHLD"):
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # or torch would report their death
    for loader in multiprocessing.active_children():
        loader.kill()


def _stop_when_orphaned(parent: int, grace: float) -> None:
    """Stop the job once its command is gone: one that is killed outright cannot pass that on."""
    wait_until_orphaned(parent)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(grace)  # it may be waiting for a process that is gone
    os._exit(1)


if __name__ == "__main__":
    main()
