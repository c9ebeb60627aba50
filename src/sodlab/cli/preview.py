"""`sodlab preview`."""

from pathlib import Path
from typing import Annotated

import typer


def preview(
    overrides: Annotated[list[str] | None, typer.Argument(metavar="[OVERRIDE]...")] = None,
    out: Annotated[
        Path | None,
        typer.Option(help="A .png, .pdf or .svg file; by default in output_root.", dir_okay=False),
    ] = None,
    epoch: Annotated[int, typer.Option(help="Which epoch, from 0.", min=0, max=1_000_000)] = 0,
    count: Annotated[int, typer.Option(help="How many samples.", min=1, max=64)] = 12,
) -> None:
    """Draw an epoch's first samples and masks, as the network gets them.

    A composite is shown with its inpainted background and the place of its object.

    \b
    Examples:
      sodlab preview augment=ida_gridmask_hflip
      sodlab preview augment=ida_gridmask_hflip_ramp --epoch 19 --out last.png
    """
    from sodlab.config.compose import compose_settings
    from sodlab.preview.samples import draw_preview

    draw_preview(compose_settings(overrides or []), out, epoch, count)
