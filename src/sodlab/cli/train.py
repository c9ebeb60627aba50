"""`sodlab train`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from sodlab.console import tell
from sodlab.errors import SodlabError

if TYPE_CHECKING:
    from omegaconf import DictConfig


class _JobFailedError(Exception):
    """A job has failed, and has said why. Hydra runs the rest of a sweep before it raises this."""


def train(
    overrides: Annotated[list[str] | None, typer.Argument(metavar="[OVERRIDE]...")] = None,
    multirun: Annotated[
        bool, typer.Option("--multirun", "-m", help="Sweep over comma-separated values.")
    ] = False,
) -> None:
    """Fit a model, test it on every test set, and print its scores and run folder.

    The same command resumes an unfinished run, and does not train a finished one again.
    Hydra's flags work too: `--cfg job` prints every setting that can be overridden.

    \b
    Examples:
      sodlab train experiment=quickstart
      sodlab train dataset=folder dataset.images=photos dataset.masks=masks
      sodlab train -m experiment=duts_cpu augment=none,hflip seed=0,1,2
    """  # noqa: D301 (Typer keeps the line breaks of a paragraph that starts with \b)
    from sodlab.config.compose import launch

    sys.argv = ["sodlab", *(["--multirun"] if multirun else []), *(overrides or [])]
    try:
        launch(_run_job)
    except _JobFailedError:
        if multirun:
            tell("Error: not every job of the sweep finished. Their messages are above.")
        sys.exit(1)


def _run_job(config: "DictConfig") -> None:
    from sodlab.config.compose import settings_of
    from sodlab.jobs.process import train_in_worker

    try:
        has_succeeded = train_in_worker(settings_of(config))
    except SodlabError as error:
        tell(f"Error: {error}")
        has_succeeded = False
    if not has_succeeded:
        raise _JobFailedError
