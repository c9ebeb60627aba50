import numpy as np
import onnx
import onnxruntime
import pytest

from sodlab.data.batches import NetworkInput
from sodlab.inference.export.resizing import OPSET, before_network


@pytest.mark.parametrize("image_size", [64, None])
def test_the_network_gets_the_very_pixels_that_predict_gives_it(image_size):
    model = onnx.helper.make_model(
        before_network(image_size, "height, width"),
        ir_version=10,
        opset_imports=[onnx.helper.make_opsetid("", OPSET)],
    )
    session = onnxruntime.InferenceSession(model.SerializeToString())
    random = np.random.default_rng(0)
    # At 64, Pillow changes the order of its passes between 136×100 and 137×100.
    edges = [(1, 1), (64, 64), (128, 256), (136, 100), (137, 100), (3000, 7), (2100, 2211)]
    for size in [*edges, *random.integers(1, 400, (40, 2)).tolist()]:
        batch = random.integers(0, 256, (2, *size, 3), dtype=np.uint8)
        (pixels,) = session.run(["pixels"], {"images": batch})
        expected = [NetworkInput.of(image, image_size).image for image in batch]
        assert np.array_equal(pixels.transpose(0, 2, 3, 1), expected), size
