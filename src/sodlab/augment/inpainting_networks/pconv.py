"""The partial-convolution U-Net (Liu et al., ECCV 2018), as ANDA ran it.

That is Mathias Gruber's PConv-Keras, whose layer departs from the paper's. So it takes neither
NVIDIA's weights nor those of the PyTorch ports.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

SIDE_MULTIPLE = 256
_WIDTHS = (3, 64, 128, 256, 512, 512, 512, 512, 512)
_ENCODER_KERNELS = (7, 5, 5, 3, 3, 3, 3, 3)


class PartialConv(nn.Module):
    """A convolution of the known pixels alone, rescaled by their number, and then batch norm.

    Unlike the paper's, its scale lacks the number of channels, and its bias also holds where
    nothing is known.
    """

    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int, *, norm: bool) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, padding=kernel // 2)
        self.norm = nn.BatchNorm2d(outputs, eps=1e-3) if norm else nn.Identity()

    def forward(self, *parts: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        """Convolve the concatenated parts. Return the new features, and where they are known.

        Args:
            parts: Each is (N, C, H, W) features and an (N, 1, H, W) mask, 1 where they are known.
        """
        conv, kernel = self.conv, self.conv.kernel_size[0]
        assert conv.bias is not None
        masked = torch.cat([features * known for features, known in parts], dim=1)
        channels = torch.stack([features.shape[1] * known for features, known in parts]).sum(dim=0)
        # The padding counts as hole.
        counts = F.avg_pool2d(channels, kernel, conv.stride[0], kernel // 2, divisor_override=1)
        new_known = counts.clamp(0, 1)
        sums = F.conv2d(masked, conv.weight, None, conv.stride, kernel // 2)
        scale = new_known * kernel**2 / (counts + 1e-8)
        return self.norm(sums * scale + conv.bias[:, None, None]), new_known


class PConvUNet(nn.Module):
    """Eight partial convolutions down, eight up with skip connections, and a 1×1 head."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.ModuleList(
            PartialConv(_WIDTHS[level], _WIDTHS[level + 1], kernel, 2, norm=level > 0)
            for level, kernel in enumerate(_ENCODER_KERNELS)
        )
        self.decoder = nn.ModuleList(
            PartialConv(_WIDTHS[level] + _WIDTHS[level + 1], _WIDTHS[level], 3, 1, norm=level > 0)
            for level in reversed(range(len(_ENCODER_KERNELS)))
        )
        self.head = nn.Conv2d(3, 3, 1)

    def forward(self, images: Tensor, known: Tensor) -> Tensor:
        """Return the filled (N, 3, H, W) images in [0, 1], of which only the holes are meant.

        Args:
            images: (N, 3, H, W) RGB in [0, 1]. H and W are multiples of 256.
            known: (N, 1, H, W) in [0, 1], 0 where an image is to be filled.
        """
        features, skips = images, []
        for layer in self.encoder:
            skips.append((features, known))
            features, known = layer((features, known))
            features = F.relu(features)
        for layer in self.decoder:
            deeper = F.interpolate(features, scale_factor=2), F.interpolate(known, scale_factor=2)
            features, known = layer(skips.pop(), deeper)
            features = F.leaky_relu(features, 0.2)
        return self.head(features).sigmoid()
