import tracemalloc

import cv2
import numpy as np
import pytest

from sodlab.data.io.pictures import read_image, read_map
from sodlab.data.synthetic import Scene
from sodlab.inference import DenseCRF, size_limit
from sodlab.inference.postprocess.lattice import PermutohedralLattice
from tests.inference.exact_crf import exact_crf


def red_box():
    image = np.full((24, 32, 3), (40, 90, 140), np.uint8)
    image[6:18, 8:24] = 200, 60, 60
    y, x = np.indices((24, 32))
    return image, 0.5 + 0.4 * np.cos((y - 12) / 5) * np.cos((x - 14) / 7)


@pytest.mark.parametrize(("refine", "tolerance"), [(exact_crf, 1e-6), (DenseCRF().refine, 0.005)])
def test_known_values(refine, tolerance):
    refined = refine(*red_box())
    found = [refined.mean(), refined[12, 22], refined[12, 6], refined[2, 2]]
    assert found == pytest.approx([0.511402, 0.997023, 0.867858, 0.425041], abs=tolerance)


def test_each_setting_is_the_exact_crfs():
    exact = exact_crf(*red_box(), iterations=3, weights=(0.5, 1), sigmas=(2, 9, 1000))
    settings = {"iterations": 3, "smoothness_weight": 0.5, "appearance_weight": 1}
    settings |= {"smoothness_sigma": 2, "appearance_sigma": 9, "colour_sigma": 1000}
    error = np.abs(DenseCRF(**settings).refine(*red_box()) - exact).mean()
    assert error < 0.005
    for left_out in settings:
        others = {name: value for name, value in settings.items() if name != left_out}
        assert np.abs(DenseCRF(**others).refine(*red_box()) - exact).mean() > error


def test_the_lattice_is_a_gaussian_of_unit_deviation():
    points = np.random.default_rng(0).uniform(-4, 4, (3, 20_000)).astype(np.float32)
    points[:, 0] = 0
    response = PermutohedralLattice(points).filter(np.eye(1, 20_000, dtype=np.float32)[0])
    assert np.average(points**2, axis=1, weights=response) == pytest.approx([1] * 3, abs=0.15)
    assert np.corrcoef(response, np.exp(-(points**2).sum(axis=0) / 2))[0, 1] > 0.99


@pytest.mark.realdata
@pytest.mark.parametrize("name", ["0001", "0002"])
def test_it_is_near_the_exact_sums_on_a_photograph(real_data, name):
    image = read_image(real_data / f"ECSSD/images/{name}.jpg")
    mask = read_map(real_data / f"ECSSD/ground_truth_mask/{name}.png") / 255
    saliency = cv2.GaussianBlur(mask, (0, 0), 6).clip(0, 1)
    y, x = np.unravel_index(np.abs(saliency - 0.5)[16:-16, 16:-16].argmin(), mask[32:, 32:].shape)
    crop = image[y : y + 32, x : x + 32], saliency[y : y + 32, x : x + 32]
    exact = exact_crf(*crop)
    assert np.abs(DenseCRF().refine(*crop) - exact).mean() < 0.005
    assert np.abs(crop[1] - exact).mean() > 0.05


@pytest.mark.parametrize("size", [(1, 1), (1, 5000), (5000, 1), (2, 3), (20, 20)])
@pytest.mark.parametrize("level", [0, 0.5, 1])
def test_a_flat_map_stays_flat_on_any_image(size, level):
    noise = np.random.default_rng(0).integers(0, 256, (*size, 3), np.uint8)
    for image in (noise, noise[..., [0, 0, 0]], 0 * noise, 0 * noise + 255):
        refined = DenseCRF().refine(image, np.full(size, level))
        assert refined.shape == size
        np.testing.assert_allclose(refined, level, atol=1e-5)


def test_a_large_image_is_refined_at_the_limit(monkeypatch):
    monkeypatch.setattr(size_limit, "_MOST_PIXELS", 10_000)
    scene = Scene(0, 0, "clean")
    image, mask = (cv2.resize(part, (900, 600)) for part in (scene.image(), scene.mask()))
    blurred = cv2.GaussianBlur(mask / np.float32(255), (0, 0), 30).clip(0, 1)
    tracemalloc.start()
    refined = DenseCRF().refine(image, blurred)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 30 * mask.size  # the lattice alone takes 200 bytes a pixel
    assert np.abs(refined - mask / 255).mean() < np.abs(blurred - mask / 255).mean() / 2
