"""A launch's jobs: composing each, and planning what it will find."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from sodlab.config.compose import Sweep, settings_of
from sodlab.config.hydra_errors import malformed_configs, plain_errors
from sodlab.config.settings import Settings
from sodlab.config.steps import UNSET, unparked_key
from sodlab.console import Progress
from sodlab.errors import SodlabError, first_line
from sodlab.runs.record import Origin
from sodlab.studies.arguments import INPAINTER
from sodlab.studies.jobs import Job

if TYPE_CHECKING:
    from sodlab.engine.plan import Plan, Planner


@dataclass
class LaunchedJob:
    """One job, as its launch knows it.

    Attributes:
        overrides: For Hydra.
        job: For its worker.
        settings: `None` if they are faulty.
        plan: What it will find, once that is known.
        refusal: Why it cannot begin.
        may_yet_begin: Whether that cause may be gone when its turn comes.
    """

    overrides: Sequence[str]
    job: Job
    settings: Settings | None = None
    plan: "Plan | None" = None
    refusal: SodlabError | None = None
    may_yet_begin: bool = False

    @property
    def study(self) -> Path | None:
        return self.settings.study_folder if self.settings else None

    @property
    def state(self) -> str:
        return "refused" if self.refusal or not self.plan else self.plan.state

    @property
    def swept_values(self) -> dict[str, str]:
        origin = self.job.origin
        return {key: origin.overrides[key] for key in origin.swept} if origin else {}

    @property
    def name(self) -> str:
        """Its swept values as overrides, such as `augment=hflip seed=0`."""
        return " ".join(f"{key}={value}" for key, value in self.swept_values.items()) or "The job"


def compose_jobs(sweep: Sweep, launch: str, launched_at: float) -> list[LaunchedJob]:
    """Compose every job. As in Hydra, an override that cannot be applied stops them all."""
    jobs = []
    with Progress("Composing", len(sweep.jobs)) as progress:
        for overrides in sweep.jobs:
            with plain_errors(), malformed_configs():
                config = sweep.loader.load_sweep_config(sweep.config, overrides)
            HydraConfig.instance().set_config(config)
            origin = origin_of(config, sweep.swept, launched_at)
            jobs.append(job := LaunchedJob(overrides, Job(launch=launch, origin=origin)))
            try:
                job.settings = settings_of(config)
            except SodlabError as error:
                job.refusal = error
            progress.advance()
    return jobs


def origin_of(config: DictConfig, swept: Iterable[str], launched_at: float) -> Origin:
    """Describe the job that Hydra is configured for, whose composed config is `config`."""
    hydra = HydraConfig.get()
    choices = {
        group: option
        for group, option in hydra.runtime.choices.items()
        if isinstance(option, str) and "/" not in group and "@" not in group
    }
    if not OmegaConf.select(config, INPAINTER, throw_on_resolution_failure=False):
        choices.pop("inpainter", None)
    overrides = {}
    for override in OmegaConf.to_container(hydra.overrides.task) or ():
        key, _, value = str(override).partition("=")
        is_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
        overrides[_plain(key)] = UNSET if key[0] == "~" else value[1:-1] if is_quoted else value
    keys = [*map(_plain, swept)]
    return Origin(choices=choices, overrides=overrides, swept=keys, launched_at=launched_at)


def plan_jobs(jobs: Sequence[LaunchedJob], planner: "Planner") -> None:
    """Give each job its plan or its refusal."""
    with Progress("Planning", len(jobs)) as progress:
        for job in jobs:
            try:
                job.plan = planner.plan(job.settings, job.job) if job.settings else None
            except SodlabError as error:
                # An earlier job of the sweep may yet train the weights that it starts from.
                job.may_yet_begin = bool(job.settings and job.settings.init_from)
                job.refusal = error
            except Exception as error:  # from the user's code, whose traceback the worker shows
                job.refusal = SodlabError(f"{type(error).__name__}: {first_line(error)}.")
                job.may_yet_begin = True
            progress.advance()


def _plain(key: str) -> str:
    return unparked_key(key.lstrip("+~"))
