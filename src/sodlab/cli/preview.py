"""`sodlab preview`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from sodlab.cli.number_lists import whole_numbers
from sodlab.errors import SodlabError


def preview(
    overrides: Annotated[list[str] | None, typer.Argument(metavar="[OVERRIDE]...")] = None,
    out: Annotated[
        Path | None,
        typer.Option(help="A .png, .pdf or .svg file; by default in output_root.", dir_okay=False),
    ] = None,
    epoch: Annotated[str, typer.Option(metavar="N,...", help="Which epochs, from 0.")] = "0",
    count: Annotated[
        int | None, typer.Option(help="How many samples: 12, or 4 side by side.", min=1, max=64)
    ] = None,
    masks: Annotated[
        Literal["outline", "below", "none"] | None,
        typer.Option(help="How masks are shown side by side; by default as an outline."),
    ] = None,
    title: Annotated[
        list[str] | None, typer.Option(help="Your own title, once for each column.")
    ] = None,
) -> None:
    """Draw training samples and masks, as the network gets them.

    One policy in one epoch gives a sheet, on which a composite has its inpainted background and
    the place of its object. Several values of a key, or several epochs, are drawn side by side on
    the same photographs, at a paper's width.

    \b
    Examples:
      sodlab preview augment=ida_gridmask_hflip
      sodlab preview augment=none,gridmask,ida --out method.pdf
      sodlab preview augment=ida_gridmask_hflip_ramp --epoch 0,10,19
    """
    epochs = whole_numbers(epoch, "--epoch", range(1_000_001))

    from sodlab.preview.columns import columns_of

    columns = columns_of(overrides or [], epochs)
    if len(columns) > 1:
        from sodlab.preview.side_by_side import draw_side_by_side

        draw_side_by_side(columns, out, count or 4, masks or "outline", title or [])
    elif masks or title:
        raise SodlabError("--masks and --title need several columns, as in augment=none,hflip.")
    else:
        from sodlab.preview.samples import draw_preview

        draw_preview(columns[0].settings, out, epochs[0], count or 12)
