"""`sodlab status`."""

from pathlib import Path
from typing import Annotated

import typer

WhereOption = Annotated[
    list[str] | None,
    typer.Option(
        "--where",
        metavar="KEY=VALUE",
        help="Only the runs with this value, as in augment=hflip, seed=0,1 or path!=RUN. "
        "May be repeated.",
    ),
]


def status(
    path: Annotated[Path, typer.Argument(help="A study, a run, or any folder above.")] = Path(
        "outputs"
    ),
    where: WhereOption = None,
    score: Annotated[
        str | None,
        typer.Option(help="The score to show for each test set. Default: s_measure, or nss."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")] = False,
) -> None:
    """List the runs and queued jobs below PATH, and where each stands."""
    from sodlab.studies.status import print_status
    from sodlab.studies.where import Where

    print_status(path, Where(where or ()), score, as_json=as_json)
