"""The figure of a side-by-side preview: a row per photograph, and a column per policy or epoch."""

import re
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from sodlab.console import escape_controls
from sodlab.preview.contact_sheet import draw_outline

Masks = Literal["outline", "below", "none"]
Pair = tuple[np.ndarray, np.ndarray]
"""An (H, W, 3) image and its mask, both uint8."""

PAPER_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    # Publishers refuse the Type 3 fonts that are the default.
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "savefig.dpi": 300,
}
"""What the figure is drawn and saved under, on top of matplotlib's defaults."""

# In inches. The widths are a two-column paper's, so that type keeps its size.
_COLUMN_WIDTH, _TEXT_WIDTH, _GAP = 3.3, 6.9, 0.03
_MOST_TILES_IN_A_COLUMN = 4
_MOST_TITLE_LINES = 8
_TALLEST_TILE = 1.5  # times its width
_POINTS_PER_INCH, _LINE_SPACING = 72, 1.25


def method_figure(
    titles: Sequence[Sequence[str]], rows: Sequence[Sequence[Pair]], masks: Masks
) -> Figure:
    """Draw each row's pairs under the lines of their `titles`. A row begins with its source."""
    width = _COLUMN_WIDTH if len(titles) <= _MOST_TILES_IN_A_COLUMN else _TEXT_WIDTH
    tile = (width - _GAP * (len(titles) - 1)) / len(titles)
    font = FontProperties(size=7 if tile > 0.7 else 6)
    headings = [_wrapped(title, font, tile) for title in titles]
    header = max(map(len, headings)) * font.get_size() * _LINE_SPACING / _POINTS_PER_INCH + 2 * _GAP
    heights = [
        tile * min(max(mask.shape[0] / mask.shape[1] for _, mask in row[1:]), _TALLEST_TILE)
        for row in rows
    ]
    layers = 2 if masks == "below" else 1
    height = header + sum(heights) * layers + _GAP * (len(rows) * layers - 1)
    figure = Figure((width, height))

    def cell(column: int, top: float, tall: float) -> Axes:
        left, bottom = column * (tile + _GAP) / width, 1 - (top + tall) / height
        axes = figure.add_axes((left, bottom, tile / width, tall / height))
        axes.set_axis_off()
        return axes

    for column, lines in enumerate(headings):
        x, y = (column * (tile + _GAP) + tile / 2) / width, 1 - (header - _GAP) / height
        figure.text(x, y, "\n".join(lines), fontproperties=font, ha="center", va="bottom")
    top = header
    for row, tall in zip(rows, heights, strict=True):
        for column, (image, mask) in enumerate(row):
            # A vector file holds an input's own pixels. A source may have far too many.
            interpolation = "none" if column and max(mask.shape) <= 512 else "auto"
            axes = cell(column, top, tall)
            axes.imshow(image, interpolation=interpolation)
            if masks == "outline":
                draw_outline(axes, mask, line_width=0.4)
            elif masks == "below":
                below = cell(column, top + tall + _GAP, tall)
                below.imshow(np.dstack([mask] * 3), interpolation=interpolation)
        top += (tall + _GAP) * layers
    return figure


def _wrapped(title: Sequence[str], font: FontProperties, inches: float) -> list[str]:
    """Break a title into lines that fit: after a space or a separator, or else anywhere."""

    def fits(text: str) -> bool:
        points = text_to_path.get_text_width_height_descent(text.rstrip(), font, ismath=False)[0]
        return points <= inches * _POINTS_PER_INCH

    lines = []
    for text in title:
        lines.append("")
        for word in re.split(r"(?<=[ _,/])", escape_controls(text[:200])):
            for piece in [word] if fits(word) else word:
                if not fits(lines[-1] + piece):
                    lines.append("")
                lines[-1] += piece
    cut = ["…"] * (len(lines) > _MOST_TITLE_LINES)
    return [line.rstrip() for line in lines[:_MOST_TITLE_LINES]] + cut
