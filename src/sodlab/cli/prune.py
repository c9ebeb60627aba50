"""`sodlab prune`."""

from pathlib import Path
from typing import Annotated

import typer

from sodlab.cli.status import WhereOption


def prune(
    path: Annotated[Path, typer.Argument(help="A study, a run, or any folder above.")],
    where: WhereOption = None,
    weights: Annotated[
        bool,
        typer.Option("--weights", help="Free the tested weights too, unless a run needs them."),
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Delete, and do not only show.")] = False,
) -> None:
    """Free the optimizer state and the untested checkpoint of the finished runs below PATH.

    Results, curves and hashes stay. Without --yes, it only shows what it would free.
    """
    from sodlab.engine.prune import prune as prune_runs
    from sodlab.studies.where import Where

    prune_runs(path, Where(where or ()), weights=weights, delete=yes)
