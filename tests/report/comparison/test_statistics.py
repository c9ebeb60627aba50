import numpy as np
import pytest
from scipy import stats

from sodlab.report.comparison.statistics import Observed, unequal_variances
from sodlab.report.comparison.verdicts import differences, judge


def seeds(*scores, spread=None):
    """Return these seeds' scores. With `spread`, each image lies that far from its seed's."""
    values = np.array(scores)
    return Observed(values, None if spread is None else values[:, None] + spread)


def verdict(variant, baseline, higher_is_better=True):
    return judge({"a": baseline, "b": variant}, "a", higher_is_better=higher_is_better)["b"]


def test_seeds_alone_give_students_interval():
    # Variances 1e-4 and 4e-4 pool to 2.5e-4, with 4 degrees of freedom. From the tables, t = 2.776.
    found = verdict(seeds(0.83, 0.85, 0.87), seeds(0.80, 0.81, 0.82)).difference
    assert (found.estimate, found.freedom) == pytest.approx((0.04, 4))
    assert found.half_width == pytest.approx(2.776445 * np.sqrt(2.5e-4 * 2 / 3))
    assert found.basis == "seeds only"


def test_unequal_numbers_of_seeds_agree_with_scipy():
    first, second = [0.83, 0.85, 0.87, 0.9, 0.82], [0.80, 0.81]
    expected = stats.ttest_ind(first, second).confidence_interval()
    assert verdict(seeds(*first), seeds(*second)).difference.interval == pytest.approx(expected)


def test_images_add_the_variance_of_their_paired_differences():
    # The images' differences are 0.01, 0.03, 0.05 and 0.07, however hard each image is. Their mean
    # has the variance 1 / 6000, as much as the seeds add, so Satterthwaite gives 4 / (1/4 + 1/3).
    hardness = np.array([0.1, -0.2, 0.05, 0.05])
    variant = seeds(0.83, 0.85, 0.87, spread=hardness + np.array([-0.03, -0.01, 0.01, 0.03]))
    found = verdict(variant, seeds(0.80, 0.81, 0.82, spread=hardness))
    assert found.difference.freedom == pytest.approx(48 / 7)
    assert found.difference.half_width == pytest.approx(stats.t.isf(0.025, 48 / 7) / 3000**0.5)
    assert (found.word, found.difference.basis) == ("can't tell", "seeds and images")


def test_every_variant_lends_its_variance_and_shares_the_error_rate():
    # Squares of 2e-4 each for six variants: variance 2e-4, 6 degrees of freedom. Five comparisons
    # leave 0.5% to a tail, where the tables have t = 3.707.
    variants = {str(k): seeds(0.8 + k / 100, 0.82 + k / 100) for k in range(6)}
    variants["maps"] = Observed(np.array([0.5]), has_seeds=False)
    variants["once"] = seeds(0.9)
    found = differences(variants, "0")
    assert found["3"].half_width == pytest.approx(3.707428 * np.sqrt(2e-4))
    assert found["maps"].half_width == pytest.approx(3.707428 * np.sqrt(2e-4 / 2))
    assert found["once"].interval is None


@pytest.mark.parametrize(
    ("shift", "higher_is_better", "word"),
    [(0.1, True, "better"), (-0.1, True, "worse"), (0.1, False, "worse"), (-0.1, False, "better")],
)
def test_the_verdict_follows_the_scores_direction(shift, higher_is_better, word):
    base = np.array([0.50, 0.51, 0.52])
    assert verdict(seeds(*base + shift), seeds(*base), higher_is_better).word == word


def test_one_seed_or_none_gives_no_verdict_however_large_the_difference():
    spread = np.linspace(-0.01, 0.01, 1000)
    three, one = seeds(0.10, 0.11, 0.12, spread=spread), seeds(0.9, spread=-spread)
    maps = one._replace(has_seeds=False)
    for pair in [(one, three), (three, one), (maps, three), (three, maps), (maps, maps)]:
        assert verdict(*pair).word == "no verdict"
    between_maps = verdict(maps, seeds(0.8, spread=spread)._replace(has_seeds=False)).difference
    assert between_maps.basis == "images only"
    expected = stats.ttest_rel(0.9 - spread, 0.8 + spread).confidence_interval()
    assert between_maps.interval == pytest.approx(expected)


def test_seeds_that_all_score_alike_prove_nothing():
    found = verdict(seeds(0.7, 0.7, 0.7), seeds(0.1, 0.1, 0.1))
    assert (found.word, found.difference.interval) == ("can't tell", None)


def test_the_seeds_needed_are_the_fewest_whose_interval_leaves_out_zero():
    # The deviation and the difference are 0.01, so t · √(2 / n) must fall below 1. It is
    # 2.120 · 0.471 = 0.999 for nine seeds, and 2.145 · 0.5 for eight.
    found = verdict(seeds(0.81, 0.82, 0.83), seeds(0.80, 0.81, 0.82))
    assert str(found) == "can't tell: it would take about 9 seeds each"


def test_seeds_make_up_for_their_own_noise_but_not_for_too_few_images():
    swing = np.tile([0.1, -0.1], 50)
    baseline = seeds(0.800, 0.801, spread=0 * swing)
    lasting = seeds(0.810, 0.811, spread=swing)
    assert str(verdict(lasting, baseline)) == "can't tell: even 100 seeds each would not do"
    # The same swing, but in one seed only. An image's variance over seeds is 0.02, so the mean's
    # is 1e-6 that lasts plus 2.01e-4 / n. It must fall below (0.01 / 1.984)² = 2.54e-5: n > 8.2.
    noisy = Observed(lasting.scores, lasting.scores[:, None] + np.outer([2, 0], swing))
    assert verdict(noisy, baseline).seeds_needed == 9


def studies(count, variants, seed_count, seed_noise, image_noise, shared=0.0, gain=0.0):
    """Yield studies in which only the last variant differs truly, by `gain`."""
    random, images = np.random.default_rng(0), 50
    for _ in range(count):
        scores = random.normal(0, seed_noise, (variants, seed_count, 1))
        scores = scores + random.normal(0, shared, (1, seed_count, 1))
        # Skewed, as scores are: a variant fails badly on a few images, and so may a single run.
        scores = scores - image_noise * random.exponential(1, (variants, 1, images))
        scores = scores - image_noise * random.exponential(0.5, (variants, seed_count, images))
        scores[-1] += gain
        yield {str(k): Observed(one.mean(axis=1), one) for k, one in enumerate(scores)}


@pytest.mark.parametrize(
    "design",
    [
        (11, 3, 0.002, 0.001),
        (11, 3, 0.002, 0.015),
        (11, 3, 0.0001, 0.02),
        (11, 3, 0.002, 0.001, 0.002),
        (2, 2, 0.002, 0.001),
        (2, 3, 0.002, 0.015),
        (4, 10, 0.002, 0.02),
    ],
    ids=["seeds", "both", "images", "shared seeds", "two by two", "two by three", "ten seeds"],
)
def test_without_a_true_difference_one_study_in_twenty_at_most_finds_one(design):
    count = 2000
    false = sum(
        any(one.excludes_zero for one in differences(study, "0").values())
        for study in studies(count, *design)
    )
    print(f"false verdicts: {false / count:.1%}")
    # 5% and twice the simulation's own standard error. Far fewer would mean wasted power.
    assert 0.005 < false / count < 0.06


def test_a_large_true_difference_is_found():
    found = [
        judge(study, "0", higher_is_better=True)["10"].word
        for study in studies(100, 11, 3, 0.002, 0.005, gain=0.012)
    ]
    print(f"found: {found.count('better')}%")
    assert found.count("better") >= 95


def test_only_plainly_unequal_variances_are_named():
    steady = {str(k): seeds(0.800, 0.801, 0.802) for k in range(4)}
    assert unequal_variances({**steady, "wild": seeds(0.80, 0.81, 0.82)}) == {
        "wild": pytest.approx(0.001)
    }
    assert not unequal_variances({**steady, "twice": seeds(0.800, 0.802, 0.804)})
    alarms = sum(bool(unequal_variances(study)) for study in studies(300, 11, 3, 0.002, 0))
    assert alarms <= 9
