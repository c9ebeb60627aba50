"""The entry point, which gathers the subcommands."""

import os
import warnings
from importlib.metadata import version
from typing import Annotated

import typer

from sodlab.cli import (
    agreement,
    compare,
    data,
    doctor,
    evaluate,
    export,
    fit_baseline,
    import_weights,
    meta_measures,
    predict,
    preview,
    profile,
    prune,
    score,
    status,
    train,
)
from sodlab.config.trust import trust_scope
from sodlab.console import exit_on_mistakes, show

app = typer.Typer(
    help="Train, score and compare salient object detection models.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
# Flags that train does not know are Hydra's.
app.command(context_settings={"ignore_unknown_options": True})(train.train)
app.command()(evaluate.evaluate)
app.command()(predict.predict)
app.command()(preview.preview)
app.command()(score.score)
app.command()(meta_measures.meta_measures)
app.command()(agreement.agreement)
app.command()(status.status)
app.command()(compare.compare)
app.command()(prune.prune)
app.command()(fit_baseline.fit_baseline)
app.command()(import_weights.import_weights)
app.command()(export.export)
app.command()(profile.profile)
app.command()(doctor.doctor)
app.add_typer(data.app, name="data")


def _show_version(is_asked: bool) -> None:
    if is_asked:
        show(f"sodlab {version('sodlab')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version."),
    ] = False,
) -> None:
    pass


def main() -> None:
    """Run the command in `sys.argv`."""
    # Pillow's alarm would precede sodlab's own refusal of the same file.
    warnings.filterwarnings("ignore", "Image size .* could be decompression bomb")
    # Commands draw only into files. A notebook passes on a backend that may not be installed here.
    os.environ["MPLBACKEND"] = "agg"
    with exit_on_mistakes(), trust_scope():
        app(prog_name="sodlab")
