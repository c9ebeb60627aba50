"""UNet (Ronneberger et al., 2015), with a pretrained encoder, padding and batch norm."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sodlab.errors import SodlabError
from sodlab.models.backbone import Backbone
from sodlab.models.layers import conv_norm_relu, count_cells, resize_like, scale_channels
from sodlab.models.network import Logits, Network

_MOST_CHANNELS = 4096


class UNet(Network):
    """UNet: a decoder that doubles the resolution at each stage, with skip connections.

    Each stage is joined by the backbone's level of its stride, if there is one.

    Args:
        backbone: The encoder.
        widths: The channels of the stages at strides 16, 8, 4, 2 and 1. With fewer, the decoder
            stops early, which is faster, and its logits are enlarged bilinearly.
        width: A factor in (0, 4] on all of these.

    Shape:
        - Input: (N, 3, H, W) RGB images in [0, 1].
        - Output: `Logits`, each (N, 1, H, W) float32, with no `sides`.

    Example:
        >>> network = UNet(Backbone("test_resnet", pretrained=False), width=0.125)
        >>> final, sides = network(torch.rand(2, 3, 40, 56))
        >>> final.shape, len(sides)
        (torch.Size([2, 1, 40, 56]), 0)
    """

    def __init__(
        self,
        backbone: Backbone,
        widths: Sequence[int] = (256, 128, 64, 32, 16),
        width: float = 1.0,
    ) -> None:
        super().__init__()
        if not 1 <= len(widths) <= 5 or min(widths) < 1:
            raise SodlabError(f"widths must be 1 to 5 positive numbers, but is {list(widths)}.")
        if max(widths) > _MOST_CHANNELS or scale_channels(max(widths), width) > _MOST_CHANNELS:
            raise SodlabError(f"widths may give a stage at most {_MOST_CHANNELS:,} channels.")
        self.backbone = backbone
        self.strides = [16 >> octave for octave in range(len(widths))]
        # Each stride's last level is a skip. The deepest is the decoder's input, and is a skip too
        # only if the first stage has to shrink it.
        offered = backbone.strides if backbone.strides[-1] < 16 else backbone.strides[:-1]
        self._skips = {stride: level for level, stride in enumerate(offered)}

        self.stages = nn.ModuleList()
        channels = backbone.channels[-1]
        for stride, unscaled in zip(self.strides, widths, strict=True):
            wanted = scale_channels(unscaled, width)
            channels += backbone.channels[self._skips[stride]] if stride in self._skips else 0
            self.stages.append(
                nn.Sequential(conv_norm_relu(channels, wanted), conv_norm_relu(wanted, wanted))
            )
            channels = wanted
        self.head = nn.Conv2d(channels, 1, 3, padding=1)
        for layer in self.stages.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_uniform_(layer.weight, nonlinearity="relu")

    def forward(self, images: Tensor) -> Logits:
        levels = self.backbone(images)
        features = levels[-1]
        for stride, stage in zip(self.strides, self.stages, strict=True):
            if stride in self._skips:
                skip = levels[self._skips[stride]]
                features = torch.cat([F.interpolate(features, skip.shape[2:]), skip], dim=1)
            else:
                features = F.interpolate(features, count_cells(images.shape[2:], stride))
            features = stage(features)
        return Logits(resize_like(self.head(features).float(), images))
