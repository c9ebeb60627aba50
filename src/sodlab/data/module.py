"""The DataModule."""

import math
from collections.abc import Sequence

import torch
from pytorch_lightning import LightningDataModule
from torch import distributed
from torch.utils.data import DataLoader

from sodlab.augment import Policy
from sodlab.data.batches import ScoringBatch, ScoringSamples, TrainingBatch, TrainingSamples
from sodlab.data.keys import KeyedSampler, hold_out
from sodlab.data.sets import Sample
from sodlab.errors import SodlabError


class SaliencyDataModule(LightningDataModule):
    """Serves a training set, less its validation split.

    Args:
        samples: The whole training set.
        policy: The augmentation, which validation samples do not get.
        val_fraction: The share that is held out.
        image_size: The side of the network's square input; `None` keeps each image's own size.
        crop_size: The side of a random crop of each resized training sample.
        batch_size: Samples per batch.
        seed: The key of the order and of the augmentation.
        workers: Loader processes.
    """

    def __init__(
        self,
        samples: Sequence[Sample],
        policy: Policy,
        *,
        val_fraction: float,
        image_size: int | None,
        crop_size: int | None = None,
        batch_size: int,
        seed: int,
        workers: int,
    ) -> None:
        super().__init__()
        self.training, self.validation = hold_out(samples, val_fraction)
        if not self.training:
            raise SodlabError(
                f"val_fraction={val_fraction} leaves none of the {len(samples)} images to train "
                "on. Add images, or set val_fraction=0 checkpoint=last."
            )
        self.augmented = TrainingSamples(self.training, policy, image_size, crop_size, seed)
        self.image_size, self.batch_size = image_size, batch_size
        self.seed, self.workers = seed, workers

    @property
    def batches_per_epoch(self) -> int:
        return math.ceil(len(self.training) / self.batch_size)

    @property
    def smallest_batch(self) -> int:
        return len(self.training) % self.batch_size or self.batch_size

    def train_dataloader(self) -> DataLoader[TrainingBatch]:
        # On resume Lightning prefetches before it calls set_epoch, so start at the right epoch.
        epoch = self.trainer.fit_loop.epoch_progress.current.processed if self.trainer else 0
        return DataLoader(
            self.augmented,
            batch_size=self.batch_size,
            sampler=KeyedSampler(len(self.training), self.seed, epoch),
            num_workers=self.workers,
            persistent_workers=self.workers > 0,
            pin_memory=self.trainer is not None
            and self.trainer.strategy.root_device.type == "cuda",
            generator=torch.Generator(),  # or starting workers would draw from torch's own
        )

    def val_dataloader(self) -> DataLoader[ScoringBatch]:
        return scoring_loader(self.validation, self.image_size, self.batch_size, self.workers)


def scoring_loader(
    samples: Sequence[Sample], image_size: int | None, batch_size: int, workers: int
) -> DataLoader[ScoringBatch]:
    """Serve each sample exactly once across all processes. DDP's own sampler would repeat some."""
    shared = distributed.is_available() and distributed.is_initialized()
    rank, processes = (distributed.get_rank(), distributed.get_world_size()) if shared else (0, 1)
    return DataLoader(
        ScoringSamples(samples, image_size),
        batch_size=batch_size,
        sampler=range(rank, len(samples), processes),
        collate_fn=ScoringBatch.joined,
        num_workers=workers,
        generator=torch.Generator(),
    )
