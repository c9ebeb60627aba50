"""The sheet of `sodlab preview`: a row per sample."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from sodlab.metrics.conventions import FOREGROUND_ABOVE
from sodlab.preview.figure_files import drawable

_TILE_WIDTH, _TILE_HEIGHT, _HEADER = 2.4, 2.05, 0.45  # inches
_LINE = "#00e5ff"
_LONGEST_NAME = 34


class Row(NamedTuple):
    """One sample. Images are (H, W, 3) uint8, and the mask is (H, W) uint8.

    Attributes:
        name: Its source's.
        source: The original, or the image that a composite stands for.
        image: What the network gets.
        mask: What it is to predict.
        layers: A picture of each of its layers, by its caption.
        background: A composite's, before the object was pasted.
        box: The object's top, left, height and width on that background.
    """

    name: str
    source: np.ndarray
    image: np.ndarray
    mask: np.ndarray
    layers: Mapping[str, np.ndarray] = {}
    background: np.ndarray | None = None
    box: tuple[int, int, int, int] | None = None


def contact_sheet(rows: Sequence[Row], title: str, has_masks: bool = True) -> Figure:
    """Draw each sample's source, background, input, layers, mask, and the mask's outline."""
    first = 2 if any(row.box for row in rows) else 1
    columns = first + 1 + len(rows[0].layers) + 2 * has_masks
    height = _TILE_HEIGHT * len(rows) + _HEADER
    figure = Figure((_TILE_WIDTH * columns, height), dpi=110)
    figure.suptitle(drawable(title), y=1 - 0.1 / height, fontsize=11)
    spacing = {"left": 0.005, "right": 0.995, "wspace": 0.03, "hspace": 0.16}
    margins = {"top": 1 - (_HEADER + 0.2) / height, "bottom": 0.05 / height}
    grid = figure.subplots(len(rows), columns, squeeze=False, gridspec_kw=spacing | margins)
    for row, cells in zip(rows, grid, strict=True):
        for cell in cells:
            cell.set_axis_off()
        name = row.name if len(row.name) <= _LONGEST_NAME else f"…{row.name[-_LONGEST_NAME:]}"
        _show(cells[0], row.source, drawable(name))
        if row.background is not None and row.box:
            top, left, rows_high, wide = row.box
            _show(cells[1], row.background, "background and patch")
            corner = (left - 0.5, top - 0.5)
            cells[1].add_patch(Rectangle(corner, wide, rows_high, fill=False, color=_LINE, lw=2))
        pictures = [("input", row.image), *row.layers.items()]
        pictures += [("mask", np.dstack([row.mask] * 3)), ("outline", row.image)] * has_masks
        for cell, (caption, picture) in zip(cells[first:], pictures, strict=True):
            cut = caption if len(caption) <= _LONGEST_NAME else f"{caption[:_LONGEST_NAME]}…"
            _show(cell, picture, drawable(cut))
        if has_masks:
            draw_outline(cells[-1], row.mask, line_width=0.8)
    return figure


def draw_outline(cell: Axes, mask: np.ndarray, line_width: float) -> None:
    """Draw the border of an (H, W) uint8 mask's foreground, if it has one."""
    if min(mask.shape) > 1 and mask.min() <= FOREGROUND_ABOVE < mask.max():
        cell.contour(mask, [FOREGROUND_ABOVE + 0.5], colors=_LINE, linewidths=line_width)


def _show(cell: Axes, image: np.ndarray, caption: str) -> None:
    cell.imshow(image, interpolation_stage="data")
    cell.set_title(caption, fontsize=8, pad=3)
