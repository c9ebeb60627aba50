"""Scores as torchmetrics classes, which accumulate over batches and DDP ranks."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from sodlab.metrics.inputs import Maps, as_8_bit_pairs, scoring_device
from sodlab.metrics.names import higher_is_better, select_scores
from sodlab.metrics.protocols import DEFAULT_PROTOCOL, protocol_named
from sodlab.metrics.tally import Tally, measure


class Float64Metric(Metric):
    """A metric whose states keep their precision, and can be read across ranks at any time."""

    is_differentiable = False
    full_state_update = False

    def _sync(self) -> AbstractContextManager:
        """Return a context in which the states are synchronised across ranks, as in `compute`."""
        return self.sync_context(self.dist_sync_fn, should_sync=self.sync_on_compute)

    def _apply(self, fn: Callable, exclude_state: Sequence[str] = "") -> torch.nn.Module:
        # States follow a parent module to its device, but never to a lower precision.
        device = scoring_device(fn(torch.zeros(1, device=self.device)).device)
        return super()._apply(lambda state: state.to(device), exclude_state)


class _TallyMetric(Float64Metric):
    """Keeps a `Tally` in torchmetrics states."""

    def __init__(self, scores: Iterable[str] | None, protocol: str, **options: Any) -> None:
        super().__init__(**options)
        self._empty = Tally.empty(select_scores(scores), protocol_named(protocol))
        # A MetricCollection merges metrics whose states have equal names and happen to be equal
        # after the first batch. With the settings in the name, only true twins are merged.
        self._rows_state = "_".join(["rows", protocol, *self._empty.names])
        self.add_state(self._rows_state, [], dist_reduce_fx="cat")
        for name, zeros in self._empty.curve_sums.items():
            self.add_state(f"{name}_sum", zeros.clone(), dist_reduce_fx="sum")
        self.reset()

    def update(self, preds: Maps, target: Maps, *, as_levels: bool = False) -> None:
        """Add a batch, in any form that `saliency_scores` takes.

        With `as_levels`, a uint8 mask whose highest value is 1 is nearly black, and not 0/1.
        """
        maps, masks = as_8_bit_pairs(preds, target, as_levels=as_levels)
        if not masks:
            return
        (batch,) = measure([maps], masks, self._empty.names, self._empty.protocol)
        getattr(self, self._rows_state).append(batch.rows.to(self.device))
        for name, total in batch.curve_sums.items():
            # Not in place: a state that was reset in inference mode refuses that outside it.
            setattr(self, f"{name}_sum", getattr(self, f"{name}_sum") + total.to(self.device))

    def reset(self) -> None:
        """Forget every image."""
        super().reset()
        # A process that gets no image must still offer the others rows of the right shape.
        getattr(self, self._rows_state).append(self._empty.rows.to(self.device))

    def per_image(self) -> dict[str, Tensor]:
        """Return each image's scores, fixed-threshold counts, object area and centre, (n,).

        Images are in the order of the updates; under DDP, process by process.
        """
        with self._sync():
            return self._tally().per_image()

    def curves(self) -> dict[str, Tensor]:
        """Return the image-averaged curves behind the scores, from the lowest threshold up."""
        with self._sync():
            return self._tally().curves()

    def _tally(self) -> Tally:
        sums = {name: getattr(self, f"{name}_sum") for name in self._empty.curve_sums}
        rows = dim_zero_cat(getattr(self, self._rows_state))
        return replace(self._empty, rows=rows, curve_sums=sums)


class SaliencyMetrics(_TallyMetric):
    """Any number of saliency scores, from one pass over the pixels.

    Args:
        scores: Names from `SCORES` and `EXTRA_SCORES`; by default, all of the former.
        protocol: `pysodmetrics`, `ida` or `basnet`.
        **options: The options of `torchmetrics.Metric`, such as `sync_on_compute`.

    Shape:
        - preds: (N, H, W), (N, 1, H, W), (H, W), or a list of maps of any sizes. They hold
          probabilities in [0, 1], or uint8 levels.
        - target: Masks of the same sizes: bool, 0/1, uint8 levels or floats in [0, 1].
        - Output: a float64 scalar per name, in the range that `SCORES` gives.

    Example:
        >>> import torch
        >>> metrics = SaliencyMetrics(["mae", "iou"])
        >>> metrics.update(torch.tensor([[0.0, 1.0, 1.0, 1.0]]), torch.tensor([[0, 0, 1, 1]]))
        >>> {name: round(score.item(), 3) for name, score in metrics.compute().items()}
        {'mae': 0.25, 'iou': 0.667}
    """

    def __init__(
        self, scores: Iterable[str] | None = None, protocol: str = DEFAULT_PROTOCOL, **options: Any
    ) -> None:
        super().__init__(scores, protocol, **options)

    def compute(self) -> dict[str, Tensor]:
        """Return a float64 scalar per score."""
        return self._tally().checked_scores()


class SaliencyScore(_TallyMetric):
    """One saliency score as a scalar metric, which Lightning's `self.log` accepts.

    Args:
        score: A name from `SCORES` or `EXTRA_SCORES`.
        protocol: `pysodmetrics`, `ida` or `basnet`.
        **options: The options of `torchmetrics.Metric`.

    Shape:
        - preds: (N, H, W), (N, 1, H, W), (H, W), or a list of maps of any sizes. They hold
          probabilities in [0, 1], or uint8 levels.
        - target: Masks of the same sizes: bool, 0/1, uint8 levels or floats in [0, 1].
        - Output: a float64 scalar, in the range that `SCORES` gives.

    Example:
        >>> import torch
        >>> mae = SaliencyScore("mae")
        >>> mae.update(torch.tensor([[0.0, 1.0, 1.0, 1.0]]), torch.tensor([[0, 0, 1, 1]]))
        >>> mae.compute().item(), mae.higher_is_better
        (0.25, False)
    """

    def __init__(self, score: str, protocol: str = DEFAULT_PROTOCOL, **options: Any) -> None:
        super().__init__([score], protocol, **options)
        self.score = score

    @property
    def higher_is_better(self) -> bool:  # type: ignore[override]
        """Whether a larger value is an improvement."""
        return higher_is_better(self.score)

    def compute(self) -> Tensor:
        """Return the score as a float64 scalar."""
        return self._tally().checked_scores()[self.score]
