"""A set of masks has one reading, or else a question names the setting that decides."""

import time

import cv2
import numpy as np
import pytest
from PIL import Image

from sodlab.data import FolderSet
from sodlab.data.checks.cache import CheckCache
from sodlab.data.checks.inventories import inspect_sets
from sodlab.data.io.stamps import file_stamp
from tests.data.files import (
    box,
    fingerprint_of_bytes,
    painted,
    photograph,
    save,
    save_deep_colours,
    save_tiff,
    with_palette,
)
from tests.sampled import sampled

BOX, LINE, EDGE = np.s_[8:24, 8:24], np.s_[28, 4:28], np.s_[:, :4]
TOP, BOTTOM, RING = np.s_[8:16, 8:24], np.s_[16:24, 8:24], np.s_[6:26, 6:26]
BLACK, WHITE, RED, BLUE = (0, 0, 0), (255, 255, 255), (255, 0, 0), (0, 0, 255)
PAINTS = {1: RED, 2: BLUE, 255: WHITE}


@pytest.fixture
def inspect(tmp_path):
    """Saves masks, or lets functions save them, and inspects their set."""

    def run(masks, **settings):
        for index, mask in enumerate(masks):
            save(tmp_path / f"images/{index}.bmp", photograph(index))
            path = tmp_path / f"masks/{index}.png"
            mask(path) if callable(mask) else save(path, mask)
        return FolderSet(images=tmp_path / "images", masks=tmp_path / "masks", **settings).inspect(
            "dataset"
        )

    return run


def areas(inventory):
    assert not inventory.faults
    return [int((sample.mask() > 128).sum()) for sample in inventory.samples]


def question(inventory):
    (fault,) = inventory.faults
    return fault


def as_tiff(pixels, **options):
    return lambda path: save_tiff(path, pixels, **options)


def as_deep(pixels):
    return lambda path: save_deep_colours(path, pixels.astype(np.uint16))


def keyed(pixels, key):
    return lambda path: save(path, pixels, transparency=key)


def with_void(store, void=255, dtype=np.uint8):
    whole = painted((BOX, 1), (EDGE, void), dtype=dtype)
    return [store(whole), store(whole), store(painted((EDGE, void), dtype=dtype))]


@pytest.mark.parametrize(
    "masks",
    [
        with_void(np.asarray),
        with_void(np.asarray, 65535, np.uint16),
        with_void(lambda ids: with_palette(ids, PAINTS)),
        with_void(lambda ids: np.dstack([ids] * 3)),
        with_void(lambda ids: keyed(ids, 0)),
        with_void(lambda ids: lambda path: save(path, ids, format="GIF")),
        with_void(as_tiff, dtype=np.float64),
    ],
    ids=["grey", "16-bit", "palette", "RGB", "colour key", "GIF", "float"],
)
def test_void_is_no_object_in_a_mask_that_has_nothing_else(inspect, masks):
    assert areas(inspect(masks, mask_encoding="ids")) == [256, 256, 0]


def test_white_is_an_object_in_every_mask_if_the_ids_are_spread_up_to_it(inspect):
    masks = [painted((TOP, 85), (BOTTOM, 255)), box(170)]
    assert areas(inspect(masks, mask_encoding="ids")) == [256, 256]


@pytest.mark.parametrize(
    ("masks", "objects"),
    [
        ([box(1), box(255)], [1, 255]),
        ([painted((TOP, 60), (BOTTOM, 255))], [60, 255]),
        ([box(255, dtype=np.uint16), box(300, dtype=np.uint16)], [255, 300]),
    ],
)
def test_white_that_may_be_an_object_or_void_is_asked_about(inspect, masks, objects):
    assert f"mask_foreground={objects}".replace(" ", "") in question(
        inspect(masks, mask_encoding="ids")
    )
    assert set(areas(inspect(masks, mask_foreground=objects))) == {256}


def test_ones_among_brighter_masks_are_objects_or_noise(inspect):
    masks = [box(), painted((np.s_[3, 3], 1))]
    assert "++dataset.mask_encoding=graded" in question(inspect(masks))
    assert areas(inspect(masks, mask_encoding="graded")) == [256, 0]
    assert areas(inspect(masks, mask_foreground=[1, 255])) == [256, 1]


def test_16_bit_masks_have_one_white(inspect):
    masks = [box(65535, dtype=np.uint16), box(255, dtype=np.uint16)]
    assert "1.png" in question(inspect(masks))
    assert areas(inspect(masks, mask_encoding="graded")) == [256, 0]


@pytest.mark.parametrize(
    "pixels",
    [
        box(WHITE),
        box((1, 1, 1)),
        box(RED),
        box((*WHITE, 255), (*BLACK, 255)),
        box((*BLACK, 255), (0,) * 4),
    ],
)
def test_16_bit_colours_keep_their_lower_byte(inspect, pixels):
    assert areas(inspect([as_deep(pixels)])) == [256]


@pytest.mark.parametrize("dtype", [np.int64, np.uint64, np.float64])
def test_numpys_default_types_are_read(inspect, dtype):
    assert areas(inspect([as_tiff(box(1, dtype=dtype))])) == [256]


@pytest.mark.parametrize(
    "mask",
    [
        as_tiff(box() > 0),
        as_tiff(box(), photometric="miniswhite"),
        as_tiff(box(1, dtype=np.uint16), photometric="miniswhite"),
        box((255, 0), (0, 255)),
        keyed(box(), 255),
        keyed(box(WHITE), WHITE),
        keyed(with_palette(box(1), {1: WHITE}), 1),
    ],
)
def test_a_mask_that_is_shown_as_the_inverse_of_its_values(inspect, mask):
    assert "++dataset.mask_encoding=ids" in question(inspect([mask]))
    assert areas(inspect([mask], mask_encoding="ids")) == [256]


def test_white_as_zero_is_graded_as_it_is_shown(inspect):
    assert areas(inspect([as_tiff(box() == 0)], mask_encoding="graded")) == [256]


def test_a_full_mask_among_masks_in_alpha_is_not_taken_for_empty(inspect):
    masks = [box((0, 255), (0, 0)), box((0, 255), (0, 255))]
    assert "++dataset.mask_encoding=alpha" in question(inspect(masks))
    assert areas(inspect(masks, mask_encoding="alpha")) == [256, 1024]


def test_palettes_in_different_orders_have_no_ids(inspect):
    masks = [*[with_palette(box(1), {1: WHITE})] * 2, with_palette(box(0, 1), {0: WHITE})]
    assert "mask_foreground=[white]" in question(inspect(masks, mask_encoding="ids"))
    assert areas(inspect(masks, mask_foreground=["white"])) == areas(inspect(masks)) == [256] * 3


@pytest.mark.parametrize("encoding", ["auto", "graded"])
@pytest.mark.parametrize(
    "inverted",
    [
        box(0, 255),
        box(0, 1),
        box(BLACK, WHITE),
        box((255, 0), (255, 255)),
        lambda path: save(path, box(0, 255), format="JPEG"),
    ],
)
def test_a_set_that_looks_inverted_waits_for_a_setting(inspect, inverted, encoding):
    masks, settings = [inverted] * 2, {"mask_encoding": encoding}
    assert "++dataset.mask_foreground=dark" in question(inspect(masks, **settings))
    assert areas(inspect(masks, mask_foreground="dark", **settings)) == [256] * 2
    assert areas(inspect(masks, mask_foreground="light", **settings)) == [768] * 2


def test_empty_masks_do_not_hide_that_a_set_is_inverted(inspect):
    assert "inverted" in question(inspect([box(0, 255), box(255, 255), box(255, 255)]))


def test_a_few_objects_may_fill_the_frame(inspect):
    assert areas(inspect([box(), box(), box(0, 255)])) == [256, 256, 768]


@pytest.mark.parametrize(
    "mask",
    [
        painted((TOP, 85), (BOTTOM, 170), (LINE, 255)),
        painted((TOP, 64), (BOTTOM, 128), (np.s_[28, 4:16], 191), (np.s_[28, 16:28], 255)),
        painted((TOP, 50), (BOTTOM, 100), (LINE, 150)),
        painted((BOX, 200), (LINE, 100)),
        painted((BOX, 255), (np.s_[24, 4:28], 128)),
        painted((BOX, (255, 200)), (LINE, (255, 100)), on=(255, 0)),
        painted((BOX, WHITE), (LINE, (1, 0, 0)), on=BLACK),
        painted((BOX, RED), (LINE, (0, 9, 0)), on=BLACK),
        painted((BOX, 40000), (LINE, 3), dtype=np.uint16),
    ],
)
def test_dim_objects_beside_bright_ones_are_asked_about(inspect, mask):
    assert "++dataset.mask_encoding=ids" in question(inspect([mask]))
    assert areas(inspect([mask], mask_encoding="ids")) == [280]


def test_a_thin_colour_counts_though_a_brighter_one_fills_a_region(inspect):
    assert areas(inspect([painted((BOX, RED), (LINE, (0, 0, 64)), on=BLACK)])) == [280]


def test_twelfths_are_the_grades_of_pascal_s(inspect):
    masks = [painted((TOP, 85), (BOTTOM, 170), (LINE, 255)), box(106)]
    assert areas(inspect(masks)) == [152, 0]


def test_soft_edges_and_old_compression_noise_raise_no_question(inspect):
    noisy = painted((BOX, 255), (np.s_[3, 3], 1), (np.s_[5, 5], 4), (np.s_[12, 12], 254))
    assert areas(inspect([cv2.GaussianBlur(box(), (3, 3), 0), noisy])) == [256, 256]


PETS = painted((RING, 3), (BOX, 1), on=2)
ON_BLUE = painted((RING, WHITE), (BOX, RED), on=BLUE)


@pytest.mark.parametrize(
    ("mask", "foreground"),
    [
        (PETS, [1]),
        (np.dstack([PETS] * 3), [1]),
        (with_palette(PETS, {1: RED, 2: BLUE, 3: WHITE}), [1]),
        (as_tiff(painted((RING, -1), (BOX, 100_000), dtype=np.int64)), [100_000]),
        (ON_BLUE, [RED]),
        (ON_BLUE, ["#ff0000", "green"]),
        (as_deep(ON_BLUE.astype(int) * 257), ["red"]),
    ],
)
def test_the_foreground_can_be_named(inspect, mask, foreground):
    for encoding in ("auto", "ids"):
        assert "++dataset.mask_foreground=" in question(inspect([mask], mask_encoding=encoding))
    assert areas(inspect([mask], mask_foreground=foreground)) == [256]


@pytest.mark.parametrize(
    ("mask", "foreground", "cause"),
    [
        (PETS, [255], "hold the values 1, 2, 3"),
        (ON_BLUE, ["green"], "No mask has"),
        (ON_BLUE, [255], "name colours"),
        (ON_BLUE, [255, 0, 0], "brackets of its own"),
        (ON_BLUE, ["reddish"], "no colour"),
        (cv2.GaussianBlur(box(), (5, 5), 0), [255], "blurred edges"),
    ],
)
def test_a_foreground_that_cannot_be_meant_is_refused(inspect, mask, foreground, cause):
    assert cause in question(inspect([mask], mask_foreground=foreground))


def test_the_foreground_enters_the_fingerprint(inspect):
    found = [
        inspect([PETS], mask_foreground=values).fingerprint for values in ([1], [1, 3], [3, 1])
    ]
    assert found[0] != found[1] == found[2]


@pytest.mark.parametrize(
    ("masks", "encoding", "is_kept"),
    [
        (with_void(np.asarray)[:2], "ids", True),
        ([box(65535, dtype=np.uint16), box(0), box()], "auto", True),
        ([as_deep(box(WHITE).astype(int) * 257)], "auto", True),
        (with_void(np.asarray), "ids", False),
        ([as_deep(box(WHITE))], "auto", False),
        ([as_tiff(box() > 0)], "ids", False),
        ([box((255, 0), (0, 255))], "ids", False),
        ([keyed(box(), 255)], "ids", True),
        ([box((0, 255), (255, 0))], "auto", True),
        ([box(), box(1)], "graded", False),
    ],
)
def test_only_a_set_with_other_labels_than_before_has_another_fingerprint(
    inspect, masks, encoding, is_kept
):
    found = inspect(masks, mask_encoding=encoding)
    assert (found.fingerprint == fingerprint_of_bytes(found, encoding)) == is_kept


def test_a_sets_reading_is_remembered_and_follows_its_members(inspect, tmp_path, monkeypatch):
    def again():
        while file_stamp(*tmp_path.glob("[im]*/*")) is None:
            time.sleep(0.01)
        return inspect_sets({"dataset": folders}, CheckCache(tmp_path / "checks"))["dataset"]

    first = inspect(with_void(np.asarray), mask_encoding="ids")
    folders = FolderSet(images=tmp_path / "images", masks=tmp_path / "masks", mask_encoding="ids")
    again()
    with monkeypatch.context() as patch:
        patch.delattr(Image, "open")
        remembered = again()
    assert (remembered.fingerprint, areas(remembered)) == (first.fingerprint, [256, 256, 0])
    for index in (0, 1):
        save(tmp_path / f"masks/{index}.png", box())
    assert areas(again()) == [256, 256, 128]


def _in_alpha(alpha):
    return np.dstack([np.full_like(alpha, 255), alpha])


def stretched(ids):
    """Spread one mask's ids evenly up to 255."""
    ranks = np.unique(ids, return_inverse=True)[1].reshape(ids.shape)
    return np.rint(ranks * 255 / max(ranks.max(), 1)).astype(np.uint8)


# Each takes the ids 0 to 4 and one level per id, and returns what a tool might make of them.
VALUES = {
    "ids": lambda ids, levels: ids,
    "0/1": lambda ids, levels: np.uint8(ids > 0),
    "0/255": lambda ids, levels: np.uint8(ids > 0) * 255,
    "spread": lambda ids, levels: np.uint8([0, 64, 128, 191, 255])[ids],
    "stretched": lambda ids, levels: [stretched(mask) for mask in ids],
    "any levels": lambda ids, levels: levels[ids],
}
FILES = {
    **{
        kind: lambda path, grey, kind=kind: save(path, grey, format=kind)
        for kind in ("PNG", "BMP", "TIFF", "GIF", "PPM", "JPEG2000", "PCX", "TGA")
    },
    "WebP": lambda path, grey: save(path, grey, format="WEBP", lossless=True),
    "RGB": lambda path, grey: save(path, np.dstack([grey] * 3), format="QOI"),
    "red": lambda path, grey: save(path, np.dstack([grey, 0 * grey, 0 * grey])),
    "1-bit": lambda path, grey: save(path, grey > 0),
    "alpha": lambda path, grey: save(path, _in_alpha(grey)),
    "black is transparent": lambda path, grey: save(
        path, np.dstack([grey] * 3), transparency=BLACK
    ),
    "white is transparent": lambda path, grey: save(
        path, np.dstack([grey, np.uint8(grey < 255) * 255])
    ),
    "painted palette": lambda path, grey: save(
        path, with_palette(grey, {i: (i, 255 - i, 9) for i in range(1, 256)})
    ),
    "adaptive palette": lambda path, grey: save(
        path, Image.fromarray(grey).convert("RGB").quantize()
    ),
    "16-bit": lambda path, grey: save(path, grey.astype(np.uint16)),
    "stretched 16-bit": lambda path, grey: save(path, grey.astype(np.uint16) * 257),
    "16-bit RGB": lambda path, grey: as_deep(np.dstack([grey] * 3))(path),
    "white is zero": lambda path, grey: save_tiff(path, grey > 0),
    "int64": lambda path, grey: save_tiff(path, grey.astype(np.int64)),
    "float levels": lambda path, grey: save_tiff(path, grey.astype(np.float32)),
    "float shares": lambda path, grey: save_tiff(path, grey / 255),
}


def random_ids(random):
    """Return masks with four objects, with three, with two thin ones, with a speck, and none."""
    masks = np.zeros((5, 32, 32), np.uint8)
    for mask, shapes in zip(masks, ([0, 1, 2, 3], [0, 1, 2], [1, 2], [2], []), strict=True):
        top, left = random.integers(2, 12, size=2)
        block, line = np.s_[top : top + 9, left : left + 12], np.s_[top + 14, 3:29]
        places = block, line, np.s_[29, left], np.s_[2:9, 26:30]
        for shape, value in zip(shapes, random.permutation(max(len(shapes), 3)), strict=False):
            mask[places[shape]] = value + 1
    return masks


def forms_read_rightly(root, random, files):
    """Save each form of values in a file per mask, and return those that raised no question."""
    for index in range(len(files)):
        save(root / f"images/{index}.bmp", photograph(index))
    read = set()
    for name, values_of in VALUES.items():
        ids, levels = random_ids(random), np.uint8([0, *random.integers(1, [20, 129, 255, 255])])
        for index, grey in enumerate(values_of(ids, levels)):
            FILES[files[index]](root / f"masks/{index}.png", grey)
        for encoding in ("auto", "ids"):
            folders = FolderSet(
                images=root / "images", masks=root / "masks", mask_encoding=encoding
            )
            found = folders.inspect("dataset")
            if found.faults:
                assert "++dataset.mask_" in question(found), (name, encoding, files)
                continue
            foreground = [sample.mask() > 128 for sample in found.samples]
            assert np.array_equal(foreground, ids > 0), (name, encoding, files)
            read.add(name)
    return read


@pytest.mark.parametrize("file", sampled(list(FILES), 0, 3, 10, 12, 15, 19, 23))
def test_every_lossless_encoding_gives_the_same_foreground_or_a_question(tmp_path, file):
    random = np.random.default_rng(list(file.encode()))
    assert forms_read_rightly(tmp_path, random, [file] * 5) >= {"0/1", "0/255"}


@pytest.mark.parametrize("seed", sampled(list(range(6)), 0, 3))
def test_so_does_a_set_that_mixes_encodings(tmp_path, seed):
    random = np.random.default_rng(seed)
    assert forms_read_rightly(tmp_path, random, random.choice(list(FILES), 5).tolist())
