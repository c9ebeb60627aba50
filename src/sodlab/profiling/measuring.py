"""Profiling one module."""

from itertools import chain

import numpy as np
import torch

from sodlab.data.resizing import Size
from sodlab.errors import SodlabError, first_line
from sodlab.precision import autocast, in_float32
from sodlab.profiling.arithmetic import count_arithmetic, enlarging_first
from sodlab.profiling.latency import conditions_of, time_passes
from sodlab.profiling.memory import peak_allocation
from sodlab.runs.profile import Profile
from sodlab.training import SaliencyModule


def profile_module(
    module: SaliencyModule,
    size: Size,
    device: torch.device,
    *,
    batch_size: int = 1,
    precision: str = "32-true",
    passes: int | None = None,
) -> Profile:
    """Measure the way from uint8 images on the device to their saliency, in one pass.

    The module is left on that device, frozen and in evaluation mode.
    """
    network = module.to(device).eval().requires_grad_(False).network
    channels = 3 + sum(layer.channels for layer in module.input_layers.values())
    noise = np.random.default_rng(0).integers(0, 256, (batch_size, *size, channels), np.uint8)
    images = torch.from_numpy(noise).to(device).permute(0, 3, 1, 2)

    def run(count: int = batch_size) -> None:
        with autocast(device, precision):
            module.saliency(module(images[:count]))

    with torch.no_grad(), in_float32(device):
        try:
            run()  # which also chooses the kernels
        except (AssertionError, RuntimeError) as error:  # timm's refusal of a size, and torch's
            raise SodlabError(
                f"The network fails on a batch of {batch_size} at {size[1]}×{size[0]} "
                f"({first_line(error)}). Choose another image_size or batch_size."
            ) from error
        seconds = time_passes(run, device, passes)
        peak = peak_allocation(run, device)
        macs, uncounted = count_arithmetic(lambda: run(1))
        with enlarging_first(network) as has_two_ways:
            plain_macs = count_arithmetic(lambda: run(1)).macs if has_two_ways else macs

    held = sum(tensor.nbytes for tensor in chain(network.parameters(), network.buffers(), [images]))
    low, median, high = (1000 * np.percentile(seconds, [25, 50, 75])).tolist()
    return Profile(
        size=size,
        parameters=sum(parameter.numel() for parameter in network.parameters()),
        macs=macs,
        plain_macs=None if plain_macs == macs else plain_macs,
        uncounted=uncounted,
        latency_ms=median,
        latency_quartiles_ms=(low, high),
        passes=len(seconds),
        peak_memory_bytes=None if peak is None else held + peak,
        conditions=conditions_of(device, batch_size, precision),
    )
