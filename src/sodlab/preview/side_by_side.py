"""Showing what several policies, or several epochs of one, do to the same photographs."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib import style

from sodlab.augment.samples import AugmentedSamples
from sodlab.config.identity import as_file_name
from sodlab.console import log, show
from sodlab.data.batches import aligned_pair
from sodlab.engine.data import RunData, data_key, planned_datamodule
from sodlab.errors import SodlabError
from sodlab.preview.columns import Column
from sodlab.preview.figure_files import check_figure_file, ignoring_missing_glyphs, save_figure
from sodlab.preview.method_figure import PAPER_STYLE, Masks, method_figure
from sodlab.preview.samples import check_epoch
from sodlab.preview.servings import ServedEpoch, shared_photographs


def draw_side_by_side(
    columns: Sequence[Column], out: Path | None, count: int, masks: Masks, titles: Sequence[str]
) -> None:
    """Save a figure of `count` photographs, each as every column's run gets it in its epoch.

    `titles`, if there are any, replace the columns' own.
    """
    if titles and len(titles) != len(columns):
        raise SodlabError(
            f"There are {len(columns)} columns beside the source, but {len(titles)} of --title. "
            "Give one for each."
        )
    policies = dict.fromkeys(str(column.settings.augment.get("name")) for column in columns)
    name = "-".join(map(as_file_name, policies))[:150]
    default = columns[0].settings.output_root / f"preview-{name}-side-by-side.png"
    file = check_figure_file(out or default, "preview")

    epochs = _served_epochs(columns)
    if not (names := shared_photographs(epochs, count)):
        raise SodlabError(
            "No photograph is served in all of these columns. Choose other epochs, or add "
            "epoch_size=list, under which each epoch has them all."
        )
    if len(names) < count:
        log(f"Only {len(names)} photographs are served in all of these columns.")
    sources = (epochs[0].samples.source(epochs[0].keys[name][0]) for name in names)
    rows = [
        [aligned_pair(source), *(epoch.pair(source.name) for epoch in epochs)] for source in sources
    ]
    headings = [[title] for title in titles] or _headings(columns, epochs)
    with style.context(["default", PAPER_STYLE]), ignoring_missing_glyphs():
        save_figure(method_figure([["source"], *headings], rows, masks), file, "preview")
    show(f"Rows: {', '.join(names)}", f"Preview: {file}")


def _served_epochs(columns: Sequence[Column]) -> list[ServedEpoch]:
    checked: dict[str, RunData] = {}
    runs: dict[str, AugmentedSamples] = {}
    epochs = []
    for settings, epoch, _ in columns:
        if (sets := data_key(settings)) not in checked:
            checked[sets] = RunData(settings, with_test_sets=settings.overlap == "drop")
        if len({data.training_set.fingerprint for data in checked.values()}) > 1:
            raise SodlabError(
                "The columns have different training sets, so they cannot show the same "
                "photographs. Preview each set on its own."
            )
        if (run := repr(settings)) not in runs:
            runs[run] = planned_datamodule(settings, checked[sets]).train_samples
        check_epoch(runs[run], epoch)
        epochs.append(
            ServedEpoch(runs[run], epoch, settings.batch_size, settings.trainer.world_size)
        )
    return epochs


def _headings(columns: Sequence[Column], epochs: Sequence[ServedEpoch]) -> list[list[str]]:
    """Return the columns' titles. Where epochs differ, each says what its schedules stand at."""
    has_several_epochs = len({column.epoch for column in columns}) > 1
    headings = []
    for column, epoch in zip(columns, epochs, strict=True):
        values = epoch.samples.scheduled_values(column.epoch) if has_several_epochs else {}
        lines = [f"{name.replace('_', ' ')} {value:.2g}" for name, value in values.items()]
        headings.append([*column.title, *lines])
    return headings
