import numpy as np

from sodlab.scoring.summary import describe_mask


def test_objects_are_connected_regions_without_specks():
    mask = np.zeros((60, 60), np.uint8)
    assert describe_mask(mask).objects == 0
    mask[:20, :20] = 255
    mask[5:10, 5:10] = 0  # a hole
    mask[20:30, 20:30] = 255  # joined at a corner
    mask[40:, :20] = 128  # too faint
    mask[58, 50:54] = 255  # four pixels, beside 500
    assert describe_mask(mask).objects == 1
    mask[58, 50:56] = 255
    assert describe_mask(mask).objects == 2
