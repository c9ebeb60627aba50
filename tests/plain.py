"""The plain forms of what sodlab speeds up. Tests and benchmarks both compare with them."""

from copy import deepcopy

import torch
import torch.nn.functional as F

from sodlab.models.enlarging import EnlargingConv


class ResizeThenConvolve(EnlargingConv):
    def forward(self, features, target):
        if features.shape[2:] != target.shape[2:]:
            features = F.interpolate(
                features, target.shape[2:], mode="bilinear", align_corners=True
            )
        return F.conv2d(features, self.weight, padding=1)


def written_plainly(network):
    """Return a copy that enlarges first, in torch's default memory layout."""
    plain = deepcopy(network).to(memory_format=torch.contiguous_format)
    for layer in plain.modules():
        if isinstance(layer, EnlargingConv):
            layer.__class__ = ResizeThenConvolve
    return plain


def hybrid_loss(outputs, masks):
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
        total += F.binary_cross_entropy_with_logits(logits, g) + 1 - ssim.mean() + 1 - iou.mean()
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
