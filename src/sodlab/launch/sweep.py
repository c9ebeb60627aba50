"""`sodlab train`'s own process: it plans and records the jobs, and has Hydra launch them."""

import os
import secrets
import sys
import time
from collections import ChainMap
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from hydra import main as hydra_main
from hydra._internal.callbacks import Callbacks
from hydra._internal.utils import get_args_parser
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn
from hydra.plugins.launcher import Launcher
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig

from sodlab.config.compose import HYDRA_BEHAVIOUR, PRIMARY_CONFIG, Sweep, settings_of
from sodlab.config.files import as_meant, read_choice, read_stored_config, stored_config_file
from sodlab.config.hydra_errors import malformed_configs, plain_errors
from sodlab.config.repeating import outgoing_callbacks
from sodlab.config.search_path import register_search_path
from sodlab.config.settings import Settings
from sodlab.config.upgrade import upgraded
from sodlab.console import JOB_VARIABLE, log
from sodlab.errors import SodlabError, lines_of
from sodlab.launch.arguments import unchecked_help
from sodlab.launch.gpus import claimed_gpus
from sodlab.launch.jobs import LaunchedJob, compose_jobs, origin_of, plan_jobs
from sodlab.launch.launchers import (
    check_launcher,
    check_nodes,
    check_search,
    is_cluster,
    jobs_at_once,
)
from sodlab.launch.record import record_job, recorded
from sodlab.launch.report import describe_job_count, describe_states, log_refusals, print_summary
from sodlab.launch.signals import is_stopping, outlast_stop_signals_in_pool, stoppable
from sodlab.launch.skipping import report_if_finished
from sodlab.launch.slurm import (
    arrays_of,
    is_slurm,
    plain_slurm_errors,
    srun_variables,
    submit_together,
)
from sodlab.launch.worker import train_in_worker
from sodlab.runs.finished import validation_score
from sodlab.runs.folder import RunFolder
from sodlab.studies.jobs import Job


class JobFailedError(Exception):
    """Tells Hydra that a job has not finished. The job has printed the cause."""


@unchecked_help()
def launch_jobs(arguments: Sequence[str], *, plan: bool = False) -> None:
    """Run or `plan` the job or sweep that Hydra's command line describes. Fail if any job does."""
    launch, launched_at = secrets.token_hex(6), time.time()
    sys.argv = ["sodlab", *map(_without_dashes, arguments)]
    flags = get_args_parser().parse_args()
    if flags.config_dir and flags.config_path:
        raise SodlabError("Give either --config-dir or --config-path.")
    config_dir = flags.config_dir or flags.config_path
    config_name = flags.config_name or PRIMARY_CONFIG
    register_search_path(config_dir, stored := stored_config_file(config_dir, config_name))
    os.environ["HYDRA_FULL_ERROR"] = "1"  # or Hydra would print errors itself

    with stoppable(), plain_errors():
        with malformed_configs():
            meant = {override: as_meant(override) for override in flags.overrides}
            overrides = [meant[override] for override in flags.overrides]
            sweep = Sweep(config_name, overrides)
        hydra = sweep.config.hydra
        only_prints = flags.cfg or flags.info or flags.hydra_help or flags.shell_completion
        is_sweep = flags.multirun or hydra.mode == RunMode.MULTIRUN
        HydraConfig.instance().set_config(sweep.config)
        if stored:
            _log_left_out(stored, hydra)
        if not only_prints:
            check_launcher(hydra, is_sweep=is_sweep)
            if plan and sweep.is_search:
                raise SodlabError("A sweeper picks its jobs on the way. Leave out --plan.")
        if only_prints or sweep.is_search or not (is_sweep or plan):
            swept, is_search = sweep.swept, sweep.is_search

            def task(config: DictConfig) -> float | None:
                job = Job(launch=launch, origin=origin_of(config, swept, launched_at))
                try:
                    return _run_job(config, job, is_search=is_search)
                except JobFailedError:
                    if is_search:
                        raise  # for the sweeper, which may go on
                    sys.exit(1)  # or Hydra would add its own words to the cause

            if is_search and is_slurm(hydra):  # the sweeper submits, and jobs inherit these
                os.environ.update(srun_variables(hydra.launcher))
            sys.argv = [meant.get(argument, argument) for argument in sys.argv]
            try:
                with plain_slurm_errors(hydra):
                    hydra_main(None, PRIMARY_CONFIG, HYDRA_BEHAVIOUR)(task)()
            except JobFailedError:
                sys.exit(1)
            return
        if not is_sweep:  # refuses several values without -m, as the command itself would
            sweep.loader.load_configuration(config_name, overrides, RunMode.RUN)

        log(f"{'Planning' if plan else 'Launching'} {describe_job_count(len(sweep.jobs))}.")
        jobs = compose_jobs(sweep, launch, launched_at)
        if plan:
            from sodlab.launch.planning import plan_only

            plan_only(jobs, on_this_machine=not is_cluster(hydra), at_once=jobs_at_once(hydra))
        else:
            with recorded(jobs, launch), plain_slurm_errors(hydra):
                outcomes = _run_sweep(sweep, jobs)
                if not is_stopping():
                    print_summary(jobs, outcomes, time.time() - launched_at)


def _without_dashes(argument: str) -> str:
    """Turn `--key=value`, which a W&B sweep agent passes with Python's `None`, into an override."""
    flag, equals, value = argument.partition("=")
    if not (flag.startswith("--") and equals) or flag in get_args_parser()._option_string_actions:
        return argument
    return f"{flag[2:]}={'null' if value == 'None' else value}"


def _log_left_out(file: Path, hydra: DictConfig) -> None:
    """Say what a repeated run does not take from its stored config."""
    stored = upgraded(read_stored_config(file))
    has_logger = stored.get("logger") not in (None, read_choice("logger/none"))
    if has_logger and hydra.runtime.choices.logger == "none":
        log("A stored config chooses no logger. For one, add logger=wandb or the like.")
    for name in outgoing_callbacks(stored):
        log(f"The stored callbacks.{name} is left out, as it may write outside the run folder.")


def _run_sweep(sweep: Sweep, jobs: Sequence[LaunchedJob]) -> list[str]:
    """Launch the jobs that have something to do, and return how each job ended."""
    on_cluster = is_cluster(sweep.config.hydra)
    if any(job.settings for job in jobs):
        from sodlab.engine.plan import Planner  # which loads torch

        plan_jobs(jobs, Planner(checks_hardware=not on_cluster))
    log_refusals(jobs)
    log(f"{describe_job_count(len(jobs))}: {describe_states(job.state for job in jobs)}.")
    due = []
    for number, job in enumerate(jobs):
        # A cluster's node may have data that this machine lacks.
        is_tried = job.state != "refused" or job.may_yet_begin or on_cluster
        if is_tried and job.state != "finished":
            due.append(number)
            job.refusal = None
        record_job(job, number)

    outcomes = ["finished already" if job.state == "finished" else "refused" for job in jobs]
    for number, succeeded in zip(due, _launch(sweep, [jobs[n] for n in due]), strict=True):
        outcomes[number] = "finished" if succeeded else "failed"
    return outcomes


def _launch(sweep: Sweep, due: Sequence[LaunchedJob]) -> list[bool]:
    """Hand jobs to Hydra's launcher. Its sweeper would also hand over those with nothing to do."""
    if not due:
        return []
    config, on_slurm = sweep.config, is_slurm(sweep.config.hydra)
    arrays = arrays_of(config, due) if on_slurm else [(config, [*range(len(due))])]
    order = [position for _, positions in arrays for position in positions]
    jobs = [due[position].job for position in order]

    def task(job_config: DictConfig) -> float | None:
        return _run_job(job_config, jobs[HydraConfig.get().job.num])

    def launch(launcher: Launcher, positions: list[int]) -> dict[int, JobReturn]:
        overrides = [due[position].overrides for position in positions]
        returns = launcher.launch(overrides, initial_job_idx=order.index(positions[0]))
        return dict(zip(positions, returns, strict=True))

    HydraConfig.instance().set_config(config)
    callbacks, config_name = Callbacks(config), config.hydra.job.config_name
    context, launches = HydraContext(sweep.loader, callbacks), []
    for sized, positions in arrays:
        launcher = Plugins.instance().instantiate_launcher(
            hydra_context=context, task_function=task, config=sized
        )
        launches.append(partial(launch, launcher, positions))
    callbacks.on_multirun_start(config=config, config_name=config_name)
    returns = ChainMap(*submit_together(launches) if on_slurm else [launches[0]()])
    callbacks.on_multirun_end(config=config, config_name=config_name)
    return [_has_succeeded(returns[position]) for position in range(len(due))]


def _has_succeeded(returned: JobReturn) -> bool:
    # Reading `return_value` would print Hydra's own words after the job's.
    if isinstance(returned._return_value, JobFailedError):
        return False
    _ = returned.return_value  # which raises any other error of the job
    return True


def _run_job(config: DictConfig, job: Job, *, is_search: bool = False) -> float | None:
    """Finish one job and return its validation score. Hydra calls this, here or on a cluster."""
    outlast_stop_signals_in_pool()
    try:
        settings = settings_of(config)
        if is_search:
            check_search(HydraConfig.get().sweeper, settings)
        if settings.trainer.num_nodes > 1:
            check_nodes(HydraConfig.get(), is_sweep=is_search or bool(job.file))
            from sodlab.launch.nodes import train_on_nodes  # which loads torch

            run = train_on_nodes(settings, job)
        else:
            run = (not job.file and report_if_finished(settings, job)) or _train(settings, job)
        if run:
            return validation_score(RunFolder(run), settings.monitor, settings.checkpoint)
    except SodlabError as error:
        job.record_refusal(error)
        log(*lines_of(error, "Error: "))
    raise JobFailedError("The job did not finish. It has printed the cause.")


def _train(settings: Settings, job: Job) -> Path | None:
    """Give a job its GPUs and its worker, and return its run folder if it has succeeded."""
    hydra = HydraConfig.get()
    is_parallel = hydra.launcher._target_.endswith(".JoblibLauncher")
    number = {JOB_VARIABLE: str(hydra.job.num)} if is_parallel else {}
    shares_gpus = is_parallel and settings.trainer.accelerator != "cpu"
    claim = claimed_gpus(settings.trainer.devices, is_stopping)
    with ExitStack() as held:
        gpus = held.enter_context(claim) if shares_gpus else {}
        return None if is_stopping() else train_in_worker(settings, job, gpus | number)
