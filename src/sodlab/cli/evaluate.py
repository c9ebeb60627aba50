"""`sodlab evaluate`."""

import os
from typing import Annotated

import typer

from sodlab.errors import SodlabError


def evaluate(
    arguments: Annotated[list[str], typer.Argument(metavar="MODEL... [OVERRIDE]...")],
    save_maps: Annotated[
        bool, typer.Option("--save-maps", help="Keep the maps, in maps/<test set> by the results.")
    ] = False,
) -> None:
    """Score finished runs, checkpoints or baselines on test sets.

    A MODEL is a run folder, a folder of runs, a checkpoint or a baseline's name. Overrides may set
    test_sets, data_root, protocol, checkpoint, stale, batch_size and trainer.accelerator, and
    output_root for the results of checkpoint files and baselines.

    \b
    Examples:
      sodlab evaluate outputs/duts_cpu 'test_sets=[dut_omron,hku_is]'
      sodlab evaluate outputs/duts_cpu checkpoint=last
      sodlab evaluate hc mr 'test_sets=[ecssd]'
    """
    # Not Path.exists, which raises on an override that is longer than a file name can be.
    overrides = [word for word in arguments if "=" in word and not os.path.lexists(word)]
    models = [word for word in arguments if word not in overrides]
    if not models:
        raise SodlabError("Name at least one run folder, checkpoint or baseline.")

    from sodlab.engine import evaluate

    evaluate.evaluate(models, overrides, save_maps=save_maps)
