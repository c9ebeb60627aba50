"""PoolNet (Liu et al., CVPR 2019): a feature pyramid with pooling modules."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Self

import torch
from torch import Tensor, nn

from sodlab.models.backbone import Backbone
from sodlab.models.enlarging import EnlargingConv
from sodlab.models.layers import init_small, resize_like, scale_channels
from sodlab.models.network import Logits, Network
from sodlab.models.norms import freeze_norm
from sodlab.models.pooling import pool_by, pool_to

_GUIDANCE_BINS = (1, 3, 5)
_AGGREGATION_RATES = (2, 4, 8)
_MOST_LEVELS = 5

_Norm = nn.BatchNorm2d | nn.SyncBatchNorm


class PoolNet(Network):
    """PoolNet: a feature pyramid with pooling modules, and global guidance at every level.

    It merges up to five levels from coarse to fine. The guidance is the deepest level, pooled.
    The finest level has 128 channels, the two deepest have 512, and those between have 256. Levels
    are projected to these, unless the backbone has exactly them, as the authors' VGG-16 does.

    Args:
        backbone: The encoder; a `PoolNetBackbone` in the paper.
        width: A factor in (0, 4] on all channels outside the backbone.
        freeze_norms: Whether the backbone's batch norms keep their statistics and parameters, as
            a batch of one needs.

    Attributes:
        widths: The channels of each level, from fine to coarse.

    Shape:
        - Input: (N, 3, H, W) RGB images in [0, 1].
        - Output: `Logits`, each (N, 1, H, W) float32, with no `sides`.

    Example:
        >>> network = PoolNet(Backbone("test_resnet", pretrained=False), width=0.125)
        >>> final, sides = network(torch.rand(2, 3, 40, 56))
        >>> final.shape, len(sides)
        (torch.Size([2, 1, 40, 56]), 0)
    """

    def __init__(self, backbone: Backbone, width: float = 1.0, freeze_norms: bool = True) -> None:
        super().__init__()
        self.backbone, self._freezes_norms = backbone, freeze_norms
        given = backbone.channels[-_MOST_LEVELS:]
        published = [128, *[256] * (len(given) - 3), 512, 512][-len(given) :]
        widths = [scale_channels(channels, width) for channels in published]
        self.widths, projects = widths, given != widths

        self.laterals = nn.ModuleList(
            conv_relu(source, channels, 1) if projects else nn.Identity()
            for source, channels in zip(given, widths, strict=True)
        )
        self.reduction = conv(given[-1], widths[-1], 1) if projects else nn.Identity()
        self.pyramid = _PyramidPooling(widths[-1])
        self.merges = nn.ModuleList(
            _Merge(coarse, fine, widths[-1]) for coarse, fine in pairwise(reversed(widths))
        )
        self.last = _Aggregation(widths[0], widths[0])
        self.head = nn.Conv2d(widths[0], 1, 1)

        init_small(nn.ModuleList(part for part in self.children() if part is not backbone), width)
        for norm in self._frozen_norms():
            freeze_norm(norm)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for norm in self._frozen_norms():
            norm.eval()
        return self

    def forward(self, images: Tensor) -> Logits:
        features = self._merged(images)[-1]
        return Logits(resize(self.head(self.last(features, features)).float(), images))

    def _merged(self, images: Tensor) -> list[Tensor]:
        """Return what each merge gives, from coarse to fine."""
        levels = self.backbone(images)[-_MOST_LEVELS:]
        guidance = self.pyramid(self.reduction(levels[-1]))
        laterals = [lateral(level) for lateral, level in zip(self.laterals, levels, strict=True)]
        merged = [laterals.pop()]
        for merge in self.merges:
            merged.append(merge(merged[-1], laterals.pop(), guidance))
        return merged[1:] or merged

    def _frozen_norms(self) -> Iterator[_Norm]:
        if self._freezes_norms:
            yield from (layer for layer in self.backbone.modules() if isinstance(layer, _Norm))


class _PyramidPooling(nn.Module):
    """Pyramid pooling, for global guidance: joins a map with its means over three grids."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList(conv_relu(channels, channels, 1) for _ in _GUIDANCE_BINS)
        self.merge = conv_relu((1 + len(_GUIDANCE_BINS)) * channels, channels, 3)

    def forward(self, features: Tensor) -> Tensor:
        pooled = [
            resize(branch(pool_to(features, bins)), features)
            for branch, bins in zip(self.branches, _GUIDANCE_BINS, strict=True)
        ]
        return self.merge(torch.cat([features, *pooled], dim=1))


class _Aggregation(nn.Module):
    """The feature aggregation module: adds three pooled views to a map, then resizes it."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList(conv(in_channels, in_channels, 3) for _ in _AGGREGATION_RATES)
        self.output = EnlargingConv(in_channels, out_channels)

    def forward(self, features: Tensor, target: Tensor) -> Tensor:
        total = features
        for branch, rate in zip(self.branches, _AGGREGATION_RATES, strict=True):
            # The authors' code fails on a map that is smaller than the pool.
            total = total + resize(branch(pool_by(features, rate)), features)
        return self.output(total.relu(), target)


class _Merge(nn.Module):
    """Brings coarser features to the next level, and adds that level and the guidance."""

    def __init__(self, in_channels: int, out_channels: int, guidance_channels: int) -> None:
        super().__init__()
        self.aggregation = _Aggregation(in_channels, out_channels)
        self.guide = EnlargingConv(guidance_channels, out_channels)
        self.output = conv(out_channels, out_channels, 3)

    def forward(self, features: Tensor, lateral: Tensor, guidance: Tensor) -> Tensor:
        guided = self.guide(guidance, lateral).relu()
        return self.output(self.aggregation(features, lateral) + lateral + guided)


def conv(in_channels: int, out_channels: int, kernel: int) -> nn.Conv2d:
    """Return a convolution without bias that keeps the size."""
    return nn.Conv2d(in_channels, out_channels, kernel, padding=kernel // 2, bias=False)


def conv_relu(in_channels: int, out_channels: int, kernel: int) -> nn.Sequential:
    """Return such a convolution with a ReLU."""
    return nn.Sequential(conv(in_channels, out_channels, kernel), nn.ReLU(inplace=True))


def resize(features: Tensor, target: Tensor) -> Tensor:
    """Resize features to a target's size, with their corners aligned."""
    return resize_like(features, target, align_corners=True)
