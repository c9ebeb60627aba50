"""Structural similarity as a term."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from sodlab.losses.term import Term
from sodlab.losses.validity import valid_mean


class SSIM(Term):
    """One minus the mean structural similarity, as in BASNet's code (Qin et al., 2019).

    The window is an 11×11 Gaussian of σ 1.5. It is padded with zeros, and the borders count.
    kornia's own SSIM pads by reflection and halves the loss, so its values differ.

    Args:
        weight: Its factor in a `WeightedSum`, at least 0.

    Shape:
        - Input: (N, 1, H, W) logits, or a list of them, and masks of that shape in [0, 1].
        - Output: a float32 scalar, in [0, 2] per output.

    Example:
        >>> logits, masks = torch.zeros(1, 1, 4, 4), torch.ones(1, 1, 4, 4)
        >>> SSIM()(logits, masks)  # about 1 - 0.8², for half the brightness and the contrast
        tensor(0.3595)
    """

    def measure(self, logits: Tensor, masks: Tensor, valid: Tensor | None = None) -> Tensor:
        if valid is None:
            return self._sum_over_outputs([logits], masks)
        # To the window, unknown pixels are zeros, as those beyond the border are.
        probabilities = logits.sigmoid() * (valid > 0)
        similarity = _similarity(_pixels_first([probabilities]), _pixels_first([masks]))
        return valid_mean(1 - similarity.permute(3, 2, 0, 1), valid)

    def _sum_over_outputs(self, outputs: Sequence[Tensor], masks: Tensor) -> Tensor:
        # All outputs at once, so that the mask's moments are taken only once.
        similarity = _similarity(_pixels_first(outputs).sigmoid(), _pixels_first([masks]))
        return len(outputs) * (1 - similarity.mean())


def _similarity(probabilities: Tensor, masks: Tensor) -> Tensor:
    """Return the SSIM at each pixel of (H, W, K, N) maps, with (H, W, 1, N) masks."""
    moments = (probabilities, masks, probabilities**2 + masks**2, probabilities * masks)
    mean, mask_mean, squares, product = map(_blur, moments)
    product_of_means, squared_means = mean * mask_mean, mean**2 + mask_mean**2
    covariance, variances = product - product_of_means, squares - squared_means
    luminance = (2 * product_of_means + 0.01**2) / (squared_means + 0.01**2)
    contrast = (2 * covariance + 0.03**2) / (variances + 0.03**2)
    return luminance * contrast


def _pixels_first(outputs: Sequence[Tensor]) -> Tensor:
    """Stack K of (N, 1, H, W) as (H, W, K, N), so that one vector operation serves many maps."""
    return torch.stack([maps.flatten(0, 1).permute(1, 2, 0) for maps in outputs], dim=2)


def _blur(maps: Tensor) -> Tensor:
    """Filter (H, W, K, N) maps with SSIM's window: as channels, and an axis at a time."""
    channels = maps.flatten(2)[None].permute(0, 3, 1, 2)
    offsets = torch.arange(-5, 6, dtype=maps.dtype, device=maps.device)
    window = (-(offsets**2) / (2 * 1.5**2)).softmax(dim=0).expand(channels.shape[1], 1, 1, -1)
    channels = F.conv2d(channels, window, padding=(0, 5), groups=len(window))
    channels = F.conv2d(channels, window.mT, padding=(5, 0), groups=len(window))
    return channels.permute(0, 2, 3, 1).reshape_as(maps)
