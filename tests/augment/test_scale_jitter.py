import numpy as np
import pytest

from sodlab.augment import Epoch, LinearSchedule, ScaleJitter
from sodlab.data.boxes import bounding_box

MASK = np.zeros((40, 60), np.uint8)
MASK[16:24, 24:36] = 255


def jittered(step, seed=0, epoch=0, mask=MASK):
    return step(np.dstack([mask] * 3), mask, np.random.default_rng(seed), Epoch(epoch, 2))


@pytest.mark.parametrize(("epoch", "size"), [(0, (4, 6)), (1, (10, 15))])
def test_the_object_is_scaled_and_moved_with_its_mask_in_the_same_frame(epoch, size):
    scale = LinearSchedule(0.5, 1.25)
    step, boxes = ScaleJitter(min_scale=scale, max_scale=scale, fill=(0, 0, 0)), set()
    for seed in range(20):
        image, mask = jittered(step, seed, epoch)
        assert image.shape == (40, 60, 3)
        assert (image == mask[..., None]).all()
        boxes.add(bounding_box(mask))
    assert np.abs(np.array([box[2:] for box in boxes]) - size).max() <= 1
    assert len(boxes) > 12


def test_the_padding_is_background():
    image, mask = jittered(ScaleJitter(max_scale=0.5), mask=np.full_like(MASK, 255))
    assert (mask == 0).mean() == 0.75
    assert (image[mask == 0] == (124, 116, 104)).all()


def test_it_keeps_to_its_probability_and_takes_a_single_pixel():
    assert jittered(ScaleJitter(probability=0))[1] is MASK
    for scale in (0.01, 10):
        step = ScaleJitter(min_scale=scale, max_scale=scale)
        assert jittered(step, mask=MASK[20:21, 30:31])[1].tolist() == [[255]]
