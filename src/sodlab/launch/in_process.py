"""`sodlab.train`: one run in the caller's process."""

import os
import secrets
import signal
import sys
import threading
import time
from collections.abc import Sequence
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.types import RunMode

from sodlab.config.compose import PRIMARY_CONFIG, Sweep, settings_of
from sodlab.config.files import as_meant
from sodlab.config.hydra_errors import malformed_configs, plain_errors
from sodlab.config.search_path import register_search_path
from sodlab.config.settings import Settings
from sodlab.config.user_code import forget_edited_modules
from sodlab.engine.matplotlib_backend import import_matplotlib
from sodlab.errors import SodlabError, some_of
from sodlab.launch.isolation import own_hydra, own_torch, restored_loggers, restored_process
from sodlab.launch.jobs import origin_of
from sodlab.launch.worker import Worker, started_worker
from sodlab.runs.finished import FinishedRun
from sodlab.runs.folder import RunFolder
from sodlab.studies.jobs import Job

# Runs side by side would draw from one random generator, torch's.
_one_at_a_time = threading.RLock()
_LOOP_INSTEAD = "Call it once for each, or run `sodlab train -m`."


def train_in_process(overrides: Sequence[str]) -> FinishedRun:
    """Finish the run of some overrides, and leave the process as it was."""
    try:
        with _one_at_a_time, restored_process():
            settings, job = _compose(overrides)
            folder = _train(settings, job)
    except SystemExit as stop:
        raise _as_error(stop) from stop.__context__
    return FinishedRun.read(folder, settings.monitor, settings.checkpoint, settings.test_sets)


def _compose(overrides: Sequence[str]) -> tuple[Settings, Job]:
    for override in overrides:
        if not isinstance(override, str):
            raise SodlabError(
                f"sodlab.train takes overrides as strings, not a {type(override).__name__}. "
                'Write sodlab.train("epochs=5", "seed=1"), or sodlab.train(*overrides).'
            )
    import_matplotlib()  # composing may import the user's code, and Lightning with it
    with own_hydra(), plain_errors():
        register_search_path()
        with malformed_configs():
            meant = [*map(as_meant, overrides)]
            for parsed in OverridesParser.create().parse_overrides(meant):
                if parsed.is_sweep_override():
                    raise SodlabError(
                        f"sodlab.train makes one run, but {parsed.input_line} has several values. "
                        f"{_LOOP_INSTEAD} Put a list in brackets, and a name in quotes."
                    )
            sweep = Sweep(PRIMARY_CONFIG, meant)
            config = sweep.loader.load_configuration(PRIMARY_CONFIG, _only_job(sweep), RunMode.RUN)
        HydraConfig.instance().set_config(config)
        origin = origin_of(config, [], time.time())
        return settings_of(config), Job(launch=secrets.token_hex(6), origin=origin)


def _only_job(sweep: Sweep) -> list[str]:
    """Return the overrides of the job that the command would run, or refuse if it has others."""
    hydra = sweep.config.hydra
    if sweep.is_search or any(line.startswith("hydra/") for line in hydra.overrides.hydra):
        raise SodlabError("sodlab.train uses no launcher or sweeper. Run `sodlab train -m`.")
    if hydra.mode != RunMode.MULTIRUN:
        return [*hydra.overrides.task]
    if len(sweep.jobs) > 1:
        raise SodlabError(
            f"sodlab.train makes one run, but the experiment declares a sweep over "
            f"{some_of(sweep.swept)}. Give each of these one value, or run `sodlab train`."
        )
    return sweep.jobs[0]


def _train(settings: Settings, job: Job) -> RunFolder:
    from torch import distributed

    from sodlab.engine.train import train

    if settings.trainer.num_nodes > 1:
        raise SodlabError("sodlab.train uses one machine. For trainer.num_nodes, run the command.")
    # DDP would start the caller's script again. And a caller's own ranks are not this run's.
    if settings.trainer.devices > 1 or distributed.is_initialized():
        return _train_in_worker(settings, job)
    forget_edited_modules(settings.model_dump())
    with restored_loggers(), own_torch(settings.trainer.accelerator):
        return train(settings, job)


def _train_in_worker(settings: Settings, job: Job) -> RunFolder:
    imports = os.pathsep.join(str(Path(place).absolute()) for place in sys.path)
    with started_worker(settings, job, {"PYTHONPATH": imports, "MPLBACKEND": "agg"}) as worker:
        try:
            status = _wait_for(worker)
        except BaseException:
            worker.process.terminate()  # on which it saves
            try:
                _wait_for(worker)
            finally:
                worker.process.kill()  # after a second Ctrl-C
            raise
        if run := worker.finished_run():
            return RunFolder(run)
        ended = f"The run's process ended with status {status}. The same call resumes it."
        raise SodlabError(*worker.error() or [ended])


def _wait_for(worker: Worker) -> int:
    while (status := worker.process.poll()) is None:
        time.sleep(0.05)
    return status


def _as_error(stop: SystemExit) -> BaseException:
    """Return what to raise in place of an exit, by which Lightning and a saved run stop."""
    from pytorch_lightning.utilities.exceptions import SIGTERMException

    if stop.code == 128 + signal.SIGINT or isinstance(stop.__context__, KeyboardInterrupt):
        return KeyboardInterrupt()
    if stop.code == 128 + signal.SIGTERM or isinstance(stop, SIGTERMException):
        signal.raise_signal(signal.SIGTERM)  # it was meant for the caller, whose handler is back
        return SodlabError("The run was stopped by SIGTERM. The same call resumes it.")
    return stop  # the caller's own, from a handler or a callback
