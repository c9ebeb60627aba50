"""`sodlab evaluate`."""

import os
from itertools import product
from typing import Annotated

import typer

from sodlab.cli.number_lists import whole_numbers
from sodlab.cli.status import WhereOption
from sodlab.errors import SodlabError


def evaluate(
    arguments: Annotated[list[str], typer.Argument(metavar="MODEL... [OVERRIDE]...")],
    save_maps: Annotated[
        bool, typer.Option("--save-maps", help="Keep the maps, in maps/<test set> by the results.")
    ] = False,
    where: WhereOption = None,
    corrupt: Annotated[
        str | None,
        typer.Option(
            metavar="KIND,...",
            help="Also score corrupted images: blur, defocus, motion, noise, shot, impulse, jpeg, "
            "pixelate, brightness, contrast, or all.",
        ),
    ] = None,
    severity: Annotated[
        str | None, typer.Option(metavar="N,...", help="From 1 to 5; by default 1,3,5.")
    ] = None,
) -> None:
    """Score finished runs, checkpoints or baselines on test sets.

    A MODEL is a run folder, a folder of runs, a checkpoint, a published model, or a baseline's name
    or folder. Overrides may set test_sets, data_root, protocol, extra_scores, checkpoint,
    postprocess, stale, batch_size and trainer.accelerator, and output_root for the results of all
    but runs and fitted baselines.

    \b
    Examples:
      sodlab evaluate outputs/duts_cpu 'test_sets=[dut_omron,hku_is]'
      sodlab evaluate outputs/duts_cpu checkpoint=last --where augment=hflip
      sodlab evaluate outputs/duts_cpu 'postprocess=[flip,crf]' postprocess.crf.iterations=5
      sodlab evaluate outputs/duts_cpu 'extra_scores=[hce,msiou,si_mae]'
      sodlab evaluate hc mr 'test_sets=[ecssd]'
      sodlab evaluate outputs/duts_cpu --corrupt blur,noise,jpeg --severity 1,3,5
    """
    # Not Path.exists, which raises on an override that is longer than a file name can be.
    overrides = [word for word in arguments if "=" in word and not os.path.lexists(word)]
    models = [word for word in arguments if word not in overrides]
    if not models:
        raise SodlabError("Name at least one run folder, checkpoint or baseline.")
    corruptions = _corruptions(corrupt, severity)

    from sodlab.engine import evaluate

    evaluate.evaluate(
        models, overrides, save_maps=save_maps, corruptions=corruptions, where=where or []
    )


def _corruptions(kinds: str | None, severities: str | None) -> list[tuple[str, int]]:
    if kinds is None:
        if severities is not None:
            raise SodlabError("--severity needs a corruption, as in --corrupt blur,noise,jpeg.")
        return []
    from sodlab.data.corruptions import SEVERITIES, kinds_named

    levels = whole_numbers("1,3,5" if severities is None else severities, "--severity", SEVERITIES)
    return list(product(kinds_named(kinds), sorted(levels)))
