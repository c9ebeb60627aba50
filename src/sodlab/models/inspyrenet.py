"""InSPyReNet (Kim et al., ACCV 2022): the saliency map is built as a Laplacian pyramid.

The authors need sides that are multiples of 8. Rounding each level's size up, as here, gives the
same there and takes any size. Two of their layers reshape where one would expect a transpose.
Released weights depend on that, so it is kept.
"""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sodlab.errors import SodlabError
from sodlab.models.backbone import Backbone
from sodlab.models.layers import (
    count_cells,
    levels_near,
    resize_like,
    resize_to,
    scale_widths,
)
from sodlab.models.network import AuxiliaryLossNetwork, Logits

_STRIDES = (4, 8, 16, 32)
_PUBLISHED_BASE, _GREATEST_BASE = 384, 4096
_CONSISTENCY_WEIGHT = 1e-4
_BELL = [math.exp(-(offset**2) / 2) for offset in range(-3, 4)]
# The side of the ellipse that finds boundaries, for the details at strides 4, 2 and 1.
_BOUNDARY_SIDES = (5, 9, 17)


class _Pyramid(NamedTuple):
    """Float32 `logits` at strides 8, 4, 2 and 1, and the `details` that the last three add."""

    logits: list[Tensor]
    details: list[Tensor]


class InSPyReNet(AuxiliaryLossNetwork):
    """InSPyReNet: logits at stride 8, to which three attention stages each add finer details.

    The `sides` are the logits at strides 2, 4 and 8, enlarged by nearest neighbour. Each is
    compared with the mask reduced to its stride. An auxiliary loss, `consistency`, keeps each close
    to the reduced logits of the next finer stride.

    Args:
        backbone: The encoder; an `InSPyReNetBackbone` in the paper.
        width: A factor in (0, 4] on all channels outside the backbone.
        widths: The channels at strides 16 and above, 8, 4, 2 and 1.
        base_size: The side, or (H, W), at which attention sums over a map, whatever the input's
            size. It is the size of training, and weights fit no other. `None` means 384.

    Shape:
        - Input: (N, 3, H, W) RGB images in [0, 1].
        - Output: `Logits`, each (N, 1, H, W) float32, with three `sides`.

    Example:
        >>> network = InSPyReNet(Backbone("test_resnet", pretrained=False), 0.125, base_size=48)
        >>> final, sides = network(torch.rand(2, 3, 40, 56))
        >>> final.shape, len(sides)
        (torch.Size([2, 1, 40, 56]), 3)
    """

    def __init__(
        self,
        backbone: Backbone,
        width: float = 1.0,
        widths: Sequence[int] = (64, 64, 64, 64, 64),
        base_size: int | tuple[int, int] | None = None,
    ) -> None:
        super().__init__()
        base = _PUBLISHED_BASE if base_size is None else base_size
        base = (base, base) if isinstance(base, int) else base
        if not 1 <= min(base) <= max(base) <= _GREATEST_BASE:
            raise SodlabError(f"base_size must lie in [1, {_GREATEST_BASE}], but is {base_size}.")
        self.backbone = backbone
        coarse, at_8, at_4, at_2, at_1 = scale_widths(widths, width)

        # The level before the one at stride 4 is the stem, which is brought to that stride too.
        stages = levels_near(backbone.strides, _STRIDES)
        self._levels = [max(stages[0] - 1, 0), *stages]
        self.contexts = nn.ModuleList(
            _Context(backbone.channels[level], channels)
            for level, channels in zip(
                self._levels, (at_2, at_4, at_8, coarse, coarse), strict=True
            )
        )
        self.decoder = nn.Sequential(
            _conv_norm(2 * coarse + at_8, at_8, 3),
            _AxialAttention(at_8),
            *(_conv_norm(at_8, at_8, 3) for _ in range(3)),
        )
        self.head = _conv_norm(at_8, 1, 3)[0]
        self.stages = nn.ModuleList(
            [
                _DetailStage(at_4 + at_8, at_4, count_cells(base, 4), reads_details=False),
                _DetailStage(at_2 + at_4, at_2, count_cells(base, 2), reads_details=True),
                _DetailStage(at_2, at_1, list(base), reads_details=True),
            ]
        )

    def forward_with_auxiliaries(self, images: Tensor) -> tuple[Logits, list[Tensor]]:
        levels = self._pyramid(images).logits[::-1]
        final, *sides = (F.interpolate(level, images.shape[2:]) for level in levels)
        return Logits(final, tuple(sides)), levels

    def targets(self, masks: Tensor) -> list[Tensor]:
        """Return the masks reduced 0 to 3 times, and enlarged again by nearest neighbour."""
        levels = accumulate(range(3), lambda finer, _: _reduce(finer), initial=masks)
        return [F.interpolate(level, masks.shape[2:]) for level in levels]

    def partial_targets(self, masks: Tensor, valid: Tensor) -> list[Tensor]:
        """Return `targets` that average the known pixels alone."""
        pairs = zip(self.targets(masks * valid), self.targets(valid), strict=True)
        return [(total / weight).where(weight > 0, 0) for total, weight in pairs]

    def auxiliary_losses(
        self, auxiliaries: list[Tensor], images: Tensor, masks: Tensor
    ) -> dict[str, Tensor]:
        gaps = [
            F.l1_loss(coarser, _reduce(finer.detach())) for finer, coarser in pairwise(auxiliaries)
        ]
        return {"consistency": _CONSISTENCY_WEIGHT * torch.stack(gaps).sum()}

    def blend(self, logits: Tensor, large_images: Tensor) -> Tensor:
        """Sharpen logits by pyramid blending: add a larger copy's details along the boundaries.

        Args:
            logits: (N, 1, h, w), the `final` output for the images at the size of training.
            large_images: (N, 3, H, W) RGB images in [0, 1].

        Returns:
            (N, 1, H, W) logits, for prediction only.
        """
        large = self._pyramid(large_images)
        logits = resize_like(logits, large.logits[0])
        for details, side in zip(large.details, _BOUNDARY_SIDES, strict=True):
            near_boundary = resize_like(_boundaries(logits, side), details)
            logits = _expand(logits, details.shape[2:]) + near_boundary * details
        return logits

    def _pyramid(self, images: Tensor) -> _Pyramid:
        size, levels = images.shape[2:], self.backbone(images)
        inputs = [levels[level] for level in self._levels]
        if self.backbone.strides[self._levels[0]] < 4:  # as a ResNet's stem goes on
            inputs[0] = F.max_pool2d(inputs[0], 3, stride=2, padding=1)
        stem, at_4, at_8, at_16, at_32 = (
            context(resize_to(level, count_cells(size, stride)))
            for context, level, stride in zip(self.contexts, inputs, (4, *_STRIDES), strict=True)
        )
        coarse = [resize_like(level, at_8, align_corners=True) for level in (at_32, at_16)]
        features = self.decoder(torch.cat([*coarse, at_8], dim=1))

        pyramid = _Pyramid([self.head(features).float()], [])
        for stage, skips, stride in zip(self.stages, ([at_4], [stem], []), (4, 2, 1), strict=True):
            cells = count_cells(size, stride)
            parts = [resize_to(part, cells) for part in (*skips, features)]
            # No gradient passes from a finer level to the maps of a coarser one.
            coarser = [maps.detach() for maps in (pyramid.logits[-1], *pyramid.details[-1:])]
            features, details = stage(torch.cat(parts, dim=1) if skips else parts[0], *coarser)
            pyramid.logits.append(_expand(coarser[0], cells) + details)
            pyramid.details.append(details)
        return pyramid


class _Context(nn.Module):
    """Narrows a level, through branches of growing reach with axial attention."""

    def __init__(self, in_channels: int, channels: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList([_conv_norm(in_channels, channels, 1)])
        self.branches.extend(
            nn.Sequential(
                _conv_norm(in_channels, channels, 1),
                _conv_norm(channels, channels, (1, reach)),
                _conv_norm(channels, channels, (reach, 1)),
                _AxialAttention(channels),
                _conv_norm(channels, channels, 3, dilation=reach),
            )
            for reach in (3, 5, 7)
        )
        self.merge = _conv_norm(4 * channels, channels, 3)
        self.shortcut = _conv_norm(in_channels, channels, 1)

    def forward(self, level: Tensor) -> Tensor:
        branches = torch.cat([branch(level) for branch in self.branches], dim=1)
        return F.relu(self.merge(branches) + self.shortcut(level), inplace=True)


class _AxialAttention(nn.Module):
    """The sum of two residual attentions, which counts the input twice."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.by_height, self.by_width = _Attention(channels), _Attention(channels)

    def forward(self, features: Tensor) -> Tensor:
        height, width = features.shape[2:]
        return self.by_height(features, height) + self.by_width(features, width)


class _Attention(nn.Module):
    """Attention among the columns of a feature map that is reshaped to rows of a given length."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.query = _conv_norm(channels, max(channels // 8, 1), 1)
        self.key = _conv_norm(channels, max(channels // 8, 1), 1)
        self.value = _conv_norm(channels, channels, 1)
        self.gain = nn.Parameter(torch.zeros(1))

    def forward(self, features: Tensor, length: int) -> Tensor:
        queries, keys, values = (
            layer(features).reshape(features.shape[0], -1, length)
            for layer in (self.query, self.key, self.value)
        )
        # On the small matrix of weights, the gain saves a pass over the features.
        weights = self.gain * (queries.mT @ keys).softmax(dim=-1)
        return features + (values @ weights.mT).view(features.shape)


class _DetailStage(nn.Module):
    """The paper's SICA: pixels attend to summaries of the regions that coarser maps mark."""

    def __init__(
        self, in_channels: int, channels: int, base_size: list[int], *, reads_details: bool
    ) -> None:
        super().__init__()
        self.base_size = base_size
        self.threshold = nn.Parameter(torch.tensor([0.5]))
        if reads_details:
            self.detail_threshold = nn.Parameter(torch.tensor([0.5]))
        self.query = _two_layers(in_channels, channels, 3)
        self.key = _two_layers(in_channels, channels, 1)
        self.value = _two_layers(in_channels, channels, 1)
        self.attended = _conv_norm(channels, channels, 3).append(nn.ReLU(inplace=True))
        self.merge = _two_layers(in_channels + channels, channels, 3)
        self.head = _conv_norm(channels, 1, 1)

    def forward(
        self, features: Tensor, logits: Tensor, details: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Return new features, and this stride's float32 details."""
        count, channels, height, width = features.shape
        margin = resize_like(logits, features).sigmoid() - self.threshold
        regions = [margin.clamp(0, 1), (-margin).clamp(0, 1), self.threshold - margin.abs()]
        if details is not None:
            margin = resize_like(details, features).sigmoid() - self.detail_threshold
            regions += [margin.clamp(0, 1), (-margin).clamp(0, 1)]

        # These are sums over a whole map, which overflow float16.
        with torch.autocast(features.device.type, enabled=False):
            weights = resize_to(torch.cat(regions, dim=1), self.base_size).flatten(2)
            pixels = resize_to(features.float(), self.base_size).reshape(count, -1, channels)
            summaries = (weights @ pixels).mT[..., None]  # (N, C, regions, 1)
            keys, values = self.key(summaries)[..., 0], self.value(summaries)[..., 0]

        scores = (keys.mT / keys.shape[1] ** 0.5) @ self.query(features).flatten(2)
        attended = (scores.softmax(dim=1).mT @ values.mT).mT.unflatten(2, (height, width))
        features = self.merge(torch.cat([features, self.attended(attended)], dim=1))
        return features, self.head(features).float()


def _conv_norm(
    in_channels: int, out_channels: int, kernel: int | tuple[int, int], dilation: int = 1
) -> nn.Sequential:
    """Return a convolution that keeps the size, and batch norm, with no activation."""
    height, width = (kernel, kernel) if isinstance(kernel, int) else kernel
    padding = (height // 2 * dilation, width // 2 * dilation)
    conv = nn.Conv2d(in_channels, out_channels, kernel, 1, padding, dilation, bias=False)
    nn.init.kaiming_normal_(conv.weight)
    return nn.Sequential(conv, nn.BatchNorm2d(out_channels))


def _two_layers(in_channels: int, channels: int, kernel: int) -> nn.Sequential:
    return nn.Sequential(
        _conv_norm(in_channels, channels, kernel).append(nn.ReLU(inplace=True)),
        _conv_norm(channels, channels, kernel).append(nn.ReLU(inplace=True)),
    )


def _blur(maps: Tensor) -> Tensor:
    """Filter with a 7×7 Gaussian of σ 1. Unlike a convolution, this stays float32 in autocast."""
    height, width = maps.shape[2:]
    padded = F.pad(maps, (3,) * 4, mode="reflect" if height > 3 and width > 3 else "replicate")
    for axis, length in ((2, height), (3, width)):
        total = _BELL[0] * padded.narrow(axis, 0, length)
        for start, weight in enumerate(_BELL[1:], start=1):
            total = total.add(padded.narrow(axis, start, length), alpha=weight)
        padded = total
    return padded / sum(_BELL) ** 2


def _reduce(maps: Tensor) -> Tensor:
    """Return the next coarser level of (N, 1, H, W) maps."""
    return _blur(maps)[:, :, ::2, ::2]


def _expand(maps: Tensor, size: Sequence[int]) -> Tensor:
    """Return (N, 1, h, w) maps at the `size` of the next finer level."""
    spread = F.pixel_shuffle(F.pad(4 * maps, (0, 0, 0, 0, 0, 3)), 2)
    return _blur(F.pad(spread, (0, size[1] - spread.shape[3], 0, size[0] - spread.shape[2])))


def _boundaries(logits: Tensor, side: int) -> Tensor:
    """Return 1 where the saliency spans over a half within an ellipse, and 0 elsewhere."""
    ellipse = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))
    planes = logits.detach().sigmoid()[:, 0].cpu().numpy()
    spans = np.stack([cv2.morphologyEx(plane, cv2.MORPH_GRADIENT, ellipse) for plane in planes])
    return torch.from_numpy(spans > 0.5)[:, None].to(logits)
