import numpy as np
import pytest

from sodlab.data.batches import NetworkInput
from tests.inference.onnx_resize import onnx_resize


@pytest.mark.parametrize("image_size", [64, None])
@pytest.mark.parametrize(
    "sizes",
    [
        [(1, 1), (64, 64), (128, 256), (64, 30), (30, 64), (137, 100), (3000, 7)],
        np.random.default_rng(0).integers(1, 400, (40, 2)).tolist(),
        pytest.param([(2100, 2211)], marks=pytest.mark.slow),
    ],
    ids=["edges", "random", "too large to keep"],
)
def test_the_network_gets_the_pixels_of_predict_within_one_level(image_size, sizes):
    resize, random = onnx_resize(image_size), np.random.default_rng(0)
    for size in sizes:
        batch = random.integers(0, 256, (1 if max(size) > 400 else 2, *size, 3), dtype=np.uint8)
        expected = np.stack([NetworkInput.of(image, image_size).image for image in batch])
        pixels = resize(batch)
        assert pixels.shape == expected.shape
        assert np.abs(pixels - expected).max() <= (0 if expected.shape == batch.shape else 1), size
