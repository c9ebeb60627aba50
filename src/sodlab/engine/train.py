"""One job of `sodlab train`: find the run's folder, and do what is left to do there."""

import io
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stderr, suppress
from pathlib import Path
from typing import get_args

from sodlab.atomic import confined, given_folder
from sodlab.augment.no_op_steps import refuse_no_op_steps
from sodlab.config.assembly import component, data_sets, stored_config
from sodlab.config.identity import identity_hash
from sodlab.config.settings import Settings
from sodlab.config.text import write_config
from sodlab.config.user_code import user_code
from sodlab.console import log
from sodlab.data.checks.inventories import inspect_sets
from sodlab.data.sets import Inventory
from sodlab.engine.attempts import (
    adopt_code,
    changed_code,
    own_checkpoint,
    package_digests,
    reason_to_start_over,
    recover_record,
)
from sodlab.engine.filtering import JUDGE_VARIABLE, filter_composites
from sodlab.engine.fit import Fit
from sodlab.engine.inventories import RunData, check_cache_of
from sodlab.engine.overlap import describe_holdout
from sodlab.engine.placement import Placement, place_run, run_with_fewer_test_sets
from sodlab.engine.testing import RunResults, print_results
from sodlab.engine.trained import checkpoint_at
from sodlab.errors import SodlabError, describe
from sodlab.runs.folder import RunFolder
from sodlab.runs.provenance import RESULTS_VERSION, code_fingerprint, git_commit, package_versions
from sodlab.runs.record import Holdout, RunRecord, Which
from sodlab.training import Tracker
from sodlab.training.checkpoints import checkpoint_digest
from sodlab.training.hardware import choose_precision
from sodlab.training.loggers.tracker import TrackedRun, guarded

# Tells the processes that Lightning starts for further devices where the run lies.
_FOLDER_VARIABLE = "SODLAB_RUN_FOLDER"


def train(settings: Settings, launch: str | None = None) -> RunFolder:
    """Train, resume or skip the run, score it on the test sets that it lacks, and print all.

    Args:
        settings: The run's settings.
        launch: Names the command, so that a requeued job is not started over.
    """
    job = _Job(settings, launch)
    with given_folder(settings.output_root / settings.study), job.claimed() as folder:
        if folder.record().status == "finished":
            log("This run is finished already. To train it anew, add fresh=true.")
            job.test(folder)
        else:
            job.finish(folder)
        print_results(folder, job.data.test_sets)
    if not settings.test_sets:
        log("No test set was chosen. Score the run with: sodlab evaluate RUN 'test_sets=[NAME]'")
    return folder


def assist(settings: Settings) -> None:
    """Be a further process of a run on several devices. The first one does all the talking."""
    folder = RunFolder(Path(os.environ[_FOLDER_VARIABLE]))
    record = folder.record()
    with redirect_stderr(io.StringIO()), _failure_recorded(folder):
        config = stored_config(settings)
        sets = {"dataset": data_sets(settings)["dataset"]}
        training_set = inspect_sets(sets, check_cache_of(settings, read_only=True))["dataset"]
        is_same_data = training_set.fingerprint == record.data_fingerprint
        if changed_code(record, user_code(config)) or not is_same_data:
            raise SodlabError("The run's code or data changed as it started. Repeat the command.")
        initial_weights = checkpoint_at(settings.init_from) if settings.init_from else None
        fit = Fit(settings, training_set, record.holdout or Holdout())
        fit.run(folder, config, initial_weights, Tracker())


class _Job:
    """Building one checks the config and the data, and leaves no run folder behind."""

    def __init__(self, settings: Settings, launch: str | None) -> None:
        self.settings, self.launch, self.config = settings, launch, stored_config(settings)
        # At once, as the user's classes have just been imported, and the checks take a while.
        self._code = user_code(self.config)
        self._packages = package_digests(self._code)
        self._initial_weights = checkpoint_at(settings.init_from) if settings.init_from else None
        self._tracker: Tracker = component(settings, "logger").build()
        self.data = RunData(settings)
        self._fit = Fit(settings, self.data.training_set, self.data.holdout)
        fingerprint = self.data.training_set.fingerprint
        self._hash = identity_hash(settings, fingerprint, self._initial_weights)

    @contextmanager
    def claimed(self) -> Iterator[RunFolder]:
        """Yield the run's folder, locked and with a record. What cannot go on is archived."""
        settings, holdout = self.settings, self.data.holdout
        place = wanted = place_run(settings, self._hash, holdout)
        # A judge must not have seen what the run that it filters for has dropped.
        if holdout.dropped and not wanted.folder.has_record() and JUDGE_VARIABLE not in os.environ:
            place = run_with_fewer_test_sets(settings, self._hash) or wanted
        while True:
            folder = place.folder
            if not folder.path.exists():
                self._refuse_unfair_run()
            with folder.locked():
                if not folder.has_record():
                    recover_record(folder)
                if reason := reason_to_start_over(folder, settings, self._code, self.launch):
                    self._refuse_unfair_run()
                    log(f"Starting over, as {reason}. The earlier run is in {folder.archive()}.")
                    place = wanted
                    continue
                if folder.has_work():
                    adopt_code(folder, settings, self._code)
                else:
                    self._refuse_unfair_run()
                    write_config(folder.config_file, self.config)
                    folder.write_record(self._first_record(place))
                if place is not wanted:
                    log(
                        "This run began before it was given these test sets, so their photographs "
                        "are counted, not dropped. Add fresh=true to train without them."
                    )
                yield folder
                return

    def finish(self, folder: RunFolder) -> None:
        """Train what is left, and test."""
        settings, holdout = self.settings, folder.record().holdout or Holdout()
        fit = Fit(settings, self.data.training_set, holdout)
        confined(folder.checkpoint_file("last"))  # now, and not after an epoch
        for sentence in describe_holdout(holdout):
            log(sentence)
        write_config(folder.config_file, self.config)
        folder.update_record(
            status="running", error=None, devices=settings.trainer.devices, resumed_by=self.launch
        )
        with self._end_recorded(folder):
            filter_composites(fit.split, folder, self.launch)
        os.environ[_FOLDER_VARIABLE] = str(folder.path)
        with self._end_recorded(folder), self._tracked(folder) as tracker:
            fit.run(folder, self.config, self._initial_weights, tracker)
            saved = [which for which in get_args(Which) if folder.checkpoint_file(which).exists()]
            weights = {which: checkpoint_digest(own_checkpoint(folder, which)) for which in saved}
            folder.update_record(updates=fit.total_updates, weights=weights)
            self.test(folder, tracker)
            tracker.log_checkpoint(folder.checkpoint_file(settings.checkpoint))
        folder.update_record(status="finished")

    def test(self, folder: RunFolder, tracker: Tracker | None = None) -> None:
        """Score the sets that lack a result. Without a running `tracker`, one is started."""
        data, holdout = self.data, folder.record().holdout or Holdout()

        def trained_on(test_set: Inventory) -> int:
            return len(data.overlap.trained_on(test_set, holdout))

        # Again, since hours may have passed, and a result must name the bytes that it scored.
        data.inspect_test_sets_again()
        results = RunResults(folder, self.settings, trained_on)
        results.add_counts(data.test_sets)
        if missing := results.unscored(data.test_sets):
            with nullcontext(tracker) if tracker else self._tracked(folder) as running:
                results.score(missing, running)

    def _refuse_unfair_run(self) -> None:
        """Check what stops only a run that is about to begin."""
        settings = self.settings
        refuse_no_op_steps(self._fit.split.policy.steps, settings.image_size, settings.crop_size)
        self.data.overlap.refuse(settings, self.data.test_sets)

    def _first_record(self, place: Placement) -> RunRecord:
        earlier = place.folder.record() if place.folder.has_record() else None
        return RunRecord(
            status="running",
            updates=0,
            total_updates=self._fit.total_updates,
            precision=choose_precision(self.settings.trainer.precision, self._fit.device),
            identity=place.identity,
            seed=self.settings.seed,
            launch=self.launch,
            slurm_job=os.environ.get("SLURM_JOB_ID"),
            tracker_id=earlier.tracker_id if earlier else secrets.token_hex(6),
            data_fingerprint=self.data.training_set.fingerprint,
            holdout=place.holdout,
            results_version=RESULTS_VERSION,
            user_code=self._code,
            code_fingerprint=code_fingerprint(),
            trusted_code=self._packages,
            commit=git_commit(),
            versions=package_versions(),
        )

    @contextmanager
    def _end_recorded(self, folder: RunFolder) -> Iterator[None]:
        with _failure_recorded(folder):
            try:
                yield
            except (KeyboardInterrupt, SystemExit):
                folder.update_record(status="interrupted")
                same = "Without fresh=true, the same" if self.settings.fresh else "The same"
                log(f"Interrupted. {same} command resumes after update {folder.record().updates}.")
                raise

    @contextmanager
    def _tracked(self, folder: RunFolder) -> Iterator[Tracker]:
        path, settings = folder.path, self.settings
        run_id = folder.record().tracker_id
        run = TrackedRun(run_id, settings.study, path.parent.name, settings.seed, self.config, path)
        with guarded(self._tracker, run) as tracker:
            yield tracker


@contextmanager
def _failure_recorded(folder: RunFolder) -> Iterator[None]:
    attempt = folder.record().tracker_id
    try:
        yield
    except Exception as error:
        # A full disk or a lost folder fails this too. Of several processes, the first knows why.
        with suppress(OSError, SodlabError):
            if (record := folder.record()).tracker_id == attempt:
                cause = record.error or f"{type(error).__name__}: {describe(error)}"
                folder.update_record(status="failed", error=cause)
        raise
