"""The ablation table: a tick for each thing that the sweep varied, and what it changed."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sodlab.compare.design import POLICY
from sodlab.compare.statistics.analysis import POOLED, Analysis
from sodlab.compare.tables.details import images_of
from sodlab.compare.tables.layout import Column, Layout
from sodlab.compare.tables.sheets import ABSENT, DIFFERENCE, TICK, Heading, Sheet, Value
from sodlab.runs.override_values import as_number
from sodlab.studies.arguments import class_name
from sodlab.studies.labels import printable

# More alternatives than these are easier to read as words in one column.
_MOST_TICKED_VALUES = 6

SettingsByLabel = Mapping[str, Mapping[str, Any]]
"""By label, what decided a variant's weights."""


def ablation_sheet(
    analysis: Analysis, layout: Layout, settings: SettingsByLabel, costs: Sequence[Column]
) -> Sheet:
    """Return the table over the pooled sets. It has no rows if nothing varies within a block."""
    design = analysis.design
    labels = [label for label in analysis.rivals if label in design.factors]
    keys = dict.fromkeys(k for label in labels for k in design.factors[label] if k not in design.by)
    ticks = [column for key in keys for column in _ticks(analysis, key, labels, settings)]
    scores = [
        column for score in layout.scores for column in _score(analysis, layout, score, labels)
    ]
    costs = [c._replace(cells={k: v for k, v in c.cells.items() if k in labels}) for c in costs]
    caption = f"On the {images_of(analysis, analysis.shared_sets)}."
    if any(column.heading == DIFFERENCE for column in scores):
        caption += f" Δ is the difference from the baseline ({analysis.display.baseline})."
    if unlike := [s for s in layout.scores if analysis.pooled_sets(s) != analysis.shared_sets]:
        caption += f" {', '.join(unlike)}: without the sets that have many empty masks."
    columns = [*ticks, *costs, *scores] if ticks else []
    return layout.sheet(analysis, ("ablation", "Ablation"), caption, columns, analysis.shared_sets)


def _score(
    analysis: Analysis, layout: Layout, score: str, labels: Sequence[str]
) -> Iterator[Column]:
    means = {k: v for k, v in layout.marked_means(analysis, score, POOLED).items() if k in labels}
    changes = {
        contrast.name: Value(
            layout.of_score(score).number(found.estimate, signed=True),
            mark=means[contrast.name].mark,
        )
        for contrast, found in analysis.differences(score, POOLED).items()
        if contrast.name in means and not contrast.is_across_blocks
    }
    if means:
        yield Column("", Heading(score), {k: Value(cell, cell.place) for k, cell in means.items()})
    if changes:
        yield Column(
            "", DIFFERENCE, dict.fromkeys(set(analysis.baselines) & set(means), "") | changes
        )


def _ticks(
    analysis: Analysis, key: str, labels: Sequence[str], settings: SettingsByLabel
) -> Iterator[Column]:
    """Yield a factor's columns: of its parts, of its alternatives, or else of its values."""
    name = analysis.display.name
    values = {label: analysis.design.factors[label].get(key, ABSENT) for label in labels}
    distinct = dict.fromkeys(values.values())
    parts = {label: _parts(key, settings[label]) for label in labels}
    if not _differing(parts):
        if distinct.keys() <= {"true", "false", ABSENT}:
            parts = {label: [key] * (value == "true") for label, value in values.items()}
        elif len(distinct) <= _MOST_TICKED_VALUES and all(as_number(v) is None for v in distinct):
            # The baseline is the row without a tick.
            plain = {ABSENT, *(values.get(label) for label in analysis.baselines)}
            word = "{}" if "." not in key else f"{key.rpartition('.')[2]}={{}}"
            parts = {k: [word.format(value)] * (value not in plain) for k, value in values.items()}
    for part in (differing := _differing(parts)):
        yield Column("", name(part), {label: TICK * (part in parts[label]) for label in labels})
    if not differing and len(distinct) > 1:
        yield Column(
            "",
            analysis.display.brief(name(key)),
            {label: name(value) for label, value in values.items()},
        )


def _differing(parts: Mapping[str, Sequence[str]]) -> list[str]:
    every = dict.fromkeys(part for own in parts.values() for part in own)
    return [part for part in every if not all(part in own for own in parts.values())]


def _parts(key: str, settings: Mapping[str, Any]) -> list[str]:
    """Return what a policy, a loss or the callbacks are made of. Other factors have no parts."""
    if key == "callbacks":
        return [printable(str(name)) for name in settings.get(key) or {}]
    if key == "loss":
        return [printable(str(term)) for term in settings[key].get("terms", [])]
    if key != POLICY:
        return []
    composites = settings[key].get("composites") or {}
    nodes = [composites.get("method") or composites, *settings[key].get("steps", [])]
    nodes = [node for node in nodes if node and isinstance(node, dict)]
    return [printable(str(node.get("transform") or class_name(node))) for node in nodes]
