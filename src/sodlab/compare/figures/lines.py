"""Figures of a score against a number: a swept setting, or the severity of a corruption."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from sodlab.compare.figures.style import (
    BANDS,
    COLOURS,
    DASHES,
    Drawing,
    add_legend,
    draw_line,
    line_styles,
    panels,
)
from sodlab.compare.statistics.analysis import Analysis
from sodlab.compare.statistics.robustness import Drops
from sodlab.metrics.names import higher_is_better
from sodlab.runs.override_values import as_number

_DOTS = {"marker": "o", "markersize": 2.5}
# Values that span this factor are set out by their logarithms.
_WIDE_RANGE = 25
_MOST_TICKS = 8

Line = dict[float, str]
"""The label at each value of a setting."""


def draw_sweep(analysis: Analysis) -> Drawing | None:
    """Draw the primary score against each number that was swept, a panel for each."""
    keys = dict.fromkeys(key for own in analysis.design.factors.values() for key in own)
    sweeps = {key: lines for key in keys if (lines := _lines_along(analysis, key))}
    if not sweeps:
        return None
    figure, axes = panels(len(sweeps), 3, height=2, extra=0.1)
    colours, styles = cycle(COLOURS), dict[str, dict[str, Any]]()
    dashes = cycle(DASHES[1:])
    for ax, (key, lines) in zip(axes, sweeps.items(), strict=True):
        for name, line in lines.items():
            style = styles.get(name) or styles.setdefault(name, {"color": next(colours), **_DOTS})
            seeds = [analysis.pooled[line[x]].scores for x in sorted(line)]
            _draw_points(ax, sorted(line), seeds, style)
        drawn = [label for line in lines.values() for label in line.values()]
        # Where the number makes the blocks, the baselines are a line among the others.
        flat = map(analysis.design.baseline_of, drawn if key not in analysis.design.by else [])
        for label in filter(None, dict.fromkeys(flat)):
            name = f"{analysis.display.variant(label)} (baseline)"
            style = styles.get(name) or {"color": "black", "linestyle": next(dashes)}
            scores = analysis.pooled[label].scores
            ax.axhline(scores.mean(), **styles.setdefault(name, style))
            ax.axhspan(scores.min(), scores.max(), color="black", alpha=0.07, linewidth=0)
        _set_x_axis(ax, sorted({x for line in lines.values() for x in line}))
        ax.set_xlabel(analysis.display.name(key))
    direction = "higher" if higher_is_better(analysis.primary) else "lower"
    figure.supylabel(f"{analysis.primary} ({direction} is better)")
    add_legend(figure, styles)
    caption = f"{analysis.primary} on the pooled sets. {BANDS}"
    return Drawing("sweep", "Score against the swept value", caption, figure)


def draw_robustness(analysis: Analysis, drops: Drops) -> Drawing | None:
    """Draw the drop from clean against the severity, a panel per set and corruption."""
    curves: dict[tuple[str, str], dict[str, dict[float, np.ndarray]]] = defaultdict(dict)
    for (name, kind, severity), variants in drops.items():
        for label, (_, drop) in variants.items():
            curves[name, kind].setdefault(label, {0: np.zeros(1)})[severity] = drop.scores
    if not curves:
        return None
    figure, axes = panels(len(curves), 4, height=1.6, extra=0.3, sharey=True)
    styles = line_styles(analysis)
    for ax, ((name, kind), lines) in zip(axes, curves.items(), strict=True):
        for label, points in lines.items():
            _draw_points(ax, list(points), list(points.values()), styles[label] | _DOTS)
        ticks = sorted({x for points in lines.values() for x in points})
        ax.set_xticks(ticks, [f"{x:g}" if x else "clean" for x in ticks])
        ax.set_title(f"{analysis.display.test_set(name)}, {kind}")
    figure.supxlabel("Severity")
    change = "Drop" if higher_is_better(analysis.primary) else "Rise"
    figure.supylabel(f"{change} in {analysis.primary} from clean")
    drawn = [label for label in styles if any(label in lines for lines in curves.values())]
    add_legend(figure, {analysis.display.variant(label): styles[label] for label in drawn})
    return Drawing("robustness", "Robustness", f"Lower is more robust. {BANDS}", figure)


def _lines_along(analysis: Analysis, key: str) -> Mapping[str, Line]:
    """Return, by their other factors, the variants that differ in a number and nothing else."""
    design, lines = analysis.design, defaultdict[str, Line](dict)
    for label in analysis.pooled:
        if (value := as_number(design.factors.get(label, {}).get(key, ""))) is not None:
            others = design.words(label, [other for other in design.factors[label] if other != key])
            name = " ".join(map(analysis.display.name, others)) or analysis.primary
            lines[name][value] = label
    return lines if any(len(line) > 1 for line in lines.values()) else {}


def _draw_points(
    ax: Axes, x: Sequence[float], seeds: Sequence[np.ndarray], style: Mapping[str, Any]
) -> None:
    """Draw a line through the mean of each point's seeds, which may differ in number."""
    band = np.array([[own.min(), own.max()] for own in seeds]).T
    draw_line(ax, np.array(x, float), np.array([own.mean() for own in seeds]), band, style)


def _set_x_axis(ax: Axes, values: Sequence[float]) -> None:
    if values[0] > 0 and values[-1] / values[0] >= _WIDE_RANGE:
        ax.set_xscale("log")
        ax.minorticks_off()
    places = np.log(values) if ax.get_xscale() == "log" else np.array(values, float)
    # The values themselves are the best ticks, where they do not run into each other.
    if np.diff(places).min() * _MOST_TICKS >= places[-1] - places[0]:
        ax.set_xticks(values, [f"{value:g}" for value in values])
    else:
        ax.xaxis.set_major_formatter("{x:g}")
