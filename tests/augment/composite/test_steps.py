"""Each step of a composite, against values worked out by hand."""

import tracemalloc

import cv2
import numpy as np
import pytest
from skimage.feature import local_binary_pattern

from sodlab.augment import ANDA, IDA
from sodlab.augment.composite.blending import paste
from sodlab.augment.composite.descriptor import bin_map, describe, describe_object, texture_codes
from sodlab.augment.composite.matching import match
from sodlab.augment.composite.placement import patches
from sodlab.augment.composite.sizing import Cutout, resized
from sodlab.data.boxes import Box, bounding_box
from tests.data.files import box, photograph

RED, BLUE = (255, 0, 0), (0, 0, 255)


def flat(height, width, colour=(200, 200, 200)):
    return np.full((height, width, 3), colour, np.uint8)


def solid(height, width, colour=(200, 200, 200)):
    return Cutout(flat(height, width, colour), np.full((height, width), 255, np.uint8))


def test_the_box_is_inclusive_and_ignores_faint_pixels():
    mask = box()
    mask[0, 0], mask[30, 9] = 128, 129
    assert bounding_box(mask) == Box(top=8, left=8, height=23, width=16)
    assert bounding_box(box(inside=128)) is None


@pytest.mark.parametrize(
    ("dark", "code"),
    [(np.s_[:0], 24), (np.s_[:, :7], 13), (np.s_[:, ::2], 25), (np.s_[:, :], 24)],
    ids=["flat", "an edge", "stripes", "black"],
)
def test_texture_codes(dark, code):
    image = flat(15, 15)
    image[dark] = 0
    assert texture_codes(image)[7, 7] == code


def test_texture_codes_are_scikit_images():
    image = np.random.default_rng(0).integers(0, 256, (60, 80, 3), np.uint8)
    theirs = local_binary_pattern(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), 24, 3, "uniform")
    assert np.array_equal(texture_codes(image), theirs)


def test_the_descriptor_counts_the_foreground_alone():
    image = flat(4, 4, RED)
    image[3] = BLUE
    bins = bin_map(image, np.full((4, 4), 25, np.uint8))
    # Blue's hue is 240°, which is 171 of 256.
    expected = {0: 0.75, 42: 0.25, 64 + 63: 1, 128 + 63: 1, 192 + 25: 1}
    assert {i: share for i, share in enumerate(describe(bins)) if share} == expected
    assert describe(bins, image[..., 2] > 0).nonzero()[0].tolist() == [42, 127, 191, 217]


@pytest.mark.parametrize("shift", [0, -7, 8])
def test_an_objects_texture_is_that_of_the_whole_image(shift):
    image, mask = photograph(), np.roll(box(), (shift, shift), (0, 1))
    whole = describe(bin_map(image, texture_codes(image)), mask > 0)
    assert np.array_equal(describe_object(image, mask > 0, bounding_box(mask)), whole)


def matches(distances, method):
    """Return the choices of as many equal objects as there are backgrounds at these distances."""
    cosines = 1 - np.array(distances)
    backgrounds = 3 * np.stack([cosines, np.sqrt(1 - cosines**2)], axis=1)
    objects = np.tile([5.0, 0.0], (len(distances), 1))
    return np.concatenate(list(match(objects, backgrounds, method.aim))).tolist()


def test_ida_takes_the_distance_nearest_to_mean_plus_sample_deviation():
    # μ = 0.44 and σ = 0.365 give 0.805. With N below the line, σ = 0.326 would choose 0.7.
    chosen = matches([0.1, 0.9, 0.05, 0.7, 0.45], IDA())
    assert chosen[0] == [1, 3, 4, 2]
    assert chosen[1] == [3, 4, 0, 2]


def test_anda_takes_the_median_rank_and_never_the_own_background():
    assert [row[0] for row in matches([0.8, 0.1, 0.6, 0.2], ANDA())] == [2, 2, 0, 2]
    assert matches([0.5], ANDA()) == matches([0.5], IDA()) == [[0]]


def test_matching_in_blocks_equals_the_whole_matrix(monkeypatch):
    monkeypatch.setattr("sodlab.augment.composite.matching._DISTANCES_AT_ONCE", 7000)
    objects, backgrounds = np.random.default_rng(0).random((2, 1000, 8))
    tracemalloc.start()
    chosen = np.concatenate(list(match(objects, backgrounds, IDA().aim)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    lengths = np.outer(*(np.linalg.norm(vectors, axis=1) for vectors in (objects, backgrounds)))
    distances = 1 - objects @ backgrounds.T / lengths
    misses = abs(distances.T - distances.mean(axis=1) - distances.std(axis=1, ddof=1)).T
    np.fill_diagonal(misses, np.inf)
    assert np.array_equal(chosen, misses.argsort(axis=1)[:, :8])
    assert peak < distances.nbytes / 4


@pytest.mark.parametrize(
    ("size", "area", "fallback", "expected"),
    [
        ((10, 30), 0.1, 0.5, (63, 190)),  # √(12000 / 300) = 6.32
        ((300, 400), 0.25, 0.5, (150, 200)),
        ((30, 10), 0.25, 0.5, (300, 100)),  # fits exactly, so it is not turned
        ((100, 10), 0.1, 0.5, (20, 200)),  # 346 high: turned, then half of the scale 4
        ((10, 100), 0.2, 0.5, (20, 200)),  # 490 wide, and lying as the frame does
        ((100, 50), 0.85, 1, (200, 400)),
    ],
)
def test_sizes_on_a_400_by_300_background(size, area, fallback, expected):
    cutout = resized(solid(*size), (300, 400), area, fallback, np.random.default_rng(0))
    assert cutout.mask.shape == cutout.image.shape[:2] == expected


def test_a_turn_goes_either_way_and_takes_the_mask_along():
    tall = solid(100, 10)
    tall.image[:50], tall.mask[:50] = 0, 0
    randoms = np.random.default_rng(0).spawn(20)
    turned = [resized(tall, (300, 400), 0.2, 0.5, random) for random in randoms]
    assert {patch.mask[0, 0] for patch in turned} == {0, 255}
    assert all(np.array_equal(patch.image[..., 0] > 100, patch.mask == 255) for patch in turned)


def test_patches_tile_with_the_last_flush_with_the_border():
    corners = [patch[:2] for patch in patches((40, 50), (100, 100))]
    assert corners == [(0, 0), (0, 50), (40, 0), (40, 50), (60, 0), (60, 50)]


def test_ida_places_on_the_most_distant_patch_and_on_the_first_of_equals():
    background, codes = flat(30, 30, RED), np.full((30, 30), 24, np.uint8)
    assert IDA().place(solid(10, 10, RED), background, codes, None) == (0, 0, 10, 10)
    background[10:20, 20:] = background[20:, :10] = BLUE
    assert IDA().place(solid(10, 10, RED), background, codes, None) == (10, 20, 10, 10)


def test_anda_places_anywhere_with_equal_odds():
    random = np.random.default_rng(0)
    places = [ANDA().place(solid(9, 8), flat(10, 10), None, random)[:2] for _ in range(3000)]
    corners, counts = np.unique(places, axis=0, return_counts=True)
    assert corners.tolist() == [[top, left] for top in range(2) for left in range(3)]
    assert counts == pytest.approx(500, abs=70)


@pytest.mark.parametrize(
    ("method", "diagonal"),
    # 10 + 0.95 × 190 × ninths, truncated. IDA's corner has 4 ninths; ANDA's has 1, and then 4.
    [(IDA(), [10, 90, 190, 190, 190, 90, 10]), (ANDA(), [10, 30, 90, 190, 90, 30, 10])],
)
def test_blending(method, diagonal):
    background = flat(7, 7, (10, 10, 10))
    image, mask = paste(solid(5, 5), background, Box(1, 1, 5, 5), method.opacity, method.erosion)
    assert image[..., 1].diagonal().tolist() == diagonal
    assert np.array_equal(mask, np.pad(solid(5, 5).mask, 1))
    assert (background == 10).all()
