import numpy as np
import pytest
import torch

from sodlab.augment import Epoch, GridMask
from sodlab.augment.gridmask import Grid, holes
from sodlab.errors import SodlabError

FIRST, CPU = Epoch(0, 2), torch.device("cpu")


def randoms(count):
    return np.random.default_rng(0).spawn(count)


def test_holes_lie_outside_both_bands():
    (erased,) = holes([Grid(period=5, band=3, top=1, left=0)], (6, 10), CPU)
    picture = ["".join(".#"[pixel] for pixel in row) for row in erased.tolist()]
    hole, band = "...##...##", ".........."
    assert picture == [hole, band, band, band, hole, hole]


def test_turned_grids():
    plain, quarter, eighth = holes([Grid(10, 6, 1, 3, a) for a in (0, 90, 45)], (200, 200), CPU)
    assert quarter.equal(plain.rot90(1))
    assert plain.float().mean() == pytest.approx(0.16)
    assert eighth.float().mean() == pytest.approx(0.16, abs=0.01)
    assert not eighth.equal(plain)


def test_the_defaults_give_the_authors_periods_on_half_of_the_images():
    grids = [GridMask().draw((300, 400), random, FIRST) for random in randoms(3000)]
    drawn = [grid for grid in grids if grid.band < grid.period]
    assert len(drawn) / len(grids) == pytest.approx(0.5, abs=0.03)
    assert (min(g.period for g in drawn), max(g.period for g in drawn)) == (96, 224)
    assert all(g.band == -(-3 * g.period // 5) and max(g.top, g.left) < g.period for g in drawn)


def test_each_image_gets_its_own_grid_and_keeps_its_mask():
    images = torch.full((4, 3, 64, 64), 255, dtype=torch.uint8)
    masks = images[:, :1].clone()
    erased, labels = GridMask(probability=1).on_batch(images, masks, randoms(4), FIRST)
    assert (labels == 255).all()
    assert (images == 255).all()
    colours = erased.permute(0, 2, 3, 1).reshape(-1, 3).unique(dim=0).tolist()
    assert colours == [[124, 116, 104], [255, 255, 255]]
    assert len(erased.unique(dim=0)) == 4


def test_it_works_on_the_batchs_device():
    images = torch.zeros(2, 3, 32, 32, dtype=torch.uint8, device="meta")
    step = GridMask(probability=1, max_angle=359)
    assert step.on_batch(images, images[:, :1], randoms(2), FIRST)[0].is_meta


@pytest.mark.parametrize(
    "settings", [{"min_period": 96}, {"min_period": 0.9}, {"keep": -1}, {"fill": (0, 0, 256)}]
)
def test_bad_settings_are_named(settings):
    with pytest.raises(SodlabError, match=next(iter(settings))):
        GridMask(**settings)
