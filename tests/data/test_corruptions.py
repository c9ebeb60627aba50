import io
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import center_of_mass, gaussian_filter

from sodlab.data.corruptions import KINDS, SEVERITIES, CorruptedSample, CorruptedSet
from sodlab.data.sets import Inventory
from sodlab.data.synthetic import Scene
from sodlab.errors import SodlabError

pytestmark = pytest.mark.slow  # for importing albumentations

SCENES = [Scene(0, index, "clean") for index in range(6)]
# With detail at several scales, as a photograph has.
_NOISE = np.random.default_rng(0).normal(size=(96, 144, 3))
_DETAIL = sum(gaussian_filter(_NOISE, (sigma, sigma, 0)) * sigma for sigma in (1, 2, 4, 8))
TEXTURE = (120 + 40 * _DETAIL).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("kind", KINDS)
def test_each_severity_does_more_harm_than_the_last(kind):
    images = (CorruptedSample(SCENES[0], kind, level).corrupt(TEXTURE) for level in SEVERITIES)
    errors = [np.abs(image - TEXTURE.astype(float)).mean() for image in images]
    assert all(less < more for less, more in pairwise([0, *errors]))


@pytest.mark.parametrize("kind", KINDS)
def test_pixels_depend_on_neither_order_nor_threads_and_masks_stay(kind):
    samples = [CorruptedSample(scene, kind, 3) for scene in SCENES]
    alone = [sample.image() for sample in samples]
    with ThreadPoolExecutor(6) as pool:
        threaded = list(pool.map(CorruptedSample.image, samples[::-1] * 3))
    assert np.array_equal(threaded, alone[::-1] * 3)
    assert alone[0].dtype == np.uint8
    assert np.array_equal(samples[0].mask(), SCENES[0].mask())


@pytest.mark.parametrize("kind", ["noise", "shot", "impulse", "motion"])
def test_each_name_has_its_own_draw(kind):
    first, second = (CorruptedSample(scene, kind, 5).corrupt(TEXTURE) for scene in SCENES[:2])
    assert not np.array_equal(first, second)


@pytest.mark.parametrize("kind", ["blur", "defocus", "motion", "pixelate"])
def test_the_object_stays_on_its_mask(kind):
    image = np.zeros((96, 96, 3), np.uint8)
    image[32:64, 32:64] = 255
    for scene in SCENES:
        blurred = CorruptedSample(scene, kind, 5).corrupt(image)[..., 0]
        assert center_of_mass(blurred) == pytest.approx((47.5, 47.5), abs=0.5)


def test_jpeg_is_that_of_an_rgb_encoder():
    Image.fromarray(TEXTURE).save(file := io.BytesIO(), "JPEG", quality=15)
    ours = CorruptedSample(SCENES[0], "jpeg", 3).corrupt(TEXTURE)
    assert np.abs(ours - np.array(Image.open(file), float)).mean() < 1


def test_an_image_that_is_too_small_is_named():
    with pytest.raises(SodlabError, match=f"fails on {SCENES[0].name}, of 3×2"):
        CorruptedSample(SCENES[0], "pixelate", 5).corrupt(TEXTURE[:2, :3])


def test_the_fingerprint_covers_files_parameters_and_the_librarys_version(monkeypatch):
    def fingerprint(files="a", kind="blur", severity=1):
        return CorruptedSet.of(Inventory(SCENES, files), "set", kind, severity).fingerprint

    found = [fingerprint(), fingerprint("b"), fingerprint(kind="jpeg"), fingerprint(severity=2)]
    assert fingerprint() == found[0]
    monkeypatch.setitem(KINDS, "blur", KINDS["blur"]._replace(fixed={"blur_limit": 5}))
    found.append(fingerprint())
    monkeypatch.setattr("sodlab.data.corruptions.version", lambda _: "9")
    assert len({*found, fingerprint()}) == 6


def test_the_manual_gives_every_kinds_parameters():
    manual = (Path(__file__).parents[2] / "docs/predicting.md").read_text().splitlines()
    for name, kind in KINDS.items():
        (row,) = (line for line in manual if line.startswith(f"| `{name}` | `{kind.transform}`"))
        values = list(kind.by_severity.values())[-1]
        assert row.endswith(f"| {', '.join(f'{value:.3g}' for value in values)} |")
