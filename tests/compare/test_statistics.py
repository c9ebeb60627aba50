import numpy as np
import pytest
from scipy import stats

from sodlab.compare.statistics.intervals import unequal_variances
from sodlab.compare.statistics.verdicts import differences, judge
from sodlab.compare.study import SeedScores
from tests.sampled import sampled


def seeds(*scores, spread=None):
    """Return these seeds' scores. With `spread`, each image lies that far from its seed's."""
    values = np.array(scores)
    return SeedScores(values, None if spread is None else values[:, None] + spread)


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
    variants["maps"] = SeedScores(np.array([0.5]), has_seeds=False)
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
    three, single = seeds(0.10, 0.11, 0.12, spread=spread), seeds(0.9, spread=-spread)
    maps = single._replace(has_seeds=False)
    for pair in [(single, three), (three, single), (maps, three), (three, maps), (maps, maps)]:
        assert verdict(*pair).word == "no verdict"
    between_maps = verdict(maps, seeds(0.8, spread=spread)._replace(has_seeds=False)).difference
    assert between_maps.basis == "images only"
    expected = stats.ttest_rel(0.9 - spread, 0.8 + spread).confidence_interval()
    assert between_maps.interval == pytest.approx(expected)


def test_seeds_that_all_score_alike_prove_nothing():
    found = verdict(seeds(0.7, 0.7, 0.7), seeds(0.1, 0.1, 0.1))
    assert (found.word, found.difference.interval) == ("can't tell", None)


def test_under_four_degrees_of_freedom_between_seeds_the_images_add_none():
    # Seeds add the variance 2e-4 with 2 degrees of freedom, where the tables have t = 4.303.
    # The images add 1e-4. Satterthwaite would give 4.5 degrees.
    swing = np.tile([0.1, -0.1], 50) * 0.99**0.5
    found = verdict(seeds(0.85, 0.87, spread=swing), seeds(0.80, 0.82, spread=0 * swing)).difference
    assert (found.freedom, found.half_width) == pytest.approx((2, 4.302653 * 3e-4**0.5))


def test_the_seeds_needed_are_the_textbooks_for_a_power_of_80_per_cent():
    # The deviation and the difference are 0.01, so (t(0.975) + t(0.8)) · √(2 / n) must fall below
    # 1. It is (2.037 + 0.853) · 0.343 = 0.991 for 17 seeds, and (2.042 + 0.854) · 0.354 for 16.
    found = verdict(seeds(0.81, 0.82, 0.83), seeds(0.80, 0.81, 0.82))
    assert str(found) == "can't tell: it would take about 17 seeds each"
    repeats = np.random.default_rng(0).normal(0.8, 0.01, (1000, 2, found.seeds_needed))
    told = [verdict(seeds(*ours + 0.01), seeds(*theirs)).word for ours, theirs in repeats]
    assert told.count("better") / len(told) == pytest.approx(0.8, abs=0.04)


def test_seeds_make_up_for_their_own_noise_but_not_for_too_few_images():
    swing = np.tile([0.1, -0.1], 50)
    baseline = seeds(0.800, 0.801, spread=0 * swing)
    lasting = seeds(0.810, 0.811, spread=swing)
    assert str(verdict(lasting, baseline)) == "can't tell: even 100 seeds each would not do"
    # The same swing, but in one seed only. An image's variance over seeds is 0.02, so the mean's
    # is 1e-6 that lasts plus 2.01e-4 / n. For nine seeds, 1.984 times its root is 0.00958, and bad
    # luck adds 0.865 · √(1e-6 / 9) = 0.00029. For eight, the first term is already above 0.01.
    noisy = SeedScores(lasting.scores, lasting.scores[:, None] + np.outer([2, 0], swing))
    assert verdict(noisy, baseline).seeds_needed == 9


def studies(count, variants, seed_count, seed_noise, image_noise, shared=0.0, gain=0.0):
    """Yield studies in which only the last variant differs truly, by `gain`.

    `seed_noise` is the deviation between seeds: one for all variants, or one for each.
    """
    random, images = np.random.default_rng(0), 50
    for _ in range(count):
        scores = random.normal(0, np.reshape(seed_noise, (-1, 1, 1)), (variants, seed_count, 1))
        scores = scores + random.normal(0, shared, (1, seed_count, 1))
        # Skewed, as scores are: a variant fails badly on a few images, and so may a single run.
        scores = scores - image_noise * random.exponential(1, (variants, 1, images))
        scores = scores - image_noise * random.exponential(0.5, (variants, seed_count, images))
        scores[-1] += gain
        yield {str(k): SeedScores(images.mean(axis=1), images) for k, images in enumerate(scores)}


def has_verdict(study):
    return any(found.excludes_zero for found in differences(study, "0").values())


@pytest.mark.parametrize(
    ("count", "design"),
    sampled(
        [
            pytest.param(4000, (11, 3, 0.002, 0.001), id="seeds"),
            pytest.param(2000, (11, 3, 0.002, 0.015), id="both"),
            pytest.param(2000, (11, 3, 0.0001, 0.02), id="images"),
            pytest.param(2000, (11, 3, 0.002, 0.001, 0.002), id="shared seeds"),
            pytest.param(2000, (4, 10, 0.002, 0.02), id="ten seeds"),
            # At these ratios of the two noises, Satterthwaite's approximation is at its worst.
            pytest.param(20_000, (2, 3, 0.002, 0.003), id="two by three"),
            pytest.param(10_000, (2, 2, 0.002, 0.003), id="two by two"),
        ],
        1,
    ),
)
@pytest.mark.slow
def test_without_a_true_difference_about_one_study_in_twenty_at_most_finds_one(count, design):
    rate = sum(map(has_verdict, studies(count, *design))) / count
    print(f"{design}: false verdicts in {rate:.1%} of {count}")
    # Far fewer than 5% would mean wasted power.
    assert 0.005 < rate < 0.06


@pytest.mark.exhaustive
def test_a_baseline_that_varies_more_brings_false_verdicts_and_often_a_warning():
    simulated = list(studies(1000, 11, 3, [0.006, *[0.002] * 10], 0.001))
    false = np.mean([has_verdict(study) for study in simulated])
    warned = np.mean([unequal_variances(study) is not None for study in simulated])
    print(f"baseline with three times the deviation: false {false:.0%}, warned {warned:.0%}")
    assert 0.15 < false < 0.3 < warned


@pytest.mark.slow
def test_a_large_true_difference_is_found():
    found = [
        judge(study, "0", higher_is_better=True)["10"].word
        for study in studies(100, 11, 3, 0.002, 0.005, gain=0.012)
    ]
    print(f"found: {found.count('better')}%")
    assert found.count("better") >= 95


@pytest.mark.slow
def test_only_plainly_unequal_variances_are_named():
    steady = {str(k): seeds(0.800, 0.801, 0.802) for k in range(4)}
    found = unequal_variances({**steady, "wild": seeds(0.80, 0.81, 0.82)})
    assert found == (["wild"], pytest.approx(0.01), pytest.approx(0.001))
    assert not unequal_variances({**steady, "twice": seeds(0.800, 0.802, 0.804)})
    alarms = sum(bool(unequal_variances(study)) for study in studies(1000, 11, 3, 0.002, 0))
    print(f"equal variances: warned {alarms / 1000:.1%}")
    assert alarms <= 25


@pytest.mark.parametrize("count", [2, 3, 5])
def test_several_variants_that_diverged_do_not_hide_each_other(count):
    variants = {str(k): seeds(0.800, 0.801, 0.802 if k >= count else 0.5) for k in range(11)}
    assert unequal_variances(variants).labels == list(variants)[:count]
