"""`sodlab train --plan`: what a launch would do, and what that would cost."""

from collections.abc import Iterator, Sequence

from sodlab.config.prerequisites import prerequisite_settings
from sodlab.engine.disk import DiskEstimate
from sodlab.engine.plan import Planner
from sodlab.errors import SodlabError
from sodlab.launch.jobs import LaunchedJob, plan_jobs
from sodlab.launch.report import describe_job_count, print_plan


def plan_only(jobs: Sequence[LaunchedJob], *, on_this_machine: bool, at_once: int) -> None:
    """Print the plan, and fail if a job would be refused. No run is begun or changed."""
    has_outputs = any(job.settings and job.settings.cache_folder.exists() for job in jobs)
    planner = Planner(checks_hardware=on_this_machine, read_only=not has_outputs)
    plan_jobs(jobs, planner)
    plan_jobs(further := list(_prerequisites(jobs)), planner)
    listed, folders = list(jobs), {job.plan.folder for job in jobs if job.plan}
    for job in further:
        if job.plan and job.plan.updates_left and job.plan.folder not in folders:
            listed.append(job)
            folders.add(job.plan.folder)

    disk = DiskEstimate()
    for job in listed:
        if job.plan and job.plan.folder in folders:
            try:
                disk.add(job.plan)
                folders.remove(job.plan.folder)
            except SodlabError as error:
                job.refusal = error
    print_plan(listed, disk.needed, at_once)
    if refused := sum(job.state == "refused" for job in listed):
        raise SodlabError(f"{describe_job_count(refused)} would be refused.")


def _prerequisites(jobs: Sequence[LaunchedJob]) -> Iterator[LaunchedJob]:
    """Yield the runs that the policies of the jobs which begin would train first."""
    for job in jobs:
        if job.plan and job.state in ("new", "stale"):
            composites = job.plan.run.datamodule.policy.composites
            for key in composites.prerequisites() if composites else ():
                settings = prerequisite_settings(job.plan.run.settings, key)
                yield LaunchedJob([], job.job.prerequisite(settings.augment["name"]), settings)
