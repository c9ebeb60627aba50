import numpy as np
import pytest

from sodlab.data.batches import NetworkInput
from tests.inference.onnx_resize import onnx_resize


@pytest.mark.parametrize("image_size", [64, None])
@pytest.mark.parametrize(
    ("sizes", "tolerance"),
    [
        ([(1, 1), (64, 64), (128, 256), (64, 30), (30, 64), (137, 100), (3000, 7)], 1),
        (np.random.default_rng(0).integers(1, 400, (40, 2)).tolist(), 1),
        pytest.param([(2100, 2211)], 2, marks=pytest.mark.slow),
    ],
    ids=["edges", "random", "too large to keep"],
)
def test_the_network_gets_the_pixels_of_predict_but_for_rounding(image_size, sizes, tolerance):
    resize, random = onnx_resize(image_size), np.random.default_rng(0)
    for size in sizes:
        batch = random.integers(0, 256, (1 if max(size) > 400 else 2, *size, 3), dtype=np.uint8)
        expected = np.stack([NetworkInput.of(image, image_size).image for image in batch])
        pixels = resize(batch)
        assert pixels.shape == expected.shape
        assert np.abs(pixels - expected).max() <= tolerance * (pixels.shape != batch.shape), size
