"""Pieces that several networks share."""

import torch.nn.functional as F
from torch import Tensor, nn


def conv_norm_relu(in_channels: int, out_channels: int) -> nn.Sequential:
    """Return a 3×3 convolution that keeps the size, batch norm and ReLU."""
    return nn.Sequential(
        nn.Conv2d(in_channels, out_channels, 3, padding=1, bias=False),
        nn.BatchNorm2d(out_channels),
        nn.ReLU(inplace=True),
    )


def resize_like(features: Tensor, target: Tensor) -> Tensor:
    """Resize (N, C, h, w) features bilinearly to the height and width of `target`."""
    if features.shape[2:] == target.shape[2:]:
        return features
    return F.interpolate(features, target.shape[2:], mode="bilinear", align_corners=False)
