"""A network of one's own."""

import torch.nn.functional as F
from torch import Tensor, nn

from sodlab.models import Backbone, Logits, Network


class FPN(Network):
    """Sums a backbone's levels from coarse to fine, like a feature pyramid (Lin et al., 2017).

    Args:
        backbone: The encoder, which sodlab builds from the `backbone` config.
        channels: The width that every level is projected to.
        layer_channels: How many follow the image's three, which sodlab takes from `inputs`.
    """

    def __init__(self, backbone: Backbone, channels: int = 32, layer_channels: int = 0) -> None:
        super().__init__()
        self.backbone = backbone
        self.laterals = nn.ModuleList(nn.Conv2d(given, channels, 1) for given in backbone.channels)
        self.head = nn.Sequential(
            nn.Conv2d(channels, channels, 3, padding=1), nn.ReLU(), nn.Conv2d(channels, 1, 1)
        )
        self.cue = nn.Conv2d(layer_channels, channels, 1) if layer_channels else None

    def forward(self, images: Tensor) -> Logits:
        levels = zip(self.laterals, self.backbone(images[:, :3]), strict=True)
        *finer, features = [lateral(level) for lateral, level in levels]
        for level in reversed(finer):
            features = level + _resized(features, level)
        if self.cue:
            features = features + self.cue(_resized(images[:, 3:], features))
        return Logits(_resized(self.head(features).float(), images))


def _resized(features: Tensor, target: Tensor) -> Tensor:
    return F.interpolate(features, target.shape[2:], mode="bilinear")
