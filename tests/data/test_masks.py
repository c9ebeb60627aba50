import cv2
import numpy as np
import pytest
from PIL import Image

from sodlab.data.io.masks.decoding import read_mask
from sodlab.data.io.masks.forms import AmbiguousMaskError
from sodlab.errors import SodlabError
from tests.data.files import box, orientation, photograph, save, stripes, with_palette

BOX = box() > 0
VOC = {
    1: (128, 0, 0),
    2: (0, 128, 0),
    7: (128, 128, 128),
    15: (192, 128, 128),
    255: (224, 224, 192),
}
BLACK, WHITE, RED = (0, 0, 0), (255, 255, 255), (128, 0, 0)


def outlined(inside, line):
    pixels = box(inside)
    pixels[6:8, 6:26] = line
    return pixels


def two_objects(first, second, dtype=np.uint8):
    pixels = box(first, dtype=dtype)
    pixels[16:24, 8:24] = second
    return pixels


def foreground(path, encoding="auto"):
    levels = read_mask(path, encoding).levels
    assert levels.dtype == np.uint8
    return levels > 128


PLAIN_FORMS = {
    "0_255.png": box(),
    "0_255.bmp": box(),
    "0_255.tif": box(),
    "0_255.webp": box(),
    "0_255.jpg": box(),
    "0_1.png": box(1),
    "1bit.png": BOX,
    "1bit.tif": BOX,
    "16bit.png": box(65535, dtype=np.uint16),
    "16bit_0_255.png": box(255, dtype=np.uint16),
    "16bit_0_1.png": box(1, dtype=np.uint16),
    "32bit_0_1.tif": box(1, dtype=np.int32),
    "float.tif": box(1, dtype=np.float32),
    "rgb.png": box(WHITE),
    "rgb.jpg": box(WHITE),
    "rgb_0_1.png": box((1, 1, 1)),
    "rgb_red.png": box(RED),
    "rgb_blue.png": box((0, 0, 255)),
    "rgb_classes.png": two_objects(RED, (0, 64, 0)),
    "rgb_voc.png": outlined(RED, VOC[255]),
    "cmyk.jpg": Image.fromarray(box(WHITE)).convert("CMYK"),
    "palette_red.png": with_palette(box(1), {1: RED}),
    "palette_white.png": with_palette(box(1), {1: WHITE}),
    "palette_white_first.png": with_palette(box(0, 1), {0: WHITE}),
    "palette_without_colours.png": with_palette(two_objects(1, 2), {}),
    "palette_red_at_255.png": with_palette(box(255), {255: RED}),
    "palette_voc.png": with_palette(outlined(15, 255), VOC),
    "palette_voc_car.png": with_palette(box(7), VOC),
    "palette_instances.png": with_palette(two_objects(1, 2), VOC),
    "opaque_alpha.png": box((*WHITE, 255), (*BLACK, 255)),
    "unused_alpha.png": box((*WHITE, 0), (*BLACK, 0)),
    "alpha_black.png": box((*BLACK, 255), (*BLACK, 0)),
    "alpha_white.png": box((*WHITE, 255), (*WHITE, 0)),
    "alpha_white_on_black.png": box((*WHITE, 255), (*BLACK, 0)),
    "alpha_0_1.png": box((*WHITE, 1), (*WHITE, 0)),
    "alpha_grey.png": box((0, 255), (0, 0)),
    "alpha_cut_out.png": np.dstack([photograph(), box()]),
}


@pytest.mark.parametrize("encoding", ["auto", "graded"])
@pytest.mark.parametrize("name", PLAIN_FORMS)
def test_every_plain_form_gives_the_box(tmp_path, name, encoding):
    assert np.array_equal(foreground(save(tmp_path / name, PLAIN_FORMS[name]), encoding), BOX)


def test_a_transparent_palette_entry_is_background(tmp_path):
    path = save(tmp_path / "a.png", with_palette(box(1), {0: WHITE}), transparency=0)
    assert np.array_equal(foreground(path), BOX)


@pytest.mark.parametrize("quality", [20, 35, 50, 75, 95])
@pytest.mark.parametrize("colour", [255, WHITE, (255, 0, 0)])
@pytest.mark.parametrize("shift", [0, 3])
def test_jpeg_noise_is_not_taken_for_labels(tmp_path, quality, colour, shift):
    pixels = np.roll(np.pad(box(), 16), shift, axis=(0, 1))
    painted = np.multiply.outer(pixels // 255, colour).astype(np.uint8)
    found = foreground(save(tmp_path / "a.jpg", painted, quality=quality))
    # JPEG halves the resolution of colour, which may move an edge by a pixel.
    assert (found != (pixels > 0)).sum() <= (0 if colour in (255, WHITE) else 68)


@pytest.mark.parametrize(
    "levels", [cv2.GaussianBlur(box(), (5, 5), 0), stripes(0, 21, 43, 128, 149, 255)]
)
@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257)])
def test_soft_and_graded_masks_keep_their_levels(tmp_path, levels, scale):
    assert np.array_equal(read_mask(save(tmp_path / "a.png", levels * scale)).levels, levels)


IDS = {
    "classes.png": two_objects(1, 2),
    "one_class.png": box(15),
    "void.png": outlined(1, 255),
    "instances.png": two_objects(1000, 2001, np.uint16),
    "rgb.png": two_objects((1, 0, 0), (5, 0, 0)),
    "alpha.png": two_objects((0, 1), (0, 5)),
}


@pytest.mark.parametrize("name", IDS)
def test_small_ids_are_refused_until_the_encoding_decides(tmp_path, name):
    path = save(tmp_path / name, IDS[name])
    with pytest.raises(AmbiguousMaskError, match=name):
        read_mask(path)
    assert np.array_equal(foreground(path, "ids"), BOX)


def test_the_same_values_can_be_faint_grades(tmp_path):
    path = save(tmp_path / "a.png", two_objects(1, 2))
    with pytest.raises(AmbiguousMaskError, match="values 0, 1, 2"):
        read_mask(path)
    assert np.array_equal(read_mask(path, "graded").levels, two_objects(1, 2))


@pytest.mark.parametrize("pixels", [box(), two_objects(127, 255), two_objects(50, 200)])
def test_ids_may_be_spread_up_to_white(tmp_path, pixels):
    assert np.array_equal(foreground(save(tmp_path / "a.png", pixels), "ids"), BOX)


def test_void_alone_is_no_object(tmp_path):
    assert not foreground(save(tmp_path / "a.png", with_palette(box(255), VOC))).any()


@pytest.mark.parametrize(
    ("name", "pixels"), [("a.png", cv2.GaussianBlur(box(), (3, 3), 0)), ("a.jpg", box(100))]
)
def test_blurred_values_are_not_read_as_ids(tmp_path, name, pixels):
    with pytest.raises(AmbiguousMaskError, match="blurred"):
        read_mask(save(tmp_path / name, pixels), "ids")


def test_two_shapes_in_one_file_need_the_encoding(tmp_path):
    colours, alpha = np.zeros((32, 32), np.uint8), box()
    colours[10, 10] = 255
    path = save(tmp_path / "a.png", np.dstack([colours, alpha]))
    with pytest.raises(AmbiguousMaskError, match="one shape in its alpha channel"):
        read_mask(path)
    assert np.array_equal(foreground(path, "alpha"), BOX)
    assert np.array_equal(foreground(path, "graded"), colours > 0)


def test_alpha_needs_an_alpha_channel(tmp_path):
    with pytest.raises(AmbiguousMaskError, match="no alpha channel"):
        read_mask(save(tmp_path / "a.png", box()), "alpha")


@pytest.mark.parametrize("encoding", ["auto", "graded", "ids"])
@pytest.mark.parametrize(
    ("pixels", "cause"), [(photograph(), "photograph"), (box(RED, WHITE), "no black background")]
)
def test_what_would_be_all_foreground_is_refused(tmp_path, pixels, cause, encoding):
    with pytest.raises(SodlabError, match=cause):
        read_mask(save(tmp_path / "a.png", pixels), encoding)


def test_a_palette_on_white_is_read_by_its_ids_on_request(tmp_path):
    path = save(tmp_path / "a.png", with_palette(box(1), {0: WHITE, 1: RED}))
    with pytest.raises(SodlabError, match="no black background"):
        read_mask(path)
    assert np.array_equal(foreground(path, "ids"), BOX)


def test_a_mask_follows_its_own_exif_tag(tmp_path):
    path = save(tmp_path / "a.png", stripes(255, 0), exif=orientation(6))
    assert np.array_equal(read_mask(path).levels, np.rot90(stripes(255, 0), -1))


@pytest.mark.parametrize("encoding", ["auto", "graded", "ids"])
@pytest.mark.parametrize(
    ("name", "options"), [("a.jpg", {}), ("a.webp", {}), ("a.tif", {"compression": "jpeg"})]
)
def test_a_lossy_file_of_0_and_1_is_refused(tmp_path, name, options, encoding):
    with pytest.raises(SodlabError, match="Save the original mask as PNG"):
        read_mask(save(tmp_path / name, box(1), quality=95, **options), encoding)


def test_a_lossless_webp_keeps_0_and_1(tmp_path):
    assert np.array_equal(foreground(save(tmp_path / "a.webp", box(1), lossless=True)), BOX)


def test_a_grey_photograph_is_a_mask_only_on_request(tmp_path):
    grey = photograph(size=(96, 96))[..., 0]
    path = save(tmp_path / "a.png", grey)
    with pytest.raises(AmbiguousMaskError, match="photograph or a map"):
        read_mask(path)
    assert np.array_equal(read_mask(path, "graded").levels, grey)


def test_a_smoothed_edge_in_a_palette_does_not_grow_the_object(tmp_path):
    shades = cv2.GaussianBlur(box(), (5, 5), 0)
    reds = {level: (level, 0, 0) for level in range(256)}
    path = save(tmp_path / "a.png", with_palette(shades, reds))
    assert np.array_equal(foreground(path), shades > 127)


def test_thin_classes_in_a_palette_are_objects(tmp_path):
    ids = box(1)
    ids[2, :], ids[4, :] = 2, 3
    colours = {1: (0, 0, 200), 2: (200, 0, 0), 3: (0, 200, 0)}
    assert np.array_equal(foreground(save(tmp_path / "a.png", with_palette(ids, colours))), ids > 0)
