"""`sodlab train`'s own process: it has Hydra compose and launch the jobs."""

import os
import secrets
import sys
from collections.abc import Sequence
from contextlib import ExitStack

from hydra import main as hydra_main
from hydra._internal.utils import get_args_parser
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from sodlab.config.compose import HYDRA_BEHAVIOUR, PRIMARY_CONFIG, checked_sweep, settings_of
from sodlab.config.hydra_errors import malformed_configs, plain_errors
from sodlab.config.search_path import as_meant, register_search_path
from sodlab.console import JOB_VARIABLE, log
from sodlab.errors import SodlabError, lines_of
from sodlab.launch.gpus import claimed_gpus
from sodlab.launch.launchers import check_launcher
from sodlab.launch.signals import is_stopping, outlast_stop_signals_in_pool, stoppable
from sodlab.launch.worker import train_in_worker


class _JobFailedError(Exception):
    """A job has failed, and has said why. Hydra runs the rest of a sweep before it raises this."""


def launch_jobs(arguments: Sequence[str]) -> None:
    """Run the job or the sweep that Hydra's command line describes. Exit with 1 if any fails."""
    name = secrets.token_hex(6)

    def job(config: DictConfig) -> None:
        _run_job(config, name)

    sys.argv = ["sodlab", *arguments]
    flags = get_args_parser().parse_args()
    register_search_path(flags.config_dir or flags.config_path)
    os.environ["HYDRA_FULL_ERROR"] = "1"  # or Hydra would print errors itself
    try:
        with stoppable(), plain_errors():
            with malformed_configs():
                meant = {override: as_meant(override) for override in flags.overrides}
                overrides = [meant[override] for override in flags.overrides]
                config, _ = checked_sweep(flags.config_name or PRIMARY_CONFIG, overrides)
            if flags.multirun or config.hydra.mode == RunMode.MULTIRUN:
                HydraConfig.instance().set_config(config)
                check_launcher(config.hydra)
            sys.argv = [meant.get(argument, argument) for argument in sys.argv]
            hydra_main(None, PRIMARY_CONFIG, HYDRA_BEHAVIOUR)(job)()
    except _JobFailedError as error:
        raise SodlabError(str(error)) from None


def _run_job(config: DictConfig, launch_name: str) -> None:
    outlast_stop_signals_in_pool()
    hydra = HydraConfig.get()
    is_sweep, launcher = hydra.mode == RunMode.MULTIRUN, hydra.launcher._target_
    try:
        settings = settings_of(config)
        if not is_sweep and not launcher.endswith(".BasicLauncher"):
            raise SodlabError("Hydra uses a launcher only for a sweep. Add -m to the command.")
        is_parallel = launcher.endswith(".JoblibLauncher")
        number = {JOB_VARIABLE: str(hydra.job.num)} if is_parallel else {}
        shares_gpus = is_parallel and settings.trainer.accelerator != "cpu"
        claim = claimed_gpus(settings.trainer.devices, is_stopping)
        with ExitStack() as held:
            gpus = held.enter_context(claim) if shares_gpus else {}
            if not is_stopping() and train_in_worker(settings, launch_name, gpus | number):
                return
    except SodlabError as error:
        log(*lines_of(error, "Error: "))
    if not is_sweep:
        sys.exit(1)
    raise _JobFailedError(
        f"Not every job of the sweep finished; the first is #{hydra.job.num} "
        f"({' '.join(hydra.overrides.task)}). Each has printed its cause, and `sodlab status "
        f"{config.output_root}` shows where the runs stand. The same command does what is left"
        f"{' without fresh=true' * bool(config.fresh)}."
    )
