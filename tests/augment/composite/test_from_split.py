"""Copy-paste and mosaic, on images whose colours tell where each pixel came from."""

import numpy as np
import pytest

from sodlab.augment import CopyPaste, Epoch, LinearSchedule, Mosaic
from sodlab.data.boxes import bounding_box
from tests.augment.sets import Pair, split_of


def marked(number, size=(40, 60), level=255):
    """Red is its number, and green its mask: a centred box with half of each side."""
    mask = np.zeros(size, np.uint8)
    mask[size[0] // 4 : -size[0] // 4, size[1] // 4 : -size[1] // 4] = level
    return Pair(str(number), np.dstack([np.full_like(mask, number), mask, mask]), mask)


def made(method, samples, seed=0, epoch=0):
    compositor = method.compositor(split_of(samples))
    return compositor.fresh(0, np.random.default_rng(seed), Epoch(epoch, 2))


def test_copy_paste_adds_another_images_object_to_image_and_mask():
    samples, donors, places = [marked(number) for number in range(4)], set(), set()
    for seed in range(30):
        image, mask, background, box = made(CopyPaste(), samples, seed)
        pasted = image[..., 0] > 0
        assert bounding_box(255 * pasted.astype(np.uint8)) == box
        assert np.array_equal(mask > 0, pasted | (samples[0].levels > 0))
        assert np.array_equal(image[~pasted], samples[0].pixels[~pasted])
        assert np.array_equal(background, samples[0].pixels)
        donors.add(image[..., 0].max())
        places.add(box)
    assert (donors, len(places)) == ({1, 2, 3}, 30)


def test_only_the_object_is_pasted_and_not_its_box():
    donor = marked(1)
    donor.levels[10:20, 15:30] = 0
    image, mask, *_ = made(CopyPaste(min_scale=1), [marked(0, level=0), donor])
    assert np.array_equal(image[..., 0] > 0, mask > 0)
    assert mask.sum() == donor.levels.sum()


@pytest.mark.parametrize(("epoch", "size"), [(0, (10, 15)), (1, (40, 60))])
def test_the_scale_is_relative_to_the_objects_own_image_and_it_always_fits(epoch, size):
    scale = LinearSchedule(0.5, 5)
    method = CopyPaste(min_scale=scale, max_scale=scale)
    assert made(method, [marked(0), marked(1, (120, 180))], epoch=epoch).box[2:] == size


def test_an_empty_mask_gives_nothing_to_paste():
    assert made(CopyPaste(), [marked(0), marked(1, level=0)]) is None


def test_a_mosaic_has_its_source_and_three_others_with_their_masks():
    samples = [marked(number, (40 + 8 * number, 60)) for number in range(6)]
    corners, areas = set(), set()
    for seed in range(20):
        image, mask, *_ = made(Mosaic(), samples, seed)
        numbers = image[[0, 0, -1, -1], [0, -1, 0, -1], 0].tolist()
        assert mask.shape == (40, 60)
        assert np.array_equal(image[..., 1], mask)
        assert len(set(numbers)) == 4
        assert set(numbers) == set(image[..., 0].flat)
        corners.add(numbers.index(0))
        areas.add((image[..., 0] == 0).mean())
    assert corners == {0, 1, 2, 3}
    assert 0.3**2 <= min(areas) < 0.2 < 0.3 < max(areas) <= 0.7**2


def test_a_tile_keeps_its_images_proportions():
    wide = marked(1, (40, 120), level=0)
    wide.levels[10:30, 50:70] = 255
    mask = made(Mosaic(max_shift=0), [marked(0, (40, 80), level=0), wide]).mask
    assert mask.sum() / 255 == pytest.approx(3 * 10 * 10, abs=1)


@pytest.mark.parametrize("method", [CopyPaste(), Mosaic(max_shift=0.5)])
def test_a_split_of_one_tiny_image(method):
    pixel = Pair("pixel", np.full((1, 1, 3), 9, np.uint8), np.full((1, 1), 255, np.uint8))
    assert made(method, [pixel]).image.tolist() == [[[9, 9, 9]]]
