"""Time a forward and backward pass beside its plain form, in float32, on a GPU if there is one.

python -m benchmarks.training_steps poolnet    # the whole network, at 300×400
python -m benchmarks.training_steps profile    # where that step spends its time and arithmetic
python -m benchmarks.training_steps loss       # the hybrid loss on BASNet's eight outputs
python -m benchmarks.training_steps layers     # enlarging and convolving, in each network

`--shrink N` divides the sides of every map by N, to try the script out.
"""

import argparse
import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import nullcontext

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils.flop_counter import FlopCounterMode

from sodlab.config.assembly import build_module
from sodlab.config.compose import compose_settings
from sodlab.losses import BCE, SSIM, IoU, WeightedSum
from sodlab.models.enlarging import EnlargingConv
from tests.plain import hybrid_loss, written_plainly

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"

# Batch, channels before and after, and the map's size before and after. BASNet and UNet join the
# enlarged map with a skip, so these are only a part of one convolution in each of their stages.
LAYERS = {
    "PoolNet, finest guide": (1, 512, 128, (19, 25), (150, 200)),
    "PoolNet, finest merge": (1, 256, 128, (75, 100), (150, 200)),
    "BASNet, stride 8": (2, 512, 512, (14, 14), (28, 28)),
    "BASNet, stride 1": (2, 64, 64, (112, 112), (224, 224)),
    "UNet, stride 8": (2, 256, 128, (16, 16), (32, 32)),
    "UNet, stride 1": (2, 32, 16, (128, 128), (256, 256)),
}

# The profile's rows, each with parts of its operators' names.
OPERATORS = {
    "convolutions": ("conv",),
    "matrix products": ("::mm", "::bmm"),
    "resizing and pooling": ("upsample", "pool"),
    "batch norm": ("batch_norm",),
    "the rest": ("",),
}


def now() -> float:
    """Return the time once the device has caught up."""
    if DEVICE == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()


def race(
    label: str,
    plain: Callable[[], Tensor],
    ours: Callable[[], Tensor],
    repeats: int,
    note: str = "",
) -> None:
    """Print the best time of each. They take turns, after a round to warm up."""
    times = torch.zeros(1 + repeats, 2)
    for row in times:
        for column, forward in enumerate((plain, ours)):
            start = now()
            forward().backward()
            row[column] = now() - start
    slow, fast = times[1:].amin(dim=0).tolist()
    both = f"plain {1000 * slow:8.2f} ms, sodlab {1000 * fast:8.2f} ms"
    print(f"{label:24} {both}: {slow / fast:5.2f} times as fast{note}")


def poolnet_losses(shrink: int) -> tuple[Callable[[], Tensor], Callable[[], Tensor]]:
    """Return the plain forward pass of PoolNet on Res2Net-50, and sodlab's."""
    module = build_module(compose_settings(["model=poolnet"]), fetch_weights=False).to(DEVICE)
    plain = written_plainly(module.network)
    images = torch.randint(
        256, (1, 3, 300 // shrink, 400 // shrink), dtype=torch.uint8, device=DEVICE
    )
    masks = torch.rand(1, 1, *images.shape[2:], device=DEVICE).round()
    return (
        lambda: module.loss(plain(images / 255).final, masks).total,
        lambda: module.loss(module(images).final, masks).total,
    )


def poolnet(repeats: int, shrink: int) -> None:
    """Time PoolNet."""
    race("PoolNet", *poolnet_losses(shrink), repeats)


def profile(repeats: int, shrink: int) -> None:
    """Count PoolNet's arithmetic, and divide its time among the kinds of operator."""
    for label, forward in zip(("plain", "sodlab"), poolnet_losses(shrink), strict=True):
        with FlopCounterMode(display=False) as counter:  # which also warms up
            forward().backward()
        with torch.profiler.profile() as profiler:
            for _ in range(repeats):
                forward().backward()
        seconds: Counter[str] = Counter()
        for op in profiler.key_averages():
            if op.key.startswith("aten::"):  # a GPU's kernels are listed beside their operators
                kind = next(k for k, parts in OPERATORS.items() if any(p in op.key for p in parts))
                own = op.self_device_time_total if DEVICE == "cuda" else op.self_cpu_time_total
                seconds[kind] += own / 1e6 / repeats
        if not seconds.total():
            sys.exit("The profiler saw no kernel. This machine does not let CUPTI trace its GPU.")
        print(f"{label}: {counter.get_total_flops() / 1e9:.0f} GFLOP, {seconds.total():.4f} s")
        for kind in OPERATORS:
            print(f"  {kind:22} {seconds[kind]:8.4f} s {seconds[kind] / seconds.total():4.0%}")


def loss(repeats: int, shrink: int) -> None:
    """Time the loss on a batch of BASNet's recipe."""
    shape = (8, 1, 224 // shrink, 224 // shrink)
    outputs = [torch.randn(shape, device=DEVICE, requires_grad=True) for _ in range(8)]
    masks = torch.rand(shape, device=DEVICE).round()
    ours = WeightedSum({"bce": BCE(), "ssim": SSIM(), "iou": IoU()})
    race("Hybrid", lambda: hybrid_loss(outputs, masks), lambda: ours(outputs, masks).total, repeats)


def layers(repeats: int, shrink: int) -> None:
    """Time both ways through single layers, with channels last, and say which one a run takes."""

    def compare(
        label: str, count: int, before: int, after: int, size: tuple, new_size: tuple
    ) -> None:
        size, new_size = ([side // shrink for side in sides] for sides in (size, new_size))
        layer = EnlargingConv(before, after).to(DEVICE, memory_format=torch.channels_last)
        features = torch.randn(count, *size, before, device=DEVICE).permute(0, 3, 1, 2)
        features, target = features.to(dtype).requires_grad_(), torch.empty(1, 1, *new_size)
        mixed = torch.autocast(DEVICE, dtype) if dtype != torch.float32 else nullcontext()

        def plain() -> Tensor:
            with mixed:
                enlarged = F.interpolate(features, new_size, mode="bilinear", align_corners=True)
                return F.conv2d(enlarged, layer.weight, padding=1).square().sum()

        def mixing_first() -> Tensor:
            with mixed:
                return layer.mix_first(features, target).square().sum()

        with mixed:
            mixes_first = label.startswith("PoolNet") and layer.saves_work(features, target)
        note = f"; a run {'mixes first' if mixes_first else 'is plain'}"
        race(label, plain, mixing_first, repeats, note)

    dtypes = [torch.float32]
    if DEVICE == "cuda":
        dtypes.append(torch.bfloat16 if torch.cuda.is_bf16_supported(False) else torch.float16)
    for dtype in dtypes:
        print(f"Enlarging and convolving in {dtype}, where sodlab's side always mixes first:")
        for label, shape in LAYERS.items():
            compare(label, *shape)


if __name__ == "__main__":
    works = {work.__name__: work for work in (poolnet, profile, loss, layers)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("works", choices=works, nargs="+")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--shrink", type=int, default=1)
    options = parser.parse_args()
    print(f"On the {DEVICE}, with {torch.get_num_threads()} threads.")
    for work in options.works:
        works[work](options.repeats, options.shrink)
