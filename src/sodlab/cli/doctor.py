"""`sodlab doctor`."""

from typing import Annotated

import typer


def doctor(
    overrides: Annotated[list[str] | None, typer.Argument(metavar="[OVERRIDE]...")] = None,
    online: Annotated[
        bool, typer.Option("--online", help="Also ask W&B's server whether it accepts the login.")
    ] = False,
) -> None:
    """Check that this machine can train, and name the remedy for each failure.

    It checks the driver, a step of each network against the CPU, cores, shared memory, free space,
    locks, the data and W&B's mode, as `sodlab train` would meet them with these overrides. The exit
    status is non-zero if a check fails. Without --online it contacts no server.

    \b
    Examples:
      sodlab doctor
      sodlab doctor output_root=/scratch/runs data_root=/data 'test_sets=[duts_te,ecssd]'
    """
    from sodlab.config.compose import compose_settings

    settings = compose_settings(overrides or [])  # before torch is loaded, so a refusal is quick
    from sodlab.doctor.command import check_machine

    check_machine(settings, overrides or [], online=online)
