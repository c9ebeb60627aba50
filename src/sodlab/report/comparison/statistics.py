"""The difference between two variants, and how far seeds and test images let it be trusted."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy import special

ERROR_RATE = 0.05
MOST_SEEDS = 100

# A variance counts as plainly unequal only if it is both improbable and this many times the rest.
_UNEQUAL_ERROR_RATE = 0.01
_UNEQUAL_RATIO = 4
# Below this, a variance is the rounding error of equal scores.
_NO_VARIANCE = 1e-24

Basis = Literal["seeds and images", "seeds only", "images only"]


class Observed(NamedTuple):
    """One score of one variant.

    Attributes:
        scores: (seeds,). A method without seeds has one value.
        images: (seeds, images), or `None` if the score is no mean over images.
        has_seeds: False for saved maps and training-free methods.
    """

    scores: np.ndarray
    images: np.ndarray | None = None
    has_seeds: bool = True

    @property
    def mean(self) -> float:
        return float(self.scores.mean())

    @property
    def deviation(self) -> float | None:
        """The sample standard deviation over seeds."""
        return float(self.scores.std(ddof=1)) if len(self.scores) > 1 else None

    def of_images(self, chosen: np.ndarray) -> "Observed":
        """Return the score of the images that a boolean (images,) array marks."""
        assert self.images is not None
        images = self.images[:, chosen]
        return Observed(images.mean(axis=1), images, self.has_seeds)


class Variance(NamedTuple):
    """An estimated variance, and its degrees of freedom."""

    value: float
    freedom: float


@dataclass(frozen=True)
class Difference:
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


def seed_variance(variants: Iterable[Observed]) -> Variance:
    """Pool the variance over seeds, on the assumption that all variants share it."""
    repeated = [one.scores for one in variants if len(one.scores) > 1]
    freedom = sum(len(scores) - 1 for scores in repeated)
    squares = sum(float(np.square(scores - scores.mean()).sum()) for scores in repeated)
    return Variance(squares / freedom if freedom else 0.0, freedom)


def difference(variant: Observed, baseline: Observed, seeds: Variance, count: int) -> Difference:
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
    if not (total := _added(parts.values())):
        return Difference(estimate)
    basis = "seeds and images" if len(parts) > 1 else next(iter(parts))
    return Difference(estimate, _half_width(total, count), total.freedom, basis)


def seeds_needed(variant: Observed, baseline: Observed, seeds: Variance, count: int) -> int | None:
    """Return the seeds per variant at which the interval would leave out 0, were all as measured.

    It is `None` if `MOST_SEEDS` would not do. Both sides must have at least two seeds.
    """
    sides, images = (variant, baseline), _image_variance(variant, baseline)
    # Part of the variance between images is the seeds' noise on each, which more seeds shrink.
    noise = [
        0.0 if side.images is None else side.images.var(axis=0, ddof=1).mean() / len(side.images.T)
        for side in sides
    ]
    measured_noise = sum(one / len(side.scores) for one, side in zip(noise, sides, strict=True))
    for seed_count in range(min(len(side.scores) for side in sides) + 1, MOST_SEEDS + 1):
        freedom = max(seeds.freedom, (count + 1) * (seed_count - 1))
        parts = [Variance(2 * seeds.value / seed_count, freedom)]
        if images:
            lasting = max(images.value - measured_noise, 0)
            parts.append(Variance(lasting + sum(noise) / seed_count, images.freedom))
        if (total := _added(parts)) and _half_width(total, count) < abs(
            variant.mean - baseline.mean
        ):
            return seed_count
    return None


def unequal_variances(variants: Mapping[str, Observed]) -> dict[str, float]:
    """Return the variants that plainly vary more over seeds, with the others' pooled deviation.

    Each is held against the rest by an F test, with Bonferroni's correction.
    """
    repeated = {label: one for label, one in variants.items() if len(one.scores) > 1}
    found = {}
    for label, one in repeated.items():
        own = seed_variance([one])
        rest = seed_variance(other for name, other in repeated.items() if name != label)
        if rest.freedom:
            level = 1 - _UNEQUAL_ERROR_RATE / len(repeated)
            ratio = max(special.fdtri(own.freedom, rest.freedom, level), _UNEQUAL_RATIO)
            if own.value > max(ratio * rest.value, _NO_VARIANCE):
                found[label] = math.sqrt(rest.value)
    return found


def _image_variance(variant: Observed, baseline: Observed) -> Variance | None:
    """Return the variance of the mean paired difference, each image averaged over its seeds."""
    if variant.images is None or baseline.images is None or variant.images.shape[1] < 2:
        return None
    paired = variant.images.mean(axis=0) - baseline.images.mean(axis=0)
    return Variance(float(paired.var(ddof=1)) / len(paired), len(paired) - 1)


def _added(parts: Iterable[Variance]) -> Variance | None:
    """Add variances, with Satterthwaite's (1946) degrees of freedom. Nothing varies: `None`."""
    if not (parts := [part for part in parts if part.value > _NO_VARIANCE]):
        return None
    total = sum(part.value for part in parts)
    return Variance(total, total**2 / sum(part.value**2 / part.freedom for part in parts))


def _half_width(variance: Variance, count: int) -> float:
    quantile = special.stdtrit(variance.freedom, 1 - ERROR_RATE / (2 * count))
    return float(quantile) * math.sqrt(variance.value)
