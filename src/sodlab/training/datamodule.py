"""The DataModule."""

import os
import signal
import threading
from collections.abc import Sequence
from functools import partial
from typing import Protocol, cast

import torch
from pytorch_lightning import LightningDataModule
from torch import distributed
from torch.utils.data import DataLoader, Dataset

from sodlab.data.batches import (
    RaggedBatch,
    ScoringBatch,
    ScoringSamples,
    TrainingBatch,
    images_per_prediction,
)
from sodlab.data.keys import SampleKey
from sodlab.data.sampling import KeyedSampler, SizeGrouping
from sodlab.data.sets import Sample
from sodlab.waiting import wait_until_orphaned


class TrainingSamples(Protocol):
    """Augmented samples, by the sampler's key."""

    grouping: SizeGrouping | None
    epoch_size: int

    def __len__(self) -> int: ...

    def __getitem__(self, key: SampleKey) -> TrainingBatch:
        """Return a batch of one. Loader workers call this."""

    def apply_batch_transforms(self, batch: TrainingBatch) -> TrainingBatch:
        """Apply what works on a whole batch, on its device."""


class SaliencyDataModule(LightningDataModule):
    """Serves training and validation samples.

    Args:
        augmented: What is trained on.
        validation: What is held out, and never augmented.
        image_size: The side of the network's square input; `None` keeps each image's own size.
        batch_size: Samples per batch, over all processes.
        seed: The key of the order.
        workers: Loader processes.
    """

    def __init__(
        self,
        augmented: TrainingSamples,
        validation: Sequence[Sample],
        *,
        image_size: int | None,
        batch_size: int,
        seed: int,
        workers: int,
    ) -> None:
        super().__init__()
        self.augmented, self.validation = augmented, validation
        self.image_size, self.batch_size = image_size, batch_size
        self.seed, self.workers = seed, workers
        self._start = (0, 0)

    @property
    def smallest_batch(self) -> int:
        if self.augmented.grouping:
            return 1  # an image may be alone with its size
        return self.augmented.epoch_size % self.batch_size or self.batch_size

    def resume_at(self, epoch: int, batches_done: int) -> None:
        """Begin within an epoch."""
        self._start = (epoch, batches_done * self.batch_size)

    def train_dataloader(self) -> DataLoader[TrainingBatch]:
        rank, world_size = _rank_and_world_size()
        samples = self.augmented
        count, grouping = self.batch_size // world_size, samples.grouping
        return DataLoader(
            cast(Dataset[TrainingBatch], samples),
            batch_size=count,
            sampler=KeyedSampler(
                len(samples), self.seed, self._start, rank, world_size, grouping, samples.epoch_size
            ),
            collate_fn=partial(RaggedBatch.collate, full_count=count)
            if grouping
            else TrainingBatch.collate,
            num_workers=self.workers,
            worker_init_fn=_outlast_sigterm,
            persistent_workers=self.workers > 0,
            pin_memory=self.trainer is not None
            and self.trainer.strategy.root_device.type == "cuda",
            generator=torch.Generator(),  # or starting workers would draw from torch's own
        )

    def val_dataloader(self) -> DataLoader[ScoringBatch]:
        rank, world_size = _rank_and_world_size()
        # Each sample exactly once. DDP's own sampler would repeat some.
        own = self.validation[rank::world_size]
        return DataLoader(
            ScoringSamples(own, self.image_size),
            batch_size=images_per_prediction(self.image_size, self.batch_size // world_size),
            sampler=range(len(own)),
            collate_fn=ScoringBatch.collate,
            num_workers=self.workers,
            worker_init_fn=_outlast_sigterm,
            generator=torch.Generator(),
        )

    def on_after_batch_transfer(
        self, batch: TrainingBatch | RaggedBatch | ScoringBatch, dataloader_idx: int
    ) -> TrainingBatch | RaggedBatch | ScoringBatch:
        transform = self.augmented.apply_batch_transforms
        if isinstance(batch, RaggedBatch):
            return batch._replace(parts=[transform(part) for part in batch.parts])
        return transform(batch) if isinstance(batch, TrainingBatch) else batch


def _rank_and_world_size() -> tuple[int, int]:
    """Return this process's rank, and the number of processes."""
    is_shared = distributed.is_available() and distributed.is_initialized()
    return (distributed.get_rank(), distributed.get_world_size()) if is_shared else (0, 1)


def _outlast_sigterm(worker: int) -> None:
    """Schedulers signal every process, and training needs its loader until it has saved."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    threading.Thread(target=_exit_when_orphaned, args=[os.getppid()], daemon=True).start()


def _exit_when_orphaned(parent: int) -> None:
    """Left to torch, a worker would wait for ever to hand over what it has loaded."""
    wait_until_orphaned(parent)
    os._exit(1)
