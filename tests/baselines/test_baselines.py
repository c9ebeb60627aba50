import threading
from itertools import product

import numpy as np
import pytest
import torch
from skimage.color import rgb2lab

import sodlab
from sodlab.baselines import BASELINES
from sodlab.baselines.liu import _colour_spread
from sodlab.baselines.minimum_cut import minimum_cut
from sodlab.baselines.regions import adjacency, chi_squared, within_two_steps
from sodlab.data import threads
from sodlab.data.io.pictures import read_image, read_map
from sodlab.data.synthetic import Scene
from sodlab.inference.predictor import predict_each
from sodlab.metrics import saliency_score
from tests.sampled import sampled

SEEING = [name for name in BASELINES if name not in ("zeros", "centre", "cbcs")]
RED, GREEN, BLUE = (200, 30, 30), (40, 140, 60), (30, 60, 200)


def f_star(maps, masks):
    maps, masks = ([torch.from_numpy(array) for array in side] for side in (maps, masks))
    return saliency_score(maps, masks, "f_star").item()


def noise(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, dtype=np.uint8)


def lawn(*patches):
    """A green 120×160 image with patches, each given by its window and its colour."""
    image = np.full((120, 160, 3), GREEN, np.uint8)
    for window, colour in patches:
        image[window] = colour
    return image


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", BASELINES)
@pytest.mark.parametrize(
    ("rows", "columns"),
    sampled([(1, 1), (1, 7), (7, 1), (2, 2), (3, 900), (40, 50), (700, 2)], 0, 1, 4, 5),
)
def test_any_image_gives_a_finite_map(name, rows, columns):
    size = rows, columns
    flat, grey = np.full((*size, 3), RED, np.uint8), noise(*size, 1).repeat(3, axis=2)
    for image in (flat, 0 * flat, grey, noise(*size, 3)):
        saliency = BASELINES[name](image)
        assert saliency.shape == size
        assert 0 <= saliency.min() <= saliency.max() <= 1
    assert name == "centre" or not BASELINES[name](flat).any()


@pytest.mark.parametrize("name", SEEING)
def test_an_odd_patch_stands_out_where_it_is(name):
    window = np.s_[24:60, 94:130]
    saliency = sodlab.load(name)(lawn((window, RED)))
    assert (saliency.min(), saliency[window].max()) == (0, 255)
    assert saliency[window].mean() > 5 * saliency[70:].mean()
    centroid = [np.average(axis, weights=saliency > 128) for axis in np.indices(saliency.shape)]
    assert centroid == pytest.approx([41.5, 111.5], abs=3)


def test_a_large_image_is_worked_on_smaller(monkeypatch):
    sizes, method = [], BASELINES["hc"]
    monkeypatch.setitem(BASELINES, "hc", lambda image: sizes.append(image.shape) or method(image))
    image = lawn((np.s_[24:60, 94:130], RED)).repeat(10, axis=0).repeat(10, axis=1)
    saliency = sodlab.load("hc")(image)
    assert (saliency.shape, saliency[400, 1100], saliency[900, 300]) == ((1200, 1600), 255, 0)
    assert sizes == [(866, 1154, 3)]


def test_centre_is_an_unstretched_gaussian():
    saliency = BASELINES["centre"](noise(2, 5, 3))
    np.testing.assert_allclose(saliency, np.exp(-0.5 - 8 * np.square([[-2, -1, 0, 1, 2]] * 2) / 25))


def test_ft_is_the_distance_to_the_mean_colour():
    image = lawn((np.s_[:, :20], RED), (np.s_[:, 120:], BLUE))
    lab = rgb2lab(image)
    red, green, blue = np.linalg.norm(lab[0, [5, 70, 150]] - lab.mean(axis=(0, 1)), axis=1)
    for name, power in (("ft", 1), ("ft_squared", 2)):
        first, middle, last = BASELINES[name](image)[0, [5, 70, 150]]
        expected = (red**power - green**power) / (blue**power - green**power)
        assert (first - middle) / (last - middle) == pytest.approx(expected, abs=0.01)


def test_hc_weighs_distances_by_frequency_and_merges_rare_colours():
    rare = (np.s_[:4, 60:64], (230, 60, 30))
    image = lawn((np.s_[:, :20], RED), (np.s_[:, 120:], BLUE), rare)
    colours = rgb2lab(np.uint8([RED, GREEN, BLUE]))
    contrast = np.linalg.norm(colours[:, None] - colours, axis=2) @ [2416, 11984, 4800]
    expected = (contrast - contrast.min()) / np.ptp(contrast)
    saliency = BASELINES["hc"](image)[0, [5, 70, 150, 61]]
    np.testing.assert_allclose(saliency, expected[[0, 1, 2, 0]], atol=0.01)


@pytest.mark.parametrize("name", ["rc", "mr", "rbd"])
def test_what_lies_along_the_border_is_background(name):
    image = lawn((np.s_[:16], BLUE), (np.s_[45:85, 60:100], RED))
    assert sodlab.load("hc")(image)[8, 80] > 200
    saliency = sodlab.load(name)(image)
    assert saliency[8, 80] < 50 < 200 < saliency[65, 80]


def test_rc_of_2011_has_no_prior():
    middle, corner = np.s_[45:75, 65:95], np.s_[:30, :30]
    image = lawn((middle, RED), (corner, RED))
    early, late = sodlab.load("rc_2011")(image), sodlab.load("rc")(image)
    assert early[10, 10] > 40 > early[100, 20]
    assert (late[10, 10], late[60, 80]) == (0, 255)


def test_rbd_keeps_an_object_that_barely_touches_the_border():
    image = lawn((np.s_[40:100, 50:110], RED), (np.s_[100:, 75:85], RED))
    saliency = sodlab.load("rbd")(image)
    assert saliency[45:95, 55:105].min() > 200 > 20 > saliency[:30].max()


def test_lius_cut_follows_the_outline_and_its_box_encloses_that():
    rows, columns = np.indices((120, 160))
    disc = np.hypot(rows - 55, columns - 90) < 24.5
    image = lawn((disc, RED)) + noise(120, 160, 3) // 16
    np.testing.assert_array_equal(sodlab.load("liu_cut")(image), 255 * disc)
    box = (abs(rows - 55) <= 24) & (abs(columns - 90) <= 24)
    np.testing.assert_array_equal(sodlab.load("liu_box")(image), 255 * box)


@pytest.mark.parametrize("seed", range(5))
def test_the_minimum_cut_is_the_cheapest_of_all_labellings(seed):
    random = np.random.default_rng(seed)
    gain = random.integers(-255, 256, (3, 4)) / 255
    down, across = (random.integers(0, 100, shape) / 255 for shape in ((2, 4), (3, 3)))

    def cost(labels):
        parts = (np.diff(labels, axis=-2) * down, np.diff(labels, axis=-1) * across, labels * -gain)
        return sum(part.sum(axis=(-2, -1)) for part in parts)

    every = np.reshape(list(product([False, True], repeat=12)), (-1, 3, 4))
    assert cost(minimum_cut(gain, down, across)) == pytest.approx(cost(every).min())


def test_regions_that_meet_at_a_corner_are_two_steps_apart():
    neighbours = adjacency(np.array([[0, 1, 4], [2, 3, 4]]))
    assert np.flatnonzero(neighbours[0]).tolist() == [1, 2]
    assert np.flatnonzero(within_two_steps(neighbours)[0]).tolist() == [1, 2, 3, 4]
    assert np.flatnonzero(within_two_steps(neighbours)[4]).tolist() == [0, 1, 2, 3]


def test_chi_squared_runs_from_equal_to_disjoint():
    histograms = np.array([[1, 0, 0], [0.5, 0.5, 0], [0, 1, 0]])
    assert chi_squared(histograms[0], histograms) == pytest.approx([0, 1 / 3, 1])


def test_itti_finds_the_one_bar_of_another_orientation():
    image = np.zeros((480, 640, 3), np.uint8)
    for y in range(60, 480, 120):
        for x in range(80, 640, 120):
            tall, wide = (7, 30) if (y, x) == (180, 440) else (30, 7)
            image[y - tall : y + tall, x - wide : x + wide] = 255
    peak = np.unravel_index(BASELINES["itti"](image).argmax(), (480, 640))
    assert peak == pytest.approx((180, 440), abs=30)


def test_images_are_worked_on_side_by_side(monkeypatch):
    both_inside = threading.Barrier(2, timeout=60)
    monkeypatch.setattr(threads, "usable_cores", lambda: 2)
    monkeypatch.setitem(BASELINES, "waiting", lambda x: x[..., 0] / 255 + 0 * both_inside.wait())
    images = noise(4, 5, 5, 3)
    maps = [levels for _, levels in predict_each(sodlab.load("waiting"), images, lambda x: x)]
    np.testing.assert_array_equal(maps, images[..., 0])


def test_the_help_names_every_baseline(sodlab):
    words = sodlab("predict", "--help").out.replace(",", " ").replace(".", " ").split()
    assert set(BASELINES) <= set(words)


# An independent implementation's f_star, on 200 other scenes per condition.
@pytest.mark.slow
@pytest.mark.parametrize(
    ("condition", "expected"),
    sampled(
        [
            ("clean", {"ft": 0.77, "hc": 0.82, "centre": 0.31}),
            ("clutter", {"ft": 0.54, "hc": 0.68, "centre": 0.29}),
            ("camouflage", {"ft": 0.29, "hc": 0.32, "centre": 0.30}),
        ],
        0,
    ),
)
def test_the_scores_on_synthetic_scenes(condition, expected):
    scenes = [Scene(1, index, condition) for index in range(600)]
    images, masks = [scene.image() for scene in scenes], [scene.mask() for scene in scenes]
    for name, score in expected.items():
        # Three deviations of the score of 200 scenes, as measured over eight seeds.
        noise_of_score = 3 * (0.008 if name == "centre" else 0.025)
        found = f_star(map(sodlab.load(name), images), masks)
        assert found == pytest.approx(score, abs=noise_of_score), name


@pytest.mark.realdata
@pytest.mark.parametrize(
    ("name", "published", "score", "correlation"),
    [("ft_squared", "FT", 0.485, 0.9975), ("hc", "HC", 0.521, 0.98)],
)
def test_maps_match_those_of_the_authors_benchmark(real_data, name, published, score, correlation):
    files = sorted((real_data / "published/maps" / published / "ECSSD").iterdir())
    stems, ecssd = [file.name[:4] for file in files], real_data / "ECSSD"
    ours = [sodlab.load(name)(read_image(ecssd / f"images/{stem}.jpg")) for stem in stems]
    masks = [read_map(ecssd / f"ground_truth_mask/{stem}.png") for stem in stems]
    pairs = zip(ours, map(read_map, files), strict=True)
    assert np.median([np.corrcoef(a.ravel(), b.ravel())[0, 1] for a, b in pairs]) > correlation
    assert f_star(ours, masks) == pytest.approx(score, abs=0.015)


@pytest.mark.realdata
@pytest.mark.exhaustive
def test_rbd_matches_the_maps_of_its_authors_code(real_data):
    files = sorted((real_data / "published/maps/RBD/PASCAL-S").iterdir())
    ours = [sodlab.load("rbd")(real_data / f"PASCAL-S/images/{file.stem}.jpg") for file in files]
    pairs = zip(ours, map(read_map, files), strict=True)
    assert np.median([np.corrcoef(a.ravel(), b.ravel())[0, 1] for a, b in pairs]) >= 0.9


@pytest.mark.parametrize("left", [191, 203, 215])
def test_liu_models_the_colour_of_a_narrow_object_wherever_it_stands(left):
    image = np.full((299, 400, 3), 90, np.uint8)
    image[100:200, left : left + 8] = (250, 20, 20)
    spread = _colour_spread(image)
    assert spread[150, left + 4] > spread[20, 20] + 0.5
