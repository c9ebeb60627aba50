"""A feature pyramid on a trunk that keeps one stride throughout, such as a plain ViT."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from timm.layers import LayerNorm2d
from torch import Tensor, nn

from sodlab.models.layers import NewLayer, count_cells, resize_to

_TOKEN_CHANNELS = {4: 64, 8: 128, 16: 256, 32: 256}  # by stride
_FUSED_CHANNELS = 256
_DETAIL_CHANNELS = (16, 32)  # at strides 2 and 4


class SimplePyramid(NewLayer):
    """Turns a few blocks' outputs, all of one stride, into levels at strides 4 to 32.

    The blocks are normalised and fused. As in ViTDet (Li et al., ECCV 2022), each level is then
    made from that one map, the finer ones by a transposed convolution. Every level spans exactly
    the image, whatever its size.

    Args:
        channels: The channels of each block's output.
        stride: The power of two that stands for the trunk's stride: 16 for a patch of 14.
        detail: Whether a few convolutions on the image add what patches lose, as in ViTMatte
            (Yao et al., 2024). They give a level at stride 2, and more channels at stride 4.

    Attributes:
        channels: The channels of each level.
        strides: How many input pixels one pixel of each level spans.

    Example:
        >>> pyramid = SimplePyramid([8, 8], stride=16, detail=True)
        >>> levels = pyramid([torch.rand(1, 8, 4, 4)] * 2, torch.rand(1, 3, 64, 64))
        >>> [tuple(level.shape[1:]) for level in levels]
        [(16, 32, 32), (96, 16, 16), (128, 8, 8), (256, 4, 4), (256, 2, 2)]
    """

    def __init__(self, channels: Sequence[int], stride: int, detail: bool) -> None:
        super().__init__()
        # The blocks' outputs differ in scale, in DINOv2 by a factor of 25.
        self.norms = nn.ModuleList(LayerNorm2d(count) for count in channels)
        self.fusion = nn.Conv2d(sum(channels), _FUSED_CHANNELS, 1)
        self.levels = nn.ModuleList(
            _level(count, max(stride // own, 1)) for own, count in _TOKEN_CHANNELS.items()
        )
        self.strides, self.channels = list(_TOKEN_CHANNELS), list(_TOKEN_CHANNELS.values())
        self.detail = nn.ModuleList()
        if detail:
            finest, next_finest = _DETAIL_CHANNELS
            self.detail.extend([_halving(3, finest), _halving(finest, next_finest)])
            self.strides.insert(0, 2)
            self.channels[:1] = [finest, self.channels[0] + next_finest]

    def forward(self, blocks: Sequence[Tensor], images: Tensor) -> list[Tensor]:
        """Return the levels, from (N, C, h, w) outputs of blocks and the normalised images."""
        sizes = {stride: count_cells(images.shape[2:], stride) for stride in self.strides}
        normalised = [norm(block) for norm, block in zip(self.norms, blocks, strict=True)]
        fused = F.gelu(self.fusion(torch.cat(normalised, dim=1)))
        levels = [
            resize_to(level(fused), sizes[stride])
            for stride, level in zip(_TOKEN_CHANNELS, self.levels, strict=True)
        ]
        if not self.detail:
            return levels
        finest = self.detail[0](resize_to(images, [4 * side for side in sizes[4]]))
        joined = torch.cat([levels[0], self.detail[1](finest)], dim=1)
        return [resize_to(finest, sizes[2]), joined, *levels[1:]]


def _level(channels: int, factor: int) -> nn.Sequential:
    return nn.Sequential(
        nn.ConvTranspose2d(_FUSED_CHANNELS, channels, factor, stride=factor)
        if factor > 1
        else nn.Conv2d(_FUSED_CHANNELS, channels, 1),
        LayerNorm2d(channels),
    )


def _halving(in_channels: int, out_channels: int) -> nn.Sequential:
    """Return a convolution of stride 2 whose even kernel is centred on the pixels that it joins."""
    convolution = nn.Conv2d(in_channels, out_channels, 4, stride=2, padding=1)
    nn.init.kaiming_normal_(convolution.weight, nonlinearity="relu")
    return nn.Sequential(convolution, nn.ReLU(inplace=True))
