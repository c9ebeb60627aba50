"""PoolNet with its edge branch (Liu et al., CVPR 2019), as the authors' code has it."""

import torch
from torch import Tensor, nn

from sodlab.models.backbone import Backbone
from sodlab.models.layers import init_small, scale_channels
from sodlab.models.network import Logits
from sodlab.models.poolnet import PoolNet, conv, conv_relu, resize

_EDGE_CHANNELS = 16


class JointPoolNet(PoolNet):
    """PoolNet with a branch that learns edges, and whose features the saliency head reads too.

    Each merged level has an edge block. The saliency pass detaches what the blocks give, so they
    learn from `edges` alone, while the trunk and the merges learn from both tasks.

    It takes `PoolNet`'s arguments, and has its shapes.

    Example:
        >>> network = JointPoolNet(Backbone("test_resnet", pretrained=False), width=0.125)
        >>> fused, sides = network.edges(torch.rand(2, 3, 40, 56))
        >>> fused.shape, len(sides)
        (torch.Size([2, 1, 40, 56]), 4)
    """

    def __init__(self, backbone: Backbone, width: float = 1.0, freeze_norms: bool = True) -> None:
        super().__init__(backbone, width, freeze_norms)
        merged, finest = self.widths[-2::-1], self.widths[0]
        narrow = _EDGE_CHANNELS  # at any width, as fewer would hardly leave their small start
        joined = narrow * len(merged)
        mixed = scale_channels(joined, width)
        self.edge_blocks = nn.ModuleList(
            nn.Sequential(_Residual(channels), _Residual(channels), conv(channels, narrow, 1))
            for channels in merged
        )
        self.edge_heads = nn.ModuleList(nn.Conv2d(narrow, 1, 1) for _ in merged)
        self.edge_fusion = nn.Conv2d(len(merged), 1, 1)
        self.edge_features = nn.Sequential(
            conv_relu(joined, mixed, 3),
            conv_relu(mixed, finest, 3),
            conv_relu(finest, finest, 3),
            conv_relu(finest, finest, 3),
        )
        self.head = nn.Conv2d(2 * finest, 1, 3, padding=1)
        new = self.edge_blocks, self.edge_heads, self.edge_fusion, self.edge_features, self.head
        init_small(nn.ModuleList(new), width)

    def forward(self, images: Tensor) -> Logits:
        merged = self._merged(images)
        features = self.last(merged[-1], merged[-1])
        edges = [resize(level.detach(), features) for level in self._edge_levels(merged)]
        joined = torch.cat([features, self.edge_features(torch.cat(edges, dim=1))], dim=1)
        return Logits(resize(self.head(joined).float(), images))

    def edges(self, images: Tensor) -> Logits:
        """Return the logits of edges: their fusion, with the sides from coarse to fine."""
        levels = zip(self.edge_heads, self._edge_levels(self._merged(images)), strict=True)
        sides = tuple(resize(head(level).float(), images) for head, level in levels)
        return Logits(self.edge_fusion(torch.cat(sides, dim=1)).float(), sides)

    def _edge_levels(self, merged: list[Tensor]) -> list[Tensor]:
        return [block(level) for block, level in zip(self.edge_blocks, merged, strict=True)]


class _Residual(nn.Module):
    """A bottleneck of three convolutions, with no activation until its input is added."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        inner = max(channels // 4, 1)
        self.reduction = conv(channels, inner, 1)
        self.expansion = nn.Sequential(conv(inner, inner, 3), conv(inner, channels, 1))

    def forward(self, features: Tensor) -> Tensor:
        return (features + self.expansion(self.reduction(features))).relu()
