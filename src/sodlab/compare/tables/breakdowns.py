"""Tables of where variants differ: by the size of objects, and under corruptions."""

from collections.abc import Sequence

from sodlab.compare.statistics.analysis import Analysis
from sodlab.compare.statistics.groups import SIZE_BOUNDS, SizeScores
from sodlab.compare.statistics.robustness import Drops
from sodlab.compare.tables.details import images_of
from sodlab.compare.tables.layout import Column, Layout
from sodlab.compare.tables.sheets import Heading, Sheet
from sodlab.metrics.names import higher_is_better


def sizes_sheet(analysis: Analysis, layout: Layout, by_size: Sequence[SizeScores]) -> Sheet:
    """Return the scores of small, medium and large objects."""
    columns = [
        Column(
            f"{size.capitalize()} ({images:,})",
            Heading(score),
            layout.of_score(score).means(analysis, variants, highest_first=higher_is_better(score)),
        )
        for size, score, images, variants in by_size
    ]
    caption = (
        f"The {images_of(analysis, analysis.shared_sets)}, by the share that their objects cover: "
        "small below {:.0%}, and large from {:.0%}. ".format(*SIZE_BOUNDS)
        + "Images without an object are left out."
    )
    names = "sizes", "Scores by object size"
    return layout.sheet(analysis, names, caption, columns, analysis.shared_sets)


def robustness_sheet(analysis: Analysis, layout: Layout, drops: Drops) -> Sheet:
    """Return the clean score, and the drop at each severity of each corruption."""
    score, columns = analysis.primary, []
    layout = layout.of_score(score)
    sets = list(dict.fromkeys(condition.test_set for condition in drops))
    for name in sets:
        own = {condition: found for condition, found in drops.items() if condition.test_set == name}
        labels = {label for found in own.values() for label in found}
        clean = {k: v for k, v in analysis.seed_scores(score, name).items() if k in labels}
        cells = layout.means(analysis, clean, highest_first=higher_is_better(score))
        title = analysis.display.test_set(name)
        columns.append(Column(title, Heading(score), cells))
        for (_, kind, severity), found in own.items():
            cells = layout.means(
                analysis, {k: v.drop for k, v in found.items()}, highest_first=False
            )
            columns.append(
                Column(f"{title}, {kind}" if len(sets) > 1 else kind, str(severity), cells)
            )
    caption = (
        f"The clean {score}, and how much worse it is at each severity of a corruption. Each seed "
        "is set against its own clean score. These results have no part in the verdicts."
    )
    return layout.sheet(analysis, ("robustness", "Robustness"), caption, columns, sets)
