"""A run before it has a folder: its settings, with its code and data checked."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import partial

import torch

from sodlab.augment.no_op_steps import refuse_no_op_steps
from sodlab.config.assembly import stored_config
from sodlab.config.identity import identity_hash
from sodlab.config.loggers import build_logger, check_logger
from sodlab.config.postprocess import Pipeline, build_pipeline
from sodlab.config.settings import Settings
from sodlab.config.staleness import package_digests
from sodlab.config.user_code import user_code
from sodlab.console import show, warn
from sodlab.data.sets import Inventory
from sodlab.engine.data import RunData, planned_datamodule
from sodlab.engine.layers import refuse_missing_layers
from sodlab.engine.placement import place_run
from sodlab.engine.results import RunResults, print_results
from sodlab.engine.trained import checkpoint_at
from sodlab.errors import SodlabError
from sodlab.runs.folder import RunFolder
from sodlab.runs.pruning import refuse_deleted
from sodlab.runs.record import Holdout
from sodlab.studies.jobs import Job
from sodlab.training import WandbLogger
from sodlab.training.hardware import check_devices, choose_device
from sodlab.training.loggers.base import LoggedRun
from sodlab.training.loggers.guard import GuardedLogger

DataSource = Callable[[Settings], RunData]


class Run:
    """What a job is to train. Building one refuses a bad config or set, and leaves no run folder.

    Args:
        settings: The run's settings.
        job: What its launch adds.
        data_of: Checks the sets, which the jobs of a plan share.

    Attributes:
        config: The settings as the run folder keeps them.
        code: The digest of each class of the user's.
        packages: The digest of each package that has such a class.
        initial_weights: The checkpoint that `init_from` leads to.
        pipeline: The post-processing that it is also tested with, if any.
        data: The checked sets.
        config_hash: The `identity_hash`.
        datamodule: That of a run that would begin now.
    """

    def __init__(self, settings: Settings, job: Job, data_of: DataSource = RunData) -> None:
        self.settings, self.job = settings, job
        self.config = stored_config(settings)
        # At once, as the user's classes have just been imported, and the checks take a while.
        self.code = user_code(self.config)
        self.packages = package_digests(self.code)
        self.initial_weights = checkpoint_at(settings.init_from) if settings.init_from else None
        check_logger(settings)
        self.pipeline = build_pipeline(settings.postprocess)
        self.data = data_of(settings)
        refuse_missing_layers(settings, self.data)

        self.datamodule = planned_datamodule(settings, self.data)
        if 0 < len(self.datamodule.val_split) < (devices := settings.trainer.world_size):
            raise SodlabError(
                f"{devices} devices cannot share {len(self.datamodule.val_split)} validation "
                f"images. {'Add some to val_set' if self.data.val_set else 'Raise val_fraction'}, "
                "or lower trainer.devices."
            )
        side = self.datamodule.pair_loader.working_side
        self.config_hash = self._hash_at(side)
        if side and settings.working_size == "auto":
            self._warn_of_run_at_own_size()

    def _hash_at(self, working_side: int | None) -> str:
        fingerprint, val_fingerprint = self.data.training_set.fingerprint, self.data.val_fingerprint
        return identity_hash(
            self.settings, fingerprint, self.initial_weights, val_fingerprint, working_side
        )

    def _warn_of_run_at_own_size(self) -> None:
        """Name the run that this command led to in sodlab 0.1, before another begins beside it."""
        reduced, own = (
            place_run(self.settings, config_hash, self.data.holdout).folder
            for config_hash in (self.config_hash, self._hash_at(None))
        )
        if own.has_record() and not reduced.has_record():
            warn(
                f"{own.path} has these settings, but large photographs at their own size. This is "
                "another run. To go on with that one, add working_size=null."
            )

    def checked_device(self) -> torch.device:
        """Return the device that it trains on, or refuse what this machine does not have."""
        options = self.settings.trainer
        device = choose_device(options.accelerator)
        check_devices(options.devices, options.sync_batchnorm, device, options.num_nodes)
        return device

    def refuse_unfair_start(self) -> None:
        """Refuse what stops only a new run: pruned first weights, no-op steps and overlap."""
        if self.initial_weights:
            refuse_deleted(self.initial_weights)
        refuse_no_op_steps(
            self.datamodule.policy.steps, self.settings.image_size, self.settings.crop_size
        )
        self.data.overlap.refuse(self.settings, self.data.test_sets, self.data.holdout)

    def results(
        self, folder: RunFolder, pipeline: Pipeline | None = None, *, verifies: bool = True
    ) -> RunResults:
        """Return the results of its tested checkpoint, plain or under a post-processing."""
        holdout = folder.record().holdout or Holdout()

        def trained_on(test_set: Inventory) -> int:
            return len(self.data.overlap.trained_on(test_set, self.settings, holdout))

        return RunResults(folder, self.settings, trained_on, pipeline=pipeline, verifies=verifies)

    def print_results(self, folder: RunFolder) -> None:
        """Print its results, with any post-processed ones, and where they are."""
        print_results(folder, self.data.test_sets)
        if self.pipeline and self.data.test_sets:
            show("")
            print_results(folder.postprocessed(self.pipeline.record), self.data.test_sets)

    @contextmanager
    def logger(self, folder: RunFolder) -> Iterator[GuardedLogger]:
        """Start the configured logger for the block. Its errors never cost the run."""
        record, job = folder.record(), self.job
        choices = origin.columns() if (origin := record.origin or job.origin) else {}
        run = LoggedRun(
            record.tracker_id,
            self.settings.study,
            folder.path.parent.name,
            self.settings.seed,
            deepcopy(self.config) | {"choices": choices},
            folder.path,
            record.wandb_id,
            is_only_run=not (job.is_prerequisite or (job.origin and job.origin.swept)),
        )
        build = partial(build_logger, self.settings, folder.path)
        with GuardedLogger(folder.path).started(build, run) as logger:
            if isinstance(logger, WandbLogger):
                folder.update_record(wandb_id=logger.version)
            yield logger
