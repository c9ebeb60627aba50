"""The difference between two variants, and how far seeds and test images let it be trusted."""

import math
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

import numpy as np
from scipy import special

from sodlab.compare.study import SeedScores

ERROR_RATE = 0.05
POWER = 0.8
MOST_SEEDS = 100

# With fewer degrees of freedom between seeds, Satterthwaite's formula rewards a variance that is
# small by chance: 7% of studies with two variants and two seeds would get a false verdict.
_FEWEST_FOR_SATTERTHWAITE = 4
# A variance counts as plainly unequal only if it is both improbable and this many times the rest.
_UNEQUAL_ERROR_RATE = 0.01
_UNEQUAL_RATIO = 4
# Below this, a variance is the rounding error of equal scores.
_NO_VARIANCE = 1e-24

Basis = Literal["seeds and images", "seeds only", "images only"]


class Variance(NamedTuple):
    """An estimated variance, and its degrees of freedom."""

    value: float
    freedom: float


class UnequalVariances(NamedTuple):
    """The `labels` that vary most over seeds, their pooled `deviation`, and that of the `rest`."""

    labels: list[str]
    deviation: float
    rest: float


class Difference(NamedTuple):
    """A variant's mean score less the baseline's.

    Attributes:
        estimate: The difference.
        half_width: Half the length of its interval, or `None` where there can be none.
        freedom: The interval's degrees of freedom.
        basis: Which sources of chance the interval covers.
    """

    estimate: float
    half_width: float | None = None
    freedom: float | None = None
    basis: Basis | None = None

    @property
    def interval(self) -> tuple[float, float] | None:
        if self.half_width is None:
            return None
        return self.estimate - self.half_width, self.estimate + self.half_width

    @property
    def excludes_zero(self) -> bool:
        return self.half_width is not None and abs(self.estimate) > self.half_width


def seed_variance(variants: Iterable[SeedScores]) -> Variance:
    """Pool the variance over seeds, on the assumption that all variants share it."""
    repeated = [variant.scores for variant in variants if len(variant.scores) > 1]
    freedom = sum(len(scores) - 1 for scores in repeated)
    squares = sum(float(np.square(scores - scores.mean()).sum()) for scores in repeated)
    return Variance(squares / freedom if freedom else 0.0, freedom)


def difference(
    variant: SeedScores, baseline: SeedScores, seeds: Variance, count: int
) -> Difference:
    """Return the difference with a t interval. A run with one seed gets none.

    Args:
        variant: What is judged.
        baseline: What it is judged against, on the same images in the same order.
        seeds: From `seed_variance`.
        count: How many such intervals must hold together (Bonferroni).
    """
    estimate = variant.mean - baseline.mean
    seed_counts = [len(side.scores) for side in (variant, baseline) if side.has_seeds]
    if 1 in seed_counts:
        return Difference(estimate)
    parts: dict[Basis, Variance] = {}
    if seed_counts:
        share = sum(1 / seed_count for seed_count in seed_counts)
        parts["seeds only"] = Variance(seeds.value * share, seeds.freedom)
    if images := _image_variance(variant, baseline):
        parts["images only"] = images
    if not (total := _sum_variances(parts.values())):
        return Difference(estimate)
    if seed_counts and seeds.freedom < _FEWEST_FOR_SATTERTHWAITE:
        total = total._replace(freedom=min(total.freedom, seeds.freedom))
    basis = "seeds and images" if len(parts) > 1 else next(iter(parts))
    return Difference(estimate, _half_width(total, count), total.freedom, basis)


def seeds_needed(
    variant: SeedScores, baseline: SeedScores, seeds: Variance, count: int
) -> int | None:
    """Return the seeds per variant that give a verdict with the chance `POWER`.

    It takes the difference and the variances to be as measured, and the test images to stay. It
    is `None` if `MOST_SEEDS` would not do. Both sides must have at least two seeds.
    """
    sides, images = (variant, baseline), _image_variance(variant, baseline)
    gap = abs(variant.mean - baseline.mean)
    # Part of the variance between images is the seeds' noise on each, which more seeds shrink.
    noise = [
        0.0 if side.images is None else side.images.var(axis=0, ddof=1).mean() / len(side.images.T)
        for side in sides
    ]
    measured_noise = sum(
        variance / len(side.scores) for variance, side in zip(noise, sides, strict=True)
    )
    for seed_count in range(min(len(side.scores) for side in sides) + 1, MOST_SEEDS + 1):
        freedom = max(seeds.freedom, (count + 1) * (seed_count - 1))
        of_seeds = Variance(2 * seeds.value / seed_count, freedom)
        parts = [of_seeds]
        if images:
            lasting = max(images.value - measured_noise, 0)
            parts.append(Variance(lasting + sum(noise) / seed_count, images.freedom))
        bad_luck = float(special.stdtrit(freedom, POWER)) * math.sqrt(of_seeds.value)
        if (total := _sum_variances(parts)) and _half_width(total, count) + bad_luck < gap:
            return seed_count
    return None


def unequal_variances(variants: Mapping[str, SeedScores]) -> UnequalVariances | None:
    """Return the variants that plainly vary more over seeds than the rest, if there are any.

    The k that vary most are held against the rest by an F test, for every k, since several
    would hide each other if tried singly. The test is corrected for the ways to choose k.
    """
    repeated = [label for label, variant in variants.items() if len(variant.scores) > 1]
    repeated.sort(key=lambda label: -variants[label].scores.var(ddof=1))
    splits = []
    for k in range(1, len(repeated)):
        high = seed_variance(variants[label] for label in repeated[:k])
        rest = seed_variance(variants[label] for label in repeated[k:])
        ratio = high.value / max(rest.value, _NO_VARIANCE)
        # The factor k² shares one error rate among all k, and favours the few.
        chance = special.fdtrc(high.freedom, rest.freedom, ratio) * k**2
        chance *= math.comb(len(repeated), k)
        if ratio > _UNEQUAL_RATIO and chance < _UNEQUAL_ERROR_RATE:
            found = UnequalVariances(repeated[:k], math.sqrt(high.value), math.sqrt(rest.value))
            splits.append((chance, found))
    return min(splits)[1] if splits else None


def _image_variance(variant: SeedScores, baseline: SeedScores) -> Variance | None:
    """Return the variance of the mean paired difference, each image averaged over its seeds."""
    if variant.images is None or baseline.images is None or variant.images.shape[1] < 2:
        return None
    paired = variant.images.mean(axis=0) - baseline.images.mean(axis=0)
    return Variance(float(paired.var(ddof=1)) / len(paired), len(paired) - 1)


def _sum_variances(parts: Iterable[Variance]) -> Variance | None:
    """Add variances, with Satterthwaite's (1946) degrees of freedom. Nothing varies: `None`."""
    if not (parts := [part for part in parts if part.value > _NO_VARIANCE]):
        return None
    total = sum(part.value for part in parts)
    return Variance(total, total**2 / sum(part.value**2 / part.freedom for part in parts))


def _half_width(variance: Variance, count: int) -> float:
    quantile = special.stdtrit(variance.freedom, 1 - ERROR_RATE / (2 * count))
    return float(quantile) * math.sqrt(variance.value)
