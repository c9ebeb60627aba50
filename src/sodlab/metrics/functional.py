"""Scores as functions on tensors."""

from collections.abc import Iterable

from torch import Tensor

from sodlab.metrics.inputs import Maps, as_8_bit_pairs
from sodlab.metrics.names import select_scores
from sodlab.metrics.protocols import DEFAULT_PROTOCOL, protocol_named
from sodlab.metrics.tally import Tally, measure


def saliency_scores(
    preds: Maps,
    target: Maps,
    scores: Iterable[str] | None = None,
    protocol: str = DEFAULT_PROTOCOL,
) -> dict[str, Tensor]:
    """Score a set of saliency maps.

    Args:
        preds: Maps as (N, H, W), (N, 1, H, W), one (H, W) map, or a list of differently sized
            ones. They hold uint8 levels, or probabilities, which are rounded to 8 bits.
        target: Masks of the same sizes: bool, 0/1, uint8 levels or floats in [0, 1].
        scores: Names from `SCORES` and `EXTRA_SCORES`; by default, all of the former.
        protocol: `pysodmetrics`, `ida` or `basnet`.

    Returns:
        A float64 scalar per name, on the tensors' device, in the range that `SCORES` gives.

    Example:
        >>> import torch
        >>> mask = torch.tensor([[0, 0, 255, 255]], dtype=torch.uint8)
        >>> saliency_scores(torch.tensor([[0.0, 1.0, 1.0, 1.0]]), mask, ["mae"])
        {'mae': tensor(0.2500, dtype=torch.float64)}
    """
    names, rules = select_scores(scores), protocol_named(protocol)
    maps, masks = as_8_bit_pairs(preds, target)
    tally = measure([maps], masks, names, rules)[0] if masks else Tally.empty(names, rules)
    return tally.checked_scores()


def saliency_score(
    preds: Maps, target: Maps, score: str, protocol: str = DEFAULT_PROTOCOL
) -> Tensor:
    """Compute one score of a set of saliency maps.

    Args:
        preds: Maps as (N, H, W), or in any other form that `saliency_scores` takes. They hold
            probabilities in [0, 1], or uint8 levels.
        target: Masks of the same sizes: bool, 0/1, uint8 levels or floats in [0, 1].
        score: A name from `SCORES` or `EXTRA_SCORES`.
        protocol: `pysodmetrics`, `ida` or `basnet`.

    Returns:
        A float64 scalar on the tensors' device, in the range that `SCORES` gives.

    Example:
        >>> import torch
        >>> mask = torch.tensor([[False, False, True, True]])
        >>> saliency_score(torch.tensor([[0.0, 1.0, 1.0, 1.0]]), mask, "dice")
        tensor(0.8000, dtype=torch.float64)
    """
    return saliency_scores(preds, target, [score], protocol)[score]
