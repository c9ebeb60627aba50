"""Enlarging a map and then convolving it, for a fraction of the arithmetic.

A 3×3 convolution mixes the channels once per tap, shifts the nine results and adds them. Mixing
channels commutes with resizing, so it can come first, while the map is still small:

    conv(resize(X)) = Σ_ij  R_i (X W_ij) C_jᵀ

W_ij is a tap's matrix of weights. R_i resizes the rows and shifts them by i − 1, with a row of
zeros where the convolution pads, and C_j does the same for the columns. With the three R_i side by
side, and the three C_j, the whole sum is two matrix products.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sodlab.models.layers import resize_like

# The ratio of TF32's peak rate to float32's, on an A100.
_TF32_SPEEDUP = 8


class EnlargingConv(nn.Conv2d):
    """Resizes bilinearly with aligned corners, then applies a padded 3×3 convolution."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__(in_channels, out_channels, 3, padding=1, bias=False)

    def forward(self, features: Tensor, target: Tensor) -> Tensor:  # type: ignore[override]
        """Bring (N, C, h, w) features to the height and width of `target`."""
        # An exported file serves every size, so it cannot choose by size.
        if not torch.compiler.is_exporting() and self.saves_work(features, target):
            return self.mix_first(features, target)
        return super().forward(resize_like(features, target, align_corners=True))

    def mix_first(self, features: Tensor, target: Tensor) -> Tensor:
        """Return the same as `forward`, always by way of the matrix products."""
        (count, _, height, width), (rows, columns) = features.shape, target.shape[2:]
        # Each product leaves its result in the order that the next one reads, channels last.
        taps = self.weight.permute(2, 1, 3, 0).flatten(2)  # (i, in, j × out)
        pixels = features.permute(0, 2, 3, 1).reshape(count, 1, height * width, -1)
        mixed = (pixels @ taps).view(count * 3 * height, width * 3, -1)
        wide = _shifted_resizers(width, columns, self.weight).mT.flatten(1) @ mixed
        wide = wide.view(count, 3 * height, -1)
        whole = _shifted_resizers(height, rows, self.weight).flatten(1) @ wide
        return whole.view(count, rows, columns, -1).permute(0, 3, 1, 2)

    def saves_work(self, features: Tensor, target: Tensor) -> bool:
        """Count multiplications. The matrices are dense, so on very large maps they lose."""
        (height, width), (rows, columns) = features.shape[2:], target.shape[2:]
        mixing = 9 * self.in_channels * height * width
        resizing = 3 * height * columns * (3 * width + rows)
        cost = _TF32_SPEEDUP if _only_convolutions_are_tf32(features) else 1
        return cost * (mixing + resizing) < 9 * self.in_channels * rows * columns


def _only_convolutions_are_tf32(features: Tensor) -> bool:
    """Say whether matrix products get no tensor cores, as by default in float32 from Ampere on."""
    if not features.is_cuda or features.dtype != torch.float32 or torch.is_autocast_enabled("cuda"):
        return False
    if torch.compiler.is_compiling():  # reading the flags would break its graph
        return False
    backends: Any = torch.backends
    return (
        backends.cudnn.conv.fp32_precision == "tf32" != backends.cuda.matmul.fp32_precision
        and torch.cuda.get_device_capability(features.device)[0] >= 8
    )


def _shifted_resizers(side: int, new_side: int, like: Tensor) -> Tensor:
    """Return (new_side, 3, side): the matrix that resizes an axis, as each tap sees it."""
    identity = torch.eye(side, dtype=like.dtype, device=like.device)[None]
    resizer = F.interpolate(identity, new_side, mode="linear", align_corners=True)[0]
    return F.pad(resizer, (1, 1)).unfold(1, 3, 1).permute(1, 2, 0)
