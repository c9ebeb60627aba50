"""All the tables of a comparison, in the order of its page."""

from collections.abc import Sequence

from sodlab.compare.caveats import Caveat
from sodlab.compare.finding.costs import Costs
from sodlab.compare.finding.quoted import Quote
from sodlab.compare.finding.variants import StoredStudy
from sodlab.compare.statistics.analysis import Analysis
from sodlab.compare.statistics.groups import SizeScores
from sodlab.compare.statistics.robustness import Drops
from sodlab.compare.tables.ablation import ablation_sheet
from sodlab.compare.tables.breakdowns import robustness_sheet, sizes_sheet
from sodlab.compare.tables.costs import cost_columns
from sodlab.compare.tables.details import (
    differences_sheet,
    means_sheet,
    ranking_sheet,
    variants_sheet,
    verdicts_sheet,
)
from sodlab.compare.tables.layout import Layout
from sodlab.compare.tables.notes import with_notes
from sodlab.compare.tables.runs import Places, runs_sheet
from sodlab.compare.tables.scores import scores_sheet
from sodlab.compare.tables.sheets import Sheet


def sheets_of(
    analysis: Analysis,
    found: StoredStudy,
    layout: Layout,
    *,
    costs: Costs,
    quotes: Sequence[Quote],
    by_size: Sequence[SizeScores],
    drops: Drops,
    places: Places,
    caveats: Sequence[Caveat],
) -> list[Sheet]:
    """Return every table that has a row, with the caveats that bear on it."""
    by_path = {entry.path: entry.run for entry in found.listing.entries if entry.run}
    runs = {
        label: [by_path[s.folder.path] for s in analysis.study.stored(label) if s.folder]
        for label in analysis.labels
        if analysis.study.seeds(label)
    }
    settings = {label: own[0].settings for label, own in runs.items()}
    updates = {label: [run.record.updates for run in own] for label, own in runs.items()}
    further = list(cost_columns(layout, costs, analysis.display))
    sheets = [
        verdicts_sheet(analysis),
        scores_sheet(analysis, layout, further, quotes),
        ablation_sheet(analysis, layout, settings, further),
        sizes_sheet(analysis, layout, by_size),
        robustness_sheet(analysis, layout, drops),
        means_sheet(analysis),
        differences_sheet(analysis),
        ranking_sheet(analysis),
        variants_sheet(analysis, found.varying, updates),
        runs_sheet(analysis, found.listing, places),
    ]
    return with_notes([sheet for sheet in sheets if any(sheet.rows)], caveats, analysis.labels)
