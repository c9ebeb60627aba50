import numpy as np
import pytest
from PIL import Image

from sodlab.data import FolderSet
from sodlab.data.io.masks.decoding import read_mask
from sodlab.data.io.pictures import read_image, read_map

pytestmark = pytest.mark.realdata


def inspect(folder):
    return FolderSet(images=folder / "images", masks=folder / "masks").inspect("dataset")


def above_half(picture):
    return np.asarray(picture.convert("L")) > 128


@pytest.mark.parametrize(
    ("folder", "count", "foreground"),
    [
        ("mask_0_1", 2, lambda picture: np.asarray(picture) == 1),
        ("mask_1bit", 1, np.asarray),
        ("mask_multilevel", 3, above_half),
        ("mask_palette", 3, lambda picture: np.isin(np.asarray(picture), range(1, 21))),
        ("mask_rgb", 3, above_half),
        ("mask_rgba", 1, above_half),
    ],
)
def test_odd_masks(real_data, folder, count, foreground):
    inventory = inspect(real_data / "odd" / folder)
    assert (len(inventory.samples), inventory.faults) == (count, [])
    assert not inventory.has_uniform_masks
    for sample in inventory.samples:
        with Image.open(sample.mask_path) as picture:
            assert np.array_equal(sample.mask() > 128, foreground(picture))


def test_unequal_sizes_are_named(real_data):
    (fault,) = inspect(real_data / "odd/size_mismatch").faults
    assert "11987 (image 300×212, mask 400×283)" in fault


def test_an_empty_mask_stays_empty(real_data):
    (path,) = (real_data / "odd/mask_empty/masks").iterdir()
    assert not read_mask(path).levels.any()


def test_turned_photographs_match_the_upright_one(real_data):
    upright, *turned = map(read_image, sorted((real_data / "odd/image_exif/images").iterdir()))
    assert [np.abs(image.astype(int) - upright).mean() < 5 for image in turned] == [True, True]


@pytest.mark.parametrize("name", ["0021_mc.png", "846_mc.png"])
def test_16_bit_maps_are_scaled_not_clipped(real_data, name):
    path = real_data / "odd/pred_16bit/preds" / name
    with Image.open(path) as picture:
        assert np.array_equal(read_map(path), np.rint(np.asarray(picture) / 257))
