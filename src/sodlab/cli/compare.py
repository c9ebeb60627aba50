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
        typer.Option(
            metavar="NAME", help="What to compare with: a value or a label. Default: 'none'."
        ),
    ] = None,
    by: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY",
            help="Take a baseline within each value of this factor. 'none': one for all.",
        ),
    ] = None,
    where: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="Use only these runs. Repeat for more conditions."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where to write. Default: comparison/ in the first PATH."),
    ] = None,
    primary: Annotated[
        str | None,
        typer.Option(
            metavar="SCORE", help="The score that gives the verdict. Default: s_measure, or nss."
        ),
    ] = None,
    scores: Annotated[
        str,
        typer.Option(
            metavar="NAMES",
            help="The tables' scores, such as mae,hce. 'all' is every default one.",
        ),
    ] = "",
    sets: Annotated[
        str, typer.Option(metavar="NAMES", help="Use only these test sets, such as ecssd,sod.")
    ] = "",
    quoted: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FILE.csv",
            help="Add scores from papers, or the bundled ones: 'published', 'published:BASNet'.",
        ),
    ] = None,
    name: Annotated[
        list[str] | None,
        typer.Option(metavar="LABEL=NAME", help="Show a name. Repeat it in the order of the rows."),
    ] = None,
    names: Annotated[
        Path | None,
        typer.Option(metavar="FILE.csv", help="The same, from the columns 'label' and 'name'."),
    ] = None,
    digits: Annotated[
        int, typer.Option(metavar="N", min=1, max=6, help="The decimals of a paper's tables.")
    ] = 3,
    deviations: Annotated[
        bool, typer.Option("--deviations", help="Give their means a ± over seeds.")
    ] = False,
    no_significance: Annotated[
        bool,
        typer.Option("--no-significance", help="Leave their significant differences unmarked."),
    ] = False,
    columns: Annotated[
        str,
        typer.Option(
            metavar="NAMES",
            help="Give them further columns: parameters,time,macs,latency,memory.",
        ),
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
            metavar="N", min=0, help="Without --row, show the N largest gains and drops. 0: none."
        ),
    ] = 3,
    focus: Annotated[
        str | None,
        typer.Option(metavar="LABEL", help="Whose gains and drops, or 'all'. Default: the best's."),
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
    from sodlab.compare.command import compare
    from sodlab.compare.figures.examples import GridRequest
    from sodlab.compare.request import Request

    def words(*lists: str) -> list[str]:
        return " ".join(lists).replace(",", " ").split()

    request = Request(
        baseline=baseline,
        by=words(*by or []),
        where=where or [],
        primary=primary,
        scores=words(scores),
        sets=[part.strip() for part in sets.split(",") if part.strip()],
        pooling=rank_over,
        quoted=quoted or [],
        names=name or [],
        names_file=names,
        digits=digits,
        deviations=deviations,
        significance=not no_significance,
        columns=words(columns),
        examples=GridRequest(row or [], extremes, focus, data_root),
        out=out,
        wandb_project=wandb,
    )
    compare(paths, request)
