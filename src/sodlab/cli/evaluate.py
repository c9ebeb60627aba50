"""`sodlab evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from sodlab.errors import SodlabError


def evaluate(
    arguments: Annotated[list[str], typer.Argument(metavar="RUN... [OVERRIDE]...")],
    save_maps: Annotated[
        bool, typer.Option("--save-maps", help="Keep the maps, in RUN/maps/<test set>.")
    ] = False,
) -> None:
    """Score finished runs on further test sets.

    Overrides may set test_sets, data_root, protocol, workers and trainer.accelerator.

    \b
    Example:
      sodlab evaluate outputs/duts_cpu/*/seed* 'test_sets=[dut_omron,hku_is]'
    """  # noqa: D301 (Typer keeps the line breaks of a paragraph that starts with \b)
    overrides = [word for word in arguments if "=" in word and not Path(word).exists()]
    runs = [Path(word) for word in arguments if word not in overrides]
    if not runs:
        raise SodlabError("Name at least one run folder.")

    from sodlab.jobs import evaluate

    evaluate.evaluate(runs, overrides, save_maps=save_maps)
