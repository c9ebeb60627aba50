"""The difference between two variants, and how far seeds and test images let it be trusted."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np
from scipy import special

from sodlab.compare.study import SeedScores

ERROR_RATE = 0.05
POWER = 0.8
MOST_SEEDS = 100
NO_VARIANCE = 1e-24
"""Below this, a variance is the rounding error of equal scores."""

# Welch's formula rewards a variance that is small by chance, and more so far out in the tails:
# with three seeds and eleven comparisons, 10% of studies could get a false verdict. So it loses
# one degree of freedom, and beyond this many comparisons a second.
_FEW_COMPARISONS = 12
_SMALLEST_P = 1e-100
# Equally likely quantiles, which stand for all the variances that new seeds could have.
_QUANTILES = (np.arange(24) + 0.5) / 24

Basis = Literal["seeds and images", "seeds only", "images only"]


class Variance(NamedTuple):
    """An estimated variance, and its degrees of freedom."""

    value: float
    freedom: float


class Side(NamedTuple):
    """One side of a comparison: a variant, or the mean of one variant from each of several blocks.

    Attributes:
        mean: Its score.
        seed_counts: The number of seeds of each variant. A method without seeds has none.
        variance: The variance of `mean` between seeds.
        images: (images,) means over the seeds, or `None` if the score is no mean over images.
            For video they are those of whole clips, since frames are not independent.
    """

    mean: float
    seed_counts: tuple[int, ...]
    variance: float
    images: np.ndarray | None

    @classmethod
    def of(cls, variants: Sequence[SeedScores]) -> "Side":
        """Average variants with equal weights."""
        # Runs of one seed share the order of their samples, and may be lucky together. So their
        # errors are added before they are squared.
        errors: dict[int, float] = defaultdict(float)
        for variant in variants:
            if (count := len(variant.seeds)) > 1:
                own = (variant.scores - variant.mean) / math.sqrt(count * (count - 1))
                for seed, error in zip(variant.seeds, own.tolist(), strict=True):
                    errors[seed] += error / len(variants)
        images = [own.mean(axis=0) for variant in variants if (own := variant.units) is not None]
        return cls(
            sum(variant.mean for variant in variants) / len(variants),
            tuple(len(variant.seeds) for variant in variants if variant.seeds),
            sum(error**2 for error in errors.values()),
            np.add.reduce(images) / len(images) if len(images) == len(variants) else None,
        )


class Difference(NamedTuple):
    """A variant's mean score less the baseline's.

    Attributes:
        estimate: The difference.
        seeds: Its variance between seeds, if there is any.
        images: Its variance between test sets of this size, if there is any.
        comparisons: How many intervals must hold together (Bonferroni).
        basis: Which sources of chance the interval covers. `None` if there is no interval.
    """

    estimate: float
    seeds: Variance | None = None
    images: Variance | None = None
    comparisons: int = 1
    basis: Basis | None = None

    @property
    def half_width(self) -> float | None:
        return self._half_width(ERROR_RATE / self.comparisons) if self.basis else None

    @property
    def interval(self) -> tuple[float, float] | None:
        if (half_width := self.half_width) is None:
            return None
        return self.estimate - half_width, self.estimate + half_width

    @property
    def excludes_zero(self) -> bool:
        return (half_width := self.half_width) is not None and abs(self.estimate) > half_width

    @property
    def freedom(self) -> float | None:
        """The degrees of freedom between seeds, or without any, between images."""
        return part.freedom if (part := self.seeds or self.images) else None

    @property
    def p_value(self) -> float | None:
        """The corrected p-value: the error rate at which the interval would just reach 0."""
        if not self.basis:
            return None
        rate = _least(
            lambda log: self._half_width(math.exp(log)) <= abs(self.estimate),
            math.log(_SMALLEST_P),
            0,
        )
        return min(math.exp(rate) * self.comparisons, 1)

    def _half_width(self, error_rate: float) -> float:
        # Each source keeps its own quantile (Banerjee, 1961). With Satterthwaite's formula, the
        # many images would lend their degrees of freedom to seeds that agree by chance.
        parts = filter(None, (self.seeds, self.images))
        return math.sqrt(sum(_squared_margin(part, error_rate) for part in parts))


def difference(variant: Side, baseline: Side, comparisons: int) -> Difference:
    """Return the difference of two sides on the same images. One with one seed gets no interval."""
    estimate = variant.mean - baseline.mean
    counts = variant.seed_counts + baseline.seed_counts
    if 1 in counts:
        return Difference(estimate)
    seeds, images = _seed_variance(variant, baseline, comparisons), None
    basis: Basis = "seeds only"
    if variant.images is not None and baseline.images is not None and len(variant.images) > 1:
        paired = variant.images - baseline.images
        if (variance := float(paired.var(ddof=1)) / len(paired)) > NO_VARIANCE:
            images = Variance(variance, len(paired) - 1)
        basis = "seeds and images" if counts else "images only"
    return Difference(estimate, seeds, images, comparisons, basis if seeds or images else None)


def detectable(variant: Side, baseline: Side, found: Difference) -> float:
    """Return the smallest true difference that as many new seeds show with the chance `POWER`.

    It takes the variances to be as measured, and the test images to stay.
    """
    widths, deviation = _future_widths(variant, baseline, found)
    most = float(widths.max()) + deviation
    return _least(lambda gain: _power(gain, widths, deviation) >= POWER, 0, most)


def seeds_needed(variant: Side, baseline: Side, found: Difference, noise: float) -> int | None:
    """Return the seeds per variant that give a verdict with the chance `POWER`.

    It takes the difference and the variances to be as measured, and the test images to stay. It
    is `None` if `MOST_SEEDS` would not do.

    Args:
        variant: What is judged. It has at least two seeds.
        baseline: What it is judged against, likewise.
        found: Their difference.
        noise: The part of the variance between images that is the seeds' noise on each image,
            which more seeds shrink.
    """
    fewest = min(variant.seed_counts + baseline.seed_counts)

    def suffices(count: int) -> bool:
        ours, theirs = (
            Side(0, (count,), side.variance * float(np.mean(side.seed_counts)) / count, None)
            for side in (variant, baseline)
        )
        future = found
        if found.images:
            left = max(found.images.value - noise, 0) + noise * fewest / count
            future = found._replace(images=found.images._replace(value=left))
        return _power(abs(found.estimate), *_future_widths(ours, theirs, future)) >= POWER

    needed = bisect_left(range(MOST_SEEDS + 1), True, lo=fewest + 1, key=suffices)
    return needed if needed <= MOST_SEEDS else None


def _future_widths(variant: Side, baseline: Side, found: Difference) -> tuple[np.ndarray, float]:
    """Return equally likely half widths of new seeds' interval, and their estimate's deviation."""
    # Luck moves each side's variance, and with those the degrees of freedom. For few seeds, that
    # matters more than how it moves the estimate.
    ours, theirs = np.meshgrid(
        *(
            max(side.variance, NO_VARIANCE) * special.chdtri(freedom, _QUANTILES) / freedom
            for side in (variant, baseline)
            for freedom in [min(side.seed_counts) - 1]
        )
    )
    counts, rate = variant.seed_counts + baseline.seed_counts, ERROR_RATE / found.comparisons
    quantiles = special.stdtrit(_freedom(ours, theirs, counts, found.comparisons), rate / 2)
    of_images = _squared_margin(found.images, rate) if found.images else 0
    deviation = math.sqrt(max(variant.variance + baseline.variance, NO_VARIANCE))
    return np.sqrt(quantiles**2 * (ours + theirs) + of_images), deviation


def _power(gain: float, widths: np.ndarray, deviation: float) -> float:
    return float(special.ndtr((gain - widths) / deviation).mean())


def _least(holds: Callable[[float], bool], low: float, high: float) -> float:
    """Return by bisection the value from which on a condition holds, or else `high`."""
    for _ in range(48):
        middle = (low + high) / 2
        low, high = (low, middle) if holds(middle) else (middle, high)
    return high


def _seed_variance(variant: Side, baseline: Side, comparisons: int) -> Variance | None:
    """Add the sides' variances, which need not be equal."""
    if (total := variant.variance + baseline.variance) <= NO_VARIANCE:
        return None
    counts = variant.seed_counts + baseline.seed_counts
    freedom = _freedom(variant.variance, baseline.variance, counts, comparisons)
    return Variance(total, freedom.item())


def _freedom(
    ours: float | np.ndarray, theirs: float | np.ndarray, counts: Sequence[int], comparisons: int
) -> np.ndarray:
    """Return the degrees of freedom of the sum of two sides' variances between seeds."""
    fewest = min(counts) - 1
    if len(set(counts)) > 1:
        return np.asarray(fewest)
    welch = fewest * (ours + theirs) ** 2 / (ours**2 + theirs**2)
    return np.maximum(fewest, welch - (1 if comparisons <= _FEW_COMPARISONS else 2))


def _squared_margin(variance: Variance, error_rate: float) -> float:
    return float(special.stdtrit(variance.freedom, error_rate / 2)) ** 2 * variance.value
