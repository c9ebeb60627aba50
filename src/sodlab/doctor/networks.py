"""Checking a step of each network on the device against the CPU.

Left alone, two right steps drift apart: batch norm magnifies rounding, and an input near zero
flips a ReLU, which moves gradients by as much as a faulty kernel does. So each convolution and
norm on the device is compared with the CPU's, and then passes on the CPU's values. Both backward
passes then go through the same ReLUs, and differ by rounding alone.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from sodlab.config.assembly import build_module
from sodlab.config.compose import compose_settings
from sodlab.data.batches import NetworkInput
from sodlab.data.synthetic import Scene
from sodlab.doctor.outcome import Outcome
from sodlab.errors import SodlabError
from sodlab.metrics import saliency_scores
from sodlab.metrics.inputs import quantise, scoring_device
from sodlab.precision import autocast, in_float32
from sodlab.training import SaliencyModule

NETWORKS = ("unet", "dss", "basnet", "poolnet")

# Relative errors of a layer's output and of its gradient. GPUs convolve float32 as TF32, which
# rounds as float16 does. In a half type, rounded sums flip a few ReLUs, and maxima tie. Each bound
# is over three times the worst that these formats give when they are emulated on a CPU.
_TOLERANCES = {"32-true": (0.01, 0.05), "16-mixed": (0.01, 0.2), "bf16-mixed": (0.05, 0.5)}
_MOST_LEVELS_APART = 2
_SCORE_TOLERANCE = 1e-5
# As a GradScaler would choose: the highest at which float16 does not overflow.
_LOSS_SCALES = [2.0**exponent for exponent in range(16, -17, -4)]
_REMEDY = (
    "Do not train on this device yet. Update torch and the driver. If another GPU passes "
    "(CUDA_VISIBLE_DEVICES chooses one), this one is faulty."
)


class Differences(NamedTuple):
    """The relative errors of a step, by layer."""

    outputs: dict[str, float]
    gradients: dict[str, float]


def small_module(network: str, *overrides: str) -> SaliencyModule:
    """Build a network on its usual backbone, with a narrow decoder and random weights."""
    settings = compose_settings([f"model={network}", "model.width=0.25", *overrides])
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        module = build_module(settings, fetch_weights=False)
    for layer in module.modules():
        # timm starts each residual branch at zero, which would hide the gradients within it.
        if isinstance(layer, nn.BatchNorm2d) and not layer.weight.any():
            nn.init.constant_(layer.weight, 0.25)
    return module


def check_network(
    module: SaliencyModule, device: torch.device, precisions: Sequence[str]
) -> Outcome:
    """Compare a module's outputs and gradients in each precision, and its maps and scores."""
    images, masks = scenes()
    try:
        found = []
        for precision, step in compare_steps(module, images, masks, device, precisions).items():
            for kind, errors, most in zip(step._fields, step, _TOLERANCES[precision], strict=True):
                layer = max(errors, key=errors.__getitem__)
                _require(f"In {precision}, the {kind} of {layer}", errors[layer], most)
            found.append(f"{max(step.gradients.values()):.0e} in {precision}")
        _compare_predictions(module, images, masks, device)
    except torch.OutOfMemoryError:
        raise SodlabError(
            "The GPU's memory is full. `nvidia-smi` shows what holds it, and "
            "CUDA_VISIBLE_DEVICES chooses another GPU."
        ) from None
    return Outcome(
        "ok", f"On {device}, outputs and scores agree, and gradients to {' and '.join(found)}."
    )


def scenes() -> tuple[Tensor, Tensor]:
    """Return (2, 3, 64, 96) images and (2, 1, 64, 96) masks, both uint8."""
    halves = [Scene(0, index, "clutter") for index in range(3)]
    strip = np.hstack([np.dstack([scene.image(), scene.mask()]) for scene in halves])
    batch = torch.from_numpy(np.stack(np.hsplit(strip, 2))).permute(0, 3, 1, 2).contiguous()
    return batch[:, :3], batch[:, 3:]


def compare_steps(
    module: SaliencyModule,
    images: Tensor,
    masks: Tensor,
    device: torch.device,
    precisions: Sequence[str],
) -> dict[str, Differences]:
    """Take a step in each precision as a run does, and one on the CPU in the plain layout."""
    plain = deepcopy(module).to(memory_format=torch.contiguous_format)
    expected: dict[str, Tensor] = {}

    def record(name: str, output: Tensor) -> Tensor:
        expected[name] = output.detach().clone()  # a ReLU may overwrite it
        return output

    with _after_each_layer(plain, record):
        outputs = plain.supervised(plain.network(images / 255))
    gradients = layer_gradients(plain, plain.loss(outputs, masks / 255).total)
    on_device = deepcopy(module).to(device)

    def step(precision: str) -> Differences:
        errors = {}

        def pin(name: str, output: Tensor) -> Tensor:
            errors[name] = relative_error(output, expected[name])
            return output - output.detach() + expected[name].to(output)

        with _after_each_layer(on_device, pin), autocast(device, precision):
            found = on_device.supervised(on_device(images.to(device)))
        with in_float32(device):
            loss = on_device.loss(found, masks.to(device) / 255).total
        for index, pair in enumerate(zip(found, outputs, strict=True)):
            errors[f"supervised map {index}"] = relative_error(*pair)
        ours = layer_gradients(on_device, loss, _LOSS_SCALES if precision == "16-mixed" else [1])
        return Differences(errors, {n: relative_error(ours[n], gradients[n]) for n in ours})

    return {precision: step(precision) for precision in precisions}


def layer_gradients(
    module: SaliencyModule, loss: Tensor, scales: Sequence[float] = (1,)
) -> dict[str, Tensor]:
    """Return each layer's gradient as one vector, since a bias before a norm has only noise."""
    for scale in scales:
        module.zero_grad()
        (loss * scale).backward(retain_graph=scale != scales[-1])
        parts = {
            name: [
                weight.grad.flatten() for weight in layer.parameters() if weight.grad is not None
            ]
            for name, layer in _layers(module).items()
        }
        gradients = {name: torch.cat(own) / scale for name, own in parts.items() if own}
        if all(gradient.isfinite().all() for gradient in gradients.values()):
            break
    return gradients


def relative_error(found: Tensor, expected: Tensor) -> float:
    """Return the norm of the difference over that of `expected`, and infinity for NaN."""
    found, expected = found.detach().cpu().double(), expected.detach().cpu().double()
    error = ((found - expected).norm() / expected.norm()).item()
    return math.inf if math.isnan(error) else error


def _compare_predictions(
    module: SaliencyModule, images: Tensor, masks: Tensor, device: torch.device
) -> None:
    inputs = [
        NetworkInput.of(image.permute(1, 2, 0).contiguous().numpy(), None) for image in images
    ]
    expected, found = (
        torch.stack(deepcopy(module).to(place).eval().predict_maps(inputs)).cpu().float()
        for place in ("cpu", device)
    )
    _require("The maps' levels", (found - expected).abs().max().item(), _MOST_LEVELS_APART)
    # An untrained network's map is almost flat, so one level could move its scores far. Both
    # sides score the same maps, which the images and masks give some contrast.
    maps = quantise((expected + images[:, 1] + masks[:, 0]) / (3 * 255))
    scores, place = saliency_scores(maps, masks), scoring_device(device)
    for name, score in saliency_scores(maps.to(place), masks.to(place)).items():
        _require(f"The values of {name}", abs(score.item() - scores[name].item()), _SCORE_TOLERANCE)


@contextmanager
def _after_each_layer(
    module: SaliencyModule, replace: Callable[[str, Tensor], Tensor]
) -> Iterator[None]:
    with ExitStack() as hooks:
        for name, layer in _layers(module).items():
            hooks.enter_context(
                layer.register_forward_hook(lambda *call, name=name: replace(name, call[-1]))
            )
        yield


def _layers(module: SaliencyModule) -> dict[str, nn.Module]:
    kinds = nn.Conv2d | nn.BatchNorm2d
    return {name: part for name, part in module.network.named_modules() if isinstance(part, kinds)}


def _require(what: str, difference: float, most: float) -> None:
    if not difference <= most:
        raise SodlabError(
            f"{what} differ from the CPU's by {difference:.2g}, where rounding explains {most:g}.",
            _REMEDY,
        )
