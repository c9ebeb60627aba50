"""`sodlab import-weights`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

Recipe = Literal["basnet", "poolnet_res2net50", "poolnet_resnet50", "poolnet_vgg16"]


def import_weights(
    recipe: Annotated[
        Recipe, typer.Argument(metavar="RECIPE", help="The experiment that the file belongs to.")
    ],
    file: Annotated[Path, typer.Argument(help="The authors' .pth file.")],
    out: Annotated[Path, typer.Option(help="The new run folder.", file_okay=False)],
) -> None:
    """Turn the authors' checkpoint into a run folder, with the preprocessing that it needs.

    RECIPE is basnet, poolnet_res2net50, poolnet_resnet50 or poolnet_vgg16. The folder works with
    predict, evaluate and init_from. Only tensors are read from the file, never code.

    \b
    Example:
      sodlab import-weights basnet basnet.pth --out outputs/authors/basnet
    """
    from sodlab.engine import import_weights

    import_weights.import_weights(recipe, file, out)
