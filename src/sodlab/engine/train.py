"""The story of one run: open its folder, build the parts, `trainer.fit`, and test."""

import atexit
import os
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any, cast

from lightning_fabric.utilities.distributed import _destroy_dist_connection
from torch import distributed

from sodlab.config.assembly import build_datamodule
from sodlab.config.callbacks import build_callbacks
from sodlab.config.settings import Settings
from sodlab.console import log
from sodlab.data.keys import Purpose
from sodlab.engine.announcing import announce_fit
from sodlab.engine.attempts import record_end_of_training, updates_done
from sodlab.engine.initial_module import initial_module
from sodlab.engine.opening import open_run, recorded_attempt
from sodlab.engine.policy_context import PolicyContext
from sodlab.engine.run import Run
from sodlab.engine.trainer import build_trainer, describe_hardware
from sodlab.runs.folder import RunFolder
from sodlab.scoring.predictors import target_pictures
from sodlab.studies.jobs import Job
from sodlab.training.callbacks.control import (
    ExactTables,
    KeyedRandomness,
    StopAfter,
    StopOnDivergence,
    seed_generators,
)
from sodlab.training.callbacks.history import History, LogSchedules, LogValues
from sodlab.training.callbacks.plateau import StepOnPlateau
from sodlab.training.callbacks.progress import EpochProgress, ValidationPanel
from sodlab.training.callbacks.saving import KeepBest, KeepLast, StopWithoutFolder, ValidatedWeights
from sodlab.training.datamodule import SaliencyDataModule
from sodlab.training.hardware import tf32_for
from sodlab.training.loggers.guard import GuardedLogger
from sodlab.training.quiet import quiet_lightning

FINISHED_ALREADY = "This run is finished already. To train it anew, add fresh=true."
FOLDER_VARIABLE = "SODLAB_RUN_FOLDER"
"""Tells the further ranks, which Lightning starts with rank 0's command, where the run lies."""


def train(
    settings: Settings,
    job: Job | None = None,
    train_prerequisite: Callable[[Settings, Job], object] | None = None,
) -> RunFolder:
    """Train, resume or skip a run, score it on the test sets that it lacks, and print the scores.

    Args:
        settings: The run's settings.
        job: What its launch adds.
        train_prerequisite: Trains another run that the policy needs; by default, in this process.
    """
    job = job or Job()

    def train_other(other: Settings) -> None:
        (train_prerequisite or train)(other, job.prerequisite(other.augment["name"]))

    with open_run(settings, job) as (run, folder):
        if folder.record().status == "finished":
            log(FINISHED_ALREADY)
            test(run, folder, logger=None)
        else:
            with recorded_attempt(run, folder) as holdout:
                training_set, val_set = run.data.training_set, run.data.val_set
                context = PolicyContext(
                    settings, training_set, val_set, holdout, folder, train_other
                )
                datamodule = build_datamodule(
                    settings, training_set, holdout, context, val_set=val_set
                )
                datamodule.setup("fit")  # builds the policy's cache, and calls its hook
                folder.update_record(total_updates=datamodule.total_updates)
                with run.logger(folder) as logger:
                    fit(settings, folder, datamodule, logger, run.initial_weights)
                    record_end_of_training(folder, settings)
                    test(run, folder, logger)
                    logger.log_checkpoint(folder.checkpoint_file(settings.checkpoint))
        test_postprocessed(run, folder)  # last, as the run is finished whatever becomes of this
        run.print_results(folder)
    if not settings.test_sets:
        log("No test set was chosen. Score the run with: sodlab evaluate RUN 'test_sets=[NAME]'")
    return folder


def fit(
    settings: Settings,
    folder: RunFolder,
    datamodule: SaliencyDataModule,
    logger: GuardedLogger,
    initial_weights: Path | None,
) -> None:
    """Fit from the start or from `last.ckpt`. Every rank calls this, and rank 0 holds the lock."""
    options, total = settings.trainer, datamodule.total_updates
    if (done := updates_done(folder, settings.monitor)) >= total:
        return
    datamodule.resume_after(done)
    module = initial_module(settings, datamodule, initial_weights, resumes=done > 0)

    seed_generators(settings.seed, Purpose.CALLBACK)
    added = build_callbacks(settings, folder.path)
    targets = target_pictures(datamodule.val_set or datamodule.training_set)
    history, validated = History(folder.history_file), ValidatedWeights()
    # In this order: nothing is saved of an epoch that diverged, the panel shows the validated
    # weights, the history has all that is logged, and `last.ckpt` has everyone's state.
    callbacks = [
        StopWithoutFolder(folder),
        StopAfter(total),
        StopOnDivergence(),
        LogSchedules(datamodule.train_samples.scheduled_values),
        ValidationPanel(datamodule.val_split, settings.image_size, folder, targets),
        ExactTables(),
        *([KeyedRandomness(settings.seed, for_callbacks=True), *added] if added else []),
        KeyedRandomness(settings.seed),
        history,
        StepOnPlateau(history),
        EpochProgress(history, settings.monitor, total),
        validated,
        KeepBest(folder, settings.monitor, validated),
        LogValues(history),
        KeepLast(folder, options.checkpoint_minutes, validated),
    ]
    os.environ[FOLDER_VARIABLE] = str(folder.path)
    with quiet_lightning(), tf32_for(options.tf32):
        trainer = build_trainer(settings, folder, datamodule, callbacks, logger)
        log(
            f"{'Resuming' if done else 'Training'} on {describe_hardware(trainer, datamodule)}: "
            f"{datamodule.train_samples.epoch_size} samples an epoch, "
            f"{len(datamodule.val_split)} for validation, updates {done + 1} to {total}."
        )
        if options.num_nodes > 1 and trainer.is_global_zero:
            announce_fit(
                settings, folder, cast(Any, trainer.strategy).cluster_environment.main_port
            )
        last = folder.checkpoint_file("last") if done else None
        try:
            trainer.fit(module, datamodule, ckpt_path=last, weights_only=True)
        except Exception:
            # Closing NCCL waits for the other ranks, while they wait for this one's gradients.
            atexit.unregister(_destroy_dist_connection)
            raise
    if options.world_size > 1:
        distributed.destroy_process_group()  # rank 0 goes on alone


def test(run: Run, folder: RunFolder, logger: GuardedLogger | None) -> None:
    """Score the chosen checkpoint on the sets that lack a result. If need be, start a `logger`."""
    run.data.inspect_test_sets_again()  # hours may have passed, in training or behind the lock
    results = run.results(folder)
    results.add_counts(run.data.test_sets)
    if unscored := results.unscored(run.data.test_sets):
        with nullcontext(logger) if logger else run.logger(folder) as started:
            results.score(unscored, started)


def test_postprocessed(run: Run, folder: RunFolder) -> None:
    """Do the same under the job's `postprocess`, if it has any. No logger gets those scores."""
    if run.pipeline:
        results = run.results(folder, run.pipeline)
        results.add_counts(run.data.test_sets)
        results.score(results.unscored(run.data.test_sets))
