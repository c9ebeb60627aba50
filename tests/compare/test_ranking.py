import numpy as np
import pytest

from sodlab.compare.statistics.ranking import MEASURES, measures_of, rank
from tests.compare.studies import analysis_of, result_of, write_run


def one_image(s_measure, mae, tp, fp, **fields):
    """Return the result on a mask with 20 of 100 pixels."""
    counts = {"tp": [tp], "fp": [fp], "fn": [20 - tp], "tn": [80 - fp]}
    return result_of({"s_measure": [s_measure], "mae": [mae], **counts}, **fields)


def analysed(folder):
    return analysis_of(folder, scores=MEASURES)


def test_ranks_equal_a_case_worked_by_hand_and_leave_out_soc(tmp_path):
    #      S    MAE   F      precision recall specificity PWC
    # a   0.9  0.10  0.750    0.75     0.75    0.9375    10
    # b   0.8  0.05  0.813    1        0.5     1         10
    # c   0.7  0.20  0.565    0.5      1       0.75      20
    runs = {"a": (0.9, 0.1, 15, 5), "b": (0.8, 0.05, 10, 0), "c": (0.7, 0.2, 20, 20)}
    for policy, values in runs.items():
        on_soc = one_image(*((1, 0, 20, 0) if policy == "c" else (0, 1, 0, 80)), masks="soc")
        write_run(tmp_path, policy, 0, {"ecssd": one_image(*values), "SOC": on_soc})
    ranks = analysed(tmp_path).ranks
    assert {label: place.by_measure.tolist() for label, place in ranks.items()} == {
        "a": [1, 2, 2, 2, 2, 2, 2, 2, 1.5],
        "b": [2, 1, 1, 1, 3, 1, 1, 3, 1.5],
        "c": [3, 3, 3, 3, 1, 3, 3, 1, 3],
    }
    averages = [(label, place.average) for label, place in ranks.items()]
    assert averages == [("b", 14.5 / 9), ("a", 16.5 / 9), ("c", 23 / 9)]


def test_counts_are_pooled_over_sets_and_the_rest_is_weighted_by_images(tmp_path):
    per_image = dict.fromkeys(MEASURES, (0.2, 0.4))
    counts = {"tp": [10, 30], "fp": [0, 20], "fn": [10, 0], "tn": [80, 50]}
    first = result_of({**per_image, **counts})
    counts = {"tp": [20], "fp": [20], "fn": [5], "tn": [55]}
    second = result_of({**dict.fromkeys(MEASURES, (0.9,)), **counts}, masks="other")
    for policy in "ab":
        write_run(tmp_path, policy, 0, {"first": first, "second": second})
    study = analysed(tmp_path).study
    # In all: 60 true and 40 false positives, 15 false and 185 true negatives.
    expected = [0.5, 0.5, 0.624 / 0.98, 0.6, 0.8, 185 / 225, 40 / 225, 0.2, 55 / 3]
    assert measures_of(study, ["first", "second"], "pixels")["a"][0] == pytest.approx(expected)
    assert measures_of(study, ["first", "second"], "images")["a"][0] == pytest.approx([0.5] * 9)


def test_the_spread_ranks_one_seed_of_each_at_a_time():
    def merit(value):
        return value * np.array([1, -1, 1, 1, 1, 1, -1, -1, -1])

    ranks = rank(
        {
            "a": {0: merit(9), 1: merit(1), 2: merit(8)},
            "b": {0: merit(4), 1: merit(6)},
            "maps": {None: merit(3)},
        }
    )
    assert {label: (place.average, place.by_seed.tolist()) for label, place in ranks.items()} == {
        "a": (1, [1, 3, 1]),
        "b": (2, [2, 1]),
        "maps": (3, []),
    }


def test_the_order_of_a_sum_breaks_no_tie():
    values = [np.full(9, value) for value in (0.1, 0.2, 0.3)]
    ranks = rank({"a": dict(enumerate(values)), "b": dict(enumerate(values[::-1]))})
    assert ranks["a"].by_measure.tolist() == [1.5] * 9
