"""Estimating the disk that planned runs will take."""

import io
from collections import Counter, defaultdict
from pathlib import Path

import torch
from pytorch_lightning.callbacks import WeightAveraging

from sodlab.config.assembly import build_module
from sodlab.config.callbacks import callback_components
from sodlab.config.settings import NETWORK_KEYS, Settings
from sodlab.data.batches import TrainingBatch
from sodlab.data.keys import SampleKey
from sodlab.data.layers.values import LayerValues
from sodlab.data.resizing import as_size
from sodlab.data.sample_cache import unwritten
from sodlab.engine.initial_module import dry_run
from sodlab.engine.plan import Plan
from sodlab.models.norms import allow_single_values
from sodlab.training.datamodule import SaliencyDataModule

_TYPICAL_NATIVE_SIDE = 320
# Measured on runs of the bundled experiments.
_CHECKPOINT_EXTRAS, _RUN_FILES, _PANEL, _RESULT, _RESULT_ROW = 6_000, 6_000, 70_000, 37_000, 450
_NETWORK_KEYS = {*NETWORK_KEYS, "loss", "optimizer", "image_size", "crop_size"}


class DiskEstimate:
    """Adds up what runs have yet to write. Each network gets one dry run, on the CPU.

    Attributes:
        needed: Bytes, by what they are for.
    """

    def __init__(self) -> None:
        self.needed: Counter[str] = Counter()
        self._checkpoints: dict[str, tuple[int, int]] = {}
        self._caches: set[Path] = set()
        self._photographs: dict[Path, dict[Path, int]] = defaultdict(dict)

    def add(self, plan: Plan) -> None:
        """Count a run, or raise the error with which its network would be refused."""
        if not plan.updates_left:
            return
        settings, data = plan.run.settings, plan.run.datamodule
        count = min(settings.batch_size // settings.trainer.world_size, 2)
        key = repr((settings.model_dump(include=_NETWORK_KEYS), count))
        if key not in self._checkpoints:
            self._checkpoints[key] = _checkpoint_sizes(settings, count, data)
        self._add_large_photographs(data)
        if composites := data.policy.composites:
            folder = composites.cache_folder(data.composite_sources)
            if folder and folder not in self._caches:
                self._caches.add(folder)
                self.needed["caches"] += composites.bytes_to_build(data.composite_sources)

        best, last = self._checkpoints[key]
        callbacks = callback_components(settings).values()
        last += best * any(issubclass(part.kind, WeightAveraging) for part in callbacks)
        if plan.reason or not plan.folder.checkpoint_file("last").exists():
            self.needed["checkpoints"] += last + best * bool(data.val_split)
        epochs = plan.updates_left / data.planned_epoch_updates
        results = sum(
            _PANEL + _RESULT + _RESULT_ROW * len(test_set.samples)
            for test_set in plan.run.data.test_sets.values()
        )
        panels = _PANEL * epochs * bool(data.val_split)
        self.needed["results and panels"] += round(_RUN_FILES + panels + results)

    def _add_large_photographs(self, data: SaliencyDataModule) -> None:
        entries, limit = self._photographs[data.cache_root], data.pair_loader.cache.limit
        before = min(sum(entries.values()), limit)
        entries |= unwritten(data.cache_entries())
        if added := round(min(sum(entries.values()), limit) - before):
            self.needed["caches"] += added


def _checkpoint_sizes(settings: Settings, count: int, data: SaliencyDataModule) -> tuple[int, int]:
    """Return the bytes of `best.ckpt` and of `last.ckpt`, after a dry run on `count` images."""
    module = build_module(settings, fetch_weights=False, trains=False, freezes=True)
    if count == 1:
        allow_single_values(module.network)
    size = as_size(settings.crop_size or settings.image_size or _TYPICAL_NATIVE_SIDE)
    images = torch.zeros(count, 3, *size, dtype=torch.uint8)
    kinds, key = data.training_set.layers, SampleKey(epoch=0, position=0)
    first = {name: kind.draw(data.train_split[0], name, key, 0) for name, kind in kinds.items()}
    layers = LayerValues.of(kinds, first)
    layers.resize(size)
    single = TrainingBatch(images[:1], images[:1, :1], [key], layers.tensors)
    dry_run(module, TrainingBatch.collate([single] * count))

    # An optimizer makes its state at its first step.
    optimizer = module.configure_optimizers()["optimizer"]
    for group in optimizer.param_groups:
        for parameter in group["params"]:
            parameter.grad = torch.zeros_like(parameter)
    optimizer.step(lambda: 0.0)
    weights = _saved_size(module.state_dict()) + _CHECKPOINT_EXTRAS
    return weights, weights + _saved_size(optimizer.state_dict()) + _CHECKPOINT_EXTRAS


def _saved_size(content: object) -> int:
    torch.save(content, buffer := io.BytesIO())
    return buffer.tell()
