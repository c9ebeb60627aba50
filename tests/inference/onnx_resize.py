import onnx
import onnxruntime

from sodlab.inference.onnx_graph import OPSET, preprocessing_graph


def onnx_resize(image_size):
    """Return the function from (N, H, W, 3) uint8 images to those that an exported network gets."""
    model = onnx.helper.make_model(
        preprocessing_graph(image_size, "height, width"),
        ir_version=10,
        opset_imports=[onnx.helper.make_opsetid("", OPSET)],
    )
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return lambda images: session.run(["pixels"], {"images": images})[0].transpose(0, 2, 3, 1)
