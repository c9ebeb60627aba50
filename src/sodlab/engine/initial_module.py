"""Building the LightningModule that a fit starts from, and giving it a dry run."""

import math
from copy import deepcopy
from pathlib import Path

import torch
from timm.layers import convert_sync_batchnorm

from sodlab.config.assembly import build_module
from sodlab.config.settings import Settings
from sodlab.console import warn
from sodlab.data.batches import TrainingBatch
from sodlab.data.keys import Purpose, SampleKey, keyed_seed
from sodlab.engine.trained import load_weights
from sodlab.errors import SodlabError, first_line
from sodlab.models import BASNetBackbone
from sodlab.models.freezing import modes_kept
from sodlab.models.norms import allow_single_values
from sodlab.training import SaliencyModule
from sodlab.training.checkpoints import read_checkpoint
from sodlab.training.datamodule import SaliencyDataModule


def initial_module(
    settings: Settings,
    datamodule: SaliencyDataModule,
    initial_weights: Path | None,
    *,
    resumes: bool,
) -> SaliencyModule:
    """Build the module with its first weights, and refuse one that cannot be trained."""
    options = settings.trainer
    torch.manual_seed(keyed_seed(settings.seed, Purpose.WEIGHTS))
    module = build_module(
        settings,
        fetch_weights=not resumes and initial_weights is None,
        total_updates=datamodule.total_updates,
    )
    module.image_scale = datamodule.training_set.image_scale
    if initial_weights and not resumes:
        load_weights(module, read_checkpoint(initial_weights), initial_weights)
    elif not resumes and settings.backbone.get("freeze") and _has_new_stem(module):
        warn(
            "This backbone's stem is new, so backbone.freeze keeps it at random weights. "
            "Choose a plain backbone, such as backbone=resnet34, or set init_from."
        )
    if datamodule.smallest_batch <= options.devices:
        allow_single_values(module.network)
    # The smallest batch now, rather than a failure at the end of the first epoch.
    samples = datamodule.train_samples
    count = math.ceil(datamodule.smallest_batch / options.devices)
    batch = TrainingBatch.collate([samples[SampleKey(epoch=0, position=0)]] * min(count, 2))
    dry_run(deepcopy(module), samples.apply_batch_transforms(batch))
    if options.sync_batchnorm and options.devices > 1:
        # Lightning's conversion would drop the activations that timm fuses into its norms.
        with modes_kept(module.network):
            convert_sync_batchnorm(module.network)
    if options.compile:
        module.compile_training()
    return module


def _has_new_stem(module: SaliencyModule) -> bool:
    return any(isinstance(part, BASNetBackbone) and part.has_new_stem for part in module.modules())


def dry_run(module: SaliencyModule, batch: TrainingBatch) -> None:
    """Build the optimizer and take the loss of one batch, and refuse a module that fails."""
    module.configure_optimizers()
    try:
        with torch.no_grad():
            module.loss(module.supervised(module(batch.images)), batch.masks / 255)
    except (AssertionError, RuntimeError, ValueError) as error:
        count, _, height, width = batch.images.shape
        remedy = "Choose another image_size or backbone"
        if count == 1:
            remedy += ", or a batch_size that leaves no batch of one"
        raise SodlabError(
            f"This model and backbone cannot train on a batch of {count} images of "
            f"{width}×{height} ({first_line(error)}). {remedy}."
        ) from error
