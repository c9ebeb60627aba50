"""`sodlab data`."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(help="Check, download, prepare and plot data sets.", no_args_is_help=True)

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
    """
    from sodlab.config.assembly import data_sets
    from sodlab.config.compose import compose_settings
    from sodlab.data.checks.report import check_sets

    check_sets(data_sets(compose_settings(overrides or [])))


@app.command()
def fetch(overrides: _Overrides = None) -> None:
    """Download the missing sets among those that `sodlab train` would use with these overrides.

    For a set without a public archive, it says where to get it and where to put it. Nothing that
    is already there is changed.

    \b
    Examples:
      sodlab data fetch 'test_sets=[duts_te,ecssd]' data_root=/data
      sodlab data fetch 'test_sets=[ecssd]' dataset=synthetic
    """
    from sodlab.config.assembly import data_sets
    from sodlab.config.compose import compose_settings
    from sodlab.data.fetch import fetch_sets

    settings = compose_settings(overrides or [])
    fetch_sets(data_sets(settings), settings.data_root)


@app.command()
def prepare(
    overrides: _Overrides = None,
    out: Annotated[
        Path | None,
        typer.Option(help="Write the composites to OUT/images and OUT/masks.", file_okay=False),
    ] = None,
) -> None:
    """Build the caches and fetch the weights that `sodlab train -m` would need.

    Jobs do this themselves, so it is for compute nodes that are offline or too dear to wait.

    \b
    Examples:
      sodlab data prepare experiment=ida_ablation
      sodlab data prepare augment=anda,ida inpainter=lama
      sodlab data prepare augment=ida val_fraction=0 checkpoint=last --out DUTS-TR-IDA
    """
    from sodlab.config.compose import compose_sweep

    jobs = compose_sweep(overrides or [])  # before torch is loaded, so that a refusal is quick
    from sodlab.engine.prepare import prepare_jobs

    prepare_jobs(jobs, out)


@app.command()
def stats(
    overrides: _Overrides = None,
    out: Annotated[
        Path | None,
        typer.Option(help="A .png, .pdf or .svg file; by default in output_root.", dir_okay=False),
    ] = None,
    epoch: Annotated[
        int, typer.Option(help="The policy's epoch, from 0.", min=0, max=1_000_000)
    ] = 0,
) -> None:
    """Plot where objects lie and how large they are, before and after the policy.

    Each test set gets a row too.

    \b
    Examples:
      sodlab data stats augment=ida 'test_sets=[ecssd]'
      sodlab data stats dataset=folder dataset.images=photos dataset.masks=masks augment=none
    """
    from sodlab.config.compose import compose_settings
    from sodlab.preview.box_stats import plot_biases

    plot_biases(compose_settings(overrides or []), out, epoch)
