"""The quick decoders and the quick resize give what the full ones give."""

import numpy as np
import pytest
from PIL import Image

from sodlab.data import FolderSet
from sodlab.data.io.masks.decoding import read_mask
from sodlab.data.io.pictures import read_image
from sodlab.data.loading import PairLoader
from sodlab.data.resizing import resize_input
from sodlab.data.stacking import as_planes, resize_stacked, stack
from sodlab.errors import SodlabError
from tests.data.files import edit_unseen, photograph

SIZE = (37, 37)
MASK = np.pad(np.full((12, 9), 255, np.uint8), ((3, 22), (20, 8)))
UPSIDE_DOWN = Image.Exif()
UPSIDE_DOWN[0x0112] = 3


def checked(folder, masks, mode="RGB", options=(), **settings):
    (folder / "images").mkdir()
    (folder / "masks").mkdir()
    for number, mask in enumerate(masks):
        image = Image.fromarray(photograph(number, SIZE)).convert(mode)
        image.save(folder / f"images/{number}.jpg", **dict(options))
        mask.save(folder / f"masks/{number}.png")
    found = FolderSet(images=folder / "images", masks=folder / "masks", **settings).inspect("set")
    assert not found.faults
    return found.samples


def assert_read_in_full(sample):
    image = read_image(sample.image_path)
    mask = read_mask(sample.mask_path, sample.mask_reading).levels
    assert np.array_equal(sample.image(), image)
    assert np.array_equal(sample.mask(), mask)
    assert np.array_equal(PairLoader().stacked(sample), np.dstack([image, mask]))


@pytest.mark.parametrize(
    ("mode", "options", "is_plain"),
    [
        ("RGB", {}, True),
        ("RGB", {"progressive": True}, True),
        ("L", {}, True),
        ("RGB", {"exif": UPSIDE_DOWN}, False),
        ("CMYK", {}, False),
    ],
)
def test_an_image_is_the_same_by_either_way(tmp_path, mode, options, is_plain):
    (sample,) = checked(tmp_path, [Image.fromarray(MASK)], mode, options)
    assert sample.metadata.is_image_plain == is_plain
    assert_read_in_full(sample)


@pytest.mark.parametrize(
    ("mask", "settings", "is_plain"),
    [
        (Image.fromarray(MASK).convert("1"), {}, True),
        (Image.fromarray(MASK).convert("RGB"), {}, True),
        (Image.fromarray(MASK // 255), {}, False),
        (Image.fromarray(255 - MASK), {"mask_foreground": "dark"}, False),
    ],
)
def test_a_mask_is_the_same_by_either_way(tmp_path, mask, settings, is_plain):
    (sample,) = checked(tmp_path, [mask], **settings)
    assert sample.metadata.is_mask_plain == is_plain
    assert_read_in_full(sample)


def test_a_mask_that_its_set_reads_otherwise_is_not_plain(tmp_path):
    with_void = MASK // 255
    with_void[30:] = 255
    masks = [Image.fromarray(MASK), Image.fromarray(with_void)]
    only_void, _ = checked(tmp_path, masks, mask_encoding="ids")
    assert not only_void.mask().any()
    assert_read_in_full(only_void)


@pytest.mark.parametrize("kind", ["image", "mask"])
def test_an_edit_that_keeps_size_and_time_is_noticed(tmp_path, kind):
    (sample,) = checked(tmp_path, [Image.fromarray(MASK)])
    edit_unseen(getattr(sample, f"{kind}_path"))
    for read in (getattr(sample, kind), lambda: PairLoader().stacked(sample)):
        with pytest.raises(SodlabError, match="has changed since"):
            read()


@pytest.mark.parametrize("size", [(16, 16), (20, 90), (60, 80), (128, 128)])
def test_the_resize_for_training_differs_by_rounding_alone(size):
    pair = np.random.default_rng(0).integers(256, size=(60, 80, 4), dtype=np.uint8)
    image, mask = pair[..., :3], pair[..., 3]
    planes = as_planes(resize_stacked(stack(image, mask), size))
    expected = np.dstack([resize_input(image, size), resize_input(mask, size)])
    difference = planes.transpose(1, 2, 0).astype(int) - expected
    assert np.abs(difference).max() <= 2
    assert abs(difference.mean()) < 0.05
