"""WSS (Wang et al., 2017), which learns saliency from the tags of whole images."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from sodlab.errors import SodlabError
from sodlab.models.backbone import Backbone
from sodlab.models.layers import (
    OCTAVES,
    concat_skip,
    conv_norm_relu,
    levels_by_stride,
    resize_like,
    scale_channels,
)
from sodlab.models.network import Logits, Network

_FEATURE_CHANNELS, _DECODER_CHANNELS = 512, 64
_FEATURE_CAP = 15


class Foreground(NamedTuple):
    """The FIN's (N, 1, h, w) `logits`, and the (N, C, h, w) `features` that it has read."""

    logits: Tensor
    features: Tensor


class WSS(Network):
    """WSS: a foreground inference network (FIN) on a trunk, and a small decoder beside it.

    `WSSModule` teaches the FIN by tags, and the decoder by labels that it makes of the FIN's map.

    Args:
        backbone: The trunk.
        width: A factor in (0, 4] on the channels of the decoder and of the tags' classifier.
        foreground_stride: That of the FIN's map. It reads the trunk's levels from there on.
        stride: That of the finest level that the decoder reads.

    Shape:
        - Input: (N, 3, H, W) RGB images in [0, 1].
        - Output: `Logits`, each (N, 1, H, W) float32, whose one side is the FIN's.

    Example:
        >>> network = WSS(Backbone("test_resnet", pretrained=False), width=0.125)
        >>> final, (foreground,) = network(torch.rand(2, 3, 40, 56))
        >>> final.shape == foreground.shape == (2, 1, 40, 56)
        True
    """

    def __init__(
        self, backbone: Backbone, width: float = 1.0, foreground_stride: int = 32, stride: int = 4
    ) -> None:
        super().__init__()
        if not {stride, foreground_stride} <= set(OCTAVES):
            raise SodlabError(
                f"foreground_stride and stride must be among {list(OCTAVES)}, but are "
                f"{foreground_stride} and {stride}."
            )
        self.backbone, self.width = backbone, width
        levels = levels_by_stride(backbone.strides)

        def levels_from(finest: int) -> list[int]:
            return [level for own, level in levels.items() if own >= min(finest, max(levels))]

        self._deep, self._decoded = levels_from(foreground_stride), levels_from(stride)[::-1]
        self.feature_channels = sum(backbone.channels[level] for level in self._deep)
        # A norm without scale or shift keeps the map from going all on or all off.
        self.fin = nn.Sequential(
            nn.Conv2d(self.feature_channels, 1, 1, bias=False), nn.BatchNorm2d(1, affine=False)
        )
        channels = scale_channels(_DECODER_CHANNELS, width)
        self.scores = nn.ModuleList(
            _projection(backbone.channels[level], channels) for level in self._decoded
        )
        self.stages = nn.ModuleList(conv_norm_relu(2 * channels, channels) for _ in self.scores[1:])
        self.head = nn.Conv2d(channels, 1, 3, padding=1)

    def forward(self, images: Tensor) -> Logits:
        return self.forward_with_foreground(images)[0]

    def forward_with_foreground(self, images: Tensor) -> tuple[Logits, Foreground]:
        """Return what `forward` does, and what a `TagClassifier` takes."""
        levels = self.backbone(images)
        deep = [levels[level] for level in self._deep]
        features = torch.cat([resize_like(level, deep[0]) for level in deep], dim=1)
        foreground = Foreground(self.fin(features).float(), features)

        decoded, *finer = (
            score(levels[level]) for score, level in zip(self.scores, self._decoded, strict=True)
        )
        for stage, skip in zip(self.stages, finer, strict=True):
            decoded = stage(concat_skip(decoded, skip))
        final = resize_like(self.head(decoded).float(), images)
        return Logits(final, (resize_like(foreground.logits, images),)), foreground


class TagClassifier(nn.Module):
    """Tells an image's tags from the features that the FIN lets through. Only training needs it.

    Args:
        network: Whose `Foreground` it takes.
        count: How many tags it can tell.
        smoothing: The μ of `global_smooth_pool`.
    """

    def __init__(self, network: WSS, count: int, smoothing: float) -> None:
        super().__init__()
        channels = scale_channels(_FEATURE_CHANNELS, network.width)
        self.features = _projection(network.feature_channels, channels)
        self.linear, self.smoothing = nn.Linear(channels, count), smoothing

    def forward(self, foreground: Foreground) -> Tensor:
        """Return (N, count) float32 logits."""
        # Capped, or the features could grow to make up for a map that is off.
        features = self.features(foreground.features).float().clamp(max=_FEATURE_CAP)
        pooled = global_smooth_pool(features * foreground.logits.sigmoid(), self.smoothing)
        return self.linear(pooled).float()


def global_smooth_pool(features: Tensor, smoothing: float) -> Tensor:
    """Pool (N, C, h, w) features to (N, C): by the maximum as μ nears 0, and the mean as it grows.

    The weights are the projection of features / μ onto the simplex, and pass no gradient.

    Example:
        >>> row = torch.tensor([0.0, 1.0, 5.0]).view(1, 1, 1, 3)
        >>> [round(global_smooth_pool(row, smoothing).item(), 2) for smoothing in (1, 10, 1e4)]
        [5.0, 3.4, 2.0]
    """
    values = features.flatten(2)
    scaled = values.detach() / smoothing
    sums = scaled.sort(descending=True).values.cumsum(dim=2)
    counts = torch.arange(1, values.shape[2] + 1, device=values.device)
    cutoff = ((sums - 1) / counts).amax(dim=2, keepdim=True)
    return ((scaled - cutoff).clamp(min=0) * values).sum(dim=2)


def _projection(in_channels: int, out_channels: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(in_channels, out_channels, 1, bias=False),
        nn.BatchNorm2d(out_channels),
        nn.LeakyReLU(inplace=True),
    )
