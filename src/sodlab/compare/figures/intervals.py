"""Figures of differences from the baseline: by test set, and by the size and place of objects."""

from typing import Any

from matplotlib.axes import Axes

from sodlab.compare.figures.style import GREY, Drawing, line_styles, panels, wrap_label
from sodlab.compare.statistics.analysis import POOLED, Analysis, Trait
from sodlab.compare.statistics.intervals import Difference
from sodlab.compare.study import CURVE_SCORES
from sodlab.metrics.names import higher_is_better

_TRAITS = {
    "size": ("object size", "Object area (% of the image)"),
    "position": ("object position", "Distance of the object from the centre (% of the side)"),
}


def draw_forest(analysis: Analysis) -> Drawing | None:
    """Draw each variant's difference in the primary score, a panel per set."""
    primary, styles = analysis.primary, line_styles(analysis.labels)
    columns = {name: analysis.differences(primary, name) for name in analysis.columns}
    columns = {name: found for name, found in columns.items() if found}
    labels = [label for label in analysis.labels if any(label in c for c in columns.values())]
    # Training-free methods lie so far off that they would shrink the runs' intervals to dots.
    labels = [label for label in labels if analysis.study.seeds(label)] or labels
    if not labels:
        return None
    ticks = [wrap_label(label, 36) for label in labels]
    row_height = 0.05 + 0.11 * max(tick.count("\n") + 1 for tick in ticks)
    height = max(0.5 + row_height * len(labels), 0.9)
    figure, axes = panels(len(columns), 4, height, extra=0.25, sharex=True, sharey=True)
    for ax, (name, differences) in zip(axes, columns.items(), strict=True):
        ax.axvline(0, color=GREY, linewidth=0.6)
        for row, label in enumerate(labels):
            if difference := differences.get(label):
                ax.errorbar(
                    difference.estimate,
                    row,
                    xerr=difference.half_width,
                    **_mark(difference, styles[label]),
                )
        ax.set_title(name, fontweight="bold" if name == POOLED else "normal")
        ax.set_yticks(range(len(labels)), ticks)
        ax.set_ylim(len(labels) - 0.4, -0.6)
        ax.tick_params(left=False, labelbottom=True)
        ax.spines.left.set_visible(False)
        ax.locator_params(axis="x", nbins=3)
        ax.grid(axis="y")
    figure.supxlabel(_difference_axis(analysis, primary))
    covered = "seeds only" if primary in CURVE_SCORES else "seeds and images"
    caption = (
        f"The intervals are those of the tables, and cover {covered}. A mark is filled where its "
        "interval leaves out 0. Only the pooled sets give a verdict."
    )
    if len(labels) < len(set().union(*columns.values())):
        caption += " Methods without seeds are in the tables only."
    return Drawing("differences", f"Differences in {primary}", caption, figure)


def draw_gains(analysis: Analysis, trait: Trait) -> Drawing | None:
    """Draw the difference in groups of images, a panel per variant."""
    if not (gains := analysis.gains(trait)):
        return None
    labels = [label for label in analysis.labels if label in gains[0].differences]
    labels = [label for label in labels if analysis.study.seeds(label)] or labels
    styles = line_styles(analysis.labels)
    figure, axes = panels(len(labels), 4, height=1.45, extra=0.45, sharey=True)
    for ax, label in zip(axes, labels, strict=True):
        differences = [gain.differences[label] for gain in gains]
        ax.axhline(0, color=GREY, linewidth=0.6)
        ax.plot(
            [difference.estimate for difference in differences],
            color=styles[label]["color"],
            alpha=0.35,
        )
        for place, difference in enumerate(differences):
            ax.errorbar(
                place,
                difference.estimate,
                yerr=difference.half_width,
                **_mark(difference, styles[label]),
            )
        _label_edges(ax, [*(gain.low for gain in gains), gains[-1].high])
        ax.set(title=wrap_label(label, 28), xlim=(-0.5, len(gains) - 0.5))
        ax.locator_params(axis="y", nbins=5)
    title, axis = _TRAITS[trait]
    figure.supxlabel(axis)
    figure.supylabel(_difference_axis(analysis, analysis.image_score, "\n"), ma="center")
    fewest, most = min(gain.images for gain in gains), max(gain.images for gain in gains)
    size = f"{most:,}" if fewest == most else f"{fewest:,} to {most:,}"
    caption = (
        f"The images that have an object, in {len(gains)} groups of {size}. A mark is filled where "
        "its interval leaves out 0. The intervals are not corrected for the number of groups."
    )
    return Drawing(f"gain_by_{trait}", f"Gain by {title}", caption, figure)


def _mark(difference: Difference, style: dict[str, Any]) -> dict[str, Any]:
    face = style["color"] if difference.excludes_zero else "white"
    return {"color": style["color"], "marker": "o", "mfc": face, "ms": 3.6, "mew": 0.9, "zorder": 3}


def _label_edges(ax: Axes, edges: list[float]) -> None:
    """Put the groups' bounds, in per cent, between their marks."""
    ticks = [f"{100 * edge:.0f}" for edge in edges]
    if len(set(ticks)) < len(ticks):
        ticks = [f"{100 * edge:.1f}" for edge in edges]
    ax.set_xticks([place - 0.5 for place in range(len(edges))], ticks)
    ax.grid(True)


def _difference_axis(analysis: Analysis, score: str, gap: str = " ") -> str:
    direction = "higher" if higher_is_better(score) else "lower"
    baseline = analysis.baseline if len(analysis.baseline or "") < 20 else "the baseline"
    return f"Δ {score} against {baseline}{gap}({direction} is better)"
