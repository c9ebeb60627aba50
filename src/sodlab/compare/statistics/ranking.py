"""The average ranking over nine measures of the IDA paper (Ruiz et al., 2020, Table II)."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from sodlab.compare.study import COUNTS, Study
from sodlab.metrics.conventions import BETA_SQUARED
from sodlab.metrics.names import higher_is_better

MEASURES = (
    *("s_measure", "mae", "fixed_f", "precision", "recall"),
    *("specificity", "fpr", "fnr", "pwc"),
)
# Values that agree this far are tied: the rest is the order in which they were added up.
_DECIMALS = 12

Pooling = Literal["pixels", "images"]


class Rank(NamedTuple):
    """A variant's ranks. The best rank is 1.

    Attributes:
        by_measure: (9,) ranks of its mean over seeds.
        by_seed: (seeds,) average ranks, each from ranking one seed of every variant.
    """

    by_measure: np.ndarray
    by_seed: np.ndarray

    @property
    def average(self) -> float:
        return float(self.by_measure.mean())


def columns_needed(pooling: Pooling) -> Sequence[str]:
    """Return the per-image scores that a ranking reads."""
    return MEASURES if pooling == "images" else MEASURES[:2]


def measures_of(
    study: Study, sets: Sequence[str], pooling: Pooling
) -> dict[str, dict[int | None, np.ndarray]]:
    """Return the nine measures over the sets, (9,), by variant and seed, where they are stored."""
    found: dict[str, dict[int | None, np.ndarray]] = {}
    needed = columns_needed(pooling)
    for label in study.results:
        for row in study.rows(label, sets):
            if all(name in part.images for part in row for name in needed):
                pool = study.pool(sets)
                merged = {
                    name: pool.merge([part.images[name] for part in row]) * pool.weights
                    for name in (*needed, *COUNTS)
                }
                values = [merged[name].mean() for name in needed]
                if pooling == "pixels":
                    values += _measures_of_counts(*(merged[count].sum() for count in COUNTS))
                found.setdefault(label, {})[row[0].stored.seed] = np.array(values)
    return found


def rank(measures: Mapping[str, Mapping[int | None, np.ndarray]]) -> dict[str, Rank]:
    """Rank what `measures_of` returns, and list the best first.

    In the ranking of one seed, a variant that lacks that seed takes part with its mean.
    """
    means = {label: np.mean(list(seeds.values()), axis=0) for label, seeds in measures.items()}
    by_seed: dict[str, list[float]] = {label: [] for label in measures}
    for seed in sorted({s for seeds in measures.values() for s in seeds if s is not None}):
        ranks = _ranks({label: seeds.get(seed, means[label]) for label, seeds in measures.items()})
        for label, seeds in measures.items():
            if seed in seeds:
                by_seed[label].append(ranks[label].mean())
    ranked = {label: Rank(own, np.array(by_seed[label])) for label, own in _ranks(means).items()}
    return dict(sorted(ranked.items(), key=lambda item: item[1].average))


def _ranks(measures: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Rank each measure. Tied variants share the mean of their places."""
    signs = [1 if higher_is_better(name) else -1 for name in MEASURES]
    merits = (np.array(list(measures.values())) * signs).round(_DECIMALS)
    return {
        label: (merits > own).sum(axis=0) + ((merits == own).sum(axis=0) + 1) / 2
        for label, own in zip(measures, merits, strict=True)
    }


def _measures_of_counts(tp: float, fp: float, fn: float, tn: float) -> list[float]:
    precision, recall = _ratio(tp, tp + fp), _ratio(tp, tp + fn)
    f = _ratio((1 + BETA_SQUARED) * precision * recall, BETA_SQUARED * precision + recall)
    specificity, fpr, fnr = _ratio(tn, tn + fp), _ratio(fp, tn + fp), _ratio(fn, tp + fn)
    return [f, precision, recall, specificity, fpr, fnr, 100 * _ratio(fp + fn, tp + fp + fn + tn)]


def _ratio(numerator: float, denominator: float) -> float:
    return numerator / denominator if denominator else 0.0
