import numpy as np
import pytest
from scipy import stats

from sodlab.compare.design import Contrast
from sodlab.compare.statistics.intervals import Side, detectable, difference
from sodlab.compare.statistics.variances import unequal_variances
from sodlab.compare.statistics.verdicts import differences, judge
from sodlab.compare.study import SeedScores


def seeds(*scores, spread=None, first=0):
    """Return these seeds' scores. With `spread`, each image lies that far from its seed's."""
    values = np.array(scores)
    images = None if spread is None else values[:, None] + spread
    return SeedScores(values, images, tuple(range(first, first + len(scores))))


def against(baseline, labels):
    return [Contrast(label, "", (label,), (baseline,)) for label in labels if label != baseline]


def verdict(variant, baseline, higher_is_better=True):
    variants = {"a": baseline, "b": variant}
    (found,) = judge(variants, against("a", "b"), higher_is_better=higher_is_better).values()
    return found


def test_equal_seed_counts_give_welchs_interval_with_one_degree_of_freedom_less():
    first, second = [0.83, 0.85, 0.87, 0.9, 0.82], [0.80, 0.81, 0.84, 0.78, 0.8]
    welch = stats.ttest_ind(first, second, equal_var=False)
    found = verdict(seeds(*first), seeds(*second)).difference
    assert (found.freedom, found.basis) == (pytest.approx(welch.df - 1), "seeds only")
    error = found.estimate / welch.statistic
    assert found.half_width == pytest.approx(stats.t.isf(0.025, welch.df - 1) * error)
    assert found.p_value == pytest.approx(2 * stats.t.sf(welch.statistic, welch.df - 1))


def test_unequal_seed_counts_take_the_smaller_less_one():
    first, second = [0.83, 0.85, 0.87, 0.9, 0.82], [0.80, 0.81, 0.83]
    welch = stats.ttest_ind(first, second, equal_var=False)
    found = verdict(seeds(*first), seeds(*second)).difference
    assert found.freedom == 2
    assert found.half_width == pytest.approx(4.302653 * found.estimate / welch.statistic)


def test_images_add_the_variance_of_their_paired_differences():
    # The images' differences are 0.01, 0.03, 0.05 and 0.07, however hard each image is. Their mean
    # has the variance 1 / 6000, as much as the seeds add. The tables have t = 3.182 for the images'
    # three degrees of freedom, and 4.303 for the seeds' two.
    hardness = np.array([0.1, -0.2, 0.05, 0.05])
    variant = seeds(0.83, 0.85, 0.87, spread=hardness + np.array([-0.03, -0.01, 0.01, 0.03]))
    found = verdict(variant, seeds(0.80, 0.81, 0.82, spread=hardness))
    assert found.difference.half_width == pytest.approx(np.hypot(3.182446, 4.302653) / 6000**0.5)
    assert (found.word, found.difference.basis) == ("can't tell", "seeds and images")


def test_all_that_can_get_a_verdict_share_the_error_rate_but_no_variance():
    # Five comparisons leave 0.5% to a tail, where the tables have t = 5.841 for 3 degrees.
    variants = {str(k): seeds(*np.array([0.79, 0.8, 0.81]) + k / 10) for k in range(5)}
    variants["wild"] = seeds(0.1, 0.5, 0.9)
    variants["maps"] = SeedScores(np.array([0.5]), None, ())
    variants["once"] = seeds(0.9)
    found = {c.name: own for c, own in differences(variants, against("0", variants)).items()}
    assert found["1"].half_width == pytest.approx(5.840909 * np.sqrt(2e-4 / 3))
    assert found["1"].p_value == pytest.approx(5 * 2 * stats.t.sf(0.1 / np.sqrt(2e-4 / 3), 3))
    assert found["maps"].half_width == pytest.approx(9.924843 * np.sqrt(1e-4 / 3))
    assert (found["wild"].p_value, found["once"].interval, found["once"].p_value) == (1, None, None)


@pytest.mark.parametrize(("first", "variance"), [(0, 1e-4 / 3), (3, 1e-4 / 6)])
def test_a_seed_that_is_lucky_in_every_block_counts_once(first, variance):
    variants = {"a": seeds(0.81, 0.82, 0.83), "b": seeds(0.53, 0.54, 0.55, first=first)}
    variants |= {"a0": seeds(0.8, 0.8, 0.8), "b0": seeds(0.5, 0.5, 0.5)}
    (found,) = differences(variants, [Contrast("", "", ("a", "b"), ("a0", "b0"))]).values()
    assert (found.estimate, *found.seeds) == pytest.approx((0.03, variance, 2))


@pytest.mark.parametrize(("higher_is_better", "counts"), [(True, (2, 1)), (False, (1, 2))])
def test_images_are_won_lost_or_tied_in_the_mean_over_seeds(higher_is_better, counts):
    variant = seeds(0.4, 0.6, spread=np.array([0.1, 0.05, 0, -0.15]))
    found = verdict(variant, seeds(0.49, 0.51, spread=np.zeros(4)), higher_is_better)
    assert (found.won, found.lost) == counts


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
    maps = single._replace(seeds=())
    for pair in [(single, three), (three, single), (maps, three), (three, maps), (maps, maps)]:
        assert verdict(*pair).word == "no verdict"
    between_maps = verdict(maps, seeds(0.8, spread=spread)._replace(seeds=())).difference
    assert between_maps.basis == "images only"
    expected = stats.ttest_rel(0.9 - spread, 0.8 + spread).confidence_interval()
    assert between_maps.interval == pytest.approx(expected)


def test_seeds_that_all_score_alike_prove_nothing():
    found = verdict(seeds(0.7, 0.7, 0.7), seeds(0.1, 0.1, 0.1))
    assert (found.word, found.difference.interval) == ("can't tell", None)


@pytest.mark.slow
def test_the_detectable_difference_and_the_seeds_needed_have_a_power_of_80_per_cent():
    def power(count, gain):
        repeats = np.random.default_rng(0).normal(0.8, 0.01, (1000, 2, count))
        studies = ({"a": seeds(*theirs), "b": seeds(*ours + gain)} for ours, theirs in repeats)
        found = [differences(study, against("a", "b")).popitem()[1] for study in studies]
        return np.mean([difference.excludes_zero for difference in found])

    # For a difference of one deviation, the textbooks ask for 17 seeds.
    five = 0.8 + 0.01 * stats.zscore(np.arange(5), ddof=1)
    found = verdict(seeds(*five + 0.01), seeds(*five))
    assert str(found) == "can't tell: it would take about 17 seeds each"
    assert power(found.seeds_needed, 0.01) == pytest.approx(0.8, abs=0.04)
    assert power(5, found.detectable) == pytest.approx(0.8, abs=0.04)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("counts", "deviations", "comparisons"),
    [((3, 3), (1, 1), 11), ((3, 3), (3, 1), 11), ((2, 2), (1, 1), 1), ((2, 5), (1, 1), 3)],
)
def test_the_detectable_difference_has_that_power_for_few_seeds(counts, deviations, comparisons):
    sides = [Side(0, (n,), s**2 / n, None) for n, s in zip(counts, deviations, strict=True)]
    gain = detectable(*sides, difference(*sides, comparisons))
    random = np.random.default_rng(0)

    def repeated(mean, count, deviation):
        return Side.of([seeds(*random.normal(mean, deviation, count))])

    found = [
        difference(*map(repeated, (gain, 0), counts, deviations), comparisons) for _ in range(1500)
    ]
    assert np.mean([own.excludes_zero for own in found]) == pytest.approx(0.8, abs=0.03)


def test_seeds_make_up_for_their_own_noise_but_not_for_too_few_images():
    swing = np.tile([0.1, -0.1], 50)
    baseline = seeds(0.800, 0.801, spread=0 * swing)
    lasting = seeds(0.810, 0.811, spread=swing)
    assert str(verdict(lasting, baseline)) == "can't tell: even 100 seeds each would not do"
    # The same swing, but in one seed only. An image's variance over seeds is 0.02, so the mean's
    # is 1e-6 that lasts plus 2.01e-4 / n. For nine seeds, 1.984 times its root is 0.00958, and the
    # seeds add 0.0003. For eight, the first term is already above 0.01.
    noisy = lasting._replace(images=lasting.scores[:, None] + np.outer([2, 0], swing))
    assert verdict(noisy, baseline).seeds_needed == 9


@pytest.mark.slow
def test_only_plainly_unequal_variances_are_named():
    steady = {str(k): seeds(0.800, 0.801, 0.802) for k in range(4)}
    found = unequal_variances({**steady, "wild": seeds(0.80, 0.81, 0.82)})
    assert found == (["wild"], pytest.approx(0.01), pytest.approx(0.001))
    assert not unequal_variances({**steady, "twice": seeds(0.800, 0.802, 0.804)})
    studies = np.random.default_rng(0).normal(0.8, 0.002, (1000, 11, 3))
    alarms = sum(
        bool(unequal_variances({str(k): seeds(*scores) for k, scores in enumerate(study)}))
        for study in studies
    )
    print(f"equal variances: warned {alarms / 1000:.1%}")
    assert alarms <= 25


@pytest.mark.parametrize("count", [2, 3, 5])
def test_several_variants_that_diverged_do_not_hide_each_other(count):
    variants = {str(k): seeds(0.800, 0.801, 0.802 if k >= count else 0.5) for k in range(11)}
    assert unequal_variances(variants).labels == list(variants)[:count]
