"""The fixation measures as torchmetrics classes, which accumulate over batches and DDP ranks."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor
from torchmetrics.utilities import dim_zero_cat

from sodlab.errors import SodlabError
from sodlab.metrics.classes import Float64Metric
from sodlab.metrics.fixations import FixationPool, measure_fixations
from sodlab.metrics.inputs import Maps, as_planes
from sodlab.metrics.names import FIXATION_SCORES, higher_is_better, select_scores


class _FixationRows(Float64Metric):
    """Keeps a row of scores per image."""

    def __init__(
        self, scores: Iterable[str], sigma: float, pool: FixationPool | None, **options: Any
    ) -> None:
        super().__init__(**options)
        self._names, self._sigma, self._pool = select_scores(scores, FIXATION_SCORES), sigma, pool
        if "shuffled_auc" in self._names and not pool:
            raise SodlabError("shuffled_auc needs the whole set's fixations. Pass a FixationPool.")
        # With the settings in the name, a MetricCollection merges only true twins.
        self._state = "_".join(["rows", *self._names, str(sigma).replace(".", "_")])
        self.add_state(self._state, [], dist_reduce_fx="cat")
        self.reset()

    def update(self, preds: Maps, target: Maps, sigmas: Sequence[float] | None = None) -> None:
        """Add a batch of maps and their images' fixations, with each one's sigma if it varies."""
        maps, fixations = as_planes(preds, "preds"), as_planes(target, "target")
        if len(maps) != len(fixations):
            raise SodlabError(f"Got {len(maps)} maps, but fixations of {len(fixations)} images.")
        sigmas = [self._sigma] * len(maps) if sigmas is None else sigmas
        for *pair, sigma in zip(maps, fixations, sigmas, strict=True):
            saliency, own = (values.to(self.device) for values in pair)
            row = measure_fixations(saliency, own, self._names, sigma, self._pool)
            getattr(self, self._state).append(row[None])

    def reset(self) -> None:
        """Forget every image."""
        super().reset()
        # A process that gets no image must still offer the others rows of the right shape.
        no_rows = torch.zeros(0, len(self._names), dtype=torch.float64, device=self.device)
        getattr(self, self._state).append(no_rows)

    def per_image(self) -> dict[str, Tensor]:
        """Return each image's scores, (n,), which are NaN for one without fixations.

        Images are in the order of the updates; under DDP, process by process.
        """
        with self._sync():
            return dict(zip(self._names, dim_zero_cat(getattr(self, self._state)).T, strict=True))

    def _means(self) -> dict[str, Tensor]:
        rows = dim_zero_cat(getattr(self, self._state))
        if rows.isnan().all():
            raise SodlabError("There is no score without fixations. Pass an image that has some.")
        return dict(zip(self._names, rows.nanmean(dim=0), strict=True))


class FixationMetrics(_FixationRows):
    """Any of the six fixation measures, each averaged over the images that have fixations.

    Args:
        scores: Names from `FIXATION_SCORES`. By default all, but `shuffled_auc` only with a `pool`.
        sigma: The pixels in a degree of vision, by which fixations are blurred for CC, SIM and KL.
        pool: The fixations of all images that are scored. Under DDP, of every rank's images.
        **options: The options of `torchmetrics.Metric`, such as `sync_on_compute`.

    Shape:
        - preds: (N, H, W), (N, 1, H, W), (H, W), or a list of maps of any sizes and any scale.
        - target: Maps of the same sizes, whose fixated pixels are not 0.
        - Output: a float64 scalar per name.

    Example:
        >>> metrics = FixationMetrics(["nss", "auc_judd"], sigma=1)
        >>> metrics.update(torch.tensor([[1.0, 2.0, 3.0]]), torch.tensor([[0, 0, 1]]))
        >>> {name: score.item() for name, score in metrics.compute().items()}
        {'nss': 1.0, 'auc_judd': 1.0}
    """

    def __init__(
        self,
        scores: Iterable[str] | None = None,
        *,
        sigma: float,
        pool: FixationPool | None = None,
        **options: Any,
    ) -> None:
        if scores is None:
            scores = [name for name in FIXATION_SCORES if pool or name != "shuffled_auc"]
        super().__init__(scores, sigma, pool, **options)

    def compute(self) -> dict[str, Tensor]:
        """Return a float64 scalar per score."""
        return self._means()


class FixationScore(_FixationRows):
    """One fixation measure as a scalar metric, which Lightning's `self.log` accepts.

    It takes one name, and otherwise `FixationMetrics`' arguments and shapes.

    Example:
        >>> kl = FixationScore("kl", sigma=0.1)
        >>> kl.update(torch.tensor([[0.5, 0.5]]), torch.tensor([[0, 1]]))
        >>> round(kl.compute().item(), 4), kl.higher_is_better
        (0.6931, False)
    """

    def __init__(
        self, score: str, *, sigma: float, pool: FixationPool | None = None, **options: Any
    ) -> None:
        super().__init__([score], sigma, pool, **options)
        self.score = score

    @property
    def higher_is_better(self) -> bool:  # type: ignore[override]
        """Whether a larger value is an improvement."""
        return higher_is_better(self.score)

    def compute(self) -> Tensor:
        """Return the score as a float64 scalar."""
        return self._means()[self.score]
