"""Time a training step of each network beside its plain form, on a GPU if there is one.

python -m benchmarks.network_steps                    # all of them
python -m benchmarks.network_steps u2net --profile    # and the operators that take the time

The plain form computes in float32 and torch's default memory layout, takes the loss an output at a
time, and has torch's default optimizer. sodlab's is timed in float32, and in the precision that a
run chooses on this machine. `--shrink N` divides the sides of the images by N.
"""

import argparse
import time
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from benchmarks.training_steps import DEVICE, now
from sodlab.config.assembly import build_module, component
from sodlab.config.compose import compose_settings
from sodlab.data.batches import TrainingBatch
from sodlab.models import Network
from sodlab.training.hardware import choose_precision
from tests import plain


class Case(NamedTuple):
    """A network's `experiment`, the `side` of its two images, and its loss as a plain function."""

    experiment: str
    side: int
    plain_loss: Callable[[Network, Tensor, Tensor], Tensor]


CASES = {
    "u2net": Case("u2net", 288, plain.u2net_loss),
    "u2netp": Case("u2netp", 288, plain.u2net_loss),
    "isnet": Case("isnet", 1024, plain.u2net_loss),
    "f3net": Case("f3net", 352, plain.f3net_loss),
    "inspyrenet": Case("inspyrenet_res2net50", 384, plain.inspyrenet_loss),
    "birefnet": Case("birefnet_swin_t", 1024, plain.birefnet_loss),
}


def steps_of(case: Case, side: int) -> dict[str, Callable[[], None]]:
    """Return the plain step and sodlab's, each with its forward pass, loss, gradient and update."""
    overrides = [f"experiment={case.experiment}", f"image_size={side}", "crop_size=null"]
    settings = compose_settings(overrides)
    module = build_module(settings, fetch_weights=False).to(DEVICE)
    network = plain.written_plainly(module.network)
    trained = [parameter for parameter in network.parameters() if parameter.requires_grad]
    plain_optimizer = component(settings, "optimizer").build(params=trained)
    optimizer = module.configure_optimizers()["optimizer"]
    for group in (*plain_optimizer.param_groups, *optimizer.param_groups):
        group["lr"] = 1e-8  # so that neither diverges on noise
    images = torch.randint(256, (2, 3, side, side), dtype=torch.uint8, device=DEVICE)
    batch = TrainingBatch(images, 255 * (images[:, :1] > 127).byte())

    def step(loss: Tensor, optimizer: torch.optim.Optimizer) -> None:
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    def our_loss(half: torch.dtype | None = None) -> Tensor:
        with torch.autocast(DEVICE, half, enabled=bool(half)):
            return module.compute_loss(batch).total

    steps = {
        "plain": lambda: step(
            case.plain_loss(network, images / 255, batch.masks / 255), plain_optimizer
        ),
        "float32": lambda: step(our_loss(), optimizer),
    }
    if choose_precision("auto", torch.device(DEVICE)) == "bf16-mixed":
        steps["bfloat16"] = lambda: step(our_loss(torch.bfloat16), optimizer)
    return steps


def compare(name: str, repeats: int, shrink: int, profiles: bool) -> None:
    """Print the best time of each step. They take turns, after a round to warm up."""
    clock = now if DEVICE == "cuda" else time.process_time
    side = max(CASES[name].side // shrink // 32, 2) * 32
    steps = steps_of(CASES[name], side)
    times = torch.zeros(1 + repeats, len(steps))
    for row in times:
        for column, step in enumerate(steps.values()):
            start = clock()
            step()
            row[column] = clock() - start
    best = dict(zip(steps, times[1:].amin(dim=0).tolist(), strict=True))
    slow = best.pop("plain")
    ours = (
        f"{label} {fast:.3f} s ({slow / fast:.2f} times as fast)" for label, fast in best.items()
    )
    print(f"{name} at {side}: plain {slow:.3f} s, {', '.join(ours)}")
    if profiles:
        with torch.profiler.profile() as profiler:
            steps["float32"]()
        key = "self_device_time_total" if DEVICE == "cuda" else "self_cpu_time_total"
        print(profiler.key_averages().table(sort_by=key, row_limit=12))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("networks", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--shrink", type=int, default=1)
    parser.add_argument("--profile", action="store_true")
    options = parser.parse_args()
    if unknown := set(options.networks) - CASES.keys():
        parser.error(f"There is no network {min(unknown)}.")
    print(f"On the {DEVICE}, with {torch.get_num_threads()} threads.")
    for network in options.networks:
        compare(network, options.repeats, options.shrink, options.profile)
