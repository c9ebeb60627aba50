"""F3Net's steps."""

import numpy as np
import pytest
import torch

from sodlab.augment import Epoch, MultiScale, RandomTrim
from sodlab.config.assembly import component
from sodlab.config.compose import compose_settings
from sodlab.errors import SodlabError


def test_the_recipe_draws_the_authors_sizes_and_keeps_masks_on_their_images():
    step = component(compose_settings(["experiment=f3net"]), "augment").build().steps[-1]
    masks = torch.zeros(1, 1, 352, 352, dtype=torch.uint8)
    masks[..., 88:176, :176] = 255
    sizes = set()
    for random in np.random.default_rng(0).spawn(25):
        images, resized = step.on_batch(masks.repeat(1, 3, 1, 1), masks, [random], Epoch(0, 1))
        assert images[:, 1:2].equal(resized)
        assert resized.float().mean() == pytest.approx(255 / 8, rel=0.01)
        sizes.add(tuple(resized.shape[2:]))
    assert sizes == {(side, side) for side in (224, 256, 288, 320, 352)}


@pytest.mark.parametrize("arguments", [{"factors": []}, {"factors": [0]}, {"multiple_of": 0}])
def test_sizes_that_make_no_sense_are_refused(arguments):
    with pytest.raises(SodlabError, match=next(iter(arguments))):
        MultiScale(**arguments)


def test_a_trim_takes_less_than_an_eighth_from_anywhere():
    rows, columns = np.indices((32, 64), np.uint8)
    image, windows = np.dstack([rows, columns, columns]), set()
    for random in np.random.default_rng(0).spawn(300):
        cropped, mask = RandomTrim()(image, columns, random, Epoch(0, 1))
        np.testing.assert_array_equal(cropped[..., 1], mask)
        windows.add((cropped[0, 0, 0], len(cropped)))
    assert windows == {(top, 32 - cut) for cut in range(4) for top in range(cut + 1)}
