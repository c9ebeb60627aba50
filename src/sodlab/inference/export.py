"""Exporting a trained module to ONNX, and checking the result against the module."""

import numpy as np
import onnx

from sodlab.console import log
from sodlab.data.batches import NetworkInput
from sodlab.data.resizing import ImageSize, Size, resize_input
from sodlab.data.synthetic import Scene
from sodlab.errors import SodlabError, first_line
from sodlab.inference.onnx_graph import RESIZED_IMAGES, build_model
from sodlab.onnx_session import open_session
from sodlab.training import SaliencyModule

# None is the size that is traced. The second is below the least that a network is given.
_CHECKED_SIZES = ((97, 131), (20, 75), (320, 224))
# In levels of 255. A resize rounds after each of its two passes, and a map once.
_RESIZE_TOLERANCE, _MAP_TOLERANCE = 2, 1


def export_onnx(
    module: SaliencyModule, image_size: ImageSize | None, size: Size | None, name: str
) -> bytes:
    """Return the content of a module's ONNX file, or raise if it would predict something else.

    The arguments are those of `build_model`, and the `name` of the network for messages.
    """
    if module.input_layers:
        raise SodlabError(
            f"{name} cannot be exported to ONNX, as it takes {' and '.join(module.input_layers)} "
            "beside the image. Export it to a folder."
        )
    if module.needs_originals:
        raise SodlabError(
            f"{name} cannot be exported, as its test procedure also reads each image at its own "
            "size. Turn that off in its config, or export it to a folder."
        )
    remedy = (
        "Change the network's forward, so that torch.export can follow it."
        if size or image_size
        else "If it needs a fixed size, give one with --size HEIGHT WIDTH."
    )
    log(f"Exporting {name}.")
    try:
        model = build_model(module, image_size, size)
        content = model.SerializeToString()
        model.graph.output.add(name=RESIZED_IMAGES)  # for the check alone
        in_images, in_maps = _max_differences(model, module, image_size, size)
    except SodlabError:
        raise
    except Exception as error:  # the tracer, the translator and the runtime share no error class
        reason = first_line(error.__cause__ or error)
        raise SodlabError(f"{name} cannot be exported ({reason}). {remedy}") from error
    if in_images > _RESIZE_TOLERANCE:
        raise SodlabError(
            f"The ONNX model of {name} resizes images differently from `sodlab predict`, by "
            f"{in_images:g} grey levels, so it is not written. Try another release of onnxruntime."
        )
    if not in_maps <= _MAP_TOLERANCE:
        raise SodlabError(
            f"The ONNX model of {name} differs from `sodlab predict` by {in_maps:g} grey "
            f"levels, so it is not written. {remedy}"
        )
    log(f"Greatest difference from the network on equal pixels, in grey levels: {in_maps:g}.")
    return content


def _max_differences(
    model: onnx.ModelProto, module: SaliencyModule, image_size: ImageSize | None, size: Size | None
) -> tuple[float, float]:
    """Return by how many levels the model's resized images, and its maps, differ from `predict`'s.

    The module gets the model's own resized images. A network can turn one level of rounding in
    them into several, and a tolerance that allowed for this would let a wrong export through.
    """
    session = open_session(model.SerializeToString())
    in_images, in_maps = [], []
    for count, shape in zip((3, 1, 1), [size] if size else _CHECKED_SIZES, strict=False):
        images = [resize_input(Scene(0, i, "clutter").image(), shape) for i in range(count)]
        saliency, planes = session.run(None, {"images": np.stack(images)})
        resized = planes.transpose(0, 2, 3, 1)
        expected = [
            NetworkInput.of(image, image_size, module.input_handling).image for image in images
        ]
        maps = module.predict_maps([NetworkInput(image, shape) for image in resized])
        in_images.append(np.abs(resized.astype(float) - expected).max())
        in_maps.append(np.abs(np.rint(255 * saliency) - np.stack(maps)).max())
    return float(np.max(in_images)), float(np.max(in_maps))
