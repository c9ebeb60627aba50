"""`sodlab export`."""

from pathlib import Path
from typing import Annotated, Literal

import typer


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
    written only if it agrees with predict within one grey level.
    """
    from sodlab.engine import export

    export.export(run, out, size, stale)
