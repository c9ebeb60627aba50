"""Figures of differences from the baseline: by test set, and by what objects an image has."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sodlab.compare.design import Contrast
from sodlab.compare.figures.style import GREY, Drawing, line_styles, panels, wrap_label
from sodlab.compare.statistics.analysis import POOLED, Analysis
from sodlab.compare.statistics.groups import MANY_OBJECTS, Gain, Trait
from sodlab.compare.statistics.intervals import Difference
from sodlab.compare.study import CURVE_SCORES
from sodlab.metrics.names import higher_is_better

_TRAITS = {
    "size": ("object size", "Object area (% of the image)"),
    "position": ("object position", "Distance of the object from the centre (% of the side)"),
    "objects": ("number of objects", "Number of objects"),
}
# More variants than these get a row each, and no panel of their own.
_MOST_PANELS = 12
_FILLED = "A mark is filled where its interval leaves out 0."

Panel = tuple[str, Mapping[Contrast, Difference]]


def draw_forest(analysis: Analysis) -> Drawing | None:
    """Draw each variant's difference in the primary score, a panel per set."""
    primary, name = analysis.primary, analysis.display.test_set
    columns = [(name(column), analysis.differences(primary, column)) for column in analysis.columns]
    columns = [(title, found) for title, found in columns if found]
    every = [c for c in analysis.contrasts if any(c in found for _, found in columns)]
    if not (contrasts := _of_runs(analysis, every)):
        return None
    figure = _forest(analysis, contrasts, columns, 4)
    figure.supxlabel(_difference_axis(analysis, primary))
    covered = "seeds only" if primary in CURVE_SCORES else "seeds and images"
    caption = (
        f"The intervals are those of the tables, and cover {covered}. {_FILLED} Only the pooled "
        "sets give a verdict."
    )
    if len(contrasts) < len(every):
        caption += " Methods without seeds are in the tables only."
    return Drawing("differences", f"Differences in {primary}", caption, figure)


def draw_gains(analysis: Analysis, trait: Trait, gains: Sequence[Gain]) -> Drawing:
    """Draw the difference in groups of images."""
    contrasts = _of_runs(analysis, list(gains[0].differences))
    title, axis = _TRAITS[trait]
    edges = _in_per_cent([*(gain.low for gain in gains), gains[-1].high])
    names = [f"{low} to {high}" for low, high in pairwise(edges)]
    if trait == "objects":
        names = [f"{gain.low:g}{'+' * (gain.low == MANY_OBJECTS)}" for gain in gains]
    if len(contrasts) > _MOST_PANELS:
        columns = [(name, gain.differences) for name, gain in zip(names, gains, strict=True)]
        figure = _forest(analysis, contrasts, columns, len(columns))
        figure.suptitle(axis, fontsize="medium")
        figure.supxlabel(_difference_axis(analysis, analysis.image_score))
    else:
        figure, axes = _trends(analysis, contrasts, gains)
        for ax in axes:
            if trait == "objects":
                ax.set_xticks(range(len(gains)), names)
            else:
                ax.set_xticks(np.arange(len(edges)) - 0.5, edges)
        figure.supxlabel(axis)
        figure.supylabel(_difference_axis(analysis, analysis.image_score, "\n"), ma="center")
    fewest, most = min(gain.images for gain in gains), max(gain.images for gain in gains)
    size = f"{most:,}" if fewest == most else f"{fewest:,} to {most:,}"
    caption = (
        f"The images that have an object, in {len(gains)} groups of {size}. {_FILLED} The "
        "intervals are not corrected for the number of groups."
    )
    return Drawing(f"gain_by_{trait}", f"Gain by {title}", caption, figure)


def _of_runs(analysis: Analysis, contrasts: list[Contrast]) -> list[Contrast]:
    # Training-free methods lie so far off that they would shrink the runs' intervals to dots.
    return [c for c in contrasts if analysis.study.seeds(c.variants[0])] or contrasts


def _forest(
    analysis: Analysis, contrasts: Sequence[Contrast], columns: Sequence[Panel], most_columns: int
) -> Figure:
    """Draw a row per contrast in each panel."""
    names = [wrap_label(analysis.display.contrast(contrast), 36) for contrast in contrasts]
    row_height = 0.05 + 0.11 * max(name.count("\n") + 1 for name in names)
    height = max(0.5 + row_height * len(names), 0.9)
    figure, axes = panels(len(columns), most_columns, height, extra=0.25, sharex=True)
    colours = _colours(analysis, contrasts)
    for ax, (title, found) in zip(axes, columns, strict=True):
        rows = [row for row, contrast in enumerate(contrasts) if contrast in found]
        ax.hlines(
            range(len(names)), 0, 1, "#e6e6e6", lw=0.5, transform=ax.get_yaxis_transform(), zorder=0
        )
        ax.axvline(0, color=GREY, linewidth=0.6)
        differences = [found[contrasts[row]] for row in rows]
        _marks(ax, rows, differences, [colours[row] for row in rows], upright=False)
        ax.set_title(title, fontweight="bold" if title == POOLED else "normal")
        ax.set(yticks=[], ylim=(len(names) - 0.4, -0.6))
        # Ticks would cost more time than all the rest.
        for row, name in enumerate(
            names if ax.get_position().x0 == axes[0].get_position().x0 else []
        ):
            ax.text(-0.03, row, name, ha="right", va="center", transform=ax.get_yaxis_transform())
        ax.tick_params(labelbottom=True)
        ax.spines.left.set_visible(False)
        ax.locator_params(axis="x", nbins=3 if len(columns) < 5 else 2)
    return figure


def _trends(
    analysis: Analysis, contrasts: Sequence[Contrast], gains: Sequence[Gain]
) -> tuple[Figure, list[Axes]]:
    """Draw a panel per contrast, with a mark for each group."""
    figure, axes = panels(len(contrasts), 4, height=1.45, extra=0.45, sharey=True)
    for ax, contrast, colour in zip(axes, contrasts, _colours(analysis, contrasts), strict=True):
        differences = [gain.differences[contrast] for gain in gains]
        ax.axhline(0, color=GREY, linewidth=0.6)
        ax.plot([difference.estimate for difference in differences], color=colour, alpha=0.35)
        _marks(ax, range(len(gains)), differences, [colour] * len(gains), upright=True)
        name = wrap_label(analysis.display.contrast(contrast), 28)
        ax.set(title=name, xlim=(-0.5, len(gains) - 0.5))
        ax.locator_params(axis="y", nbins=5)
        ax.grid(True)
    return figure, axes


def _colours(analysis: Analysis, contrasts: Sequence[Contrast]) -> list[str]:
    styles = line_styles(analysis)
    return [styles[contrast.variants[0]]["color"] for contrast in contrasts]


def _marks(
    ax: Axes,
    places: Sequence[int],
    differences: Sequence[Difference],
    colours: Sequence[str],
    *,
    upright: bool,
) -> None:
    """Draw each difference with its interval."""
    if not differences:
        return
    estimates = np.array([difference.estimate for difference in differences])
    widths = np.array([difference.half_width or 0 for difference in differences])
    (ax.vlines if upright else ax.hlines)(places, estimates - widths, estimates + widths, colours)
    faces = [c if d.excludes_zero else "white" for c, d in zip(colours, differences, strict=True)]
    x, y = (places, estimates) if upright else (estimates, places)
    ax.scatter(x, y, s=13, facecolors=faces, edgecolors=colours, linewidths=0.9, zorder=3)


def _in_per_cent(edges: Sequence[float]) -> list[str]:
    whole = [f"{100 * edge:.0f}" for edge in edges]
    return whole if len(set(whole)) == len(whole) else [f"{100 * edge:.1f}" for edge in edges]


def _difference_axis(analysis: Analysis, score: str, gap: str = " ") -> str:
    direction = "higher" if higher_is_better(score) else "lower"
    baseline = analysis.display.baseline if len(analysis.display.baseline) < 20 else "the baseline"
    return f"Δ {score} against {baseline}{gap}({direction} is better)"
