import subprocess
import sys

import cv2
import numpy as np
import pytest
from PIL import Image, ImageCms
from PIL.PngImagePlugin import PngInfo

from sodlab.data import FolderSet
from sodlab.data.io.pictures import read_image, read_map, read_picture
from sodlab.data.io.signatures import Signature, write_picture
from sodlab.errors import SodlabError
from tests.data.files import (
    box,
    orientation,
    photograph,
    save,
    save_blank_png,
    save_deep_colours,
    save_tiff,
)

PHOTO = photograph(size=(40, 60))
GREY = np.asarray(Image.fromarray(PHOTO).convert("L"))
GREY_AS_RGB = np.dstack([GREY] * 3)
LEVELS = np.arange(256, dtype=np.uint8).reshape(16, 16)


def distance(first, second):
    assert first.shape == second.shape
    return np.abs(first.astype(int) - second).mean()


@pytest.mark.parametrize(
    ("name", "mode", "tolerance"),
    [
        *[(f"a.{kind}", "RGB", 0) for kind in ("png", "bmp", "tif", "TIFF")],
        *[(f"a.{kind}", "RGB", 12) for kind in ("jpg", "JPEG", "webp")],
        *[(f"a.{kind}", "RGB", 0) for kind in ("ppm", "jp2", "tga", "pcx", "qoi")],
        ("a.avif", "RGB", 12),
        ("a.gif", "P", 20),
        ("a.png", "RGBA", 0),
        ("a.tif", "CMYK", 0),
        ("a.jpg", "CMYK", 12),
        ("a.png", "P", 20),
        ("a.tif", "YCbCr", 2),
    ],
)
def test_colour_images_of_every_format_and_mode(tmp_path, name, mode, tolerance):
    path = save(tmp_path / name, Image.fromarray(PHOTO).convert(mode))
    image = read_image(path)
    assert image.dtype == np.uint8
    assert distance(image, PHOTO) <= tolerance
    assert not read_picture(path).was_turned


@pytest.mark.parametrize(
    ("name", "picture"),
    [
        ("8bit.png", GREY),
        ("alpha.png", Image.fromarray(GREY).convert("LA")),
        ("16bit.png", GREY.astype(np.uint16) * 257),
        ("16bit.tif", GREY.astype(np.uint16) * 257),
        ("big_endian.tif", (GREY.astype(np.uint16) * 257).astype(">u2")),
        ("8bit_in_16.png", GREY.astype(np.uint16)),
        ("float.tif", GREY.astype(np.float32) / 255),
    ],
)
def test_grey_images_of_every_depth(tmp_path, name, picture):
    assert np.array_equal(read_image(save(tmp_path / name, picture)), GREY_AS_RGB)


def test_16_bit_colour(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), PHOTO[..., ::-1].astype(np.uint16) * 257)
    assert np.array_equal(read_image(tmp_path / "a.png"), PHOTO)


@pytest.mark.parametrize("kind", ["png", "tif", "ppm", "jp2"])
def test_8_bit_colours_in_a_16_bit_file(tmp_path, kind):
    path = save_deep_colours(tmp_path / f"a.{kind}", PHOTO.astype(np.uint16))
    assert np.array_equal(read_image(path), PHOTO)


@pytest.mark.parametrize(
    ("pixels", "options"),
    [
        (GREY.astype(np.int64), {}),
        (GREY.astype(np.uint64), {"bigtiff": True}),
        (GREY / 255, {"compression": "zlib"}),
        (GREY.astype(">i2"), {"compression": "zlib"}),
        ((GREY / 255).astype(">f4"), {"compression": "zlib"}),
        (GREY_AS_RGB / 255, {"photometric": "rgb"}),
        (255 - GREY, {"photometric": "miniswhite"}),
        ((255 - GREY).astype(np.uint16) * 257, {"photometric": "miniswhite"}),
    ],
)
def test_tiff_files_as_numpy_users_write_them(tmp_path, pixels, options):
    path = save_tiff(tmp_path / "a.tif", pixels, **options)
    assert np.array_equal(read_image(path), GREY_AS_RGB)


@pytest.mark.parametrize("tag", range(1, 9))
def test_deep_colours_are_turned_as_others_are(tmp_path, tag):
    upright = read_image(save(tmp_path / "8.png", PHOTO, exif=orientation(tag)))
    deep = PHOTO.astype(np.uint16) * 257
    tiff = save_tiff(tmp_path / "16.tif", deep, extratags=[(274, "H", 1, tag, True)])
    png, exif = tmp_path / "16.png", np.frombuffer(orientation(tag).tobytes()[6:], np.uint8)
    cv2.imwriteWithMetadata(str(png), deep[..., ::-1], [cv2.IMAGE_METADATA_EXIF], [exif])
    assert np.array_equal(read_image(tiff), upright)
    assert np.array_equal(read_image(png), upright)


def test_what_editors_embed_does_not_matter(tmp_path):
    history = PngInfo()
    history.add_itxt("XML:com.adobe.xmp", "<ancestor/>" * 300_000, zip=True)
    for options in ({"pnginfo": history}, {"icc_profile": bytes(2**21)}, {"exif": b"damaged!"}):
        assert np.array_equal(read_image(save(tmp_path / "a.png", PHOTO, **options)), PHOTO)


def test_a_colour_profile_leaves_the_values_of_an_rgb_file_alone(tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    assert np.array_equal(read_image(save(tmp_path / "a.png", PHOTO, icc_profile=profile)), PHOTO)


def test_postscript_is_never_run(tmp_path):
    with pytest.raises(SodlabError, match="not a readable JPEG"):
        read_image(save(tmp_path / "a.png", PHOTO, format="EPS"))


STACK = np.stack([np.roll(GREY, shift) for shift in range(10)])


@pytest.mark.parametrize("kind", ["tif", "png", "gif", "webp", "avif"])
def test_several_frames_are_counted_and_refused(tmp_path, kind):
    first, *others = map(Image.fromarray, STACK)
    path = save(tmp_path / f"a.{kind}", first, save_all=True, append_images=others)
    with pytest.raises(SodlabError, match="has 10 pages or frames"):
        read_image(path)


@pytest.mark.parametrize(
    ("pixels", "options", "cause"),
    [
        (STACK.astype(np.int64), {}, "10 pages"),
        (STACK, {"volumetric": True}, "10 pages"),
        (STACK, {"imagej": True, "truncate": True}, "10 pages"),
        (STACK, {"photometric": "minisblack", "planarconfig": "separate"}, "10 grey channels"),
        (STACK[:3].astype(np.uint16), {"photometric": "rgb"}, "3 planes of 16 bits"),
        (GREY.astype(np.float16), {}, "Save it as PNG"),
    ],
)
def test_no_part_of_a_tiff_file_is_read_in_silence(tmp_path, pixels, options, cause):
    with pytest.raises(SodlabError, match=cause):
        read_image(save_tiff(tmp_path / "a.tif", pixels, **options))


def test_previews_are_no_pages(tmp_path):
    tiff = save_tiff(tmp_path / "a.tif", PHOTO)
    save_tiff(tiff, PHOTO[::4, ::4], append=True, subfiletype=1)
    assert np.array_equal(read_image(tiff), PHOTO)
    preview = [Image.fromarray(PHOTO[::4, ::4])]
    phone = save(tmp_path / "a.jpg", PHOTO, format="MPO", save_all=True, append_images=preview)
    assert distance(read_image(phone), PHOTO) < 12


def test_content_decides_the_format_not_the_extension(tmp_path):
    assert np.array_equal(read_image(save(tmp_path / "a.jpg", PHOTO, format="PNG")), PHOTO)


@pytest.mark.parametrize("kind", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize(
    ("tag", "upright"),
    [
        (1, PHOTO),
        (2, PHOTO[:, ::-1]),
        (3, PHOTO[::-1, ::-1]),
        (4, PHOTO[::-1]),
        (5, PHOTO.transpose(1, 0, 2)),
        (7, PHOTO[::-1, ::-1].transpose(1, 0, 2)),
        (6, np.rot90(PHOTO, -1)),
        (8, np.rot90(PHOTO)),
    ],
    ids=lambda value: value if isinstance(value, int) else "",
)
def test_exif_turns_an_image_upright(tmp_path, kind, tag, upright):
    path = save(tmp_path / f"a.{kind}", PHOTO, exif=orientation(tag))
    assert distance(read_image(path), upright) < 12
    assert read_picture(path).was_turned == (tag != 1)


@pytest.mark.parametrize(
    ("name", "picture"),
    [
        ("8bit.png", LEVELS),
        ("16bit.png", LEVELS.astype(np.uint16) * 257),
        ("rgb.png", np.dstack([LEVELS] * 3)),
        ("opaque.png", Image.fromarray(LEVELS).convert("RGBA")),
        ("palette.png", Image.fromarray(LEVELS).convert("P")),
        ("in_alpha.png", np.dstack([np.full_like(LEVELS, 255), LEVELS])),
        ("float.tif", LEVELS.astype(np.float32) / 255),
        ("rounding_errors.tif", LEVELS.astype(np.float32) / 255 * 1.00002 - 0.00001),
        ("float_levels.tif", LEVELS.astype(np.float32) * 0.999),
    ],
)
def test_maps_keep_every_level(tmp_path, name, picture):
    assert np.array_equal(read_map(save(tmp_path / name, picture)), LEVELS)


def test_a_faint_16_bit_map_stays_faint(tmp_path):
    assert read_map(save(tmp_path / "a.png", box(200, dtype=np.uint16))).max() == 1


@pytest.mark.parametrize(
    ("name", "picture", "cause"),
    [
        ("heat.png", PHOTO, "in colour"),
        ("logits.tif", box(4, -4, np.float32), "from -4 to 4"),
        ("overshoot.tif", box(1.04, 0.3, np.float32), "fractions up to 1.04"),
        ("nan.tif", box(np.nan, 0, np.float32), "nan"),
    ],
)
def test_what_is_no_map_is_refused(tmp_path, name, picture, cause):
    with pytest.raises(SodlabError, match=f"{name}.*{cause}"):
        read_map(save(tmp_path / name, picture))


def test_a_map_that_stores_white_as_zero_is_refused(tmp_path):
    with pytest.raises(SodlabError, match="white as zero"):
        read_map(save_tiff(tmp_path / "a.tif", box() > 0))


def test_a_written_map_reads_back(tmp_path):
    write_picture(tmp_path / "new" / "a.png", LEVELS, Signature.of("mr", "map", PHOTO, "a"))
    assert np.array_equal(read_map(tmp_path / "new" / "a.png"), LEVELS)


@pytest.mark.parametrize("read", [read_image, read_map])
@pytest.mark.parametrize("damage", ["empty", "text", "cut jpeg", "cut png", "missing"])
def test_an_unreadable_file_is_named(tmp_path, read, damage):
    whole = {kind: save(tmp_path / f"a.{kind}", GREY).read_bytes() for kind in ("jpeg", "png")}
    contents = {"empty": b"", "text": b"<html>"} | {f"cut {k}": v[:-200] for k, v in whole.items()}
    if damage in contents:
        (tmp_path / "bad.jpg").write_bytes(contents[damage])
    with pytest.raises(SodlabError, match=r"bad\.jpg.*Replace it"):
        read(tmp_path / "bad.jpg")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["jpg", "png", "bmp", "tif", "webp", "gif", "avif"])
def test_a_damaged_header_gives_pixels_or_a_refusal(tmp_path, kind):
    def outcome():
        try:
            return read_image(path).ndim, isinstance(read_picture(path).was_turned, bool)
        except SodlabError:
            return None

    path = save(tmp_path / f"a.{kind}", PHOTO, exif=orientation(6))
    whole, random = np.frombuffer(path.read_bytes(), np.uint8), np.random.default_rng(0)
    for _ in range(60):
        damaged = whole.copy()
        damaged[random.integers(200, size=2)] = random.integers(256, size=2)
        path.write_bytes(damaged.tobytes())
        assert outcome() in (None, (3, True))


@pytest.mark.slow
def test_8k_pairs_work(tmp_path):
    mask = np.zeros((4320, 7680), np.uint8)
    mask[1000:3000, 2000:5000] = 255
    mask[999, 2000:5000] = 100
    save(tmp_path / "a.jpg", photograph(size=mask.shape))
    save(tmp_path / "a.png", mask, compress_level=1)
    (sample,) = FolderSet(images=tmp_path, masks=tmp_path).inspect("dataset").samples
    assert sample.image().shape == (4320, 7680, 3)
    assert np.array_equal(sample.mask(), mask)


_UNDER_A_CAP = """
import resource, sys
from pathlib import Path
from sodlab.data.io.masks.decoding import read_mask
from sodlab.data.io.pictures import read_image, read_map
from sodlab.errors import SodlabError

used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 50_000_000,) * 2)
for file in sys.argv[1:]:
    for read in (read_image, read_map, read_mask):
        try:
            read(Path(file))
        except SodlabError as error:
            print(error)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads its memory use from /proc")
def test_too_many_pixels_are_refused_before_they_are_decoded(tmp_path):
    files = [save_blank_png(tmp_path / f"{side}.png", side, side) for side in (9000, 10000, 20000)]
    done = subprocess.run(
        [sys.executable, "-c", _UNDER_A_CAP, *files], capture_output=True, text=True, check=True
    )
    refusals = [f"{file} has more than 80,000,000 pixels. Scale it down." for file in files]
    assert done.stdout.splitlines() == [refusal for refusal in refusals for _ in range(3)]
