import cv2
import numpy as np
import pytest

from sodlab.data.synthetic import Scene
from sodlab.inference.thresholds import binarise

LEVELS = np.arange(256, dtype=np.uint8)[None]


def iou(first, second):
    return (first & second).sum() / (first | second).sum()


@pytest.mark.parametrize(("threshold", "lowest"), [(0.5, 128), (0, 1), (0.999, 255)])
def test_a_fixed_threshold(threshold, lowest):
    assert LEVELS[binarise(LEVELS, threshold, None)].min() == lowest


@pytest.mark.parametrize(
    ("levels", "expected"),
    [([0, 0, 0, 20, 40, 60], [40, 60]), ([200, 254, 255], [255]), ([0, 0], [])],
)
def test_the_adaptive_threshold_is_twice_the_mean(levels, expected):
    saliency = np.uint8([levels])
    assert saliency[binarise(saliency, "adaptive", None)].tolist() == expected


@pytest.mark.parametrize("rule", ["saliency_cut", "benchmark_cut"])
@pytest.mark.parametrize("index", range(3))
def test_a_cut_finds_the_outline_from_a_blob_and_repeats(index, rule):
    scene = Scene(3, index, "clean")
    image, truth = scene.image(), scene.mask() > 0
    blob = cv2.GaussianBlur(np.roll(scene.mask(), 3, axis=1), (0, 0), 4)
    cut = binarise(blob, rule, image)
    assert iou(cut, truth) > 0.95 > 0.8 > iou(binarise(blob, 0.5, image), truth)
    np.testing.assert_array_equal(binarise(blob, rule, image), cut)


@pytest.mark.parametrize("shape", [(1, 1), (1, 2), (9, 1), (20, 30), (2, 5000)])
def test_saliency_cut_takes_flat_images_and_any_map(shape):
    image, saliency = np.full((*shape, 3), 90, np.uint8), np.zeros(shape, np.uint8)
    assert not binarise(saliency, "saliency_cut", image).any()
    assert binarise(saliency + 255, "saliency_cut", image).all()
    saliency[0, 0] = 255
    assert binarise(saliency, "saliency_cut", image).shape == shape
    assert binarise(saliency, "benchmark_cut", image).shape == shape
    assert not binarise(0 * saliency + 200, "benchmark_cut", image).any()


def test_the_benchmarks_cut_keeps_one_object_and_nothing_of_the_border():
    large, small = np.zeros((2, 100, 100), bool)
    large[:50, 10:50] = small[70:90, 60:80] = True
    image = np.where((large | small)[..., None], [200, 30, 30], [40, 140, 60]).astype(np.uint8)
    saliency = (large | small) * np.uint8(255)
    assert binarise(saliency, "saliency_cut", image)[small].all()
    large[:2] = False
    np.testing.assert_array_equal(binarise(saliency, "benchmark_cut", image), large)
