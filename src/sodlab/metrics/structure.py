"""The S-measure (Fan et al., 2017, "Structure-measure"), from pixel counts alone."""

import torch
from torch import Tensor

from sodlab.metrics.confusion import EPSILON, ratio


def s_measure(histogram: Tensor, values: Tensor, *, weigh_by_foreground: bool = False) -> Tensor:
    """Return each image's S-measure, (N,) in [0, 1].

    Args:
        histogram: (N, 4, 2, 256) float64 pixel counts by block, label and level.
        values: (N, 256) saliency of each level.
        weigh_by_foreground: Weigh each block by its share of the foreground, as the paper words
            it, rather than by its share of the image, as the authors' code does.
    """
    counts = histogram.sum(dim=1)
    labelled = counts.sum(dim=2)
    foreground_share = labelled[:, 1] / labelled.sum(dim=1)

    mean, variance = _moments(counts, values[:, None])
    agreement = torch.stack([1 - mean[:, 0], mean[:, 1]], dim=1)
    likeness = 2 * agreement / (agreement**2 + 1 + variance.sqrt() + EPSILON)
    objects = (1 - foreground_share) * likeness[:, 0] + foreground_share * likeness[:, 1]

    weights = histogram[:, :, 1].sum(dim=2) if weigh_by_foreground else histogram.sum(dim=(2, 3))
    weights = ratio(weights, weights.sum(dim=1, keepdim=True))
    regions = (weights * _block_similarity(histogram, values[:, None])).sum(dim=1)

    score = ((objects + regions) / 2).clamp(min=0)
    score = torch.where(foreground_share == 0, agreement[:, 0], score)
    return torch.where(foreground_share == 1, agreement[:, 1], score)


def _moments(counts: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
    """Return the mean and the sample variance over the last axis; both are 0 without pixels."""
    pixels = counts.sum(dim=-1, keepdim=True)
    # Shares first: a constant block then has a share of exactly 1 and a variance of exactly 0,
    # which decides whether a block of one label scores 1 or 0.
    mean = (counts / pixels.clamp(min=1) * values).sum(dim=-1, keepdim=True)
    squares = (counts * (values - mean) ** 2).sum(dim=-1, keepdim=True)
    return mean[..., 0], (squares / (pixels - 1).clamp(min=1))[..., 0]


def _block_similarity(histogram: Tensor, values: Tensor) -> Tensor:
    """Return the SSIM of map and mask in each block, (N, 4)."""
    on_foreground = histogram[:, :, 1]
    counts = histogram[:, :, 0] + on_foreground
    pixels, foreground = counts.sum(dim=2), on_foreground.sum(dim=2)
    freedom = (pixels - 1).clamp(min=1)

    map_mean, map_variance = _moments(counts, values)
    mask_mean = foreground / pixels.clamp(min=1)
    mask_variance = foreground * (1 - mask_mean) / freedom
    covariance = (on_foreground * (values - map_mean[..., None])).sum(dim=2) / freedom
    covariance = covariance.masked_fill(mask_variance == 0, 0)

    above = 4 * map_mean * mask_mean * covariance
    below = (map_mean**2 + mask_mean**2) * (map_variance + mask_variance)
    return torch.where(below == 0, 1.0, above / (below + EPSILON))
