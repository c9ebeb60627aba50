"""BASNet (Qin et al., CVPR 2019): a supervised encoder-decoder, then a residual refiner.

The authors enlarge by fixed factors, which needs sides that are multiples of 32. Resizing to the
skip's size, as here, gives the same there and takes any size.
"""

from collections.abc import Sequence
from itertools import pairwise

from timm.models.resnet import BasicBlock, downsample_conv
from torch import Tensor, nn

from sodlab.models.backbone import Backbone
from sodlab.models.layers import (
    OCTAVES,
    concat_skip,
    conv_norm_relu,
    halve,
    levels_by_stride,
    resize_like,
    scale_channels,
)
from sodlab.models.network import Logits, Network

# By stride: the channels and the dilations of a decoder stage's three convolutions.
_STAGES = {
    32: ((512, 512, 512), (1, 2, 2)),
    16: ((512, 512, 512), (1, 1, 1)),
    8: ((512, 512, 256), (1, 1, 1)),
    4: ((256, 256, 128), (1, 1, 1)),
    2: ((128, 128, 64), (1, 1, 1)),
    1: ((64, 64, 64), (1, 1, 1)),
}
_REFINER_DEPTH = 4


class BASNet(Network):
    """BASNet: a decoder over six levels, at strides 1 to 32, followed by a residual refiner.

    `final` is the refined map. The `sides` are the decoder's six, from fine to coarse, and the
    bridge's. Levels that the backbone lacks are added: fine ones as a convolution each, coarse
    ones as three residual blocks each, like the paper's fifth and sixth stages.

    Args:
        backbone: The encoder; a `BASNetBackbone` on ResNet-34 in the paper.
        width: A factor in (0, 4] on all channels outside the backbone.
        refine: False drops the refiner, and makes the finest side the `final` output.

    Shape:
        - Input: (N, 3, H, W) RGB images in [0, 1].
        - Output: `Logits`, each (N, 1, H, W) float32, with seven `sides`, or six without `refine`.

    Example:
        >>> import torch
        >>> network = BASNet(Backbone("test_resnet", pretrained=False), width=0.125)
        >>> final, sides = network(torch.rand(2, 3, 40, 56))
        >>> final.shape, len(sides)
        (torch.Size([2, 1, 40, 56]), 7)
    """

    def __init__(self, backbone: Backbone, width: float = 1.0, refine: bool = True) -> None:
        super().__init__()
        self.backbone = backbone
        self._levels = levels_by_stride(backbone.strides)

        self.added_levels = nn.ModuleDict()
        channels, skips = 3, {}
        for stride in OCTAVES:
            if stride in self._levels:
                skips[stride] = backbone.channels[self._levels[stride]]
            elif stride < backbone.strides[0]:
                skips[stride] = scale_channels(64, width)
                self.added_levels[str(stride)] = _convolutions(channels, [skips[stride]], [1])
            else:
                skips[stride] = scale_channels(512, width)
                self.added_levels[str(stride)] = _residual_stage(channels, skips[stride])
            channels = skips[stride]

        deepest = scale_channels(512, width)
        self.bridge = _convolutions(channels, [deepest] * 3, [2, 2, 2])
        self.bridge_head = nn.Conv2d(deepest, 1, 3, padding=1)
        self.stages, self.heads = nn.ModuleList(), nn.ModuleList()
        channels = deepest
        for stride, (published, dilations) in _STAGES.items():
            widths = [scale_channels(count, width) for count in published]
            self.stages.append(_convolutions(channels + skips[stride], widths, dilations))
            channels = widths[-1]
            self.heads.append(nn.Conv2d(channels, 1, 3, padding=1))
        self.refiner = _Refiner(scale_channels(64, width)) if refine else None

    def forward(self, images: Tensor) -> Logits:
        skips = self._encode(images)
        features = self.bridge(skips[-1])
        scores = [self.bridge_head(features)]
        for stage, head, skip in zip(self.stages, self.heads, reversed(skips), strict=True):
            features = stage(concat_skip(features, skip))
            scores.append(head(features))
        finest, *others = (resize_like(score.float(), images) for score in reversed(scores))
        if self.refiner is None:
            return Logits(finest, tuple(others))
        return Logits(self.refiner(finest), (finest, *others))

    def _encode(self, images: Tensor) -> list[Tensor]:
        own, levels = self.backbone(images), []
        for stride in OCTAVES:
            if stride in self._levels:
                levels.append(own[self._levels[stride]])
            else:
                source = halve(levels[-1]) if levels else self.backbone.normalise(images[:, :3])
                levels.append(self.added_levels[str(stride)](source))
        return levels


class _Refiner(nn.Module):
    """A small encoder-decoder that adds a correction to (N, 1, H, W) logits."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.entry = nn.Conv2d(1, channels, 3, padding=1)
        self.encoder = nn.ModuleList(
            conv_norm_relu(channels, channels, bias=True) for _ in range(_REFINER_DEPTH + 1)
        )
        self.decoder = nn.ModuleList(
            conv_norm_relu(2 * channels, channels, bias=True) for _ in range(_REFINER_DEPTH)
        )
        self.exit = nn.Conv2d(channels, 1, 3, padding=1)

    def forward(self, logits: Tensor) -> Tensor:
        skips: list[Tensor] = []
        for layer in self.encoder:
            skips.append(layer(halve(skips[-1]) if skips else self.entry(logits)))
        features = skips.pop()
        for layer in self.decoder:
            features = layer(concat_skip(features, skips.pop()))
        return logits + self.exit(features)


def _convolutions(channels: int, widths: Sequence[int], dilations: Sequence[int]) -> nn.Sequential:
    layers = zip(pairwise([channels, *widths]), dilations, strict=True)
    return nn.Sequential(
        *(conv_norm_relu(*sizes, dilation=dilation, bias=True) for sizes, dilation in layers)
    )


def _residual_stage(in_channels: int, channels: int) -> nn.Sequential:
    shortcut = downsample_conv(in_channels, channels, 1) if in_channels != channels else None
    return nn.Sequential(
        BasicBlock(in_channels, channels, downsample=shortcut),
        BasicBlock(channels, channels),
        BasicBlock(channels, channels),
    )
