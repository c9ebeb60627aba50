import numpy as np
import pytest

from sodlab.data import SyntheticSet


def scenes(**changes):
    return SyntheticSet(**{"count": 20, "seed": 0} | changes).inspect("dataset")


@pytest.mark.parametrize("condition", ["clean", "clutter", "camouflage"])
def test_the_mask_covers_an_object_of_one_colour(condition):
    for scene in scenes(condition=condition).samples:
        image, mask = scene.image(), scene.mask()
        assert (image.shape, image.dtype) == ((64, 64, 3), np.uint8)
        assert set(np.unique(mask)) == {0, 255}
        assert image[mask > 0].std(axis=0).max() < 7
        assert np.array_equal(image, scene.image())


def test_other_seeds_and_conditions_are_other_sets():
    sets = [scenes(), scenes(seed=1), scenes(condition="clutter"), scenes(condition="camouflage")]
    assert len({inventory.fingerprint for inventory in sets}) == 4
    assert len({scene.image().tobytes() for inventory in sets for scene in inventory.samples}) == 80
