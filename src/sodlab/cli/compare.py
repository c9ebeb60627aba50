"""`sodlab compare`."""

from pathlib import Path
from typing import Annotated, Literal

import typer


def compare(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="PATH...", help="Studies, runs, baselines, or files of `sodlab score --json`."
        ),
    ],
    baseline: Annotated[
        str | None,
        typer.Option(metavar="LABEL", help="What to compare with. Default: the one 'none'."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where to write. Default: comparison/ in the first PATH."),
    ] = None,
    primary: Annotated[
        str, typer.Option(metavar="SCORE", help="The score that gives the verdict.")
    ] = "s_measure",
    scores: Annotated[
        str, typer.Option(metavar="NAMES", help="The tables' scores, such as mae,max_e, or 'all'.")
    ] = "",
    sets: Annotated[
        str, typer.Option(metavar="NAMES", help="Use only these test sets, such as ecssd,sod.")
    ] = "",
    rank_over: Annotated[
        Literal["pixels", "images"],
        typer.Option(help="Whether the ranking pools pixel counts or averages over images."),
    ] = "pixels",
    row: Annotated[
        list[str] | None,
        typer.Option(metavar="[SET/]NAME", help="Show this image in the grid. Repeat for more."),
    ] = None,
    extremes: Annotated[
        int,
        typer.Option(
            metavar="N", min=0, help="Without --row, show the N largest gains and losses. 0: none."
        ),
    ] = 3,
    focus: Annotated[
        str | None,
        typer.Option(metavar="LABEL", help="Whose gains and losses. Default: the best variant's."),
    ] = None,
    data_root: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where the grid finds the test sets, if they have moved."),
    ] = None,
    wandb: Annotated[
        str | None,
        typer.Option(metavar="PROJECT", help="Also log the tables and figures as a W&B run."),
    ] = None,
) -> None:
    """Tell whether a gain is real, and make a paper's tables and figures."""
    from sodlab.compare.command import GridRequest, compare
    from sodlab.metrics.names import SCORES

    compare(
        paths,
        baseline=baseline,
        primary=primary,
        scores=SCORES if scores == "all" else scores.replace(",", " ").split(),
        sets=[name.strip() for name in sets.split(",") if name.strip()],
        pooling=rank_over,
        examples=GridRequest(row or [], extremes, focus, data_root),
        out=out,
        wandb_project=wandb,
    )
