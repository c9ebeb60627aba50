"""The terms that losses are made of.

Each takes (N, 1, H, W) logits and masks in [0, 1], and works in float32 whatever it is given.
Where only some pixels are labelled, it also takes their validity, and averages over those alone.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from inspect import signature
from typing import Any, Literal, cast

import torch
import torch.nn.functional as F
from kornia.filters import box_blur
from torch import Tensor, distributed, nn

from sodlab.errors import SodlabError

_PIXELS = (1, 2, 3)
_LEAST_DIVISOR = 1e-6


class Term(nn.Module, ABC):
    """The base class of a loss's terms. A subclass defines `measure`.

    To learn from partial labels, `measure` must take a further argument `valid`, which is each
    pixel's weight in [0, 1]. Where that is 0, logits and masks are 0 too, and pass no gradient.

    Args:
        weight: Its factor in a `WeightedSum`, at least 0. Called alone, a term is not weighted.

    Shape:
        - Input: (N, 1, H, W) logits, or a list of them, and masks of that shape in [0, 1].
        - Output: a float32 scalar, summed over the list.

    Example:
        >>> class L1(Term):
        ...     def measure(self, logits, masks):
        ...         return (logits.sigmoid() - masks).abs().mean()
        >>> logits, masks = torch.zeros(1, 1, 4, 4), torch.ones(1, 1, 4, 4)
        >>> L1()(logits, masks), L1()([logits, logits], masks)
        (tensor(0.5000), tensor(1.))
    """

    uses_softmax = False  # over the pixels, where others take each logit's sigmoid

    def __init__(self, weight: float = 1.0) -> None:
        super().__init__()
        if not weight >= 0:
            raise SodlabError(f"weight must be at least 0, but is {weight}.")
        self.weight = weight

    def forward(
        self, outputs: Tensor | Sequence[Tensor], masks: Tensor, valid: Tensor | None = None
    ) -> Tensor:
        """Return the term of one output, or its sum over several, as a float32 scalar.

        `valid` has the masks' shape, and is 0 where they are unknown.
        """
        outputs = [outputs] if isinstance(outputs, Tensor) else outputs
        if not outputs or not all(isinstance(logits, Tensor) for logits in outputs):
            raise SodlabError(
                "Expected logits as a tensor or a flat list of tensors. "
                "Pass a network's result as `[final, *sides]`."
            )
        for logits in outputs:
            if logits.ndim != 4 or logits.shape != masks.shape:
                raise SodlabError(
                    "Expected logits and masks of one shape, (N, 1, H, W), "
                    f"but got {tuple(logits.shape)} and {tuple(masks.shape)}."
                )
        if not (masks.is_floating_point() or masks.dtype == torch.bool):
            raise SodlabError(
                f"Expected floating-point or boolean masks in [0, 1], but got {masks.dtype}. "
                "Divide 8-bit masks by 255."
            )
        with torch.autocast(masks.device.type, enabled=False):
            outputs, masks = [logits.float() for logits in outputs], masks.float()
            if valid is None:
                return self._sum_over_outputs(outputs, masks)
            return self._sum_where_valid(outputs, masks, valid.float())

    @abstractmethod
    def measure(self, logits: Tensor, masks: Tensor) -> Tensor:
        """Compute the term from float32 tensors."""

    def _sum_over_outputs(self, outputs: Sequence[Tensor], masks: Tensor) -> Tensor:
        return torch.stack([self.measure(logits, masks) for logits in outputs]).sum()

    def _sum_where_valid(self, outputs: Sequence[Tensor], masks: Tensor, valid: Tensor) -> Tensor:
        if valid.shape != masks.shape:
            raise SodlabError(
                f"Expected validity of the masks' shape, {tuple(masks.shape)}, "
                f"but got {tuple(valid.shape)}."
            )
        if "valid" not in signature(self.measure).parameters:
            raise SodlabError(
                f"{type(self).__name__} would take unlabelled pixels for background. Give its "
                "`measure` an argument `valid` to weigh them by, or choose another loss."
            )
        measure, is_known = cast(Any, self.measure), valid > 0
        masks = masks.where(is_known, 0)
        values = [measure(logits.where(is_known, 0), masks, valid=valid) for logits in outputs]
        return torch.stack(values).sum()


class BCE(Term):
    """Binary cross-entropy, averaged over images.

    Args:
        weight: Its factor in a `WeightedSum`, at least 0.
        reduction: How an image's pixels are combined. DSS and PoolNet sum them, and their rates
            and weight decays are meant for that scale.

    Shape:
        - Input: (N, 1, H, W) logits, or a list of them, and masks of that shape in [0, 1].
        - Output: a float32 scalar, at least 0.

    Example:
        >>> logits, masks = torch.zeros(1, 1, 4, 4), torch.ones(1, 1, 4, 4)
        >>> BCE()(logits, masks), BCE(reduction="sum")(logits, masks)  # ln 2, and 16 ln 2
        (tensor(0.6931), tensor(11.0904))
    """

    def __init__(self, weight: float = 1.0, reduction: Literal["mean", "sum"] = "mean") -> None:
        super().__init__(weight)
        if reduction not in ("mean", "sum"):
            raise SodlabError(f"reduction must be 'mean' or 'sum', but is {reduction!r}.")
        self.reduction = reduction

    def measure(self, logits: Tensor, masks: Tensor, valid: Tensor | None = None) -> Tensor:
        if valid is not None:
            mean = _valid_mean(_entropy(logits, masks), valid)
            return mean * valid[0].numel() if self.reduction == "sum" else mean
        entropy = F.binary_cross_entropy_with_logits(logits, masks, reduction=self.reduction)
        return entropy / len(logits) if self.reduction == "sum" else entropy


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
        return _valid_mean(1 - similarity.permute(3, 2, 0, 1), valid)

    def _sum_over_outputs(self, outputs: Sequence[Tensor], masks: Tensor) -> Tensor:
        # All outputs at once, so that the mask's moments are taken only once.
        similarity = _similarity(_pixels_first(outputs).sigmoid(), _pixels_first([masks]))
        return len(outputs) * (1 - similarity.mean())


class IoU(Term):
    """One minus the soft intersection over union of each image, averaged (Qin et al., 2019).

    Args:
        weight: Its factor in a `WeightedSum`, at least 0.

    Shape:
        - Input: (N, 1, H, W) logits, or a list of them, and masks of that shape in [0, 1].
        - Output: a float32 scalar, in [0, 1] per output.

    Example:
        >>> logits, masks = torch.zeros(1, 1, 4, 4), torch.ones(1, 1, 4, 4)
        >>> IoU()(logits, masks)
        tensor(0.5000)
    """

    def measure(self, logits: Tensor, masks: Tensor, valid: Tensor | None = None) -> Tensor:
        probabilities = logits.sigmoid()
        overlap = _weighted(probabilities * masks, valid).sum(_PIXELS)
        union = _weighted(probabilities + masks, valid).sum(_PIXELS) - overlap
        # The authors' code gives NaN where mask and prediction are both empty.
        return image_mean(1 - overlap / union.clamp(min=_LEAST_DIVISOR), valid)


class Structure(Term):
    """F3Net's loss (Wei et al., 2020): BCE plus IoU, with pixels near a boundary weighing more.

    A pixel weighs 1 + 5 |A - G|, where G is the mask and A its zero-padded 31×31 mean.

    Args:
        weight: Its factor in a `WeightedSum`, at least 0.
        weighted_bce: True follows the paper. False follows the authors' code, in which a misnamed
            argument leaves the BCE unweighted.

    Shape:
        - Input: (N, 1, H, W) logits, or a list of them, and masks of that shape in [0, 1].
        - Output: a float32 scalar, at least 0.

    Example:
        >>> logits, masks = torch.zeros(1, 1, 4, 4), torch.ones(1, 1, 4, 4)
        >>> Structure()(logits, masks)
        tensor(1.1879)
    """

    def __init__(self, weight: float = 1.0, weighted_bce: bool = True) -> None:
        super().__init__(weight)
        self.weighted_bce = weighted_bce

    def measure(self, logits: Tensor, masks: Tensor, valid: Tensor | None = None) -> Tensor:
        emphasis = _weighted(_boundary_emphasis(masks, valid), valid)
        entropy = _entropy(logits, masks)
        if self.weighted_bce:
            entropy = image_mean(_pixel_means(entropy, emphasis), valid)
        else:
            entropy = _valid_mean(entropy, valid)

        probabilities = logits.sigmoid()
        overlap = (emphasis * probabilities * masks).sum(_PIXELS)
        union = (emphasis * (probabilities + masks)).sum(_PIXELS) - overlap
        return entropy + image_mean(1 - (overlap + 1) / (union + 1), valid)


class BoundaryBCE(Term):
    """InSPyReNet's BCE (Kim et al., 2022): with the weights of `Structure`, not divided by them.

    Args:
        weight: Its factor in a `WeightedSum`, at least 0.

    Shape:
        - Input: (N, 1, H, W) logits, or a list of them, and masks of that shape in [0, 1].
        - Output: a float32 scalar, at least 0.

    Example:
        >>> BoundaryBCE()(torch.zeros(1, 1, 4, 4), torch.zeros(1, 1, 4, 4))
        tensor(0.6931)
    """

    def measure(self, logits: Tensor, masks: Tensor, valid: Tensor | None = None) -> Tensor:
        return _valid_mean(_boundary_emphasis(masks, valid) * _entropy(logits, masks), valid)


class PixelIoU(Term):
    """InSPyReNet's IoU, which its code takes per pixel: 1 - (PG + 1) / (P + G - PG + 1), averaged.

    Args:
        weight: Its factor in a `WeightedSum`, at least 0.

    Shape:
        - Input: (N, 1, H, W) logits, or a list of them, and masks of that shape in [0, 1].
        - Output: a float32 scalar, in [0, 0.5] per output.

    Example:
        >>> PixelIoU()(torch.zeros(1, 1, 4, 4), torch.ones(1, 1, 4, 4))
        tensor(0.2500)
    """

    def measure(self, logits: Tensor, masks: Tensor, valid: Tensor | None = None) -> Tensor:
        probabilities = logits.sigmoid()
        overlap = probabilities * masks
        return _valid_mean(1 - (overlap + 1) / (probabilities + masks - overlap + 1), valid)


class SummedIoU(IoU):
    """`IoU` summed over the batch, as in BiRefNet's code, so that it grows with the batch's size.

    The batch is that of all devices together. It takes the arguments of `IoU`, and has its shapes.

    Example:
        >>> SummedIoU()(torch.zeros(3, 1, 4, 4), torch.ones(3, 1, 4, 4))
        tensor(1.5000)
    """

    def measure(self, logits: Tensor, masks: Tensor, valid: Tensor | None = None) -> Tensor:
        # DDP averages the devices' gradients, which would divide this term's weight among them.
        is_shared = distributed.is_available() and distributed.is_initialized()
        devices = distributed.get_world_size() if is_shared else 1
        return devices * len(logits) * super().measure(logits, masks, valid)


def _entropy(logits: Tensor, masks: Tensor) -> Tensor:
    return F.binary_cross_entropy_with_logits(logits, masks, reduction="none")


def _weighted(values: Tensor, valid: Tensor | None) -> Tensor:
    return values if valid is None else values * valid


def _valid_mean(values: Tensor, valid: Tensor | None) -> Tensor:
    """Average over each image's valid pixels, however few they are, and then over the images."""
    return values.mean() if valid is None else image_mean(_pixel_means(values, valid), valid)


def _pixel_means(values: Tensor, weights: Tensor) -> Tensor:
    return (weights * values).sum(_PIXELS) / weights.sum(_PIXELS).clamp(min=_LEAST_DIVISOR)


def image_mean(values: Tensor, valid: Tensor | None) -> Tensor:
    """Average (N,) values over the images that have a valid pixel. Of none, the mean is 0."""
    if valid is None:
        return values.mean()
    is_labelled = valid.sum(_PIXELS) > 0
    return (values * is_labelled).sum() / is_labelled.sum().clamp(min=1)


def _boundary_emphasis(masks: Tensor, valid: Tensor | None) -> Tensor:
    around = _mean_around(_weighted(masks, valid))
    if valid is not None:  # or the rim of an object's stroke would pass for a boundary
        known = _mean_around(valid) / _mean_around(torch.ones_like(valid[:1]))
        around = around / known.clamp(min=_LEAST_DIVISOR)
    return 1 + 5 * (around - masks).abs()


def _mean_around(maps: Tensor) -> Tensor:
    return box_blur(_as_channels(maps), 31, border_type="constant", separable=True).reshape_as(maps)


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


def _as_channels(maps: Tensor) -> Tensor:
    """Turn (N, 1, H, W) into (1, N, H, W), which a CPU filters several times as fast."""
    return maps.flatten(0, 1)[None]
