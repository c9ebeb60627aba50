"""Networks see what a viewer shows, and the pictures made of an image keep what it had."""

import struct

import numpy as np
import pytest
from PIL import Image, ImageCms
from PIL.PngImagePlugin import PngInfo

import sodlab
from sodlab.data.io.pictures import read_image
from sodlab.inference.output_paths import plan_outputs
from sodlab.inference.predict import write_predictions
from sodlab.inference.rendering import Rendering
from tests.data.files import box, orientation, photograph, save, with_palette

SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
ERASED = box((0, 0, 255, 255), (255, 0, 0, 0))


def predicted(file, kind, model="ft"):
    out = file.parent / kind
    write_predictions(sodlab.load(model), plan_outputs([file], out), Rendering(kind))
    with Image.open(out / f"{file.stem}.png") as picture:
        picture.load()
        return picture


@pytest.mark.parametrize(
    ("name", "picture", "options"),
    [
        ("a.png", ERASED, {}),
        ("a.webp", ERASED, {"lossless": True, "exact": True}),
        ("a.png", ERASED[..., :3], {"transparency": (255, 0, 0)}),
        ("a.gif", with_palette(box(1), {0: (255, 0, 0), 1: (0, 0, 255)}), {"transparency": 0}),
    ],
)
def test_erased_pixels_stay_erased(tmp_path, name, picture, options):
    file = save(tmp_path / name, picture, **options)
    assert np.array_equal(read_image(file), box((0, 0, 255), (255, 255, 255)))
    for kind in ("cutout", "overlay"):
        assert not np.asarray(predicted(file, kind))[box() == 0].any()


def test_arrays_and_pil_images_are_seen_as_files_are(tmp_path):
    model, erased = sodlab.load("ft"), np.dstack([photograph(), box()])
    seen = photograph() | box((0, 0, 0), (255, 255, 255))
    for image in (erased, Image.fromarray(erased), save(tmp_path / "a.png", erased)):
        assert np.array_equal(model(image), model(seen))


@pytest.mark.parametrize("level", [0, 255])
def test_a_black_or_white_logo_over_transparency_is_cut_out(tmp_path, level):
    cutout = np.asarray(
        predicted(save(tmp_path / "a.png", box((level, 255), (level, 0))), "cutout")
    )
    assert (cutout[12:20, 12:20] >= (level, level, level, 200)).all()


def test_a_cutout_is_never_more_opaque_than_its_image_and_keeps_its_colours(tmp_path):
    image = np.dstack([photograph(), box(100, 255)])
    cutout = np.asarray(predicted(save(tmp_path / "a.png", image), "cutout", "centre"))
    assert cutout[8:24, 8:24, 3].max() == 100
    assert np.array_equal(cutout[8:24, 8:24, :3], image[8:24, 8:24, :3])


@pytest.mark.parametrize("kind", ["cutout", "overlay"])
@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif"])
def test_profile_and_resolution_survive(tmp_path, name, kind):
    tags = {"tiffinfo": {274: 6}} if name == "a.tif" else {"exif": orientation(6)}
    file = save(tmp_path / name, photograph(), icc_profile=SRGB, dpi=(300, 600), **tags)
    info = predicted(file, kind).info
    assert info["icc_profile"] == SRGB
    assert info["dpi"] == pytest.approx((600, 300), abs=0.02)
    assert "exif" not in info


def test_gamma_and_primaries_survive(tmp_path):
    chunks = PngInfo()
    chunks.add(b"gAMA", struct.pack(">I", 100_000))
    chunks.add(b"cHRM", struct.pack(">8I", 31270, 32900, 64000, 33000, 21000, 71000, 15000, 6000))
    info = predicted(save(tmp_path / "a.png", photograph(), pnginfo=chunks), "cutout").info
    assert (info["gamma"], info["chromaticity"][4:6]) == (1, (0.21, 0.71))


def linear_grey_profile():
    """Return an ICC profile under which grey levels are proportional to light."""
    curve = b"curv" + struct.pack(">4xIH2x", 1, 256)
    header = struct.pack(">I", 144 + len(curve)) + SRGB[4:16] + b"GRAY" + SRGB[20:128]
    return header + struct.pack(">I4sII", 1, b"kTRC", 144, len(curve)) + curve


def test_a_profile_that_rgb_cannot_carry_is_applied(tmp_path):
    file = save(tmp_path / "a.png", box(128), icc_profile=linear_grey_profile())
    cutout = predicted(file, "cutout", "centre")
    assert "icc_profile" not in cutout.info
    assert cutout.getpixel((16, 16))[:3] == (188, 188, 188)


def test_the_images_of_one_command_share_a_scale(tmp_path):
    for highest in (255, 256):
        save(tmp_path / f"in/{highest}.png", box(highest, 100, np.uint16))
    plan = plan_outputs([tmp_path / "in"], tmp_path / "out")
    write_predictions(sodlab.load("zeros"), plan, Rendering("overlay"))
    assert [read_image(file)[0, 0, 0] for file in (tmp_path / "out").iterdir()] == [50, 50]
