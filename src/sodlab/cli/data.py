"""`sodlab data`."""

from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from sodlab.data.sets import SaliencySet

app = typer.Typer(help="Check and download data sets.", no_args_is_help=True)

_Overrides = Annotated[list[str] | None, typer.Argument(metavar="[OVERRIDE]...")]


@app.command()
def check(overrides: _Overrides = None) -> None:
    """List every fault of the sets that `sodlab train` would use with these overrides.

    It also finds photographs that occur twice, within a set or between sets. The exit status is
    non-zero if a fault would stop a run.

    \b
    Examples:
      sodlab data check 'test_sets=[duts_te,ecssd]'
      sodlab data check dataset=folder dataset.images=photos dataset.masks=masks
    """  # noqa: D301 (Typer keeps the line breaks of a paragraph that starts with \b)
    from sodlab.jobs.data_check import check_sets

    check_sets(_sets(overrides))


@app.command()
def fetch(overrides: _Overrides = None) -> None:
    """Download the missing sets among those that `sodlab train` would use with these overrides.

    For a set without a public archive, it says where to get it and where to put it. Nothing that
    is already there is changed.

    \b
    Examples:
      sodlab data fetch 'test_sets=[duts_te,ecssd]' data_root=/data
      sodlab data fetch 'test_sets=[ecssd]' dataset=synthetic
    """  # noqa: D301
    from sodlab.jobs.data_fetch import fetch_sets

    fetch_sets(_sets(overrides))


def _sets(overrides: list[str] | None) -> dict[str, "SaliencySet"]:
    from sodlab.config.assembly import data_sets
    from sodlab.config.compose import compose_settings

    return data_sets(compose_settings(overrides or []))
