"""Modulated deformable convolution (Zhu et al., CVPR 2019)."""

from functools import reduce

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.ops import deform_conv2d


class DeformableConv(nn.Module):
    """A convolution whose taps are moved and weighted at each pixel. It starts as a plain one.

    It keeps the size of (N, C, H, W) features, and has no bias.
    """

    def __init__(self, in_channels: int, out_channels: int, side: int) -> None:
        super().__init__()
        self.offsets = nn.Conv2d(in_channels, 2 * side**2, side, padding=side // 2)
        self.modulation = nn.Conv2d(in_channels, side**2, side, padding=side // 2)
        self.kernel = nn.Conv2d(in_channels, out_channels, side, bias=False)
        for parameter in (*self.offsets.parameters(), *self.modulation.parameters()):
            nn.init.zeros_(parameter)

    def forward(self, features: Tensor) -> Tensor:
        offsets, gains = self.offsets(features), 2 * self.modulation(features).sigmoid()
        # torchvision's kernel is fast only under CUDA, and ONNX's opset 18 has no such operator.
        is_native = features.is_cuda and not torch.compiler.is_exporting()
        convolve = convolve_natively if is_native else convolve_by_sampling
        # Half precision could not tell places on a large map apart.
        return convolve(features.float(), offsets.float(), gains.float(), self.kernel.weight)


def convolve_natively(features: Tensor, offsets: Tensor, gains: Tensor, weight: Tensor) -> Tensor:
    """Convolve through torchvision.

    Args:
        features: (N, C, H, W).
        offsets: (N, 2 k², H, W): how far each tap moves down and right, in row-major order.
        gains: (N, k², H, W): the factor on each tap.
        weight: (C', C, k, k).
    """
    reach = weight.shape[-1] // 2
    return deform_conv2d(features, offsets, weight, padding=(reach, reach), mask=gains)


def convolve_by_sampling(
    features: Tensor, offsets: Tensor, gains: Tensor, weight: Tensor
) -> Tensor:
    """Return the same as `convolve_natively`, from `grid_sample` and matrix products."""
    (count, _, height, width), side = features.shape, weight.shape[-1]
    taps, rows, columns = (torch.arange(n, device=features.device) for n in (side, height, width))
    taps = taps - side // 2
    down, right = offsets.reshape(count, side, side, 2, height, width).unbind(dim=3)
    y = (2 * (down + (taps.view(-1, 1, 1, 1) + rows.view(-1, 1))) + 1) / height - 1
    x = (2 * (right + (taps.view(-1, 1, 1) + columns)) + 1) / width - 1
    grids = torch.stack([x, y], dim=-1).reshape(count, side**2, height * width, 2)
    features, gains, weight = features.contiguous(), gains.flatten(2)[:, None], weight.flatten(2)

    def convolve(grids: Tensor, gains: Tensor, weight: Tensor) -> Tensor:
        samples = gains * F.grid_sample(features, grids, align_corners=False)
        return samples.flatten(1, 2).mT @ weight.flatten(1).T.expand(count, -1, -1)

    # A row of the kernel at a time, so that prediction never holds k² copies of the features.
    parts = grids.split(side, dim=1), gains.split(side, dim=2), weight.split(side, dim=2)
    total = reduce(torch.add, map(convolve, *parts))
    return total.view(count, height, width, -1).permute(0, 3, 1, 2)
