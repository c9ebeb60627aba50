"""The entry point, which gathers the subcommands."""

import typer

from sodlab.cli import data, evaluate, import_weights, predict, score, status, train
from sodlab.errors import exit_on_mistakes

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
app.command()(score.score)
app.command()(status.status)
app.command()(import_weights.import_weights)
app.add_typer(data.app, name="data")


def main() -> None:
    """Run the command in `sys.argv`."""
    with exit_on_mistakes():
        app(prog_name="sodlab")
