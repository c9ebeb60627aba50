"""`sodlab profile`."""

from typing import Annotated

import typer


def profile(
    arguments: Annotated[list[str], typer.Argument(metavar="[MODEL]... [OVERRIDE]...")],
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the unrounded figures as JSON.")
    ] = False,
    passes: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=1, help="Time N passes. Default: 3 to 100, for about three seconds."
        ),
    ] = None,
) -> None:
    """Count a network's parameters and MACs, and measure its latency and peak memory.

    A MODEL is a model's or an experiment's name, a run, a folder of runs, a checkpoint or a
    published model. Overrides alone name a config, for which no weights are downloaded. A pass has
    one image in float32, unless batch_size or trainer.precision is typed. A finished run keeps its
    profile for `sodlab compare --columns macs,latency,memory`.

    \b
    Examples:
      sodlab profile unet basnet image_size=320
      sodlab profile model=unet backbone=resnet18,resnet50 --json
      sodlab profile outputs/duts_cpu batch_size=8 trainer.precision=bf16 trainer.accelerator=cpu
    """
    from sodlab.profiling.subjects import find_subjects

    subjects = find_subjects(arguments)  # before torch is loaded, so a refusal is quick
    from sodlab.profiling import command

    command.profile(subjects, passes=passes, as_json=as_json)
