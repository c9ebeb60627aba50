"""`sodlab train`."""

from typing import Annotated

import typer


def train(
    overrides: Annotated[list[str] | None, typer.Argument(metavar="[OVERRIDE]...")] = None,
    multirun: Annotated[
        bool, typer.Option("--multirun", "-m", help="Sweep over comma-separated values.")
    ] = False,
    plan: Annotated[
        bool, typer.Option("--plan", help="List the jobs and what they would cost; train nothing.")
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
      sodlab train -m experiment=duts_cpu augment=none,hflip seed=0,1,2 --plan
    """
    from sodlab.launch.sweep import launch_jobs

    arguments = overrides or []
    # Hydra refuses -m beside these, but they are added to a sweep's command to see what it does.
    only_prints = any(arg.partition("=")[0] in ("--cfg", "-c", "--info", "-i") for arg in arguments)
    launch_jobs(
        ["--multirun", *arguments] if multirun and not only_prints else arguments, plan=plan
    )
