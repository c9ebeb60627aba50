"""The plain forms of what sodlab speeds up. Tests and benchmarks both compare with them."""

from copy import deepcopy

import torch
import torch.nn.functional as F
from kornia.filters import laplacian
from timm.models.swin_transformer import SwinTransformerBlock

from sodlab.models.deformable import DeformableConv, convolve_natively
from sodlab.models.enlarging import EnlargingConv
from sodlab.models.swin import _PaddingBlock


class ResizeThenConvolve(EnlargingConv):
    def forward(self, features, target):
        if features.shape[2:] != target.shape[2:]:
            features = F.interpolate(
                features, target.shape[2:], mode="bilinear", align_corners=True
            )
        return F.conv2d(features, self.weight, padding=1)


class PadThenAttend(SwinTransformerBlock):
    def _attn(self, x):
        (height, width), side = x.shape[1:3], self.window_size[0]
        padded = F.pad(x, (0, 0, 0, -width % side, 0, -height % side))
        return super()._attn(padded)[:, :height, :width]


class NativeDeformableConv(DeformableConv):
    def forward(self, features):
        gains = 2 * self.modulation(features).sigmoid()
        return convolve_natively(features, self.offsets(features), gains, self.kernel.weight)


PLAIN_LAYERS = {
    EnlargingConv: ResizeThenConvolve,
    _PaddingBlock: PadThenAttend,
    DeformableConv: NativeDeformableConv,
}


def written_plainly(network):
    """Return a copy with the plain form of each layer, in torch's default memory layout."""
    plain = deepcopy(network).to(memory_format=torch.contiguous_format)
    for layer in plain.modules():
        layer.__class__ = PLAIN_LAYERS.get(type(layer), type(layer))
    return plain


def inspyrenet_loss(network, images, masks):
    """InSPyReNet's loss, with dense windows for the pyramid and for the pixels' weights."""
    bell = torch.exp(-((torch.arange(7.0, device=masks.device) - 3) ** 2) / 2)
    window = (torch.outer(bell, bell) / bell.sum() ** 2)[None, None]

    def reduce(maps):
        return F.conv2d(F.pad(maps, (3,) * 4, mode="reflect"), window)[:, :, ::2, ::2]

    total, target, levels = 0, masks, network.forward_with_auxiliaries(images)[1]
    for finer, level in zip([None, *levels], levels, strict=False):
        if finer is not None:
            total += 1e-4 * F.l1_loss(level, reduce(finer.detach()))
            target = reduce(target)
        logits, g = (F.interpolate(maps, masks.shape[2:]) for maps in (level, target))
        weights, p = 1 + 5 * (F.avg_pool2d(g, 31, 1, 15) - g).abs(), logits.sigmoid()
        total += F.binary_cross_entropy_with_logits(logits, g, weights)
        total += (1 - (p * g + 1) / (p + g - p * g + 1)).mean()
    return total


def birefnet_loss(network, images, masks):
    """BiRefNet's loss, with kornia's Laplacian."""
    (final, sides), edges = network.forward_with_auxiliaries(images)
    total = hybrid_loss([final, *sides], masks, weights=(30, 5, 0.5 * len(masks)))
    gradients = laplacian(network.backbone.normalise(images).mean(dim=1, keepdim=True), 5)
    for side, edge in edges:
        enlarged = F.interpolate(edge, masks.shape[2:], mode="bilinear", align_corners=True)
        total += F.binary_cross_entropy(enlarged.sigmoid(), (gradients * side).sigmoid())
    return total


def hybrid_loss(outputs, masks, weights=(1, 1, 1)):
    """BASNet's loss, an output at a time and with a dense 11×11 window."""
    bell = torch.exp(-((torch.arange(11.0, device=masks.device) - 5) ** 2) / (2 * 1.5**2))
    window = (torch.outer(bell, bell) / bell.sum() ** 2)[None, None].to(masks.dtype)

    def blur(maps):
        return F.conv2d(maps, window, padding=5)

    total = 0
    for logits in outputs:
        p, g = logits.sigmoid(), masks
        mean_p, mean_g = blur(p), blur(g)
        variance_p, variance_g = blur(p * p) - mean_p**2, blur(g * g) - mean_g**2
        covariance = blur(p * g) - mean_p * mean_g
        ssim = (2 * mean_p * mean_g + 0.01**2) * (2 * covariance + 0.03**2)
        ssim = ssim / ((mean_p**2 + mean_g**2 + 0.01**2) * (variance_p + variance_g + 0.03**2))
        iou = (p * g).sum((1, 2, 3)) / (p + g - p * g).sum((1, 2, 3))
        terms = F.binary_cross_entropy_with_logits(logits, g), 1 - ssim.mean(), 1 - iou.mean()
        total += sum(weight * term for weight, term in zip(weights, terms, strict=True))
    return total


def u2net_loss(network, images, masks):
    """U²-Net's and IS-Net's loss: the mean BCE of each output."""
    final, sides = network(images)
    return sum(F.binary_cross_entropy_with_logits(logits, masks) for logits in (final, *sides))


def f3net_loss(network, images, masks):
    """F3Net's loss, with the pixels' weights from a dense 31×31 pool for each output."""
    final, sides = network(images)
    total = 0
    for logits, share in zip((final, *sides), (2, 2, 2, 4, 8, 16), strict=True):
        weights, p = 1 + 5 * (F.avg_pool2d(masks, 31, 1, 15) - masks).abs(), logits.sigmoid()
        overlap, both = ((weights * maps).sum((1, 2, 3)) for maps in (p * masks, p + masks))
        iou = (overlap + 1) / (both - overlap + 1)
        total += (F.binary_cross_entropy_with_logits(logits, masks) + 1 - iou.mean()) / share
    return total
