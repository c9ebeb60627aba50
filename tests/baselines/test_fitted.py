"""The parts of DRFI and MDF. tests/cli/test_fit_baseline.py fits and uses both."""

import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.ensemble import RandomForestRegressor

from sodlab.baselines.fitted.drfi_features import (
    RegionFeatures,
    local_binary_patterns,
    texture_filters,
)
from sodlab.baselines.fitted.examples import pure_regions
from sodlab.baselines.fitted.forest import Forest, arrays_of
from sodlab.baselines.fitted.mdf import nested_windows, smooth
from sodlab.errors import SodlabError

RED, GREEN, BLUE, GREY = (255, 0, 0), (0, 255, 0), (0, 0, 255), (9, 9, 9)


def test_a_forest_predicts_as_scikit_learn_does():
    random = np.random.default_rng(0)
    # Few levels, so that unseen rows fall exactly on thresholds.
    rows, unseen = (
        (2 * random.integers(5, size=(200, 4))).astype(np.float32),
        random.integers(9, size=(100, 4)).astype(np.float32),
    )
    theirs = RandomForestRegressor(7, random_state=0).fit(rows, random.random(200))
    ours = Forest(arrays_of(theirs.estimators_), feature_count=4)
    np.testing.assert_allclose(ours(unseen), theirs.predict(unseen), atol=1e-6)


def chain(depth):
    """One tree, in which each split's first child is a leaf."""
    count = 2 * depth + 1
    children = np.full((count, 2), -1, np.int32)
    children[:-1:2] = np.arange(1, count).reshape(-1, 2)
    return {
        "roots": np.zeros(1, np.int32),
        "children": children,
        "features": np.zeros(count, np.int32),
        "thresholds": np.zeros(count),
        "values": np.linspace(0, 1, count, dtype=np.float32),
    }


def test_a_tree_may_be_64_levels_deep_and_no_more():
    assert Forest(chain(64), 1)(np.array([[1], [0]], np.float32)) == pytest.approx([1, 1 / 128])
    with pytest.raises(SodlabError, match="more than 64 levels"):
        Forest(chain(65), 1)


@pytest.mark.parametrize(
    ("name", "place", "value", "cause"),
    [
        ("children", (2, 1), 0, "leads back"),
        ("children", (2, 0), 2, "leads back"),
        ("children", (2, 1), -1, "leads back"),
        ("children", (0, 0), 2, "meet"),
        ("children", (0, 1), 7, "child of the forest"),
        ("roots", 0, -1, "root of the forest"),
        ("features", 0, 1, "feature of the forest"),
        ("thresholds", 0, np.nan, "threshold of the forest"),
        ("values", 1, np.inf, "value of the forest"),
    ],
)
def test_a_forest_with_a_bad_node_is_refused(name, place, value, cause):
    arrays = chain(3)
    arrays[name][place] = value
    with pytest.raises(SodlabError, match=cause):
        Forest(arrays, 1)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"roots": np.zeros(0, np.int32)}, "1 to 2,000 trees"),
        ({"roots": np.zeros(2001, np.int32)}, "1 to 2,000 trees"),
        ({"roots": np.zeros(1)}, "not those of a forest"),
        ({"more": np.zeros(1)}, "not those of a forest"),
        ({"thresholds": np.zeros(3)}, "differ in shape"),
    ],
)
def test_a_forest_with_a_bad_array_is_refused(change, cause):
    with pytest.raises(SodlabError, match=cause):
        Forest(chain(3) | change, 1)


def test_drfis_features_of_a_box_on_a_lawn():
    image, labels = np.full((80, 100, 3), GREEN, np.uint8), np.zeros((80, 100), int)
    image[20:60, 60:80], labels[20:60, 60:80] = RED, 1
    features = RegionFeatures(image, border=5)(labels)
    assert (features.shape, features.dtype) == ((2, 93), np.float32)
    lawn, box = (np.split(row, [29, 58, 66, 91]) for row in features)

    contrast, backgroundness, place, _, areas = box
    # The lawn's centroid is 2/90 of a side left of the centre, and the box weighs 1 itself.
    nearness = np.exp(-((0.2 + 2 / 90) ** 2) / 0.4)
    assert contrast[:3] == pytest.approx(np.array([1, 1, 0]) * nearness / (1 + nearness), abs=0.015)
    assert backgroundness[:3] == pytest.approx([1, 1, 0], abs=0.03)
    assert backgroundness[24:27] == pytest.approx(1)  # the colour histograms share no bin
    assert lawn[1][:9].max() < 0.01
    centroid, extent = [0.5, 0.7], [23 / 80, 55 / 80, 0.61, 0.77]
    assert place == pytest.approx([*centroid, *extent, 116 / 180, 17 / 33], abs=0.02)
    assert areas == pytest.approx([0.1, 0.9])


def test_the_texture_filters_are_normalised_and_tell_directions_apart():
    filters = texture_filters()
    assert filters.shape == (15, 19, 19)
    assert filters.sum(axis=(1, 2)) == pytest.approx(0, abs=1e-6)
    assert abs(filters).sum(axis=(1, 2)) == pytest.approx(1)
    step = np.sign(np.indices((19, 19))[0] - 9)
    for picture, best in ((step, 0), (step.T, 3), (step == 0, 6), (step.T == 0, 9)):
        assert abs((filters * picture).sum(axis=(1, 2))).argmax() == best


def test_a_binary_pattern_has_a_bit_for_each_neighbour():
    grey = np.array([[9, 0, 0], [0, 5, 5], [0, 0, 0]], np.float32)
    assert local_binary_patterns(grey)[1, 1] == 0b1000_1000


def test_only_pure_regions_are_learnt_from():
    labels = np.arange(4).repeat(4).reshape(4, 4)
    regions, is_object = pure_regions(labels, np.tri(4), purity=0.75)
    assert (regions.tolist(), is_object.tolist()) == ([0, 2, 3], [False, True, True])


def test_mdfs_windows_show_a_region_its_neighbours_and_the_rest():
    labels = np.zeros((8, 8), int)
    labels[:, 4:6], labels[:, 6:], labels[:4, 2:4] = 1, 2, 1
    image = np.array([RED, GREEN, BLUE], np.uint8)[labels]
    ((alone, among, without),) = nested_windows(image, labels, np.array([0]), 8, np.uint8(GREY))

    def corners(view):
        return [tuple(view[row, column]) for row in (0, -1) for column in (0, -1)]

    assert corners(alone) == [RED, GREY, RED, RED]
    assert corners(among) == [RED, GREEN, RED, GREEN]
    assert corners(without) == [GREY, BLUE, GREY, BLUE]


def test_smoothing_minimises_the_papers_energy():
    labels, edges = np.array([[0, 0, 1, 1, 2, 2]]), np.array([[0, 0.5, 0.5, 4, 4, 0]])
    scores, distances = np.array([1, 0, 0.5]), np.array([[0, 0.5, 4.5], [0.5, 0, 4], [4.5, 4, 0]])
    weights = np.triu(np.exp(-(distances**2) / (2 * (distances.std() / 4) ** 2)))
    best = minimize(
        lambda s: ((s - scores) ** 2).sum() + (weights * (s - s[:, None]) ** 2).sum(), scores
    )
    assert smooth(scores, labels, edges) == pytest.approx(best.x, abs=1e-4)
