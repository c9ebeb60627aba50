"""`sodlab compare`: from stored results to tables, figures and a page."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from sodlab.atomic import given_folder
from sodlab.compare.caveats import Caveat, join_names
from sodlab.compare.checks import caveats_of
from sodlab.compare.figures import grid
from sodlab.compare.figures.curves import draw_f_curves, draw_pr_curves, draw_training
from sodlab.compare.figures.intervals import draw_forest, draw_gains
from sodlab.compare.figures.style import Drawing, paper_style, render
from sodlab.compare.finding.loading import read_study
from sodlab.compare.finding.results import find_results
from sodlab.compare.page.folder import FIGURE_FORMATS, PAGE, check_folder
from sodlab.compare.page.report import Report
from sodlab.compare.statistics.analysis import Analysis
from sodlab.compare.statistics.ranking import Pooling, columns_needed
from sodlab.compare.tables.records import records_of
from sodlab.compare.tables.sheets import sheets_of
from sodlab.compare.tables.text import print_sheets
from sodlab.console import show, warn
from sodlab.errors import SodlabError, describe, suggest
from sodlab.metrics.names import select_scores
from sodlab.studies.labels import printable
from sodlab.studies.short_names import short_names

# Those of the IDA paper's Table I.
_DEFAULT_SCORES = ("s_measure", "f_star", "precision_star", "recall_star", "mae")
# The verdict comes last, where a terminal leaves it in sight.
_PRINTED = ("scores", "ranking", "verdicts")


@dataclass(frozen=True)
class GridRequest:
    """Which rows the qualitative grid has.

    Attributes:
        names: Images by name. Without any, the extremes are shown.
        extremes: How many of the largest gains, and as many losses.
        focus: The label whose gains count; by default the best variant's.
        data_root: Where the test sets lie, if not where the runs found them.
    """

    names: Sequence[str]
    extremes: int
    focus: str | None
    data_root: Path | None


def compare(
    paths: Sequence[Path],
    *,
    baseline: str | None,
    primary: str,
    scores: Sequence[str],
    sets: Sequence[str],
    pooling: Pooling,
    examples: GridRequest,
    out: Path | None,
    wandb_project: str | None,
) -> None:
    """Print the main tables, and write all of the comparison to `out`."""
    shown = select_scores([primary, *(scores or _DEFAULT_SCORES)])
    found = find_results(paths)
    given = out or (paths[0] if paths[0].is_dir() else paths[0].parent)
    out = out or given / "comparison"
    with given_folder(given):
        check_folder(out)
    caveats = _log_caveats(found.caveats)
    study = read_study(found.results, {*shown, *columns_needed(pooling)}, sets)
    if baseline is None and found.default_baseline in study.results:
        baseline = found.default_baseline
    analysis = Analysis(study, baseline, primary, shown, pooling)
    _check_request(analysis, examples)
    named = grid.choose_by_name(analysis, examples.names)
    caveats += _log_caveats(caveats_of(analysis, found.seeds))

    sheets = sheets_of(analysis, found.varying, caveats)
    print_sheets([sheet for name in _PRINTED for sheet in sheets if sheet.name == name])
    with paper_style():
        grids, faults = _draw_grid(analysis, named, examples)
        gaps = _log_caveats([*faults, *_missing_baseline(analysis)])
        drawings = [*drawings_of(analysis), *grids]
        formats = [*FIGURE_FORMATS, *["png"] * bool(wandb_project)]
        pictures = [render(drawing, formats) for drawing in drawings]

    names = [short_names([place])[place] for place in (str(path.resolve()) for path in paths)]
    warnings = [caveat.text for caveat in [*caveats, *gaps]]
    records = records_of(analysis, caveats)
    report = Report(printable(join_names(names)), warnings, sheets, records, pictures)
    with given_folder(given):
        report.write(out)
    show(f"Report: {out / PAGE}")
    if wandb_project:
        from sodlab.compare.page.wandb_run import log_report

        with given_folder(given):
            log_report(report, analysis, wandb_project, out)


def drawings_of(analysis: Analysis) -> list[Drawing]:
    """Return each figure that the stored results allow. Call it within `paper_style`."""
    plots = [draw(analysis) for draw in (draw_forest, draw_pr_curves, draw_f_curves, draw_training)]
    gains = [draw_gains(analysis, "size"), draw_gains(analysis, "position")]
    return [drawing for drawing in [*plots, *gains] if drawing]


def _log_caveats(caveats: Iterable[Caveat]) -> list[Caveat]:
    """Print the caveats as warnings, and return those that have a text for the report."""
    kept = []
    for caveat in caveats:
        warn(printable(f"{caveat.text} {caveat.advice}".strip()))
        if caveat.text:
            kept.append(caveat._replace(text=printable(caveat.text)))
    return kept


def _missing_baseline(analysis: Analysis) -> list[Caveat]:
    if analysis.baseline is not None or len(analysis.labels) < 2:
        return []
    text = "There is no verdict, as there is not exactly one variant 'none' to be the baseline."
    return [Caveat(text, f"Choose one with --baseline: {join_names(map(repr, analysis.labels))}.")]


def _check_request(analysis: Analysis, request: GridRequest) -> None:
    if max(len(request.names), 2 * request.extremes) > grid.MOST_ROWS:
        raise SodlabError(f"The grid holds at most {grid.MOST_ROWS} rows. Ask for fewer.")
    if request.focus is not None and analysis.baseline is None:
        raise SodlabError("--focus needs a baseline to gain against. Choose one with --baseline.")
    others = [label for label in analysis.by_image if label != analysis.baseline]
    if request.focus is not None and request.focus not in others:
        raise SodlabError(
            f"--focus is '{request.focus}', but must be a variant that can be held against "
            f"{analysis.baseline}. {suggest(request.focus, others)}"
        )


def _draw_grid(
    analysis: Analysis, named: Sequence[grid.Choice], request: GridRequest
) -> tuple[list[Drawing], list[Caveat]]:
    """Return the grid, if it can be drawn, and caveats for what it lacks."""
    focus = None if named else request.focus or grid.default_focus(analysis)
    if not (named or (focus and request.extremes)):
        return [], []
    from sodlab.compare.figures.grid_rows import fetch_rows, find_samples

    wanted = [choice.set_name for choice in named] or analysis.pooled_sets(analysis.image_score)
    samples, faults = find_samples(analysis.study, dict.fromkeys(wanted), request.data_root)
    choices = [choice for choice in named if choice.set_name in samples]
    if focus and samples:
        choices = grid.choose_extremes(analysis, focus, request.extremes, list(samples))
    if not choices:
        return [], faults
    try:
        rows, lacking = fetch_rows(analysis.study, choices, samples)
    except (SodlabError, OSError) as error:
        return [], [*faults, Caveat("The grid is left out.", describe(error))]
    return [grid.draw_grid(analysis, rows, focus)], faults + lacking
