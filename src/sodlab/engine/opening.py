"""Opening a run's folder, and keeping its `run.json` true while it trains."""

import os
import secrets
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from sodlab.atomic import confined, given_folder
from sodlab.config.settings import Settings
from sodlab.config.text import write_config
from sodlab.console import log
from sodlab.engine.attempts import adopt_code, reason_to_start_over, recover_record
from sodlab.engine.overlap import describe_holdout
from sodlab.engine.placement import Placement, place_run, run_with_fewer_test_sets
from sodlab.engine.run import Run
from sodlab.errors import SodlabError, describe
from sodlab.runs.folder import RunFolder
from sodlab.runs.provenance import RESULTS_VERSION, code_fingerprint, git_commit, package_versions
from sodlab.runs.record import Holdout, RunRecord
from sodlab.studies.jobs import Job
from sodlab.training.hardware import choose_precision


def locate(run: Run) -> tuple[Placement, Placement]:
    """Return where a run goes on if it can, and where it would begin. Nothing is written."""
    settings, holdout = run.settings, run.data.holdout
    wanted = place_run(settings, run.config_hash, holdout)
    # A prerequisite must not have seen what the run that needs it has dropped.
    if (
        (holdout.dropped or holdout.val_dropped)
        and not wanted.folder.has_record()
        and not run.job.is_prerequisite
    ):
        return run_with_fewer_test_sets(settings, run.config_hash) or wanted, wanted
    return wanted, wanted


@contextmanager
def open_run(settings: Settings, job: Job) -> Iterator[tuple[Run, RunFolder]]:
    """Check a run, and yield it with its folder. The sweep's record gets that, or the refusal."""
    with ExitStack() as held:
        try:
            run = Run(settings, job)
            folder = held.enter_context(_locked_folder(run))
        except Exception as error:
            job.record_refusal(error)
            raise
        job.record_run(folder)
        yield run, folder


@contextmanager
def _locked_folder(run: Run) -> Iterator[RunFolder]:
    """Yield the run's folder, locked and with a record. What cannot go on is archived first."""
    run.checked_device()
    with given_folder(run.settings.study_folder):
        place, wanted = locate(run)
        while True:
            if not place.folder.path.exists():
                run.refuse_unfair_start()
            with place.folder.locked():
                if _begin_or_continue(run, place):
                    if place is not wanted:
                        log(
                            "This run began before it was given these test sets, so their "
                            "photographs are counted, not dropped. Add fresh=true to train "
                            "without them."
                        )
                    yield place.folder
                    return
            place = wanted


@contextmanager
def recorded_attempt(run: Run, folder: RunFolder) -> Iterator[Holdout]:
    """Record the run as running, and then as finished, interrupted or failed. Yield its holdout."""
    holdout = folder.record().holdout or Holdout()
    confined(folder.checkpoint_file("last"))  # now, and not after an epoch
    for sentence in describe_holdout(holdout, run.settings):
        log(sentence)
    write_config(folder.config_file, run.config)
    devices = run.settings.trainer.world_size
    folder.update_record(status="running", error=None, devices=devices, resumed_by=run.job.launch)
    start = time.monotonic() - (folder.record().training_seconds or 0)
    with failure_recorded(folder):
        try:
            yield holdout
        except (KeyboardInterrupt, SystemExit):
            folder.update_record(status="interrupted")
            same = "Without fresh=true, the same" if run.settings.fresh else "The same"
            log(f"Interrupted. {same} command resumes after update {folder.record().updates}.")
            raise
    other = time.monotonic() - start - (folder.record().training_seconds or 0)
    folder.update_record(status="finished", other_seconds=other)


@contextmanager
def failure_recorded(folder: RunFolder) -> Iterator[None]:
    """Record an error of the block in `run.json`, and pass it on."""
    attempt = folder.record().tracker_id
    try:
        yield
    except Exception as error:
        # A full disk or a lost folder fails this too. Of several ranks, the first knows why.
        with suppress(OSError, SodlabError):
            if (record := folder.record()).tracker_id == attempt:
                cause = record.error or f"{type(error).__name__}: {describe(error)}"
                folder.update_record(status="failed", error=cause)
        raise


def _begin_or_continue(run: Run, place: Placement) -> bool:
    """Ready a locked folder for the run. Return `False` if it had to be archived instead."""
    folder = place.folder
    if not folder.has_record():
        recover_record(folder)
    if reason := reason_to_start_over(folder, run.settings, run.code, run.job.launch):
        run.refuse_unfair_start()
        log(f"Starting over, as {reason}. The earlier run is in {folder.archive()}.")
        return False
    if folder.has_work():
        adopt_code(folder, run.settings, run.code)
    else:
        run.refuse_unfair_start()
        write_config(folder.config_file, run.config)
        folder.write_record(_first_record(run, place))
    return True


def _first_record(run: Run, place: Placement) -> RunRecord:
    earlier = place.folder.record() if place.folder.has_record() else None
    return RunRecord(
        status="running",
        updates=0,
        total_updates=run.datamodule.planned_updates,
        precision=choose_precision(run.settings.trainer.precision, run.checked_device()),
        identity=place.identity,
        seed=run.settings.seed,
        launch=run.job.launch,
        origin=run.job.origin,
        started_at=time.time(),
        slurm_job=os.environ.get("SLURM_JOB_ID"),
        tracker_id=earlier.tracker_id if earlier else secrets.token_hex(6),
        data_fingerprint=run.data.training_set.fingerprint,
        val_fingerprint=run.data.val_fingerprint,
        holdout=place.holdout,
        working_size=run.datamodule.pair_loader.working_side,
        results_version=RESULTS_VERSION,
        user_code=run.code,
        code_fingerprint=code_fingerprint(),
        trusted_code=run.packages,
        commit=git_commit(),
        versions=package_versions(),
    )
