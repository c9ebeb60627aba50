"""Exporting a trained model to ONNX. The file is written only once it is seen to agree."""

from sodlab.console import log
from sodlab.data.resizing import Size
from sodlab.errors import SodlabError, first_line
from sodlab.inference.export.check import greatest_difference
from sodlab.inference.export.graph import onnx_model
from sodlab.inference.network import NetworkPredictor
from sodlab.training import SaliencyModule

# None is the size that is traced. The second is below the least that a network is given.
_CHECKED_SIZES = ((97, 131), (20, 75), (320, 224))


def export_onnx(
    module: SaliencyModule, image_size: int | None, size: Size | None, name: str
) -> bytes:
    """Return the ONNX file of a module, for images of any size or only of `size`."""
    remedy = (
        "Change the network's forward, so that torch.export can follow it."
        if size or image_size
        else "If it needs a fixed size, give one with --size HEIGHT WIDTH."
    )
    log(f"Exporting {name}.")
    try:
        model = onnx_model(module, image_size, size).SerializeToString()
        predictor = NetworkPredictor(module, image_size, batch_size=1)
        difference = greatest_difference(model, predictor, [size] if size else _CHECKED_SIZES)
    except SodlabError:
        raise
    except Exception as error:  # the tracer, the translator and the runtime share no error class
        reason = first_line(error.__cause__ or error)
        raise SodlabError(f"{name} cannot be exported ({reason}). {remedy}") from error
    if not difference <= 1:
        raise SodlabError(
            f"The ONNX model of {name} differs from `sodlab predict` by {difference:g} grey "
            f"levels, so it is not written. {remedy}"
        )
    log(f"Greatest difference from `sodlab predict`, in grey levels: {difference:g}.")
    return model
