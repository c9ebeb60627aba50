import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import ExifTags, Image

import sodlab
from sodlab.data.synthetic import Scene
from sodlab.errors import SodlabError

IMAGE = Scene(0, 0, "clean").image()[:40]


@pytest.fixture(params=["run", "checkpoint", "baseline"])
def model(request):
    if request.param == "baseline":
        return sodlab.load("hc")
    run = request.getfixturevalue("tiny_run")
    return sodlab.load(str(run.path) if request.param == "run" else run.checkpoint_file("best"))


def test_every_form_of_an_image_gives_the_same_map(model, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(IMAGE)).save(file := tmp_path / "turned.png", exif=exif)
    opened, expected = Image.open(file), model(IMAGE)
    assert (expected.shape, expected.dtype) == ((40, 64), np.uint8)
    assert np.ptp(expected) > 0
    with_alpha, bgr = np.dstack([IMAGE, IMAGE[..., 0] | 255]), IMAGE[..., ::-1].copy()
    for form in (file, str(file), opened, opened, IMAGE / 255, with_alpha, bgr[..., ::-1]):
        np.testing.assert_array_equal(model(form), expected)
    assert opened.size == (40, 64)

    grey = IMAGE[..., 0]
    for form in (grey, grey[..., None], Image.fromarray(grey.astype(np.uint16) * 257)):
        np.testing.assert_array_equal(model(form), model(np.dstack([grey] * 3)))


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (IMAGE.transpose(2, 0, 1), "Channels come last"),
        (IMAGE[None], "Expected one image"),
        (IMAGE[:0], "64×0"),
        (IMAGE.astype(float), "0-255 values as uint8"),
        (IMAGE / 128 - 1, "before any normalisation"),
        (np.full((4, 4), np.nan), "from nan"),
        (IMAGE.astype(np.int64), "got int64"),
        (torch.zeros(4, 4, 3), "got a Tensor"),
        ([IMAGE], "got a list"),
        ("gone.jpg", "There is no file gone.jpg"),
    ],
)
def test_what_is_no_image_is_refused(image, message):
    with pytest.raises(SodlabError, match=message):
        sodlab.load("ft")(image)


def test_a_misspelt_accelerator_is_refused(tiny_run):
    with pytest.raises(SodlabError, match="auto, cpu, gpu or mps"):
        sodlab.load(tiny_run.path, accelerator="CPU")


@pytest.mark.slow
def test_nothing_heavy_is_imported_before_it_is_needed(tmp_path):
    Image.fromarray(IMAGE).save(tmp_path / "a.png")
    script = (
        "import contextlib, sys, sodlab, sodlab.cli.app\n"
        "assert not {'numpy', 'cv2', 'torch', 'hydra'} & set(sys.modules)\n"
        "import numpy\n"
        "sodlab.load('mr')(numpy.eye(9))\n"
        "for command in ('predict hc a.png --out maps', 'export . --out a.png/b.onnx'):\n"
        "    sys.argv[1:] = command.split()\n"
        "    with contextlib.suppress(SystemExit):\n"
        "        sodlab.cli.app.main()\n"
        "assert not {'torch', 'hydra'} & set(sys.modules)\n"
    )
    subprocess.run([sys.executable, "-c", script], check=True, cwd=tmp_path)
    assert (tmp_path / "maps/a.png").exists()
