"""`sodlab compare`: from stored results to tables, figures and a page."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path

from sodlab.atomic import given_folder
from sodlab.compare.caveats import Caveat, join_names
from sodlab.compare.checks import (
    caveats_of,
    cost_caveats,
    missing_baseline,
    missing_extra_scores,
    unshown_quotes,
)
from sodlab.compare.design import design_of
from sodlab.compare.display import display_of
from sodlab.compare.figures.curves import draw_f_curves, draw_pr_curves, draw_training
from sodlab.compare.figures.examples import check_request, draw_grids
from sodlab.compare.figures.intervals import draw_forest, draw_gains
from sodlab.compare.figures.lines import draw_robustness, draw_sweep
from sodlab.compare.figures.style import Drawing, paper_style, render
from sodlab.compare.finding.costs import PROFILED_COSTS, Costs, with_profiles
from sodlab.compare.finding.families import of_one_family
from sodlab.compare.finding.loading import read_study
from sodlab.compare.finding.quoted import on_sets, read_quotes
from sodlab.compare.finding.results import find_results
from sodlab.compare.page.folder import FIGURE_FORMATS, PAGE, check_folder
from sodlab.compare.page.report import Report
from sodlab.compare.request import Request
from sodlab.compare.statistics.analysis import Analysis
from sodlab.compare.statistics.groups import Gain, Trait, gains_of, scores_by_size
from sodlab.compare.statistics.ranking import columns_needed
from sodlab.compare.statistics.robustness import Drops, drops_of
from sodlab.compare.tables.costs import cost_records
from sodlab.compare.tables.gathering import sheets_of
from sodlab.compare.tables.records import records_of
from sodlab.compare.tables.runs import Places, run_records
from sodlab.compare.tables.text import print_sheets
from sodlab.console import show, warn
from sodlab.studies.labels import printable
from sodlab.studies.where import Where

# The verdict comes last, where a terminal leaves it in sight.
_PRINTED = ("means", "ranking", "verdicts")


def compare(paths: Sequence[Path], request: Request) -> None:
    """Print the main tables, and write all of the comparison to the request's folder."""
    every_quote = read_quotes(request.quoted)
    found = find_results(paths, Where(request.where))
    found, family = of_one_family(found, request.family, request.sets)
    scores = request.all_scores(family)
    given = request.out or (paths[0] if paths[0].is_dir() else paths[0].parent)
    out = request.out or given / "comparison"
    with given_folder(given):
        check_folder(out)
    caveats = _log_caveats(found.caveats)

    clean = [stored for stored in found.results if not stored.result.corruption]
    study = read_study(clean, {*scores, *columns_needed(request.pooling)}, request.sets)
    design = design_of(study, found.factors, request.baseline, request.by, found.default_baseline)
    methods = {quote.method for quote in every_quote}
    display, unknown = display_of(design, study.sets, methods, request.names, request.names_file)
    analysis = Analysis(study, display, scores[0], scores, request.pooling)
    check_request(analysis, request.examples)
    shown_as = {name: display.test_set(name) for name in study.sets}
    quotes = on_sets(every_quote, shown_as, {stored.set_name for stored in clean})
    layout = request.layout(family, quotes)
    drops, unpaired = drops_of(analysis, found.results)
    caveats += _log_caveats(caveats_of(analysis, found.seeds))
    costs = Costs(found.parameters, found.training_seconds, {})
    if any(cost in PROFILED_COSTS for cost in layout.costs):
        costs = with_profiles(costs, found.results, analysis.labels)
    gaps = _log_caveats(
        [
            *unknown,
            *unpaired,
            *missing_extra_scores(analysis),
            *unshown_quotes(every_quote, quotes, layout.scores),
            *cost_caveats(analysis, costs, layout.costs),
        ]
    )

    gains, by_size = gains_of(analysis), scores_by_size(analysis, layout.scores)
    places = Places(paths, out)
    sheets = sheets_of(
        analysis,
        found,
        layout,
        costs=costs,
        quotes=quotes,
        by_size=by_size,
        drops=drops,
        places=places,
        caveats=caveats,
    )
    print_sheets([sheet for name in _PRINTED for sheet in sheets if sheet.name == name])
    with paper_style():
        grids, faults = draw_grids(analysis, request.examples)
        gaps += _log_caveats([*faults, *missing_baseline(analysis)])
        formats = [*FIGURE_FORMATS, *["png"] * bool(request.wandb_project)]
        drawings = chain(drawings_of(analysis, gains, drops), grids)
        pictures = [render(drawing, formats) for drawing in drawings if drawing]

    records = records_of(analysis, gains, by_size, drops, caveats)
    if rows := run_records(found.listing, places):
        records["runs"] = rows
    if rows := cost_records(costs):
        records["costs"] = rows
    warnings = [caveat.text for caveat in [*caveats, *gaps]]
    title = printable(join_names(places.names.values()))
    report = Report(title, warnings, sheets, records, pictures)
    with given_folder(given):
        report.write(out)
    show(f"Report: {out / PAGE}")
    if request.wandb_project:
        from sodlab.compare.page.wandb_run import log_report

        with given_folder(given):
            log_report(report, analysis, request.wandb_project, out)


def drawings_of(
    analysis: Analysis, gains: Mapping[Trait, Sequence[Gain]], drops: Drops
) -> Iterator[Drawing | None]:
    """Yield each figure in turn, or `None` where the results allow none. Needs `paper_style`."""
    for draw in (draw_forest, draw_sweep, draw_pr_curves, draw_f_curves, draw_training):
        yield draw(analysis)
    for trait, groups in gains.items():
        yield draw_gains(analysis, trait, groups)
    yield draw_robustness(analysis, drops)


def _log_caveats(caveats: Iterable[Caveat]) -> list[Caveat]:
    """Print the caveats as warnings, and return those that have a text for the report."""
    kept = []
    for caveat in caveats:
        warn(printable(f"{caveat.text} {caveat.advice}".strip()))
        if caveat.text:
            kept.append(caveat._replace(text=printable(caveat.text)))
    return kept
