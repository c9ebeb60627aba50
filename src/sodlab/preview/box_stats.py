"""Measuring the boxes of the sets, and of what a policy makes of the training set."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from sodlab.augment.samples import AugmentedSamples
from sodlab.config.identity import as_file_name
from sodlab.config.settings import Settings
from sodlab.console import Progress, show
from sodlab.data.boxes import bounding_box
from sodlab.data.keys import SampleKey
from sodlab.data.layers.partial_labels import VALID, require_whole_masks
from sodlab.data.sets import Sample
from sodlab.data.threads import map_in_threads
from sodlab.engine.data import RunData, planned_datamodule
from sodlab.errors import SodlabError
from sodlab.preview.box_biases import Boxes, bias_figure, print_biases
from sodlab.preview.figure_files import check_figure_file, save_figure
from sodlab.preview.samples import check_epoch


def plot_biases(settings: Settings, out: Path | None, epoch: int) -> None:
    """Print and plot the boxes of the training set before and after its policy, and the tests'."""
    name = as_file_name(str(settings.augment.get("name")))
    file = check_figure_file(out or settings.output_root / f"stats-{name}.png", "data stats")
    data = RunData(settings)
    tested = {f"test_sets.{name}": found for name, found in data.test_sets.items()}
    for key, found in {"dataset": data.training_set, **tested}.items():
        if not found.has_masks:
            raise SodlabError(f"{key} has no masks, whose boxes this plots. Choose another set.")
        remedy = f"Choose another set or, if its masks are boxes, add '~{key}.layers.{VALID}'."
        require_whole_masks(key, found, "measuring objects", remedy)
    after = _after_policy(
        planned_datamodule(settings, data).train_samples, epoch, settings.batch_size
    )
    sets = {"dataset": _of_set(data.training_set.samples), **after}
    sets |= {key: _of_set(found.samples) for key, found in tested.items()}
    print_biases(sets)
    save_figure(bias_figure(sets), file, "data stats")
    show(f"Plots: {file}")


def _after_policy(samples: AugmentedSamples, epoch: int, batch_size: int) -> dict[str, Boxes]:
    check_epoch(samples, epoch)
    policy, sets = samples.policy, {}
    if policy.steps or policy.composites:
        batches = samples.batches(epoch, batch_size)
        masks = (mask[0].numpy() for batch in batches for mask in batch.masks)
        sets[f"training split under {policy.name}"] = _measured(masks, samples.epoch_size)
    if policy.composites:
        keys = (SampleKey(epoch, position) for position in range(len(samples)))
        masks = (made.mask for made in map_in_threads(samples.composite, keys) if made)
        sets["its composites alone"] = _measured(masks, len(samples.originals))
    return sets


def _of_set(samples: Sequence[Sample]) -> Boxes:
    return _measured(map_in_threads(lambda sample: sample.mask(), samples), len(samples))


def _measured(masks: Iterable[np.ndarray], count: int) -> Boxes:
    rows, empty = [], 0
    with Progress("Measuring boxes", count) as progress:
        for mask in masks:
            if box := bounding_box(mask):
                x, y = box.left + box.width / 2, box.top + box.height / 2
                area = box.height * box.width / mask.size
                rows.append((x / mask.shape[1], y / mask.shape[0], area))
            else:
                empty += 1
            progress.advance()
    x_shares, y_shares, areas = np.reshape(rows, (-1, 3)).T
    return Boxes(x_shares, y_shares, areas, empty)
