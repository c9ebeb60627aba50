"""Time real runs on DUTS-TR beside bare PyTorch loops, on a GPU if there is one.

    python -m benchmarks.training_runs duts_cpu data_root=DATA   # and ida_online beside hflip
    python -m benchmarks.training_runs poolnet data_root=DATA
    python -m benchmarks.training_runs waiting data_root=DATA    # how long the device lacks data

Further overrides go to sodlab's side. Both sides are timed from the end of their first update to
the end of their last, so starting up, validation and testing are left out.
"""

import argparse
import io
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from itertools import islice
from unittest.mock import patch

import torch
from torch import Tensor
from torch.optim.optimizer import register_optimizer_step_post_hook
from torch.utils.data.dataloader import _BaseDataLoaderIter

from benchmarks.training_steps import DEVICE, now
from sodlab.config.assembly import build_module
from sodlab.config.compose import compose_settings
from sodlab.config.settings import Settings
from sodlab.engine.data import planned_datamodule
from sodlab.engine.train import train
from sodlab.training.hardware import choose_precision
from tests.plain import written_plainly

# The share that ida_online begins with, which is its highest.
ONLINE = (
    "augment=[ida_online,gridmask_hflip]",
    "augment.composites.share.end=0.5",
)


def seconds_per_update(works: dict[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Print and return the best round of each work. They take turns."""
    best, ends = dict.fromkeys(works, float("inf")), []
    with register_optimizer_step_post_hook(lambda *_: ends.append(now())):
        for label, work in [*works.items()] * rounds:
            ends.clear()
            with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
                work()
            best[label] = min(best[label], (ends[-1] - ends[0]) / (len(ends) - 1))
    for label, seconds in best.items():
        print(f"{label:32} {seconds:8.4f} s an update")
    return best


def in_memory(settings: Settings, images: int) -> list[tuple[Tensor, Tensor]]:
    """Return the batches that hold a run's first images, in [0, 1] and on the device."""
    samples = planned_datamodule(settings).train_samples
    batches = []
    for batch in samples.batches(0, settings.batch_size):
        batches.append((batch.images.to(DEVICE) / 255, batch.masks.to(DEVICE) / 255))
        if (images := images - len(batch.images)) <= 0:
            break
    return batches


def bare_loop(
    loss_of: Callable[[Tensor, Tensor], Tensor],
    optimizer: torch.optim.Optimizer,
    batches: Iterable[tuple[Tensor, Tensor]],
    accumulated: int,
) -> None:
    """Train with nothing around it."""
    remaining = iter(batches)
    while update := list(islice(remaining, accumulated)):
        for images, masks in update:
            (loss_of(images, masks) / accumulated).backward()
        optimizer.step()
        optimizer.zero_grad()


def duts_cpu(overrides: Sequence[str], rounds: int, updates: int = 21) -> None:
    """The bare loop has sodlab's precision, layout and optimizer, so only the overhead differs."""
    overrides = ["experiment=duts_cpu", f"max_updates={updates}", *overrides]
    settings = compose_settings(overrides)
    module = build_module(settings, fetch_weights=True).to(DEVICE)
    optimizer = torch.optim.AdamW(module.parameters(), fused=True)
    batches = [
        (images.contiguous(memory_format=torch.channels_last), masks)
        for images, masks in in_memory(settings, updates * settings.batch_size)
    ]
    precision = choose_precision(settings.trainer.precision, torch.device(DEVICE))
    print(f"Precision: {precision}.")

    def loss_of(images: Tensor, masks: Tensor) -> Tensor:
        half = torch.float16 if precision == "16-mixed" else torch.bfloat16
        with torch.autocast(DEVICE, half, enabled=precision != "32-true"):
            return module.loss(module.network(images).final, masks).total

    works = {
        "bare loop, from memory": partial(bare_loop, loss_of, optimizer, batches, 1),
        "sodlab, hflip": partial(train, settings),
        "sodlab, ida_online": partial(train, compose_settings([*overrides, *ONLINE])),
    }
    bare, flipped, online = seconds_per_update(works, rounds).values()
    print(f"sodlab has {bare / flipped:.2f} of the bare loop's throughput.")
    print(f"ida_online with GridMask and flip has {flipped / online:.2f} of hflip's.")


def poolnet(overrides: Sequence[str], rounds: int, updates: int = 3) -> None:
    """The plain loop trains as the authors do, on the same images, and reads no files."""
    # On a CPU, the maps of larger batches are so big that each is paged in anew at every step.
    size = 2 if DEVICE == "cpu" else 5
    levers = ["group_by_size=true", f"batch_size={size}"]
    levers += [f"trainer.accumulate_grad_batches={10 // size}"]
    levers += ["trainer.precision=auto", "backbone.pretrained=false", f"max_updates={updates}"]
    settings = compose_settings(["experiment=poolnet_res2net50", *levers, *overrides])
    module = build_module(settings, fetch_weights=False).to(DEVICE)
    network = written_plainly(module.network)
    optimizer = torch.optim.Adam(network.parameters(), 5e-5, weight_decay=5e-4)
    singles = [
        (image[None].contiguous(), mask[None])
        for images, masks in in_memory(settings, 10 * updates)
        for image, mask in zip(images, masks, strict=True)
    ]
    print(f"Precision: {choose_precision(settings.trainer.precision, torch.device(DEVICE))}.")

    def loss_of(images: Tensor, masks: Tensor) -> Tensor:
        return module.loss(network(images).final, masks).total

    works = {
        "plain, float32, batch 1": partial(bare_loop, loss_of, optimizer, singles, 10),
        "sodlab, every lever": partial(train, settings),
    }
    plain, ours = seconds_per_update(works, rounds).values()
    print(f"sodlab is {plain / ours:.2f} times as fast.")


class Mark:
    """The moment at which the device reaches this point of its queue, taken without waiting."""

    def __init__(self) -> None:
        self._time = time.perf_counter()
        if DEVICE == "cuda":
            self._event = torch.cuda.Event(enable_timing=True)
            self._event.record()

    def seconds_until(self, later: "Mark") -> float:
        if DEVICE == "cuda":
            later._event.synchronize()
            return self._event.elapsed_time(later._event) / 1000
        return later._time - self._time


def waiting(overrides: Sequence[str], rounds: int, updates: int | None = None) -> None:
    """Time how long the device is idle while the default recipe asks its loader for a batch.

    A busy GPU passes the marks before and after a fetch together, so only a wait that holds it up
    counts. Of the last of `rounds` epochs, the first fifth is left out: the workers are starting.
    """
    unvalidated = ["val_fraction=0", "checkpoint=last", "backbone.pretrained=false"]
    length = f"max_updates={updates}" if updates else f"epochs={rounds}"
    settings = compose_settings([*unvalidated, length, *overrides])
    fetch, epochs = _BaseDataLoaderIter.__next__, []

    def marked_fetch(loader: _BaseDataLoaderIter) -> object:
        before, batch = Mark(), fetch(loader)
        if loader._num_yielded == 1:
            epochs.append([])
        epochs[-1].append((before, Mark(), loader._num_workers))
        return batch

    with (
        patch.object(_BaseDataLoaderIter, "__next__", marked_fetch),
        redirect_stdout(io.StringIO()),
        redirect_stderr(io.StringIO()),
    ):
        train(settings)
    epoch = max(reversed(epochs), key=len)  # the last whole one
    (_, start, workers), *fetches = epoch[len(epoch) // 5 :]
    total = start.seconds_until(fetches[-1][1])
    idle = sum(before.seconds_until(after) for before, after, _ in fetches)
    rate = len(fetches) * settings.batch_size / total
    print(f"{settings.augment['name']}: {rate:,.0f} samples a second, with {workers} workers.")
    print(f"The device waits for data {idle / total:.1%} of the time, over {len(fetches)} batches.")


if __name__ == "__main__":
    benchmarks = {work.__name__: work for work in (duts_cpu, poolnet, waiting)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("work", choices=benchmarks)
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--updates", type=int)
    options = parser.parse_args()
    length = {"updates": options.updates} if options.updates else {}
    print(f"On the {DEVICE}, with {torch.get_num_threads()} threads.")
    with tempfile.TemporaryDirectory() as scratch:
        untested = ["test_sets=[]", "fresh=true", f"output_root='{scratch}'", "logger.mode=offline"]
        benchmarks[options.work]([*untested, *options.overrides], options.rounds, **length)
