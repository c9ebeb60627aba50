"""Pieces that several networks share."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sodlab.errors import SodlabError

OCTAVES = (1, 2, 4, 8, 16, 32)

_GREATEST_WIDTH = 4
_GREATEST_PART = 256


def conv_norm_relu(
    in_channels: int, out_channels: int, *, dilation: int = 1, bias: bool = False
) -> nn.Sequential:
    """Return a 3×3 convolution that keeps the size, batch norm and ReLU."""
    return nn.Sequential(
        nn.Conv2d(in_channels, out_channels, 3, padding=dilation, dilation=dilation, bias=bias),
        nn.BatchNorm2d(out_channels),
        nn.ReLU(inplace=True),
    )


def resize_to(features: Tensor, size: Sequence[int], *, align_corners: bool = False) -> Tensor:
    """Resize (N, C, h, w) features bilinearly to a height and width."""
    if tuple(features.shape[2:]) == tuple(size):
        return features
    return F.interpolate(features, tuple(size), mode="bilinear", align_corners=align_corners)


def resize_like(features: Tensor, target: Tensor, *, align_corners: bool = False) -> Tensor:
    """Resize (N, C, h, w) features bilinearly to the height and width of `target`."""
    return resize_to(features, target.shape[2:], align_corners=align_corners)


def halve(features: Tensor) -> Tensor:
    """Max-pool (N, C, h, w) features over 2×2 windows. An odd side rounds up."""
    return F.max_pool2d(features, 2, ceil_mode=True)


def concat_skip(features: Tensor, skip: Tensor) -> Tensor:
    """Resize features to a skip connection, and put its channels after theirs."""
    return torch.cat([resize_like(features, skip), skip], dim=1)


def count_cells(size: Sequence[int], stride: int) -> list[int]:
    """Return how many cells of a stride cover a height and a width."""
    return [(side + stride - 1) // stride for side in size]


def scale_channels(channels: int, width: float) -> int:
    """Return a paper's number of channels, multiplied by a network's `width`."""
    if not 0 < width <= _GREATEST_WIDTH:
        raise SodlabError(
            f"width multiplies the paper's channels, and must lie in (0, {_GREATEST_WIDTH}], "
            f"but is {width}."
        )
    return max(round(channels * width), 1)


def scale_widths(widths: Sequence[int], width: float) -> list[int]:
    """Return the channels of a decoder's five parts, multiplied by a network's `width`."""
    if len(widths) != 5 or not 1 <= min(widths) <= max(widths) <= _GREATEST_PART:
        raise SodlabError(
            f"widths must be five numbers from 1 to {_GREATEST_PART}, but is {list(widths)!s:.80}."
        )
    return [scale_channels(channels, width) for channels in widths]


def init_small(layers: nn.Module, width: float) -> None:
    """Draw every convolution from N(0, 0.01²), with zero biases, as DSS and PoolNet do.

    At another `width` the deviation is adjusted, so that a layer keeps the gain it has at 1.
    """
    for layer in layers.modules():
        if isinstance(layer, nn.Conv2d):
            nn.init.normal_(layer.weight, std=0.01 / width**0.5)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)


def levels_by_stride(strides: Sequence[int]) -> dict[int, int]:
    """Return the index of a backbone's last level at each of the `OCTAVES` that it has."""
    levels = {stride: level for level, stride in enumerate(strides)}
    if not levels.keys() <= set(OCTAVES):
        raise SodlabError(
            f"This model takes levels at strides {list(OCTAVES)}, but the backbone has "
            f"{list(strides)}. Choose another backbone.name."
        )
    return levels


def levels_near(strides: Sequence[int], wanted: Sequence[int]) -> list[int]:
    """Return the index of a backbone's level at each wanted stride, or else at the nearest."""
    levels = levels_by_stride(strides)
    return [levels[min(levels, key=lambda own: abs(own - stride))] for stride in wanted]


class NewLayer(nn.Module):
    """What sodlab adds to a backbone. No pretraining has set it, so it trains as a decoder does."""


def new_parameters(module: nn.Module) -> set[nn.Parameter]:
    """Return the parameters of each `NewLayer` within a module."""
    layers = (part for part in module.modules() if isinstance(part, NewLayer))
    return {parameter for layer in layers for parameter in layer.parameters()}
