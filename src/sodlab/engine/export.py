"""Exporting a trained model to ONNX. The file is written only once it is seen to agree."""

from importlib.util import find_spec
from pathlib import Path

from sodlab.atomic import open_atomically
from sodlab.config.settings import Stale
from sodlab.console import log, show
from sodlab.data.io.pictures import MAX_PIXELS
from sodlab.data.resizing import Size
from sodlab.engine.loading import baseline_or_path
from sodlab.errors import SodlabError, first_line
from sodlab.seals import refuse_to_replace, sealed

# None is the size that is traced. The second is below the least that a network is given.
_CHECKED_SIZES = ((97, 131), (20, 75), (320, 224))


def export(model: str, out: Path, size: Size | None, stale: Stale) -> None:
    """Write the ONNX file of a run or checkpoint, for images of any size or only of `size`."""
    found = baseline_or_path(model)
    if isinstance(found, str):
        raise SodlabError(f"The baseline {found} has no network. Export a run or a checkpoint.")
    if out.suffix.lower() != ".onnx":
        raise SodlabError(f"--out is {out}, but it must end in .onnx.")
    if size and not (min(size) > 0 and size[0] * size[1] <= MAX_PIXELS):
        raise SodlabError(f"--size is {size[0]} {size[1]}, but needs 1 to {MAX_PIXELS:,} pixels.")
    if not all(map(find_spec, ("onnx", "onnxruntime", "onnxscript"))):
        raise SodlabError("Export needs further packages. Run: pip install onnxruntime onnxscript")

    refuse_to_replace(out, "export")
    with open_atomically(out) as file:  # first, so that a bad place is reported at once
        file.write(sealed(_checked_model(found, size, stale), out.suffix, "export"))
    sides = "{}, {}".format(*(size or ("H", "W")))
    show(f"Input: images, (N, {sides}, 3) uint8 RGB.")
    show(f"Output: saliency, (N, {sides}) float32 in [0, 1].")
    show(f"File: {out}")


def _checked_model(path: Path, size: Size | None, stale: Stale) -> bytes:
    from sodlab.engine.trained import load_trained
    from sodlab.inference.export.check import greatest_difference
    from sodlab.inference.export.graph import onnx_model
    from sodlab.inference.network import NetworkPredictor

    module, settings = load_trained(path, stale)
    name = f"{type(module.network).__name__} on {settings.backbone.get('name')}"
    remedy = (
        "Change the network's forward, so that torch.export can follow it."
        if size or settings.image_size
        else "If it needs a fixed size, give one with --size HEIGHT WIDTH."
    )
    log(f"Exporting {name}.")
    try:
        model = onnx_model(module, settings.image_size, size).SerializeToString()
        predictor = NetworkPredictor(module, settings.image_size, batch_size=1)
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
