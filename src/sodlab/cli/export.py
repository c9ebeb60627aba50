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
    run: Annotated[str, typer.Argument(metavar="RUN", help="A run folder or a checkpoint.")],
    out: Annotated[Path, typer.Option(metavar="FILE.onnx", help="Where to write.", dir_okay=False)],
    size: Annotated[
        tuple[int, int] | None,
        typer.Option(metavar="HEIGHT WIDTH", help="Take only images of this size."),
    ] = None,
    stale: Annotated[
        Literal["retrain", "keep"],
        typer.Option(help="keep takes a network although you have changed its code."),
    ] = "retrain",
) -> None:
    """Export a network to ONNX, with its resizing and normalisation inside.

    The file takes a batch of 8-bit RGB images of any size, and gives saliency at that size. It is
    written only if, on equal pixels, its network agrees with predict within one grey level.
    """
    from sodlab.engine.loading import baseline_or_path

    if isinstance(path := baseline_or_path(run), str):
        raise SodlabError(f"The baseline {path} has no network. Export a run or a checkpoint.")
    _check_options(out, size)
    with open_atomically(out) as file:
        # Only now, so that a mistake or a bad place is reported without the wait for torch.
        from sodlab.engine.trained import load_trained
        from sodlab.inference.export import export_onnx

        module, settings = load_trained(path, stale)
        name = f"{type(module.network).__name__} on {settings.backbone.get('name')}"
        content = export_onnx(module, settings.image_size, size, name)
        file.write(add_seal(content, ".onnx", "export"))
    sides = "{}, {}".format(*(size or ("H", "W")))
    show(f"Input: images, (N, {sides}, 3) uint8 RGB.")
    show(f"Output: saliency, (N, {sides}) float32 in [0, 1].")
    show(f"File: {out}")


def _check_options(out: Path, size: tuple[int, int] | None) -> None:
    from sodlab.data.io.pictures import MAX_PIXELS

    if out.suffix.lower() != ".onnx":
        raise SodlabError(f"--out is {out}, but it must end in .onnx.")
    if size and not (min(size) > 0 and size[0] * size[1] <= MAX_PIXELS):
        raise SodlabError(f"--size is {size[0]} {size[1]}, but needs 1 to {MAX_PIXELS:,} pixels.")
    if not all(map(find_spec, ("onnx", "onnxruntime", "onnxscript"))):
        raise SodlabError("Export needs further packages. Run: pip install onnxruntime onnxscript")
    refuse_to_replace(out, "export")
