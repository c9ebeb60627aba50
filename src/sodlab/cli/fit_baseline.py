"""`sodlab fit-baseline`."""

from pathlib import Path
from typing import Annotated

import typer


def fit_baseline(
    name: Annotated[str, typer.Argument(metavar="NAME", help="drfi or mdf.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The new folder.", file_okay=False)],
    overrides: Annotated[list[str] | None, typer.Argument(metavar="[OVERRIDE]...")] = None,
) -> None:
    """Fit a baseline that learns: DRFI's forest, or MDF's perceptron.

    The folder works with evaluate, predict and compare. Overrides may set dataset, data_root,
    train_fraction, val_fraction, val_set, seed, test_sets, overlap, protocol and extra_scores as in
    train, and the method's own settings below baseline. Test sets are scored at the end.

    \b
    Examples:
      sodlab fit-baseline drfi train_fraction=0.05 --out outputs/baselines/drfi
      sodlab fit-baseline mdf 'test_sets=[ecssd]' baseline.window=96 --out outputs/baselines/mdf
    """
    from sodlab.engine import fit_baseline

    fit_baseline.fit_baseline(name, overrides or (), out)
