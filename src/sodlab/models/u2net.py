"""U²-Net (Qin et al., Pattern Recognition 2020): a U-Net whose every stage is a small U-Net."""

from collections.abc import Sequence

import torch
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn

from sodlab.models.layers import concat_skip, conv_norm_relu, halve, resize_like, scale_channels
from sodlab.models.network import Logits, Network

Widths = Sequence[tuple[int, int]]
"""The inner and the output channels of each stage, from fine to coarse."""

ENCODER_WIDTHS: Widths = ((32, 64), (32, 128), (64, 256), (128, 512), (256, 512), (256, 512))
DECODER_WIDTHS: Widths = ((16, 64), (32, 64), (64, 128), (128, 256), (256, 512))
# By stage: a block's depth, and whether it dilates instead of pooling.
_SHAPES = ((7, False), (6, False), (5, False), (4, False), (4, True), (4, True))


class RSU(nn.Module):
    """A residual U-block: a convolution, plus a small encoder-decoder on its result.

    Args:
        in_channels: Those of its input.
        inner: Those within the encoder-decoder.
        out_channels: Those of its output, which has the input's size.
        depth: How many levels the encoder has. The last is dilated, and not pooled.
        dilates: Whether every level doubles the dilation instead of pooling, as in RSU-4F.
    """

    def __init__(
        self, in_channels: int, inner: int, out_channels: int, depth: int, dilates: bool
    ) -> None:
        super().__init__()
        self._pools = not dilates
        dilations = [2**level for level in range(depth)] if dilates else [1] * (depth - 1) + [2]
        self.entry = conv_norm_relu(in_channels, out_channels, bias=True)
        self.encoder = nn.ModuleList(
            conv_norm_relu(inner if level else out_channels, inner, dilation=dilation, bias=True)
            for level, dilation in enumerate(dilations)
        )
        self.decoder = nn.ModuleList(
            conv_norm_relu(
                2 * inner, inner if level else out_channels, dilation=dilation, bias=True
            )
            for level, dilation in enumerate(dilations[:-1])
        )

    def forward(self, features: Tensor) -> Tensor:
        features = entry = self.entry(features)
        *levels, bottom = self.encoder
        skips: list[Tensor] = []
        for level in levels:
            features = level(halve(features) if skips and self._pools else features)
            skips.append(features)
        features = bottom(features)
        for level in reversed(self.decoder):
            features = level(concat_skip(features, skips.pop()))
        return features + entry


class NestedUNet(nn.Module):
    """Six stages of `RSU` blocks and, unless `decoder` is empty, five that lead back up.

    Attributes:
        channels: Those of the six maps that it returns, from fine to coarse: the decoder's where
            there is one, and else the encoder's.
    """

    def __init__(self, in_channels: int, encoder: Widths, decoder: Widths, width: float) -> None:
        super().__init__()
        down, up = (
            [(scale_channels(inner, width), scale_channels(out, width)) for inner, out in widths]
            for widths in (encoder, decoder)
        )
        skips = [out for _, out in down]
        self.channels = [out for _, out in [*up, *down[len(up) :]]]
        self.encoder = nn.ModuleList(
            RSU(([in_channels, *skips])[stage], *widths, *_SHAPES[stage])
            for stage, widths in enumerate(down)
        )
        self.decoder = nn.ModuleList(
            RSU(self.channels[stage + 1] + skips[stage], *widths, *_SHAPES[stage])
            for stage, widths in enumerate(up)
        )

    def forward(self, features: Tensor) -> list[Tensor]:
        levels: list[Tensor] = []
        for block in self.encoder:
            levels.append(block(halve(levels[-1]) if levels else features))
        for stage, block in reversed(list(enumerate(self.decoder))):
            levels[stage] = block(concat_skip(levels[stage + 1], levels[stage]))
        return levels


class SideHeads(nn.ModuleList):
    """A 3×3 convolution per level, which gives float32 logits at the size of the images."""

    def __init__(self, channels: Sequence[int]) -> None:
        super().__init__(nn.Conv2d(count, 1, 3, padding=1) for count in channels)

    def forward(self, levels: Sequence[Tensor], images: Tensor) -> list[Tensor]:
        pairs = zip(self, levels, strict=True)
        return [resize_like(head(level).float(), images) for head, level in pairs]


class U2Net(Network):
    """U²-Net, which is trained from scratch and has no backbone.

    `final` fuses the six `sides`, which go from fine to coarse. As in the authors' loader, each
    image is divided by its own maximum before it is normalised.

    Args:
        width: A factor in (0, 4] on all channels.

    Shape:
        - Input: (N, 3, H, W) RGB images in [0, 1].
        - Output: `Logits`, each (N, 1, H, W) float32, with six `sides`.

    Example:
        >>> final, sides = U2Net(width=0.0625)(torch.rand(2, 3, 40, 56))
        >>> final.shape, len(sides)
        (torch.Size([2, 1, 40, 56]), 6)
    """

    mean: Tensor
    std: Tensor
    _widths = ENCODER_WIDTHS, DECODER_WIDTHS

    def __init__(self, width: float = 1.0) -> None:
        super().__init__()
        self.body = NestedUNet(3, *self._widths, width)
        self.heads = SideHeads(self.body.channels)
        self.fusion = nn.Conv2d(len(self.heads), 1, 1)
        self.register_buffer("mean", torch.tensor(IMAGENET_DEFAULT_MEAN).view(1, 3, 1, 1))
        self.register_buffer("std", torch.tensor(IMAGENET_DEFAULT_STD).view(1, 3, 1, 1))

    def normalise(self, images: Tensor) -> Tensor:
        """Bring (N, 3, H, W) RGB images in [0, 1] to what the first layer takes."""
        brightest = images.amax(dim=(1, 2, 3), keepdim=True)
        return (images / brightest.clamp(min=1 / 255) - self.mean) / self.std

    def forward(self, images: Tensor) -> Logits:
        sides = self.heads(self.body(self.normalise(images)), images)
        return Logits(self.fusion(torch.cat(sides, dim=1)).float(), tuple(sides))


class U2NetP(U2Net):
    """The small U²-Net, with 16 inner and 64 output channels in every block.

    It takes `U2Net`'s arguments, and has its shapes.

    Example:
        >>> sum(weight.numel() for weight in U2NetP().parameters())
        1131181
    """

    _widths = ((16, 64),) * 6, ((16, 64),) * 5
