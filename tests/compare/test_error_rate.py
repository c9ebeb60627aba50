"""How often simulated studies get a false verdict, and how often they find a true difference.

With `-s`, each test prints its rate. `docs/results.md` has a summary.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
import pytest

from sodlab.compare.design import Design
from sodlab.compare.statistics.verdicts import differences
from sodlab.compare.study import SeedScores

pytestmark = pytest.mark.slow

# A true rate of 10% is over four standard errors above the limit of 7%.
STUDIES = 2000
IMAGES = 50
DEVIATION = 0.002


class Plan(NamedTuple):
    """A study's shape. `seeds` and `spread` hold the baseline's value, then the others' in turn.

    `shared` is the correlation of one seed's luck between blocks. Without `image_noise`, the score
    is no mean over images, and no second variance widens the intervals.
    """

    variants: int
    blocks: int
    seeds: tuple[int, ...]
    spread: tuple[float, ...] = (1,)
    shared: float = 0
    image_noise: float = 0


def in_turn(values, place):
    rest = values[1:] or values
    return rest[(place - 1) % len(rest)] if place else values[0]


def simulate(plan, count, gain=0.0):
    """Yield the differences of studies in which only the last variant differs truly, by `gain`."""
    places = list(product(range(plan.blocks), range(plan.variants)))
    factors = {f"{b} {v}": {"model": str(b), "augment": str(v)} for b, v in places}
    blocks = {str(b): [k for k in factors if k.startswith(f"{b} ")] for b in range(plan.blocks)}
    baselines = {block: labels[0] for block, labels in blocks.items()}
    contrasts = Design(factors, ["model"], blocks, baselines, list(factors)).contrasts
    random, shape = np.random.default_rng(0), (plan.blocks, plan.variants, max(plan.seeds))
    for _ in range(count):
        luck = (1 - plan.shared) ** 0.5 * random.normal(size=shape)
        luck += plan.shared**0.5 * random.normal(size=shape[1:])
        if plan.image_noise:
            # Skewed, as scores are: a policy fails badly on a few images, and so may a single run.
            failures = random.exponential(1, (plan.variants, 1, IMAGES))
            failures = failures + random.exponential(0.5, (*shape, IMAGES))
        study = {}
        for label, (block, variant) in zip(factors, places, strict=True):
            # Unequal counts also differ between the blocks.
            seeds = in_turn(plan.seeds, variant and variant + block)
            scores = DEVIATION * in_turn(plan.spread, variant) * luck[block, variant, :seeds]
            scores, images = scores + gain * (variant == plan.variants - 1), None
            if plan.image_noise:
                images = scores[:, None] - plan.image_noise * failures[block, variant, :seeds]
                scores = images.mean(axis=1)
            study[label] = SeedScores(scores, images, tuple(range(seeds)))
        yield differences(study, contrasts)


def false_rate(plan):
    studies = simulate(plan, STUDIES)
    return np.mean([any(found.excludes_zero for found in study.values()) for study in studies])


def power(plan, deviations):
    lasts = [[*study.values()][-1] for study in simulate(plan, STUDIES, deviations * DEVIATION)]
    return np.mean([found.excludes_zero and found.estimate > 0 for found in lasts])


SEEDS = [(2,), (3,), (4,), (5,), (10,), (2, 10), (10, 2), (3, 5), (5, 3), (5, 5, 4, 2, 7)]
SPREADS = [(1,), (3, 1), (1, 3)]
SHAPES = [(2, 1, 0), (4, 1, 0), (12, 1, 0), (2, 3, 0.9), (5, 2, 0.5), (12, 4, 0)]
GRID = [
    *(
        Plan(variants, blocks, seeds, spread, shared)
        for (variants, blocks, shared), seeds, spread in product(SHAPES, SEEDS, SPREADS)
    ),
    *(
        Plan(variants, blocks, seeds, (1, 3), 0.5, noise)
        for variants, blocks in [(2, 1), (12, 1), (3, 2)]
        for seeds, noise in product([(2,), (3,), (5,), (10, 3)], [0.003, 0.01, 0.1])
    ),
    # Welch's formula is at its worst where many variants vary far more than their baseline.
    *(Plan(12, blocks, (seeds,), (1, 10)) for blocks in (1, 4) for seeds in (2, 3, 4, 5)),
    Plan(2, 4, (5,), (1,), 1),
]
# Each of these breaks a simpler rule: a pooled variance, Welch's formula as it is, the same for
# unequal counts, independent blocks, and Satterthwaite's formula for seeds and images.
SAMPLE = [
    Plan(4, 1, (3,), (3, 1)),
    Plan(12, 1, (3,), (1, 10)),
    Plan(4, 1, (10, 2), (1, 3)),
    Plan(2, 4, (5,), (1,), 1),
    Plan(2, 1, (2,), (1, 3), 0.5, 0.01),
]


@pytest.mark.parametrize(
    "plan",
    [pytest.param(plan, marks=[pytest.mark.exhaustive] * (plan not in SAMPLE)) for plan in GRID],
    ids=lambda plan: "-".join(map(str, plan)).replace(" ", ""),
)
def test_at_most_seven_studies_in_a_hundred_get_any_false_verdict(plan):
    rate = false_rate(plan)
    print(f"{plan}: false verdicts in {rate:.2%}")
    assert rate <= 0.07


def test_the_sample_is_part_of_the_grid():
    assert set(SAMPLE) <= set(GRID)


@pytest.mark.parametrize(
    ("plan", "deviations", "least"),
    [
        (Plan(2, 1, (5,)), 3, 0.95),
        (Plan(3, 2, (5,), shared=0.5), 3, 0.8),
        pytest.param(Plan(2, 1, (3,)), 3, 0.48, marks=pytest.mark.exhaustive),
        pytest.param(Plan(12, 1, (3,)), 3, 0.01, marks=pytest.mark.exhaustive),
        pytest.param(Plan(12, 1, (5,)), 3, 0.5, marks=pytest.mark.exhaustive),
        pytest.param(Plan(12, 1, (10,)), 3, 0.95, marks=pytest.mark.exhaustive),
    ],
)
def test_a_known_difference_is_found(plan, deviations, least):
    rate = power(plan, deviations)
    print(f"{plan}: a gain of {deviations} deviations is found in {rate:.0%}")
    assert rate >= least


@pytest.mark.exhaustive
def test_welchs_own_degrees_of_freedom_would_find_more_but_break_the_limit(monkeypatch):
    def welch(ours, theirs, counts, _):
        return np.asarray((counts[0] - 1) * (ours + theirs) ** 2 / (ours**2 + theirs**2))

    monkeypatch.setattr("sodlab.compare.statistics.intervals._freedom", welch)
    rate = false_rate(Plan(12, 1, (3,), (1, 10)))
    three, five = (power(Plan(12, 1, (seeds,)), 3) for seeds in (3, 5))
    print(f"Welch: false verdicts in {rate:.2%}; a gain is found in {three:.0%} and {five:.0%}")
    assert rate > 0.07
    assert (three, five) == pytest.approx((0.12, 0.68), abs=0.03)
