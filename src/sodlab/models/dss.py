"""DSS (Hou et al., CVPR 2017), and HED (Xie and Tu, ICCV 2015) as DSS without its connections.

The authors' Caffe graph pads its input by 5 and crops after transposed convolutions, which
displaces each side. Here padding is ordinary and resizing is bilinear.
"""

from collections.abc import Mapping
from typing import ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sodlab.models.backbone import Backbone
from sodlab.models.layers import init_small, levels_by_stride, resize_like, scale_channels
from sodlab.models.network import Logits, Network
from sodlab.models.padded_pools import PaddedAvgPool2d

# By stride: the channels and the kernel size of a side's branch.
_BRANCHES = {1: (128, 3), 2: (128, 3), 4: (256, 5), 8: (256, 5), 16: (512, 5), 32: (512, 7)}


class DSS(Network):
    """DSS: a side output per stride, with short connections from deep sides to shallow ones.

    `final` is the learned fusion of the `sides`, which run from fine to coarse. A backbone that
    lacks a stride has no side there.

    Args:
        backbone: The encoder; VGG-16 in the paper.
        width: A factor in (0, 4] on the channels of the side branches.

    Attributes:
        strides: The stride of each side.

    Shape:
        - Input: (N, 3, H, W) RGB images in [0, 1].
        - Output: `Logits`, each (N, 1, H, W) float32, with a side per stride.

    Example:
        >>> network = DSS(Backbone("test_resnet", pretrained=False), width=0.125)
        >>> final, sides = network(torch.rand(2, 3, 40, 56))
        >>> final.shape, len(sides)
        (torch.Size([2, 1, 40, 56]), 5)
    """

    # By stride: the sides whose scores are mixed into a side's own, in the authors' order.
    _CONNECTIONS: ClassVar[Mapping[int, tuple[int, ...]]] = {
        1: (16, 8, 32, 4),
        2: (16, 8, 32, 4),
        4: (32, 16),
        8: (32, 16),
    }

    def __init__(self, backbone: Backbone, width: float = 1.0) -> None:
        super().__init__()
        self.backbone = backbone
        self._levels = levels_by_stride(backbone.strides)
        self.strides = list(self._levels)
        self._sources = {
            stride: [deep for deep in self._CONNECTIONS.get(stride, ()) if deep in self._levels]
            for stride in self.strides
        }

        self.branches, self.mixers = nn.ModuleDict(), nn.ModuleDict()
        for stride, level in self._levels.items():
            self.branches[str(stride)] = _branch(backbone.channels[level], stride, width)
            if sources := self._sources[stride]:
                self.mixers[str(stride)] = nn.Conv2d(1 + len(sources), 1, 1)
        self.fusion = nn.Conv2d(len(self.strides), 1, 1)

        init_small(self.branches, width)
        init_small(nn.ModuleList([self.mixers, self.fusion]), width=1)
        nn.init.constant_(self.fusion.weight, 1 / len(self.strides))

    def forward(self, images: Tensor) -> Logits:
        levels = self.backbone(images)
        scores: dict[int, Tensor] = {}
        for stride in reversed(self.strides):
            score = self.branches[str(stride)](levels[self._levels[stride]])
            if sources := self._sources[stride]:
                deeper = [resize_like(scores[source], score) for source in sources]
                score = self.mixers[str(stride)](torch.cat([score, *deeper], dim=1))
            scores[stride] = score.float()
        sides = tuple(resize_like(scores[stride], images) for stride in self.strides)
        return Logits(self.fusion(torch.cat(sides, dim=1)).float(), sides)


class HED(DSS):
    """HED: DSS without short connections, the enhanced form that the DSS paper starts from.

    Args:
        backbone: The encoder; VGG-16 in the paper.
        width: A factor in (0, 4] on the channels of the side branches.

    Shape:
        - Input: (N, 3, H, W) RGB images in [0, 1].
        - Output: `Logits`, each (N, 1, H, W) float32, with a side per stride.

    Example:
        >>> network = HED(Backbone("test_resnet", pretrained=False), width=0.125)
        >>> final, sides = network(torch.rand(2, 3, 40, 56))
        >>> final.shape, len(sides)
        (torch.Size([2, 1, 40, 56]), 5)
    """

    _CONNECTIONS: ClassVar[Mapping[int, tuple[int, ...]]] = {}


class _WideConv(nn.Conv2d):
    """A convolution that keeps the size, and whose padding may exceed a small image's map."""

    def forward(self, features: Tensor) -> Tensor:
        # On such a map, the CPU's bfloat16 kernel leaves part of the weight gradient unwritten
        # (torch 2.14), and whatever lay in that memory would be trained on.
        margin = self.kernel_size[0] // 2
        if torch.is_autocast_enabled("cpu") and features.shape[2] < margin:
            return F.conv2d(F.pad(features, [margin] * 4), self.weight, self.bias)
        return super().forward(features)


def _branch(in_channels: int, stride: int, width: float) -> nn.Sequential:
    published, kernel = _BRANCHES[stride]
    channels = scale_channels(published, width)
    return nn.Sequential(
        PaddedAvgPool2d(3, stride=1, padding=1) if stride == 32 else nn.Identity(),
        _WideConv(in_channels, channels, kernel, padding=kernel // 2),
        nn.ReLU(inplace=True),
        _WideConv(channels, channels, kernel, padding=kernel // 2),
        nn.ReLU(inplace=True),
        nn.Conv2d(channels, 1, 1),
    )
