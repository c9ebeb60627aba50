"""What reaches the training step, through real loaders and Lightning."""

import multiprocessing
import os
import signal
from pathlib import Path

import pytest
import torch
from pytorch_lightning import LightningModule, Trainer

from sodlab.augment import (
    IDA,
    Albumentations,
    FixedComposites,
    GridMask,
    HorizontalFlip,
    Kornia,
    OpenCVInpainter,
    Policy,
    StepSchedule,
)
from sodlab.data import Inventory
from sodlab.errors import SodlabError
from sodlab.training.datamodule import SaliencyDataModule
from tests.augment.sets import lopsided
from tests.tiny import wait_until

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

FLIPS = {
    "built in": HorizontalFlip,
    "albumentations": lambda p: Albumentations("HorizontalFlip", {"p": p}),
    "kornia": lambda p: Kornia("RandomHorizontalFlip", {"p": p}),
}


class Recorder(LightningModule):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(1))
        self.flips, self.validated = {}, []

    def training_step(self, batch):
        assert batch.images[:, :1].equal(batch.masks)
        is_flipped = (batch.masks[:, 0, 5, 5] == 0).tolist()
        positions = [key.position for key in batch.sample_keys]
        self.flips.setdefault(self.current_epoch, {}).update(
            zip(positions, is_flipped, strict=True)
        )
        return self.weight.sum()

    def validation_step(self, batch):
        self.validated += [given.image for given in batch.inputs]

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters())


def data_module(step, workers=0, seed=0):
    images, policy = Inventory(lopsided(66)), Policy("test", [step])
    options = {"val_fraction": 0.03, "seed": seed, "workers": workers}
    return SaliencyDataModule(images, policy, image_size=None, batch_size=16, epochs=4, **options)


def fitted(data, epochs, checkpoint=None, validates=False):
    trainer = Trainer(
        accelerator="cpu", max_epochs=epochs, limit_val_batches=int(validates), barebones=True
    )
    trainer.fit(Recorder(), data, ckpt_path=checkpoint)
    return trainer


@pytest.mark.parametrize("flip", FLIPS.values(), ids=FLIPS)
def test_flips_follow_the_seed_and_not_the_workers(flip):
    alone, shared, other = (
        fitted(data_module(flip(0.5), workers, seed), 2).lightning_module.flips
        for workers, seed in [(0, 0), (2, 0), (0, 1)]
    )
    assert alone == shared != other
    assert shared[0] != shared[1]
    assert 20 < sum(shared[0].values()) < 44
    # The two workers take turns with the batches.
    in_order = list(shared[0].values())
    assert in_order[:16] != in_order[16:32]


@pytest.mark.parametrize("flip", FLIPS.values(), ids=FLIPS)
@pytest.mark.parametrize("workers", [0, 2])
def test_a_schedule_reaches_every_batch_also_after_a_resume(tmp_path, flip, workers):
    def shares(trainer):
        return [sum(epoch.values()) / 64 for epoch in trainer.lightning_module.flips.values()]

    step = flip(StepSchedule([0, 1], [2]))
    assert shares(fitted(data_module(step, workers), 4)) == [0, 0, 1, 1]
    fitted(data_module(step), 2).save_checkpoint(tmp_path / "half.ckpt")
    resumed = data_module(step, workers)
    resumed.resume_after(8)
    assert shares(fitted(resumed, 4, tmp_path / "half.ckpt")) == [1, 1]


@pytest.mark.parametrize("build", [GridMask, lambda: FLIPS["kornia"](0.5), HorizontalFlip])
def test_ranks_draw_differently(monkeypatch, build):
    def first_batch(rank):
        monkeypatch.setattr("sodlab.training.datamodule._rank_and_world_size", lambda: (rank, 2))
        data = data_module(build())
        return data.on_after_batch_transfer(next(iter(data.train_dataloader())), 0).images

    assert first_batch(0).equal(first_batch(0))
    assert not first_batch(0).equal(first_batch(1))


@pytest.mark.parametrize("flip", FLIPS.values(), ids=FLIPS)
def test_validation_is_never_augmented(flip):
    seen = fitted(data_module(flip(1.0)), 1, validates=True).lightning_module.validated
    assert [(image == lopsided(1)[0].image()).all() for image in seen] == [True, True]


def test_a_filtered_policy_is_refused_without_a_run():
    composites = FixedComposites(method=IDA(), inpainter=OpenCVInpainter(), drop=0.5, judge=Path())
    policy = Policy("filtered", [], composites)
    data = SaliencyDataModule(Inventory(lopsided(4)), policy, image_size=32, batch_size=2, epochs=1)
    with pytest.raises(SodlabError, match="filters its composites by another run"):
        fitted(data, 1)


@pytest.mark.slow
def test_without_sigwaitinfo_a_worker_leaves_the_group_and_heeds_its_parent(monkeypatch):
    monkeypatch.delattr(signal, "sigwaitinfo", raising=False)  # as on macOS
    batches = iter(data_module(HorizontalFlip(), workers=1).train_dataloader())
    next(batches)
    (worker,) = batches._workers
    assert os.getpgid(worker.pid) == worker.pid
    # A worker that dies while it takes a task keeps a lock, for which torch would wait for good.
    wait_until(lambda: batches._data_queue.qsize() == batches._tasks_outstanding)
    worker.terminate()
    worker.join(60)
    assert worker.exitcode == 0


def test_workers_are_the_trainers_children_whatever_pythons_default(monkeypatch):
    default = multiprocessing.context._default_context
    monkeypatch.setattr(default, "_actual_context", multiprocessing.get_context("forkserver"))
    data = data_module(HorizontalFlip(), workers=1)
    for loader in (data.train_dataloader(), data.val_dataloader()):
        (worker,) = (batches := iter(loader))._workers
        next(batches)
        assert f"PPid:\t{os.getpid()}\n" in Path(f"/proc/{worker.pid}/status").read_text()


def test_a_worker_needs_no_unix_signals(monkeypatch):
    for module, name in ((signal, "sigwaitinfo"), (signal, "pthread_sigmask"), (os, "setpgid")):
        monkeypatch.delattr(module, name)
    batch = next(iter(data_module(HorizontalFlip(), workers=1).train_dataloader()))
    assert len(batch.images) == 16


@pytest.mark.exhaustive
def test_without_fork_the_samples_are_the_same_and_validation_keeps_its_workers(monkeypatch):
    monkeypatch.setattr("sodlab.training.loader_workers.START_METHOD", "spawn")
    alone, spawned = (data_module(HorizontalFlip(), workers) for workers in (0, 1))
    batches = zip(alone.train_dataloader(), spawned.train_dataloader(), strict=True)
    assert all(ours.images.equal(theirs.images) for ours, theirs in batches)
    loader = spawned.val_dataloader()
    (first,), (second,) = (iter(loader)._workers for _ in range(2))
    assert first.pid == second.pid
