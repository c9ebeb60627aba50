"""Answering a single job that has nothing to do, without a worker."""

from contextlib import redirect_stderr, suppress
from io import StringIO
from pathlib import Path

from sodlab.config.identity import label
from sodlab.config.settings import Settings
from sodlab.console import log
from sodlab.runs.folder import RunFolder
from sodlab.studies.jobs import Job


def report_if_finished(settings: Settings, job: Job) -> Path | None:
    """Print the scores of a run that is finished and scored, and return its folder if it is.

    Whatever goes wrong here is left to the worker, which reports it.
    """
    plan = None
    with suppress(Exception), redirect_stderr(notes := StringIO()):
        study = settings.study_folder
        namesakes = map(RunFolder, study.glob(f"{label(settings)}-*/seed{settings.seed}"))
        # Planning loads torch, which a job that has work to do would then load a second time.
        if settings.fresh or all(run.record().status != "finished" for run in namesakes):
            return None
        from sodlab.engine.plan import Planner

        plan = Planner().plan(settings, job)
    if not (plan and plan.state == "finished"):
        return None

    from sodlab.engine.train import FINISHED_ALREADY

    log(*notes.getvalue().splitlines(), FINISHED_ALREADY)
    plan.run.print_results(plan.folder)
    return plan.folder.path
