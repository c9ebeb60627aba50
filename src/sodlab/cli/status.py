"""`sodlab status`."""

from pathlib import Path
from typing import Annotated

import typer


def status(
    path: Annotated[Path, typer.Argument(help="A study, a run, or any folder above.")] = Path(
        "outputs"
    ),
) -> None:
    """List the runs below PATH, and where each stands."""
    from sodlab.studies.status import print_status

    print_status(path)
