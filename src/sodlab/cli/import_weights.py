"""`sodlab import-weights`."""

from pathlib import Path
from typing import Annotated

import typer


def import_weights(
    recipe: Annotated[str, typer.Argument(metavar="RECIPE", help="The network in the file.")],
    file: Annotated[Path, typer.Argument(help="The authors' .pth or .safetensors file.")],
    out: Annotated[Path, typer.Option(help="The new run folder.", file_okay=False)],
    overrides: Annotated[
        list[str] | None,
        typer.Argument(help="Where the file departs from the recipe, such as image_size=1024."),
    ] = None,
) -> None:
    """Turn the authors' checkpoint into a run folder, with the preprocessing that it needs.

    The folder works with predict, evaluate and init_from. Only tensors are read from the file,
    never code.

    \b
    RECIPE is one of:
      basnet
      poolnet_res2net50, poolnet_resnet50, poolnet_vgg16
      poolnet_res2net50_edge, poolnet_resnet50_edge
      u2net, u2netp, isnet, isnet_gt_encoder
      f3net
      inspyrenet_res2net50, inspyrenet_swin_b
      birefnet_swin_t, birefnet_swin_l

    \b
    Example:
      sodlab import-weights basnet basnet.pth --out outputs/authors/basnet
    """
    from sodlab.engine import import_weights

    import_weights.import_weights(recipe, file, out, overrides or ())
