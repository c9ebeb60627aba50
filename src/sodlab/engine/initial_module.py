"""Building the LightningModule that a fit starts from, and giving it a dry run."""

import json
import math
from copy import deepcopy
from pathlib import Path

import torch
from timm.layers import convert_sync_batchnorm

from sodlab.config.assembly import build_module
from sodlab.config.settings import Settings, checked_settings
from sodlab.console import warn
from sodlab.data.batches import TrainingBatch
from sodlab.data.keys import Purpose, SampleKey, keyed_seed
from sodlab.engine.trained import load_weights
from sodlab.engine.validity import check_validity_is_heeded
from sodlab.errors import SodlabError, first_line
from sodlab.models import Backbone, BASNetBackbone
from sodlab.models.norms import allow_single_values
from sodlab.models.stages import modes_kept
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
        _start_from(initial_weights, module, settings)
    elif not resumes and settings.backbone.get("freeze") and _has_new_stem(module):
        warn(
            "This backbone's stem is new, so backbone.freeze keeps it at random weights. "
            "Choose a plain backbone, such as backbone=resnet34, or set init_from."
        )
    if settings.vit_pyramid and (trunk := _trunk_without_pyramid(module)):
        warn(
            f"{trunk} gets no pyramid, as the config does not name it. Pass it to your class as "
            "`name`, or set vit_pyramid=false to do without."
        )
    if datamodule.smallest_batch <= options.world_size:
        allow_single_values(module.network)
    # The smallest batch now, rather than a failure at the end of the first epoch.
    samples = datamodule.train_samples
    count = math.ceil(datamodule.smallest_batch / options.world_size)
    batch = TrainingBatch.collate([samples[SampleKey(epoch=0, position=0)]] * min(count, 2))
    dry_run(deepcopy(module), samples.apply_batch_transforms(batch))
    if options.sync_batchnorm and options.world_size > 1:
        # Lightning's conversion would drop the activations that timm fuses into its norms.
        with modes_kept(module.network):
            convert_sync_batchnorm(module.network)
    if options.compile:
        module.compile_training()
    return module


def _start_from(file: Path, module: SaliencyModule, settings: Settings) -> None:
    """Load `init_from`, or name the setting by which the same model has other layers there."""
    checkpoint = read_checkpoint(file)
    try:
        load_weights(module, checkpoint, file)
    except SodlabError:
        stored = checked_settings(checkpoint.get("config"))
        if _layers_of(stored) != _layers_of(settings):
            raise
        if stored.has_pyramid_on_vit != settings.has_pyramid_on_vit:
            remedy = f"vit_pyramid={str(stored.vit_pyramid).lower()}"
        elif stored.image_size != settings.image_size:
            remedy = f"image_size={json.dumps(stored.image_size, separators=(',', ':'))}"
        else:
            raise
        raise SodlabError(
            f"The weights in {file} fit this backbone only as it was built there. Set {remedy}."
        ) from None


def _layers_of(settings: Settings) -> list[object]:
    architecture = str(settings.backbone.get("name")).partition(".")[0]
    return [settings.model, architecture, settings.backbone.get("detail", True)]


def _trunk_without_pyramid(module: SaliencyModule) -> str | None:
    backbones = (part for part in module.network.modules() if isinstance(part, Backbone))
    return next((b.architecture for b in backbones if b.is_single_stride and not b.pyramid), None)


def _has_new_stem(module: SaliencyModule) -> bool:
    return any(isinstance(part, BASNetBackbone) and part.has_new_stem for part in module.modules())


def dry_run(module: SaliencyModule, batch: TrainingBatch) -> None:
    """Build the optimizer and take the loss of one batch, and refuse a module that fails."""
    module.configure_optimizers()
    try:
        with torch.no_grad():
            module.compute_loss(module.with_input_layers(batch))
        check_validity_is_heeded(module, batch)
    except (AssertionError, RuntimeError, ValueError) as error:
        count, _, height, width = batch.images.shape
        remedy = "Choose another image_size or backbone"
        if count == 1:
            remedy += ", or a batch_size that leaves no batch of one"
        raise SodlabError(
            f"This model and backbone cannot train on a batch of {count} images of "
            f"{width}×{height} ({first_line(error)}). {remedy}."
        ) from error
