import numpy as np
import onnx
import onnxruntime
import pytest

from sodlab.data.batches import NetworkInput
from sodlab.export.resizing import before_network


@pytest.mark.parametrize("image_size", [64, None])
@pytest.mark.parametrize("size", [(1, 1), (20, 75), (128, 256), (301, 403), (2100, 2211)])
def test_the_network_gets_the_pixels_that_predict_gives_it(image_size, size):
    image = np.random.default_rng(0).integers(0, 256, (*size, 3), dtype=np.uint8)
    model = onnx.helper.make_model(
        before_network(image_size, "height, width"),
        ir_version=10,
        opset_imports=[onnx.helper.make_opsetid("", 18)],
    )
    session = onnxruntime.InferenceSession(model.SerializeToString())
    (pixels,) = session.run(["pixels"], {"images": image[None]})
    difference = np.abs(pixels[0].transpose(1, 2, 0) - NetworkInput.of(image, image_size).image)
    # Pillow's weights are fixed-point, so a value near a half may round the other way.
    assert difference.max() <= 1
    assert difference.mean() < 0.03
