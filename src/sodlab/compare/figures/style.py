"""The look that a comparison's figures share, and their files."""

import io
import math
import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import cycle, product
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from sodlab.compare.statistics.analysis import Analysis

WIDTH = 6.9
"""In inches: the text of a two-column paper, so that type keeps its size."""

GREY = "#777777"
BANDS = "A line is the mean over seeds, and its band their range."

# Okabe and Ito's colours, which colour-blind readers tell apart, and three of Paul Tol's.
COLOURS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00"),
    *("#56b4e9", "#332288", "#999933", "#882255", "#888888"),
)
DASHES = ("-", "--", ":", "-.")

_LEGEND_CHARACTERS = 145
_SETTINGS: dict[Any, Any] = {
    "font.size": 7,
    "axes.titlesize": 7.5,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e6e6e6",
    "grid.linewidth": 0.5,
    **{f"{axis}tick.major.width": 0.6 for axis in "xy"},
    **{f"{axis}tick.major.size": 2.5 for axis in "xy"},
    "lines.linewidth": 0.9,
    "legend.frameon": False,
    "figure.labelsize": 7.5,
    # A label with two dollar signs is no formula.
    "text.parse_math": False,
    # Publishers refuse the Type 3 fonts that are the default.
    "pdf.fonttype": 42,
    "svg.hashsalt": "sodlab",
    "savefig.dpi": 300,
}
# Without a date, the same results give the same bytes.
_METADATA = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}


class Drawing(NamedTuple):
    """A `figure` of the report, with its files' `name`, a `title` and what its `caption` says."""

    name: str
    title: str
    caption: str
    figure: Figure


class Picture(NamedTuple):
    """A rendered `Drawing`, with the content of its `files` by extension."""

    name: str
    title: str
    caption: str
    files: Mapping[str, bytes]


@contextmanager
def paper_style() -> Iterator[None]:
    """Draw and render within this block, whatever the user's matplotlibrc says."""
    with mpl.rc_context(), warnings.catch_warnings():
        mpl.rcdefaults()
        mpl.rcParams.update(_SETTINGS)
        # A character that the font lacks shows as a box, which says as much.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def render(drawing: Drawing, formats: Sequence[str]) -> Picture:
    """Lay a figure out once, and save it in each format."""
    figure, files = drawing.figure, {}
    if engine := figure.get_layout_engine():
        engine.execute(figure)
        figure.set_layout_engine(None)
    for extension in formats:
        figure.savefig(content := io.BytesIO(), format=extension, metadata=_METADATA[extension])
        files[extension] = content.getvalue()
    return Picture(drawing.name, drawing.title, drawing.caption, files)


def line_styles(analysis: Analysis) -> dict[str, dict[str, Any]]:
    """Give each variant its line: a colour per treatment, and dashes per block.

    A baseline is black. Where those would not tell all apart, each variant has the next colour,
    and dashes come once the colours run out.
    """
    design, labels = analysis.design, analysis.labels
    black = analysis.baselines or labels[:1]
    treatments = list(dict.fromkeys(design.treatments[k] for k in labels if k not in black))
    by_block = design.by and len(analysis.blocks) <= len(DASHES) and len(treatments) <= len(COLOURS)
    others, styles = cycle(product(DASHES, COLOURS)), dict[str, dict[str, Any]]()
    for label in labels:
        if by_block:
            dashes = DASHES[list(analysis.blocks).index(design.block_of[label])]
            colour = (
                "black" if label in black else COLOURS[treatments.index(design.treatments[label])]
            )
        else:
            dashes, colour = ("-", "black") if label == black[0] else next(others)
        styles[label] = {"color": colour, "linestyle": dashes, "zorder": 2 + (label in black)}
    return styles


def draw_line(
    ax: Axes, x: np.ndarray, y: np.ndarray, band: np.ndarray, style: Mapping[str, Any]
) -> None:
    """Draw a line, over the range of a (seeds, points) `band`."""
    if len(band) > 1:
        low, high = band.min(axis=0), band.max(axis=0)
        ax.fill_between(x, low, high, color=style["color"], alpha=0.15, linewidth=0)
    ax.plot(x, y, **style)
    ax.grid(True)


def panels(
    count: int, most_columns: int, height: float, extra: float, **sharing: Any
) -> tuple[Figure, list[Axes]]:
    """Return `count` panels in even rows of `height` inches, with `extra` inches for the rest."""
    rows = math.ceil(count / most_columns)
    columns = math.ceil(count / rows)
    width = WIDTH if count > 1 else WIDTH / 2
    figure = Figure(figsize=(width, rows * height + extra), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def add_legend(figure: Figure, styles: Mapping[str, Mapping[str, Any]]) -> None:
    """Name the lines above the panels, and make the figure taller by as much."""
    names = [wrap_label(label, 50) for label in styles]
    room = _LEGEND_CHARACTERS * figure.get_figwidth() / WIDTH
    longest = max(len(line) for name in names for line in name.splitlines())
    rows = math.ceil(len(names) / max(1, int(room // (longest + 8))))
    columns = math.ceil(len(names) / rows)
    lines = sum(name.count("\n") + 1 for name in names)
    figure.set_figheight(figure.get_figheight() + 0.15 * math.ceil(lines / columns))
    handles = [Line2D([], [], linewidth=1.4, **style) for style in styles.values()]
    figure.legend(handles, names, loc="outside upper center", ncols=columns, columnspacing=1.4)


def wrap_label(label: str, width: int) -> str:
    """Break a long label into lines, after an underscore where it has no space."""
    # textwrap breaks at spaces and hyphens only, so a tab stands in for the break.
    lines = textwrap.wrap(
        label.replace("_", "_\t"), width, expand_tabs=False, replace_whitespace=False
    )
    return "\n".join(lines).replace("\t", "")
