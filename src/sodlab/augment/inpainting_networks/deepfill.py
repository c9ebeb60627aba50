"""DeepFill v2 (Yu et al., ICCV 2019): gated convolutions and contextual attention.

It follows the authors' TensorFlow code, which made IDA's backgrounds. The common PyTorch port
leaves out the fusion of the attention scores, and shrinks the hole differently.
"""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

SIDE_MULTIPLE = 8
_SOFTMAX_SCALE = 10
_SMALLEST_NORM = 1e-4


class GatedConv(nn.Module):
    """A convolution whose second half of channels gates the first.

    Args:
        inputs: Channels in.
        outputs: Channels out, after the gate.
        kernel: Its side.
        stride: 2 halves the size.
        dilation: Of the kernel.
        upsample: Whether each pixel is first repeated 2×2.
        activation: Of the first half.
    """

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: int = 3,
        *,
        stride: int = 1,
        dilation: int = 1,
        upsample: bool = False,
        activation: Callable[[Tensor], Tensor] = F.elu,
    ) -> None:
        super().__init__()
        padding = dilation * (kernel // 2) if stride == 1 else 0
        self.conv = nn.Conv2d(inputs, 2 * outputs, kernel, stride, padding, dilation)
        self.upsample, self.activation = upsample, activation

    def forward(self, features: Tensor) -> Tensor:
        if self.upsample:
            features = F.interpolate(features, scale_factor=2)
        if self.conv.stride[0] == 2:
            features = F.pad(features, (0, 1, 0, 1))  # TensorFlow's "same" padding is lopsided
        values, gates = self.conv(features).chunk(2, dim=1)
        return self.activation(values) * gates.sigmoid()


class DeepFill(nn.Module):
    """The generator: a coarse fill, refined by a dilated branch and an attention branch."""

    def __init__(self) -> None:
        super().__init__()
        self.coarse = nn.Sequential(*_encoder(5, 24, 48, 48, 96), *_dilated(96), *_decoder(96))
        self.dilated = nn.Sequential(*_encoder(3, 24, 24, 48, 48), *_dilated(48))
        self.before_attention = nn.Sequential(
            *_encoder(3, 24, 24, 48, 96), GatedConv(96, 96), GatedConv(96, 96, activation=F.relu)
        )
        self.after_attention = nn.Sequential(GatedConv(96, 96), GatedConv(96, 96))
        self.decoder = nn.Sequential(*_decoder(192))

    def forward(self, images: Tensor, holes: Tensor) -> Tensor:
        """Return the refined (N, 3, H, W) images in [-1, 1], of which only the holes are meant.

        Args:
            images: (N, 3, H, W) in [-1, 1]. H and W are multiples of 8.
            holes: (N, 1, H, W), 1 where an image is to be filled, and else 0.
        """
        known = images * (1 - holes)
        coarse = self.coarse(torch.cat([known, torch.ones_like(holes), holes], dim=1))
        draft = known + coarse * holes
        # One image at a time: each has its own hole, and (H·W/64)² scores.
        pairs = zip(self.before_attention(draft), holes, strict=True)
        attended = torch.stack([contextual_attention(features, hole) for features, hole in pairs])
        branches = [self.dilated(draft), self.after_attention(attended)]
        return self.decoder(torch.cat(branches, dim=1))


def contextual_attention(features: Tensor, hole: Tensor) -> Tensor:
    """Rebuild (C, H/4, W/4) features from their most similar patches outside a (1, H, W) hole."""
    small = _shrink(features, 2)
    patches = F.unfold(small, 3, padding=1).T
    sources = patches / patches.norm(dim=1, keepdim=True).clamp(min=_SMALLEST_NORM)
    scores = _fuse(sources @ patches.T, *small.shape[1:])  # (source, target)

    touches_hole = F.max_pool2d(_shrink(_shrink(hole, 4), 2), 3, stride=1, padding=1)
    is_valid = (touches_hole == 0).reshape(-1, 1)
    # Invalid sources stay in the denominator, so a hole that leaves none gives 0 and not NaN.
    weights = scores.mul_(_SOFTMAX_SCALE * is_valid).softmax(dim=0).mul_(is_valid)

    copies = F.unfold(features, 4, padding=1, stride=2) @ weights
    return F.fold(copies, features.shape[1:], 4, padding=1, stride=2) / 4


def _fuse(scores: Tensor, height: int, width: int) -> Tensor:
    """Add to each score those of the same shift, first beside it and then above and below it."""
    count = height * width
    for rows, columns in ((height, width), (width, height)):
        fused = scores.clone()
        fused[1:, 1:] += scores[:-1, :-1]
        fused[:-1, :-1] += scores[1:, 1:]
        # From numbering the positions row by row to column by column, and back.
        scores = fused.view(rows, columns, rows, columns).permute(1, 0, 3, 2).reshape(count, count)
    return scores


def _shrink(planes: Tensor, factor: int) -> Tensor:
    """Shrink (C, H, W) to the nearest pixels, with the corners aligned. PyTorch lacks this mode."""
    for axis in (1, 2):
        last, new_last = planes.shape[axis] - 1, planes.shape[axis] // factor - 1
        steps = torch.arange(new_last + 1, device=planes.device)
        planes = planes.index_select(axis, (2 * steps * last + new_last) // max(2 * new_last, 1))
    return planes


def _encoder(inputs: int, first: int, second: int, third: int, fourth: int) -> list[nn.Module]:
    return [
        GatedConv(inputs, first, 5),
        GatedConv(first, second, stride=2),
        GatedConv(second, third),
        GatedConv(third, fourth, stride=2),
    ]


def _dilated(inputs: int) -> list[nn.Module]:
    return [GatedConv(inputs, 96), *(GatedConv(96, 96, dilation=d) for d in (1, 2, 4, 8, 16))]


def _decoder(inputs: int) -> list[nn.Module]:
    return [
        GatedConv(inputs, 96),
        GatedConv(96, 96),
        GatedConv(96, 48, upsample=True),
        GatedConv(48, 48),
        GatedConv(48, 24, upsample=True),
        GatedConv(24, 12),
        nn.Conv2d(12, 3, 3, padding=1),
        nn.Tanh(),
    ]
