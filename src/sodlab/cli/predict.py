"""`sodlab predict`."""

from pathlib import Path
from typing import Annotated, Literal

import typer


def predict(
    model: Annotated[Path, typer.Argument(help="A run folder or a checkpoint.")],
    inputs: Annotated[list[Path], typer.Argument(help="Images, and folders of images.")],
    out: Annotated[Path, typer.Option(help="The folder for the maps.", file_okay=False)],
    batch_size: Annotated[
        int | None, typer.Option(help="Images per batch; by default as in training.", min=1)
    ] = None,
    accelerator: Annotated[
        Literal["auto", "cpu", "gpu"], typer.Option(help="Where the network runs.")
    ] = "auto",
) -> None:
    """Write OUT/<stem>.png, an 8-bit saliency map at each image's size.

    Subfolders are kept. A file that cannot be read is reported, and the rest are written.
    """
    from sodlab.jobs import predict

    predict.predict(model, inputs, out, batch_size=batch_size, accelerator=accelerator)
