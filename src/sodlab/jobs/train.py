"""One job of `sodlab train`: find the run's folder, and do what is left to do there."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sodlab.config.assembly import component, data_sets, stored_config
from sodlab.config.identity import identity_hash, label
from sodlab.config.settings import Settings
from sodlab.config.text import write_config
from sodlab.console import tell
from sodlab.data.sets import Inventory
from sodlab.errors import describe
from sodlab.jobs.fit import Fit
from sodlab.jobs.inventories import take_inventories
from sodlab.jobs.results import print_results, score_run, unscored, warn_if_code_changed
from sodlab.jobs.trained import checkpoint_at
from sodlab.runs.folder import RunFolder, RunRecord
from sodlab.runs.provenance import code_fingerprint, git_commit, package_versions
from sodlab.training import Tracker
from sodlab.training.hardware import choose_precision
from sodlab.training.tracker import TrackedRun


def train(settings: Settings) -> RunFolder:
    """Train, resume or skip the run, score it on the test sets that it lacks, and print all."""
    config = stored_config(settings)
    initial_weights = checkpoint_at(settings.init_from) if settings.init_from else None
    inventories = take_inventories(data_sets(settings))
    training_set = inventories["dataset"]
    test_sets = {name: inventories[f"test_sets.{name}"] for name in settings.test_sets}
    folder = RunFolder.of(
        settings.output_root / settings.study,
        label(settings),
        identity_hash(settings, training_set.fingerprint, initial_weights),
        settings.seed,
    )

    # Before the folder is made, so that a mistake leaves nothing behind.
    fit, module = Fit(settings, training_set), None
    if not _is_finished(folder):
        resumes = folder.checkpoint_file("last").exists()
        module = fit.prepare_module(initial_weights, resumes=resumes)

    with folder.locked():
        if folder.has_record():
            warn_if_code_changed(folder)
        if module is None or _is_finished(folder):
            tell("This run is finished already, and is not trained again.")
            if missing := unscored(folder, test_sets, settings.protocol):
                with _tracked(folder, settings, config) as tracker:
                    score_run(folder, missing, settings, tracker)
        else:
            write_config(folder.config_file, config)
            if not folder.checkpoint_file("last").exists():
                folder.write_record(_first_record(folder, fit, training_set))
            with _running(folder), _tracked(folder, settings, config) as tracker:
                fit.run(module, folder, config, tracker)
                score_run(folder, unscored(folder, test_sets, settings.protocol), settings, tracker)
        print_results(folder, test_sets)
    if not test_sets:
        tell("No test set was chosen. Score the run with: sodlab evaluate RUN test_sets=[NAME]")
    return folder


def _is_finished(folder: RunFolder) -> bool:
    return folder.has_record() and folder.record().status == "finished"


def _first_record(folder: RunFolder, fit: Fit, training_set: Inventory) -> RunRecord:
    return RunRecord(
        status="running",
        updates=0,
        total_updates=fit.total_updates,
        precision=choose_precision(fit.settings.trainer.precision, fit.device),
        tracker_id=folder.record().tracker_id if folder.has_record() else secrets.token_hex(6),
        data_fingerprint=training_set.fingerprint,
        code_fingerprint=code_fingerprint(),
        commit=git_commit(),
        versions=package_versions(),
    )


@contextmanager
def _running(folder: RunFolder) -> Iterator[None]:
    """Keep the run's status true, however the block ends."""
    folder.update_record(status="running", error=None)
    try:
        yield
    except (KeyboardInterrupt, SystemExit):
        folder.update_record(status="interrupted")
        tell("Interrupted. The same command resumes from the last whole epoch.")
        raise
    except Exception as error:
        folder.update_record(status="failed", error=f"{type(error).__name__}: {describe(error)}")
        raise
    folder.update_record(status="finished")


@contextmanager
def _tracked(folder: RunFolder, settings: Settings, config: dict[str, Any]) -> Iterator[Tracker]:
    tracker: Tracker = component(settings, "logger").build()
    run_id, variant = folder.record().tracker_id, folder.path.parent.name
    tracker.start(TrackedRun(run_id, settings.study, variant, settings.seed, config, folder.path))
    failed = True
    try:
        yield tracker
        failed = False
    finally:
        tracker.finish(failed=failed)
