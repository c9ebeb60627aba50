"""Showing what a policy does."""

from itertools import islice
from pathlib import Path

import numpy as np

from sodlab.augment.samples import AugmentedSamples
from sodlab.config.identity import as_file_name
from sodlab.config.settings import Settings
from sodlab.console import show
from sodlab.data.layers.base import Layer
from sodlab.data.layers.values import LayerValues
from sodlab.engine.data import planned_datamodule
from sodlab.errors import SodlabError
from sodlab.preview.contact_sheet import Row, contact_sheet
from sodlab.preview.figure_files import check_figure_file, save_figure


def draw_preview(settings: Settings, out: Path | None, epoch: int, count: int) -> None:
    """Save a sheet of the first `count` samples of an epoch, with the composites on top."""
    name = str(settings.augment.get("name"))
    file = check_figure_file(
        out or settings.output_root / f"preview-{as_file_name(name)}.png", "preview"
    )
    datamodule = planned_datamodule(settings)
    samples = datamodule.train_samples
    check_epoch(samples, epoch)

    rows = []
    batches = samples.batches(epoch, settings.batch_size)
    served = ((batch, index) for batch in batches for index in range(len(batch.sample_keys)))
    for batch, index in islice(served, count):
        image, mask, key = batch.images[index], batch.masks[index], batch.sample_keys[index]
        arrays = LayerValues(samples.layers, batch.layers).arrays(index)
        layers = dict(_shown(name, samples.layers[name], own) for name, own in arrays.items())
        source = samples.source(key)
        row = Row(
            source.name, source.image(), image.permute(1, 2, 0).numpy(), mask[0].numpy(), layers
        )
        if composite := samples.composite(key):
            row = row._replace(background=composite.background, box=composite.box)
        rows.append(row)
    rows.sort(key=lambda row: row.box is None)

    values = [f"{name} {value:.3g}" for name, value in samples.scheduled_values(epoch).items()]
    title = ", ".join([f"{name} in epoch {epoch} (of 0 to {samples.epochs - 1})", *values])
    sheet = contact_sheet(rows, title, datamodule.training_set.has_masks)
    save_figure(sheet, file, "preview")
    show(f"Preview: {file}")


def _shown(name: str, layer: Layer, values: np.ndarray) -> tuple[str, np.ndarray]:
    caption = layer.caption(values)
    return f"{name}: {caption}" if caption else name, layer.shown(values)


def check_epoch(samples: AugmentedSamples, epoch: int) -> None:
    """Refuse an `--epoch` that the run does not have."""
    if epoch >= samples.epochs:
        raise SodlabError(
            f"--epoch is {epoch}, but the run has only the epochs 0 to {samples.epochs - 1}."
        )
