"""F3Net (Wei et al., AAAI 2020): two decoders of cross-feature modules, with feedback between."""

from collections.abc import Sequence

from torch import Tensor, nn

from sodlab.models.backbone import Backbone
from sodlab.models.layers import conv_norm_relu, resize_like, scale_channels
from sodlab.models.network import Logits, Network

_LEVELS = 4


class F3Net(Network):
    """F3Net, on a backbone's last four levels. Of fewer, the finest is taken several times.

    `final` is the second decoder's map. The `sides` are the first decoder's, and then those of the
    second one's four levels, from fine to coarse.

    Args:
        backbone: The encoder; ResNet-50 in the paper.
        width: A factor in (0, 4] on the decoders' 64 channels.

    Shape:
        - Input: (N, 3, H, W) RGB images in [0, 1].
        - Output: `Logits`, each (N, 1, H, W) float32, with five `sides`.

    Example:
        >>> import torch
        >>> network = F3Net(Backbone("test_resnet", pretrained=False), width=0.125)
        >>> final, sides = network(torch.rand(2, 3, 40, 56))
        >>> final.shape, len(sides)
        (torch.Size([2, 1, 40, 56]), 5)
    """

    def __init__(self, backbone: Backbone, width: float = 1.0) -> None:
        super().__init__()
        self.backbone = backbone
        channels, count = scale_channels(64, width), len(backbone.channels)
        self._taps = [max(level, 0) for level in range(count - _LEVELS, count)]
        self.laterals = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(backbone.channels[tap], channels, 1),
                nn.BatchNorm2d(channels),
                nn.ReLU(inplace=True),
            )
            for tap in self._taps
        )
        self.decoders = nn.ModuleList(_Decoder(channels) for _ in range(2))
        self.heads = nn.ModuleList(nn.Conv2d(channels, 1, 3, padding=1) for _ in range(2 + _LEVELS))
        for part in (self.laterals, self.decoders, self.heads):
            part.apply(_init_kaiming)

    def forward(self, images: Tensor) -> Logits:
        pairs = zip(self.heads, self._decode(images), strict=True)
        final, *sides = (resize_like(head(features).float(), images) for head, features in pairs)
        return Logits(final, tuple(sides))

    def coarse_logits(self, images: Tensor) -> Tensor:
        """Return `final` before it is enlarged: (N, 1, H / 4, W / 4) on the usual backbones."""
        return self.heads[0](self._decode(images)[0]).float()

    def _decode(self, images: Tensor) -> list[Tensor]:
        """Return the features that the heads read."""
        own = self.backbone(images)
        levels = [lateral(own[tap]) for tap, lateral in zip(self._taps, self.laterals, strict=True)]
        first, levels = self.decoders[0](levels)
        second, levels = self.decoders[1]([level + resize_like(first, level) for level in levels])
        return [second, first, *levels]


class _Decoder(nn.ModuleList):
    """Goes from coarse to fine. It returns its result, and the levels that it has refined."""

    def __init__(self, channels: int) -> None:
        super().__init__(_CrossFeatureModule(channels) for _ in range(_LEVELS - 1))

    def forward(self, levels: Sequence[Tensor]) -> tuple[Tensor, list[Tensor]]:
        refined, coarse = list(levels), levels[-1]
        for level in reversed(range(len(self))):
            refined[level], coarse = self[level](levels[level], coarse)
        return coarse, refined


class _CrossFeatureModule(nn.Module):
    """Refines a fine and a coarse map, each by the product of both, at the fine one's size."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.fine, self.coarse = (
            nn.ModuleList(conv_norm_relu(channels, channels, bias=True) for _ in range(4))
            for _ in range(2)
        )

    def forward(self, fine: Tensor, coarse: Tensor) -> tuple[Tensor, Tensor]:
        fine, coarse = self.fine[0](fine), self.coarse[0](resize_like(coarse, fine))
        shared = self.fine[1](fine) * self.coarse[1](coarse)
        return (
            self.fine[3](self.fine[2](shared) + fine),
            self.coarse[3](self.coarse[2](shared) + coarse),
        )


def _init_kaiming(layer: nn.Module) -> None:
    if isinstance(layer, nn.Conv2d) and layer.bias is not None:
        nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
        nn.init.zeros_(layer.bias)
