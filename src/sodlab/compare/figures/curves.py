"""Curves over thresholds and over training: a line per variant, in the band of its seeds."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sodlab.compare.figures.style import BANDS, Drawing, add_legend, draw_line, line_styles, panels
from sodlab.compare.finding.loading import read_numbers
from sodlab.compare.statistics.analysis import Analysis

# Curves end far below where methods differ. A panel stops this far under the lowest of their tops.
_DEPTH = {"precision": 0.2, "f": 0.08}


def draw_pr_curves(analysis: Analysis) -> Drawing | None:
    """Draw precision against recall, a panel per set."""
    if not (sets := _curves(analysis, ("recall", "precision"))):
        return None
    figure, axes, styles = _line_panels(analysis, sets, "Recall", "Precision")
    # `> 255` marks no pixel, so its precision is a convention and no measurement.
    rules = analysis.study.stored(analysis.labels[0])[0].result.rules
    marking = 255 if rules["comparison"] == ">" else 256
    for ax, (name, variants) in zip(axes, sets.items(), strict=True):
        for label, curves in variants.items():
            recall, precision = curves[..., :marking]
            # Seeds reach one recall at different thresholds, so the band is taken at equal recall.
            x = recall.mean(axis=0)
            band = [np.interp(x, r[::-1], p[::-1]) for r, p in zip(recall, precision, strict=True)]
            draw_line(ax, x, precision.mean(axis=0), np.array(band), styles[label])
        _zoom(ax, [precision[:, :marking] for _, precision in variants.values()], "precision")
        ax.set(title=analysis.display.test_set(name), xlim=(max(ax.get_xlim()[0], 0), 1))
    caption = f"Precision and recall, each averaged over the images at every threshold. {BANDS}"
    return Drawing("pr_curves", "Precision and recall", caption, figure)


def draw_f_curves(analysis: Analysis) -> Drawing | None:
    """Draw F against the threshold, a panel per set."""
    if not (sets := _curves(analysis, ("f",))):
        return None
    figure, axes, styles = _line_panels(analysis, sets, "Threshold", "F-measure")
    for ax, (name, variants) in zip(axes, sets.items(), strict=True):
        for label, (f,) in variants.items():
            draw_line(ax, np.arange(f.shape[1]), f.mean(axis=0), f, styles[label])
        _zoom(ax, [f for (f,) in variants.values()], "f")
        ax.set(title=analysis.display.test_set(name), xlim=(0, 255), xticks=[0, 64, 128, 192, 255])
    caption = (
        "F (β² = 0.3), averaged over the images at every threshold. A run's peak is its max_f, "
        f"not its f_star. {BANDS}"
    )
    return Drawing("f_curves", "F-measure", caption, figure)


def draw_training(analysis: Analysis) -> Drawing | None:
    """Draw the training loss, and two scores on the validation split, against updates."""
    if not (histories := _histories(analysis)):
        return None
    figure, axes, styles = _line_panels(analysis, histories, "Updates")
    for ax, (name, variants) in zip(axes, histories.items(), strict=True):
        for label, (updates, values) in variants.items():
            dots = {"marker": "o", "markersize": 1.8} if len(updates) < 10 else {}
            draw_line(ax, updates, values.mean(axis=0), values, styles[label] | dots)
        ax.set_title(name.replace("train/", "Training ").replace("val/", "Validation "))
        ax.locator_params(axis="x", nbins=4, integer=True)
    caption = (
        f"A point per epoch that every seed has had. {BANDS} Losses of different policies or "
        "terms do not compare."
    )
    return Drawing("training", "Training", caption, figure)


def _line_panels(
    analysis: Analysis, lines: Mapping[str, Mapping[str, object]], x_name: str, y_name: str = ""
) -> tuple[Figure, list[Axes], dict[str, dict[str, Any]]]:
    """Return a figure with a legend, a panel per key of `lines`, and the line styles by label."""
    styles = line_styles(analysis)
    figure, axes = panels(len(lines), 3, height=1.9, extra=0.3)
    figure.supxlabel(x_name)
    if y_name:
        figure.supylabel(y_name)
    drawn = set[str]().union(*lines.values())
    add_legend(figure, {analysis.display.variant(k): styles[k] for k in styles if k in drawn})
    return figure, axes, styles


def _curves(analysis: Analysis, names: Sequence[str]) -> dict[str, dict[str, np.ndarray]]:
    """Return the named curves, (names, seeds, thresholds), by set and variant."""
    study = analysis.study
    found: dict[str, dict[str, np.ndarray]] = {}
    for set_name in study.sets_showing("max_f", list(study.sets)):
        for label in analysis.labels:
            seeds = study.results[label].get(set_name, [])
            if seeds and all(name in seed.curves for seed in seeds for name in names):
                curves = np.array([[seed.curves[name] for seed in seeds] for name in names])
                found.setdefault(set_name, {})[label] = curves
    return found


def _histories(analysis: Analysis) -> dict[str, dict[str, tuple[np.ndarray, np.ndarray]]]:
    """Return the updates and the (seeds, epochs) values, by column of the history and variant."""
    columns = ["train/loss", f"val/{analysis.primary}", f"val/{analysis.study.family.error}"]
    found: dict[str, dict[str, tuple[np.ndarray, np.ndarray]]] = {name: {} for name in columns}
    for label in analysis.labels:
        runs = [s.folder for s in analysis.study.stored(label) if not s.view.suffix]
        files = dict.fromkeys(run.history_file for run in runs if run)
        tables = [read_numbers(file, ["updates", *columns]) for file in files if file.exists()]
        for name, variants in found.items():
            if seeds := [points for table in tables if (points := _points(table, name))]:
                # As far as the shortest goes: a seed that has stopped early has no later values.
                x = min((updates for updates, _ in seeds), key=lambda updates: updates[-1])
                variants[label] = x, np.array([np.interp(x, *points) for points in seeds])
    return {name: variants for name, variants in found.items() if variants}


def _points(table: Mapping[str, np.ndarray], name: str) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the updates and the values of the epochs that have a value in a history's column."""
    if not (name in table and "updates" in table and (known := ~np.isnan(table[name])).any()):
        return None
    return table["updates"][known], table[name][known]


def _zoom(ax: Axes, curves: Sequence[np.ndarray], name: str) -> None:
    """Show the top of every (seeds, thresholds) curve's mean, and all of its band above."""
    bottom = max(min(curve.mean(axis=0).max() for curve in curves) - _DEPTH[name], 0)
    top = max(curve.max() for curve in curves)
    ax.set_ylim(bottom, top + 0.04 * (top - bottom) + 1e-3)
