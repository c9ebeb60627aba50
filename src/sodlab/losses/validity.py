"""Sums and means over the labelled pixels of (N, 1, H, W) maps. With no `valid`, all are."""

from torch import Tensor

PIXELS = (1, 2, 3)
LEAST_DIVISOR = 1e-6


def weighted(values: Tensor, valid: Tensor | None) -> Tensor:
    """Multiply each pixel by its validity."""
    return values if valid is None else values * valid


def valid_mean(values: Tensor, valid: Tensor | None) -> Tensor:
    """Average over each image's valid pixels, however few they are, and then over the images."""
    return values.mean() if valid is None else image_mean(pixel_means(values, valid), valid)


def pixel_means(values: Tensor, weights: Tensor) -> Tensor:
    """Return the (N,) weighted means of the images."""
    return (weights * values).sum(PIXELS) / weights.sum(PIXELS).clamp(min=LEAST_DIVISOR)


def image_mean(values: Tensor, valid: Tensor | None) -> Tensor:
    """Average (N,) values over the images that have a valid pixel. Of none, the mean is 0."""
    if valid is None:
        return values.mean()
    is_labelled = valid.sum(PIXELS) > 0
    return (values * is_labelled).sum() / is_labelled.sum().clamp(min=1)
