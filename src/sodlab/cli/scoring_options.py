"""The arguments and options of the commands that read folders of maps and masks."""

from pathlib import Path
from typing import Annotated, Literal

import typer

Maps = Annotated[
    Path, typer.Argument(metavar="MAPS", help="A folder of maps, or of <method>/<set> folders.")
]
Masks = Annotated[
    Path, typer.Argument(metavar="MASKS", help="A folder of masks, or of <set> folders.")
]
Protocol = Annotated[
    str, typer.Option(metavar="NAME", help="Whose rules apply: pysodmetrics, ida or basnet.")
]
Suffix = Annotated[
    str | None,
    typer.Option(metavar="TEXT", help="What maps' names add to their masks', if unclear."),
]
MaskPattern = Annotated[
    str,
    typer.Option(
        metavar="PATTERN",
        help="Which files are masks, such as '*.png' where photographs lie among them.",
        show_default=False,
    ),
]
MergeMasks = Annotated[
    bool, typer.Option("--merge-masks", help="Score a map on the union of all its masks.")
]
MaskEncoding = Annotated[
    Literal["auto", "graded", "ids", "alpha"],
    typer.Option(help="How to read masks whose values are ambiguous."),
]
MaskForeground = Annotated[
    str | None,
    typer.Option(
        metavar="LIST",
        help="The objects' values or colours, such as [1,3-5] or [red]; or dark or light.",
    ),
]
MaskOnes = Annotated[
    Literal["objects", "empty"] | None,
    typer.Option(help="What masks of 0 and 1 among brighter ones are."),
]
AllowMissing = Annotated[
    bool, typer.Option("--allow-missing", help="Leave out, and count, masks without a map.")
]
