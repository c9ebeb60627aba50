"""Lightning's Trainer, with the arguments that a run's settings and guarantees call for."""

import math
from typing import Any, cast

from pytorch_lightning import Callback, Trainer, profilers
from pytorch_lightning.callbacks import ProgressBar
from pytorch_lightning.plugins.environments import LightningEnvironment

from sodlab.config.assembly import stored_config
from sodlab.config.settings import Settings
from sodlab.console import log
from sodlab.errors import SodlabError
from sodlab.runs.folder import RunFolder
from sodlab.training.checkpoints import AtomicCheckpointIO
from sodlab.training.datamodule import SaliencyDataModule
from sodlab.training.hardware import choose_device
from sodlab.training.loggers.guard import GuardedLogger

_PROFILERS = {
    "simple": profilers.SimpleProfiler,
    "advanced": profilers.AdvancedProfiler,
    "pytorch": profilers.PyTorchProfiler,
}


def build_trainer(
    settings: Settings,
    folder: RunFolder,
    datamodule: SaliencyDataModule,
    callbacks: list[Callback],
    logger: GuardedLogger,
) -> Trainer:
    """Build the Trainer of a run, with all its callbacks."""
    options, arguments = settings.trainer, settings.trainer.passed_on()
    arguments["enable_progress_bar"] |= any(isinstance(bar, ProgressBar) for bar in callbacks)
    if not datamodule.val_split:
        arguments["limit_val_batches"] = 0
    batches = math.ceil(datamodule.train_samples.epoch_size / settings.batch_size)
    if (options.val_check_interval or 0) > batches:
        raise SodlabError(
            f"trainer.val_check_interval is {options.val_check_interval}, but an epoch has "
            f"{batches} batches. Lower it, or set trainer.check_val_every_n_epoch."
        )
    if options.world_size > 1:
        arguments["strategy"] = options.strategy.replace("auto", "ddp")
    if options.profiler:
        arguments["profiler"] = _PROFILERS[options.profiler](folder.path, "profile")
        log(f"The profile will be in {folder.path / 'fit-profile.txt'}.")
    return Trainer(
        **arguments,
        accelerator=choose_device(options.accelerator).type,
        precision=cast(Any, folder.record().precision),
        max_epochs=datamodule.train_samples.epochs,
        callbacks=callbacks,
        # Under Slurm, Lightning's own choice would requeue jobs and load other checkpoints.
        plugins=[AtomicCheckpointIO(folder, stored_config(settings)), LightningEnvironment()],
        default_root_dir=folder.path,
        use_distributed_sampler=False,  # the DataModule gives each rank its share
        logger=cast(Any, logger),
    )


def describe_hardware(trainer: Trainer, datamodule: SaliencyDataModule) -> str:
    """Return a text such as `4 × cuda over 2 nodes in bf16-mixed, with 7 loader workers each`."""
    kind, ranks, workers = trainer.strategy.root_device.type, trainer.world_size, datamodule.workers
    text = f"{ranks} × {kind}" if ranks > 1 else kind
    if trainer.num_nodes > 1:
        text += f" over {trainer.num_nodes} nodes"
    text += f" in {trainer.precision}"
    if workers or kind != "cpu":
        text += f", with {workers} loader worker{'s' * (workers != 1)}{' each' * (ranks > 1)}"
    return text
