"""The DataModule."""

import math
import signal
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
        batch_size: Samples per batch, over all processes.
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
        self._start = (0, 0)

    @property
    def batches_per_epoch(self) -> int:
        return math.ceil(len(self.augmented) / self.batch_size)

    @property
    def smallest_batch(self) -> int:
        return len(self.augmented) % self.batch_size or self.batch_size

    def resume_at(self, epoch: int, batches_done: int) -> None:
        """Begin within an epoch."""
        self._start = (epoch, batches_done * self.batch_size)

    def train_dataloader(self) -> DataLoader[TrainingBatch]:
        rank, processes = _own_share()
        return DataLoader(
            self.augmented,
            batch_size=self.batch_size // processes,
            sampler=KeyedSampler(len(self.augmented), self.seed, self._start, rank, processes),
            num_workers=self.workers,
            worker_init_fn=_outlast_sigterm,
            persistent_workers=self.workers > 0,
            pin_memory=self.trainer is not None
            and self.trainer.strategy.root_device.type == "cuda",
            generator=torch.Generator(),  # or starting workers would draw from torch's own
        )

    def val_dataloader(self) -> DataLoader[ScoringBatch]:
        rank, processes = _own_share()
        # Each sample exactly once. DDP's own sampler would repeat some.
        own = self.validation[rank::processes]
        loader = scoring_loader(own, self.image_size, self.batch_size // processes, self.workers)
        loader.worker_init_fn = _outlast_sigterm
        return loader


def scoring_loader(
    samples: Sequence[Sample], image_size: int | None, batch_size: int, workers: int
) -> DataLoader[ScoringBatch]:
    """Serve samples in their order, with masks at their own size."""
    return DataLoader(
        ScoringSamples(samples, image_size),
        batch_size=batch_size,
        sampler=range(len(samples)),
        collate_fn=ScoringBatch.joined,
        num_workers=workers,
        generator=torch.Generator(),
    )


def _own_share() -> tuple[int, int]:
    """Return this process's rank, and the number of processes."""
    is_shared = distributed.is_available() and distributed.is_initialized()
    return (distributed.get_rank(), distributed.get_world_size()) if is_shared else (0, 1)


def _outlast_sigterm(worker: int) -> None:
    """Schedulers signal every process, and training needs its loader until it has saved."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
