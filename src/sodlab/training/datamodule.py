"""The DataModule: the split, the augmented samples and the loaders."""

import math
from collections.abc import Iterator, Sized
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal

import torch
from pytorch_lightning import LightningDataModule, Trainer
from torch import distributed
from torch.utils.data import DataLoader, DistributedSampler

from sodlab.augment import Policy
from sodlab.augment.composite.base import Compositor, TrainingSplit
from sodlab.augment.context import RunContext
from sodlab.augment.moving_layers import refuse_misalignment
from sodlab.augment.samples import AugmentedSamples
from sodlab.augment.working_size import (
    WorkingSize,
    log_large_photographs,
    resizes_first,
    working_side,
)
from sodlab.data.batches import (
    USUAL_HANDLING,
    RaggedBatch,
    ScoringBatch,
    TrainingBatch,
    images_per_prediction,
)
from sodlab.data.companion import without_companions
from sodlab.data.file_pairs import on_scale
from sodlab.data.loading import PairLoader, ValidationSamples
from sodlab.data.resizing import ImageSize
from sodlab.data.sample_cache import GIGABYTE, SampleCache
from sodlab.data.sampling import KeyedSampler
from sodlab.data.sets import Inventory
from sodlab.errors import SodlabError
from sodlab.runs.record import Holdout
from sodlab.training.hardware import choose_device
from sodlab.training.loader_workers import worker_options
from sodlab.training.split import split_samples


@dataclass(eq=False, repr=False)
class SaliencyDataModule(LightningDataModule):
    """Splits a set, augments the training split, and serves both.

    Training batches hold (N, 3, H, W) images and (N, 1, H, W) masks, both uint8. Building one
    reads no file: a policy's cache is prepared when its samples are first needed.

    Attributes:
        training_set: The whole set, from `SaliencySet.inspect`.
        policy: The augmentation. Validation is never augmented.
        image_size: The network's input, as a side or (H, W); `None` keeps each image's own size.
        batch_size: Samples per batch, over all ranks.
        epochs: The run's length, over which schedules are stretched; by default, the Trainer's.
        max_updates: Its length in updates, which takes precedence.
        accumulate_grad_batches: Batches per update.
        epoch_size: An epoch has as many samples as the `split`, or as the policy's whole `list`.
        crop_size: The size of a random crop of each resized sample.
        working_size: The shorter side to which large photographs are reduced before the policy
            works on them. `auto` follows from its steps, and `None` keeps their own size.
        group_by_size: Whether to fill batches with images of one size.
        val_fraction: The share of the set that is held out.
        val_set: Is validated on in place of that share, so that nothing is held out.
        train_fraction: The share of the training split that is used.
        overfit_batches: If not 0, both splits are the training split's first so many batches.
        holdout: Departures from that split, where the set has duplicates.
        seed: The key of the order and of every augmentation.
        workers: Loader processes per rank.
        accelerator: Where an inpainter's network runs, until there is a Trainer to say so.
        cache_root: Where composites and large photographs are cached.
        sample_cache_gb: The most that those photographs may take there.
        context: The run, for a policy that filters its composites. Without it, none is dropped.

    Example:
        >>> from sodlab.data import SyntheticSet
        >>> scenes, policy = SyntheticSet(count=10, seed=0).inspect("dataset"), Policy("none", [])
        >>> data = SaliencyDataModule(scenes, policy, image_size=32, batch_size=3, epochs=2)
        >>> next(iter(data.train_dataloader())).images.shape, data.total_updates
        (torch.Size([3, 3, 32, 32]), 6)
    """

    training_set: Inventory
    policy: Policy = field(default_factory=lambda: Policy("none", []))
    _: KW_ONLY
    image_size: ImageSize | None
    batch_size: int
    epochs: int | None = None
    max_updates: int | None = None
    accumulate_grad_batches: int = 1
    epoch_size: Literal["split", "list"] = "split"
    crop_size: ImageSize | None = None
    working_size: WorkingSize = "auto"
    group_by_size: bool = False
    val_fraction: float = 0.1
    val_set: Inventory | None = None
    train_fraction: float = 1.0
    overfit_batches: int = 0
    holdout: Holdout = field(default_factory=Holdout)
    seed: int = 0
    workers: int = 0
    accelerator: str = "auto"
    cache_root: Path = Path("outputs/cache")
    sample_cache_gb: float = 20
    context: RunContext | None = None

    def __post_init__(self) -> None:
        super().__init__()
        if not 0 < self.train_fraction <= 1:
            raise SodlabError(f"train_fraction must lie in (0, 1], but is {self.train_fraction}.")
        layers = self.training_set.layers.items()
        refuse_misalignment(self.policy, [name for name, own in layers if not own.is_independent])
        held_out = 0 if self.val_set else self.val_fraction
        self.train_split, self.val_split = split_samples(
            self.training_set, held_out, self.holdout, self.train_fraction
        )
        if self.val_set:
            dropped, scale = set(self.holdout.val_dropped), self.training_set.image_scale
            used = (sample for sample in self.val_set.samples if sample.name not in dropped)
            self.val_split = [on_scale(sample, scale) for sample in used]
        if not self.train_split:
            more = (
                "clips or groups, of which none is divided"
                if self.training_set.groups
                else "images"
            )
            raise SodlabError(
                f"val_fraction={self.val_fraction} leaves none of the {len(self.val_split)} "
                f"images to train on. Add {more}, or set val_fraction=0 checkpoint=last."
            )
        if count := self.overfit_batches * self.batch_size:
            self.train_split = self.val_split = self.train_split[:count]
        self._start = (0, 0)

    @cached_property
    def pair_loader(self) -> PairLoader:
        """What loads the originals. Its `working_side` changes pixels, and so enters the hash."""
        samples, policy = self.training_set.samples, self.policy
        side = working_side(self.working_size, policy, self.image_size, samples)
        cache = SampleCache(self.cache_root, self.sample_cache_gb * GIGABYTE)
        is_direct = resizes_first(policy, self.image_size, side)
        return PairLoader(self.image_size, is_direct, side, cache)

    @property
    def composite_sources(self) -> TrainingSplit:
        """All that the policy's composites may draw on."""
        load = replace(self.pair_loader, resizes_first=False)  # which would change proportions
        device = (
            partial(torch.device, self.trainer.strategy.root_device)
            if self.trainer
            else partial(choose_device, self.accelerator)
        )
        fingerprint = self.training_set.fingerprint
        return TrainingSplit(self.train_split, fingerprint, load, self.cache_root, device)

    def cache_entries(self) -> dict[Path, int]:
        """Return the bytes of each file that training and validation would keep in the cache."""
        entries = self.pair_loader.cache_entries(self.train_split)
        if self.policy.composites and self.policy.composites.loads_originals:
            entries |= self.composite_sources.load.cache_entries(self.train_split)
        validation = ValidationSamples(self.val_split, self.image_size, self.pair_loader.cache)
        return entries | validation.cache_entries()

    @cached_property
    def compositor(self) -> Compositor | None:
        """What makes the policy's composites. The first use builds any cache, or waits for it."""
        composites = self.policy.composites
        return composites.compositor(self.composite_sources) if composites else None

    @cached_property
    def train_samples(self) -> AugmentedSamples:
        """The training Dataset. The first use runs the policy's filter, which may train a judge."""
        side, sources = self.pair_loader.working_side, []
        log_large_photographs(self.working_size, side, self.policy, self.train_split)
        self.pair_loader.cache.warn_of_shortage(self.cache_entries())
        if self.policy.composites and self.compositor:
            sources = self.policy.composites.select(self.train_split, self.compositor, self.context)
        entries = self.policy.training_list(len(self.train_split), sources)
        samples = AugmentedSamples(
            self.train_split,
            entries,
            self.policy,
            self.compositor,
            self.image_size,
            self.crop_size,
            self.seed,
            epochs=math.ceil(self._total_updates(entries) / self._epoch_updates(entries)),
            epoch_size=self._epoch_size(entries),
            load=self.pair_loader,
            layers=without_companions(self.training_set.layers, self.holdout.dropped),
        )
        if self.group_by_size:
            samples.group_by_size(self.batch_size)
        return samples

    @property
    def total_updates(self) -> int:
        """The number of optimizer steps in the run. Asking builds `train_samples`."""
        return self._total_updates(self.train_samples)

    @property
    def planned_updates(self) -> int:
        """The number of optimizer steps if every image gives a composite. It needs no cache."""
        return self._total_updates(self._longest_list())

    @property
    def planned_epoch_updates(self) -> int:
        """An epoch's length, on the same terms."""
        return self._epoch_updates(self._longest_list())

    @property
    def smallest_batch(self) -> int:
        if self.group_by_size:
            return 1  # an image may be alone with its size
        return self.train_samples.epoch_size % self.batch_size or self.batch_size

    def setup(self, stage: str) -> None:
        """Prepare the training samples: the policy's cache, and whatever its hook decides."""
        if self.policy.composites and self.policy.composites.needs_context() and not self.context:
            raise SodlabError(
                f"The policy {self.policy.name} filters its composites by another run, which only "
                "`sodlab train` can provide. Choose a policy without a filter."
            )
        if stage != "fit":
            return
        if self.trainer and not (self.epochs or self.max_updates):
            self._take_length(self.trainer)
        _ = self.train_samples

    def resume_after(self, updates: int) -> None:
        """Have the loader skip the batches of the first `updates`, even within an epoch."""
        epoch, rest = divmod(updates, self._epoch_updates(self.train_samples))
        self._start = (epoch, rest * self.accumulate_grad_batches * self.batch_size)

    def train_dataloader(self) -> DataLoader[TrainingBatch]:
        rank, world_size = _rank_and_world_size()
        samples = self.train_samples
        count, grouping = self.batch_size // world_size, samples.grouping
        if self.trainer and self.trainer.ckpt_path:  # whose workers fetch before `set_epoch`
            self.resume_after(self.trainer.global_step)
        return DataLoader(
            samples,
            batch_size=count,
            sampler=_RankShare(
                KeyedSampler(
                    len(samples),
                    self.seed,
                    self._start,
                    rank,
                    world_size,
                    grouping,
                    samples.epoch_size,
                )
            ),
            collate_fn=partial(RaggedBatch.collate, full_count=count)
            if grouping
            else TrainingBatch.collate,
            **worker_options(self.workers, persistent=True),
            pin_memory=self.trainer is not None
            and self.trainer.strategy.root_device.type == "cuda",
            generator=torch.Generator(),  # or starting workers would draw from torch's own
        )

    def val_dataloader(self) -> DataLoader[ScoringBatch]:
        rank, world_size = _rank_and_world_size()
        # Each sample exactly once. DDP's own sampler would repeat some.
        own = self.val_split[rank::world_size]
        module = self.trainer.lightning_module if self.trainer else None
        handling = getattr(module, "input_handling", USUAL_HANDLING)
        layers = (self.val_set or self.training_set).layers
        scored = {name: layers[name] for name in getattr(module, "scored_layers", ())}
        handling = handling._replace(scored_layers=scored)
        return DataLoader(
            ValidationSamples(own, self.image_size, self.pair_loader.cache, handling=handling),
            batch_size=images_per_prediction(self.image_size, self.batch_size // world_size),
            sampler=_RankShare(range(len(own))),
            collate_fn=ScoringBatch.collate,
            **worker_options(self.workers, persistent=False),
            generator=torch.Generator(),
        )

    def on_after_batch_transfer(
        self, batch: TrainingBatch | RaggedBatch | ScoringBatch, dataloader_idx: int
    ) -> TrainingBatch | RaggedBatch | ScoringBatch:
        if isinstance(batch, ScoringBatch):
            return batch
        transform = self.train_samples.apply_batch_transforms
        if isinstance(batch, RaggedBatch):
            return batch._replace(parts=[transform(part) for part in batch.parts])
        return transform(batch)

    def _take_length(self, trainer: Trainer) -> None:
        self.accumulate_grad_batches = trainer.accumulate_grad_batches
        in_epochs = (trainer.max_epochs or 0) * self.planned_epoch_updates
        lengths = [length for length in (in_epochs, trainer.max_steps) if length > 0]
        if not lengths:
            raise SodlabError("Schedules need a length. Give the Trainer max_epochs or max_steps.")
        self.max_updates = min(lengths)

    def _longest_list(self) -> Sized:
        return self.policy.training_list(len(self.train_split), range(len(self.train_split)))

    def _epoch_size(self, entries: Sized) -> int:
        return len(entries if self.epoch_size == "list" else self.train_split)

    def _epoch_updates(self, entries: Sized) -> int:
        batches = math.ceil(self._epoch_size(entries) / self.batch_size)
        return math.ceil(batches / self.accumulate_grad_batches)

    def _total_updates(self, entries: Sized) -> int:
        return self.max_updates or self._epoch_updates(entries) * (self.epochs or 0)


class _RankShare(DistributedSampler[Any]):
    """A sampler that has this rank's share already. Lightning would divide any other kind again."""

    def __init__(self, sampler: KeyedSampler | range) -> None:
        self._sampler = sampler

    def set_epoch(self, epoch: int) -> None:
        if isinstance(self._sampler, KeyedSampler):
            self._sampler.set_epoch(epoch)

    def __len__(self) -> int:
        return len(self._sampler)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._sampler)


def _rank_and_world_size() -> tuple[int, int]:
    is_shared = distributed.is_available() and distributed.is_initialized()
    return (distributed.get_rank(), distributed.get_world_size()) if is_shared else (0, 1)
