"""The six measures of fixation prediction, as the MIT saliency benchmark defines them.

Each function takes one image's (H, W) tensors, and returns a float64 scalar. A map may have any
scale, and is not rounded to 8 bits. Fixations are non-zero pixels, each counted once.

An image without fixations has no score, which is NaN. A constant map, even a black one, is the
uniform density: both AUCs are 0.5, and NSS and CC are 0.

Bylinskii, Judd, Oliva, Torralba and Durand, "What do different evaluation metrics tell us about
saliency models?", TPAMI 2019.
"""

import math
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from sodlab.errors import SodlabError

# MATLAB's eps, which bounds the cost of a pixel that the map calls impossible.
_EPSILON = 2.2204e-16


def auc_judd(preds: Tensor, fixations: Tensor) -> Tensor:
    """Return the area under the ROC curve of fixated pixels against all others.

    The thresholds are the map's values at the fixations. Equal values pass one together, where the
    benchmark's code orders them by noise.

    Example:
        >>> auc_judd(torch.tensor([[1, 2, 3, 4, 5]]), torch.tensor([[0, 0, 0, 1, 0]])).item()
        0.875
    """
    saliency, is_fixated = _as_float64(preds, fixations), fixations != 0
    thresholds, hits = saliency[is_fixated].unique(return_counts=True)
    if not len(thresholds):
        return saliency.new_tensor(math.nan)
    passed = torch.bucketize(saliency.flatten(), thresholds, right=True)
    false_alarms = passed.bincount(minlength=len(thresholds) + 1)
    hits = torch.cat([hits.new_zeros(1), hits])
    false_alarms -= hits
    # From the highest threshold down, and then all the rest.
    rates = (
        torch.cat([c.new_zeros(1), c.flip(0).cumsum(0)]).double() for c in (hits, false_alarms)
    )
    y, x = (rate / rate[-1] for rate in rates)
    return torch.trapezoid(y, x).nan_to_num(0.5)  # if every pixel is fixated


def shuffled_auc(preds: Tensor, fixations: Tensor, others: Tensor) -> Tensor:
    """Return the chance that a fixation outscores one on another image. Centre bias earns nothing.

    It takes all negatives and counts a tie half, where the benchmark's code draws 100 samples.

    Args:
        preds: The map.
        fixations: This image's.
        others: How many other images were fixated at each pixel. Without any, the score is 0.5.

    Example:
        >>> preds, others = torch.tensor([[1, 2, 3]]), torch.tensor([[3, 0, 1]])
        >>> shuffled_auc(preds, torch.tensor([[0, 1, 0]]), others).item()
        0.75
    """
    saliency = _as_float64(preds, fixations, others)
    positives, is_negative = saliency[fixations != 0].sort().values, others != 0
    if not len(positives):
        return saliency.new_tensor(math.nan)
    negatives, weights = saliency[is_negative], others[is_negative].double()
    lower = sum(torch.searchsorted(positives, negatives, right=ties) for ties in (False, True))
    share = (weights * lower).sum() / (2 * len(positives) * weights.sum())
    return 1 - share.nan_to_num(0.5)


def nss(preds: Tensor, fixations: Tensor) -> Tensor:
    """Return the normalised scanpath saliency: the mean z-score of the map at the fixations.

    Example:
        >>> nss(torch.tensor([[1, 2, 3]]), torch.tensor([[0, 0, 1]])).item()
        1.0
    """
    return _standardised(_as_float64(preds, fixations))[fixations != 0].mean()


def cc(preds: Tensor, density: Tensor) -> Tensor:
    """Return Pearson's correlation of the map with the fixations' density.

    Example:
        >>> cc(torch.tensor([[1, 2, 3]]), torch.tensor([[0.5, 0.25, 0.0]])).item()
        -1.0
    """
    saliency = _as_float64(preds, density)
    products = _standardised(saliency) * _standardised(density.double())
    return torch.where(density.any(), products.sum() / max(saliency.numel() - 1, 1), math.nan)


def sim(preds: Tensor, density: Tensor) -> Tensor:
    """Return the similarity: the overlap of map and density, each stretched and summing to 1.

    Example:
        >>> sim(torch.tensor([[1, 2, 2]]), torch.tensor([[0.0, 0.0, 1.0]])).item()
        0.5
    """
    pair = _as_float64(preds, density), density.double()
    overlap = torch.minimum(*(_as_distribution(values - values.min()) for values in pair)).sum()
    return torch.where(density.any(), overlap, math.nan)


def kl(preds: Tensor, density: Tensor) -> Tensor:
    """Return the Kullback-Leibler divergence of the map from the density, in nats. Lower is better.

    Neither is stretched. Density where the map is 0 costs about 25 nats for each unit of its mass.

    Example:
        >>> round(kl(torch.tensor([[1, 1]]), torch.tensor([[0.0, 1.0]])).item(), 4)  # ln 2
        0.6931
    """
    saliency = _as_float64(preds, density)
    if saliency.min() < 0:
        raise SodlabError("kl needs a map without negative values. For logits, take the softmax.")
    predicted, true = _as_distribution(saliency), _as_distribution(density.double())
    divergence = (true * (_EPSILON + true / (predicted + _EPSILON)).log()).sum()
    return torch.where(density.any(), divergence, math.nan)


def fixation_density(fixations: Tensor, sigma: float) -> Tensor:
    """Blur (..., H, W) fixations with a Gaussian of `sigma` pixels, usually one degree of vision.

    Nothing lies beyond the borders. A lone fixation gets a peak of 1. Floats keep their type and
    weigh as much as their values; other fixations count once, and give float64.

    Example:
        >>> fixation_density(torch.tensor([[False, True, False]]), sigma=1)
        tensor([[0.6065, 1.0000, 0.6065]], dtype=torch.float64)
    """
    if not 0 < sigma < math.inf:
        raise SodlabError(f"sigma must be a number of pixels above 0, but is {sigma}.")
    weights = fixations if fixations.is_floating_point() else (fixations != 0).double()

    def bells(centres: Tensor, length: int) -> Tensor:
        distances = torch.arange(length, device=centres.device) - centres[:, None]
        exponents = -0.5 * (distances.to(weights.dtype) / sigma) ** 2
        # Products of the far tails would be denormal numbers, which are many times slower.
        return exponents.exp() * (exponents > math.log(torch.finfo(weights.dtype).tiny) / 3)

    # As products of matrices over the few rows and columns that hold a fixation.
    height, width = weights.shape[-2:]
    is_used = weights.reshape(-1, height, width).any(dim=0)
    rows, columns = (is_used.any(dim=axis).nonzero()[:, 0] for axis in (1, 0))
    return bells(rows, height).T @ weights[..., rows, :][..., columns] @ bells(columns, width)


class FixationPool:
    """The fixations of a whole set, from which shuffled AUC takes each image's negatives.

    Args:
        fixations: An (H, W) map per image. Other sizes are matched by stretching the positions.

    Example:
        >>> first, second = torch.tensor([[1, 0]]), torch.tensor([[0, 0, 0, 1]])
        >>> FixationPool([first, second]).others(first)
        tensor([[0, 1]])
    """

    def __init__(self, fixations: Iterable[Tensor]) -> None:
        places = [
            (own.nonzero().cpu().double() + 0.5) / torch.tensor(own.shape) for own in fixations
        ]
        self._places = torch.cat([torch.zeros(0, 2, dtype=torch.float64), *places])
        self._counts = torch.zeros(0, 0, dtype=torch.int64)

    def others(self, fixations: Tensor) -> Tensor:
        """Return the (H, W) counts of the pool's fixations, without those of one of its images."""
        height, width = fixations.shape
        if (counts := self._counts).shape != (height, width):
            rows, columns = (self._places * torch.tensor([height, width])).long().T
            counts = (rows * width + columns).bincount(minlength=height * width)
            self._counts = counts = counts.view(height, width)
        others = counts.to(fixations.device) - (fixations != 0).long()
        if others.min() < 0:
            raise SodlabError(
                "These fixations are not in the pool. Build it from every image that is scored."
            )
        return others


def measure_fixations(
    preds: Tensor, fixations: Tensor, names: Sequence[str], sigma: float, pool: FixationPool | None
) -> Tensor:
    """Return the named scores of one image, (names,) float64."""
    saliency, is_fixated = preds.double(), fixations != 0
    scores = {}
    if "shuffled_auc" in names:
        assert pool
        scores["shuffled_auc"] = shuffled_auc(saliency, is_fixated, pool.others(is_fixated))
    scores |= {f.__name__: f(saliency, is_fixated) for f in (auc_judd, nss) if f.__name__ in names}
    if measures := [measure for measure in (cc, sim, kl) if measure.__name__ in names]:
        density = fixation_density(is_fixated, sigma)
        scores |= {measure.__name__: measure(saliency, density) for measure in measures}
    return torch.stack([scores[name] for name in names])


def _as_float64(preds: Tensor, *targets: Tensor) -> Tensor:
    """Return the map, if it is finite and of its targets' shape."""
    shapes = [tuple(values.shape) for values in (preds, *targets)]
    if preds.ndim != 2 or not preds.numel() or len(set(shapes)) > 1:
        raise SodlabError(
            f"Expected one image's map and target, both (H, W), but got {shapes}. Resize the map "
            "to the image, never the fixations to the map."
        )
    saliency = preds.detach().double()
    if not saliency.sum().isfinite():
        raise SodlabError(
            "Got NaN or infinity in preds. Find where it arises: it cannot be scored."
        )
    return saliency


def _standardised(values: Tensor) -> Tensor:
    # By the ends, as rounding can give a constant map a deviation above 0.
    low, high = values.aminmax()
    return (values - values.mean()) / values.std() if high > low else torch.zeros_like(values)


def _as_distribution(values: Tensor) -> Tensor:
    total = values.sum()
    return values / total if total > 0 else torch.full_like(values, 1 / values.numel())
