"""Finding the variants that vary far more between seeds than the others, as after a divergence."""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
from scipy import special

from sodlab.compare.statistics.intervals import NO_VARIANCE, Variance
from sodlab.compare.study import SeedScores

# A variance counts as plainly unequal only if it is both improbable and this many times the rest.
_ERROR_RATE = 0.01
_RATIO = 4


class UnequalVariances(NamedTuple):
    """The `labels` that vary most over seeds, their pooled `deviation`, and that of the `rest`."""

    labels: list[str]
    deviation: float
    rest: float


def unequal_variances(variants: Mapping[str, SeedScores]) -> UnequalVariances | None:
    """Return the variants that plainly vary more over seeds than the rest, if there are any.

    The k that vary most are held against the rest by an F test, for every k, since several
    would hide each other if tried singly. The test is corrected for the ways to choose k.
    """
    repeated = [label for label, variant in variants.items() if len(variant.scores) > 1]
    repeated.sort(key=lambda label: -variants[label].scores.var(ddof=1))
    splits = []
    for k in range(1, len(repeated)):
        high = _pooled(variants[label].scores for label in repeated[:k])
        rest = _pooled(variants[label].scores for label in repeated[k:])
        ratio = high.value / max(rest.value, NO_VARIANCE)
        # The factor k² shares one error rate among all k, and favours the few.
        chance = special.fdtrc(high.freedom, rest.freedom, ratio) * k**2
        chance *= math.comb(len(repeated), k)
        if ratio > _RATIO and chance < _ERROR_RATE:
            found = UnequalVariances(repeated[:k], math.sqrt(high.value), math.sqrt(rest.value))
            splits.append((chance, found))
    return min(splits)[1] if splits else None


def _pooled(variants: Iterable[np.ndarray]) -> Variance:
    errors = [scores - scores.mean() for scores in variants]
    freedom = sum(len(own) - 1 for own in errors)
    return Variance(sum(float(own @ own) for own in errors) / freedom, freedom)
