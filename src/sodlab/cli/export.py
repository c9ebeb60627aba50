"""`sodlab export`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Literal

import typer

from sodlab.atomic import open_atomically
from sodlab.console import show
from sodlab.errors import SodlabError
from sodlab.seals import add_seal, refuse_to_replace


def export(
    run: Annotated[
        str,
        typer.Argument(metavar="RUN", help="A run folder; for ONNX, any model with a network."),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR|FILE.onnx", help="Where to write.")],
    size: Annotated[
        tuple[int, int] | None,
        typer.Option(metavar="HEIGHT WIDTH", help="For ONNX: take only images of this size."),
    ] = None,
    stale: Annotated[
        Literal["retrain", "keep"],
        typer.Option(help="keep takes a network although you have changed its code."),
    ] = "retrain",
    postprocess: Annotated[str | None, typer.Option(hidden=True)] = None,
) -> None:
    """Export a run as a folder to publish, or its network to ONNX.

    The folder holds the tested weights as safetensors, a config without your paths, and a model
    card. `predict`, `evaluate` and `profile` take it as a model.

    An ONNX file takes a batch of 8-bit RGB images of any size, and gives saliency at that size. It
    is written only if, on equal pixels, its network agrees with predict within one grey level.

    \b
    Examples:
      sodlab export RUN --out my-model
      sodlab export RUN --out model.onnx
    """
    if postprocess is not None:
        raise SodlabError(
            "An export holds the network alone, without post-processing. Leave out --postprocess, "
            "and give it to `sodlab predict` with the run or its published folder."
        )
    from sodlab.engine.loading import baseline_or_path
    from sodlab.runs.fitted import FittedFolder

    if isinstance(path := baseline_or_path(run), str):
        raise SodlabError(f"The baseline {path} has no network. Export a run or a checkpoint.")
    if FittedFolder.at(path):
        raise SodlabError(
            f"{path} is a fitted baseline, which is not exported. To share it, copy its folder."
        )
    if out.suffix.lower() == ".onnx":
        _export_onnx(path, out, size, stale)
        return
    # `model.pt` is meant as a file, whereas `model-v1.0` is a folder.
    if out.suffix[1:].isalpha() and not out.is_dir():
        raise SodlabError(f"--out is {out}, but it must end in .onnx, or name a folder.")
    if size:
        raise SodlabError("--size is for ONNX. Leave it out, or end --out in .onnx.")
    from sodlab.engine.publish import publish

    publish(path, out, stale)


def _export_onnx(
    path: Path, out: Path, size: tuple[int, int] | None, stale: Literal["retrain", "keep"]
) -> None:
    _check_options(out, size)
    with open_atomically(out) as file:
        # Only now, so that a mistake or a bad place is reported without the wait for torch.
        from sodlab.engine.trained import load_trained
        from sodlab.inference.export import export_onnx

        module, settings = load_trained(path, stale)
        backbone = settings.backbone.get("name")
        name = type(module.network).__name__ + f" on {backbone}" * (backbone != "none")
        content = export_onnx(module, settings.image_size, size, name)
        file.write(add_seal(content, ".onnx", "export"))
    sides = "{}, {}".format(*(size or ("H", "W")))
    show(f"Input: images, (N, {sides}, 3) uint8 RGB.")
    show(f"Output: saliency, (N, {sides}) float32 in [0, 1].")
    show(f"File: {out}")


def _check_options(out: Path, size: tuple[int, int] | None) -> None:
    from sodlab.data.io.pictures import MAX_PIXELS

    if size and not (min(size) > 0 and size[0] * size[1] <= MAX_PIXELS):
        raise SodlabError(f"--size is {size[0]} {size[1]}, but needs 1 to {MAX_PIXELS:,} pixels.")
    if not all(map(find_spec, ("onnx", "onnxruntime", "onnxscript"))):
        raise SodlabError("Export needs further packages. Run: pip install onnxruntime onnxscript")
    refuse_to_replace(out, "export")
