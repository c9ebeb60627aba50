"""Setting up Lightning for a run, and fitting from the start or from the last checkpoint."""

import logging
import math
import warnings
from copy import deepcopy
from pathlib import Path
from typing import Any, cast

import torch
from pytorch_lightning import Trainer
from pytorch_lightning.plugins.environments import LightningEnvironment
from timm.layers import convert_sync_batchnorm
from torch import distributed

from sodlab.config.assembly import build_module
from sodlab.config.settings import Precision, Settings
from sodlab.console import log
from sodlab.data.batches import TrainingBatch
from sodlab.data.keys import Purpose, SampleKey, keyed_seed
from sodlab.data.sets import Inventory
from sodlab.engine.attempts import checkpoint_to_resume
from sodlab.engine.filtering import dropped_in
from sodlab.engine.trained import load_weights
from sodlab.engine.training_split import TrainingSplit
from sodlab.errors import SodlabError, first_line
from sodlab.models.norms import allow_single_values
from sodlab.runs.folder import RunFolder
from sodlab.runs.record import Holdout
from sodlab.training import SaliencyModule, Tracker
from sodlab.training.callbacks.control import KeyedBatches, StopAfter, StopOnDivergence
from sodlab.training.callbacks.history import EpochProgress, History, LogSchedules, ValidationPanel
from sodlab.training.callbacks.saving import KeepBest, KeepLast, StopWithoutFolder
from sodlab.training.checkpoints import AtomicCheckpointIO, read_checkpoint
from sodlab.training.datamodule import SaliencyDataModule
from sodlab.training.hardware import check_devices, choose_device, choose_workers

# Advice from Lightning that does not apply: sodlab has chosen these things on purpose.
_IDLE_WARNINGS = (
    ".*does not have many workers",
    ".*Consider setting `persistent_workers",
    ".*GPU available but not used",
    r".*module\(s\) in eval mode at the start of training",
    ".*LeafSpec",
    ".*resuming from a checkpoint that ended before the epoch ended",
    ".*It is recommended to use `self.log",
    "The `srun` command is available",
)


class Fit:
    """The training of one run."""

    def __init__(self, settings: Settings, training_set: Inventory, holdout: Holdout) -> None:
        self.settings = settings
        self.device = choose_device(settings.trainer.accelerator)
        devices = settings.trainer.devices
        check_devices(devices, self.device)
        self.split = TrainingSplit(settings, training_set, holdout)
        if 0 < len(self.split.validation) < devices:
            raise SodlabError(
                f"{devices} devices cannot share {len(self.split.validation)} validation images. "
                "Raise val_fraction, or lower trainer.devices."
            )
        self._syncs_norms = settings.trainer.sync_batchnorm and devices > 1
        if self._syncs_norms and self.device.type != "cuda":
            raise SodlabError("trainer.sync_batchnorm=true needs GPUs. Set it to false.")
        self._image_scale = training_set.image_scale
        # Until `run` has learnt which images give a composite.
        self.total_updates = self.split.total_updates(self.split.longest_epoch())

    def run(
        self,
        folder: RunFolder,
        config: dict[str, Any],
        initial_weights: Path | None,
        tracker: Tracker,
    ) -> None:
        """Train what is left, in a folder that the caller has locked."""
        self._load_data(folder)
        last = folder.checkpoint_file("last")
        done = (
            checkpoint_to_resume(folder, self.settings.monitor)["global_step"]
            if last.exists()
            else 0
        )
        if done >= self.total_updates:
            return
        module = self._first_module(initial_weights, resumes=done > 0)
        epoch, updates = divmod(done, self._updates_per_epoch)
        self.data.resume_at(epoch, updates * self.settings.trainer.accumulate_grad_batches)

        precision = cast(Precision, folder.record().precision)
        devices = self.settings.trainer.devices
        hardware = f"{devices} × {self.device.type}" if devices > 1 else self.device.type
        log(
            f"{'Resuming' if done else 'Training'} on {hardware} in {precision}: "
            f"{self._samples.epoch_size} samples an epoch, {len(self.data.validation)} for "
            f"validation, updates {done + 1} to {self.total_updates}."
        )
        for name in ("pytorch_lightning", "lightning_fabric"):
            logging.getLogger(name).setLevel(logging.WARNING)
        with warnings.catch_warnings():
            for message in _IDLE_WARNINGS:
                warnings.filterwarnings("ignore", message)
            trainer = self._trainer(folder, config, tracker, precision)
            trainer.fit(module, self.data, ckpt_path=last if done else None, weights_only=True)
        if devices > 1:
            distributed.destroy_process_group()  # the first process goes on alone

    def _load_data(self, folder: RunFolder) -> None:
        """Prepare the policy's composites, which may decide how long an epoch is."""
        settings, split = self.settings, self.split
        self._samples = split.augmented(dropped_in(folder) if split.filter else ())
        self.data = SaliencyDataModule(
            self._samples,
            split.validation,
            image_size=settings.image_size,
            batch_size=settings.batch_size,
            seed=settings.seed,
            workers=choose_workers(settings.workers, self.device, settings.trainer.devices),
        )
        self._updates_per_epoch = split.epoch_updates(self._samples.epoch_size)
        self.total_updates = split.total_updates(self._samples.epoch_size)
        if folder.record().total_updates != self.total_updates:
            folder.update_record(total_updates=self.total_updates)

    def _first_module(self, initial_weights: Path | None, *, resumes: bool) -> SaliencyModule:
        """Build the module with its first weights, and refuse one that cannot be trained."""
        torch.manual_seed(keyed_seed(self.settings.seed, Purpose.WEIGHTS))
        module = build_module(
            self.settings,
            fetch_weights=not resumes and initial_weights is None,
            total_updates=self.total_updates,
        )
        module.image_scale = self._image_scale
        if initial_weights and not resumes:
            load_weights(module, read_checkpoint(initial_weights), initial_weights)
        if self.data.smallest_batch <= self.settings.trainer.devices:
            allow_single_values(module.network)
        self._dry_run(deepcopy(module))
        if self._syncs_norms:
            # Lightning's conversion would drop the activations that timm fuses into its norms.
            convert_sync_batchnorm(module.network)
        if self.settings.trainer.compile:
            module.compile_training()
        return module

    def _trainer(
        self, folder: RunFolder, config: dict[str, Any], tracker: Tracker, precision: Precision
    ) -> Trainer:
        settings, history = self.settings, History(folder.history_file, tracker)
        return Trainer(
            accelerator=self.device.type,
            devices=settings.trainer.devices,
            strategy="ddp" if settings.trainer.devices > 1 else "auto",
            precision=precision,
            max_epochs=self._samples.epochs,
            accumulate_grad_batches=settings.trainer.accumulate_grad_batches,
            gradient_clip_val=settings.trainer.gradient_clip_val,
            log_every_n_steps=settings.trainer.log_every_n_steps,
            limit_val_batches=None if self.data.validation else 0,
            num_sanity_val_steps=0,
            # In this order: nothing is saved of an epoch that diverged, and once `last.ckpt` has
            # passed an epoch, that epoch never comes again.
            callbacks=[
                StopWithoutFolder(folder),
                KeyedBatches(settings.seed),
                StopAfter(self.total_updates),
                StopOnDivergence(),
                LogSchedules(self._samples.scheduled_values),
                ValidationPanel(self.data.validation, settings.image_size, folder, tracker),
                history,
                EpochProgress(history, settings.monitor, self.total_updates),
                KeepBest(folder, settings.monitor),
                KeepLast(folder, settings.trainer.checkpoint_minutes),
            ],
            # Under Slurm, Lightning's own choice would requeue jobs and load other checkpoints.
            plugins=[AtomicCheckpointIO(folder, config), LightningEnvironment()],
            default_root_dir=folder.path,
            use_distributed_sampler=False,
            logger=False,
            enable_checkpointing=False,
            enable_model_summary=False,
            enable_progress_bar=False,
        )

    def _dry_run(self, module: SaliencyModule) -> None:
        """Run the smallest batch now, rather than fail at the end of the first epoch."""
        module.configure_optimizers()
        count = min(math.ceil(self.data.smallest_batch / self.settings.trainer.devices), 2)
        first = self._samples[SampleKey(epoch=0, position=0)]
        batch = self._samples.apply_batch_transforms(TrainingBatch.collate([first] * count))
        try:
            with torch.no_grad():
                module.loss(module.supervised(module(batch.images)), batch.masks / 255)
        except (AssertionError, RuntimeError, ValueError) as error:
            height, width = batch.images.shape[2:]
            remedy = "Choose another image_size or backbone"
            if count == 1:
                remedy += ", or a batch_size that leaves no batch of one"
            raise SodlabError(
                f"This model and backbone cannot train on a batch of {count} images of "
                f"{width}×{height} ({first_line(error)}). {remedy}."
            ) from error
