"""BiRefNet (Zheng et al., CAAI AIR 2024): a decoder that refers to the image and its gradients.

This is the architecture that the authors have used since May 2024. They need sides that are
multiples of 32. For other sizes, the image is resized to whole tiles here.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sodlab.errors import SodlabError
from sodlab.models import layers
from sodlab.models.backbone import Backbone
from sodlab.models.deformable import DeformableConv
from sodlab.models.layers import (
    conv_norm_relu,
    count_cells,
    levels_near,
    scale_channels,
    scale_widths,
)
from sodlab.models.network import AuxiliaryLossNetwork, Logits
from sodlab.models.norms import allow_single_values

_STRIDES = (32, 16, 8, 4)
# From (N, colour, tile row, y, tile column, x) to the order of the channels, and then y and x.
_TILE_ORDERS = {"colour_first": (0, 1, 2, 4, 3, 5), "colour_last": (0, 4, 2, 1, 3, 5)}

_resize_to = partial(layers.resize_to, align_corners=True)
_resize_like = partial(layers.resize_like, align_corners=True)

# Each side's logits at the input's size, with the edge logits at its own stride.
_Edges = list[tuple[Tensor, Tensor]]


class BiRefNet(AuxiliaryLossNetwork):
    """BiRefNet: an encoder on two scales, and deformable blocks that also read the image's tiles.

    The `sides` are the logits at strides 8, 16 and 32. Beside each, a head predicts the image's
    gradients within that side's map. Its auxiliary loss is `edges`.

    Args:
        backbone: The encoder; a `SwinBackbone` in the paper.
        width: A factor in (0, 4] on all channels outside the backbone.
        widths: The channels within the five blocks, from coarse to fine. Each deformable branch
            has four times as many.
        tile_order: How tiles become channels. `colour_first` is the authors' order since November
            2024: colour, row, column. `colour_last` is the reverse, which they had before.

    Shape:
        - Input: (N, 3, H, W) RGB images in [0, 1].
        - Output: `Logits`, each (N, 1, H, W) float32, with three `sides`.

    Example:
        >>> network = BiRefNet(Backbone("test_resnet", pretrained=False), width=0.125)
        >>> final, sides = network(torch.rand(2, 3, 40, 56))
        >>> final.shape, len(sides)
        (torch.Size([2, 1, 40, 56]), 3)
    """

    def __init__(
        self,
        backbone: Backbone,
        width: float = 1.0,
        widths: Sequence[int] = (64, 64, 64, 64, 64),
        tile_order: Literal["colour_first", "colour_last"] = "colour_first",
    ) -> None:
        super().__init__()
        if tile_order not in _TILE_ORDERS:
            raise SodlabError(
                f"tile_order must be {' or '.join(_TILE_ORDERS)}, but is {tile_order!r}."
            )
        self.backbone, self.tile_order = backbone, tile_order
        inner = scale_widths(widths, width)
        self._levels = levels_near(backbone.strides, _STRIDES)
        encoded = [2 * backbone.channels[level] for level in self._levels]
        # What enters each block, and what leaves the last.
        decoded = [scale_channels(count, width) for count in (*encoded, encoded[-1] // 2)]
        tiled = [max(count // 8, 1) for count in (decoded[0], *decoded[:-1])]

        self.squeeze = _Block(sum(encoded), inner[0], decoded[0])
        self.tile_readers = nn.ModuleList(
            nn.Sequential(_conv(3 * stride**2, hidden), _conv(hidden, count))
            for stride, hidden, count in zip(
                (*_STRIDES, 1), (*inner[1:], inner[-1]), tiled, strict=True
            )
        )
        self.blocks = nn.ModuleList(
            _Block(decoded[at] + tiled[at], inner[at + 1], decoded[at + 1]) for at in range(4)
        )
        self.gates = nn.ModuleList(
            _Gate(count, scale_channels(16, width)) for count in decoded[1:-1]
        )
        self.laterals = nn.ModuleList(
            nn.Conv2d(encoded[at], decoded[at], 1) for at in range(1, len(encoded))
        )
        self.head = nn.Conv2d(decoded[-1] + tiled[-1], 1, 1)

    def forward_with_auxiliaries(self, images: Tensor) -> tuple[Logits, _Edges]:
        deepest, *skips = self._encode(images)
        normalised = self.backbone.normalise(images[:, :3])
        context = [_resize_like(skip, deepest) for skip in reversed(skips)]
        features = self.squeeze(torch.cat([*context, deepest], dim=1))

        edges: _Edges = []
        for at, (block, stride) in enumerate(zip(self.blocks, _STRIDES, strict=True)):
            tiles = self.tile_readers[at](self._tiles(normalised, stride))
            features = block(torch.cat([features, tiles], dim=1))
            if at < len(skips):
                features, side, edge = self.gates[at](features)
                edges.insert(0, (_resize_like(side.float(), images), edge.float()))
                features = _resize_like(features, skips[at]) + self.laterals[at](skips[at])

        # The head is linear, so its share of the features is taken before they are enlarged.
        channels = features.shape[1]
        coarse = F.conv2d(features, self.head.weight[:, :channels], self.head.bias)
        fine = F.conv2d(self.tile_readers[-1](normalised), self.head.weight[:, channels:])
        final = _resize_like(coarse.float(), images) + fine.float()
        return Logits(final, tuple(side for side, _ in edges)), edges

    def auxiliary_losses(
        self, auxiliaries: _Edges, images: Tensor, masks: Tensor
    ) -> dict[str, Tensor]:
        gradients = _laplacian(self.backbone.normalise(images[:, :3]).mean(dim=1, keepdim=True))
        # As in the authors' code, the target holds a side's logits, and trains them too.
        entropies = [
            F.binary_cross_entropy_with_logits(
                _resize_like(edge, images), (gradients * side).sigmoid()
            )
            for side, edge in auxiliaries
        ]
        return {"edges": torch.stack(entropies).sum()}

    def _encode(self, images: Tensor) -> list[Tensor]:
        """Return the levels from coarse to fine, each joined with that of the halved images."""
        size = images.shape[2:]
        # Many backbones need a pixel at their last stride.
        halved: Any = [torch.sym_max(side // 2, torch.sym_min(side, _STRIDES[0])) for side in size]
        scales = self.backbone(images), self.backbone(_resize_to(images, halved))
        return [
            torch.cat([_resize_to(own[level], count_cells(size, stride)) for own in scales], dim=1)
            for level, stride in zip(self._levels, _STRIDES, strict=True)
        ]

    def _tiles(self, images: Tensor, stride: int) -> Tensor:
        """Cut (N, 3, H, W) images into a grid of `stride`² tiles, and stack those as channels."""
        height, width = count_cells(images.shape[2:], stride)
        whole = _resize_to(images, (stride * height, stride * width))
        grid = whole.reshape(-1, 3, stride, height, stride, width)
        return grid.permute(_TILE_ORDERS[self.tile_order]).flatten(1, 3)


class _Block(nn.Module):
    """Narrows the features, mixes four deformable branches with their mean, and widens them."""

    def __init__(self, in_channels: int, channels: int, out_channels: int) -> None:
        super().__init__()
        wide = 4 * channels
        self.entry = conv_norm_relu(in_channels, channels, bias=True)
        self.branches = nn.ModuleList(
            _with_norm_relu(DeformableConv(channels, wide, side), wide) for side in (1, 1, 3, 7)
        )
        self.pooled = _with_norm_relu(nn.Conv2d(channels, wide, 1, bias=False), wide)
        allow_single_values(self.pooled)
        self.merge = _with_norm_relu(nn.Conv2d(5 * wide, channels, 1, bias=False), channels)
        self.dropout = nn.Dropout(0.5)
        self.exit = nn.Sequential(_conv(channels, out_channels), nn.BatchNorm2d(out_channels))

    def forward(self, features: Tensor) -> Tensor:
        features = self.entry(features)
        branches = [branch(features) for branch in self.branches]
        pooled = self.pooled(features.mean(dim=(2, 3), keepdim=True)).expand_as(branches[0])
        # Were one part in another layout, the result would not have its channels last.
        parts = [part.permute(0, 2, 3, 1) for part in (*branches, pooled)]
        return self.exit(self.dropout(self.merge(torch.cat(parts, dim=3).permute(0, 3, 1, 2))))


class _Gate(nn.Module):
    """Weighs features by those that predict the image's gradients."""

    def __init__(self, channels: int, edge_channels: int) -> None:
        super().__init__()
        self.side_head = nn.Conv2d(channels, 1, 1)
        self.edge_features = conv_norm_relu(channels, edge_channels, bias=True)
        self.edge_head = nn.Conv2d(edge_channels, 1, 1)
        self.attention = nn.Conv2d(edge_channels, 1, 1)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the weighted features, the side's logits and the edge logits."""
        edges = self.edge_features(features)
        weighted = features * self.attention(edges).sigmoid()
        return weighted, self.side_head(features), self.edge_head(edges)


def _conv(in_channels: int, out_channels: int) -> nn.Conv2d:
    return nn.Conv2d(in_channels, out_channels, 3, padding=1)


def _with_norm_relu(layer: nn.Module, channels: int) -> nn.Sequential:
    return nn.Sequential(layer, nn.BatchNorm2d(channels), nn.ReLU(inplace=True))


def _laplacian(planes: Tensor) -> Tensor:
    """Filter (N, 1, H, W) with a 5×5 of ones around -24, divided by the sum of its magnitudes."""
    around = F.avg_pool2d(F.pad(planes, (2,) * 4, mode="reflect"), 5, stride=1)
    return 25 / 48 * (around - planes)
