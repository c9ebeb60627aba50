"""Where objects lie and how large they are: the bias plots of the IDA paper, and their numbers."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from sodlab.console import print_table
from sodlab.preview.figure_files import drawable

_AREA_EDGES = np.arange(11) / 10
_HEAT_CELLS = 15  # odd, so that the image's centre lies in a cell and not between four


class Boxes(NamedTuple):
    """The bounding boxes of a set's masks, in shares of each image.

    Attributes:
        x: (N,) centres, from the left.
        y: (N,) centres, from the top.
        area: (N,) areas.
        empty: How many further masks have no box.
    """

    x: np.ndarray
    y: np.ndarray
    area: np.ndarray
    empty: int

    def area_shares(self) -> np.ndarray:
        """Return the share of the boxes in each tenth of the range of areas."""
        return np.histogram(self.area, _AREA_EDGES)[0] / max(len(self.area), 1)


def print_biases(sets: Mapping[str, Boxes]) -> None:
    """Print the mean and deviation of the centres, and the ten-bin histogram of the areas."""
    rows = []
    for name, boxes in sets.items():
        centres = [
            f"{at.mean():.3f} ± {at.std():.3f}" if at.size else "-" for at in (boxes.x, boxes.y)
        ]
        shares = " ".join(f"{100 * share:3.0f}" for share in boxes.area_shares())
        rows.append([name, str(len(boxes.area)), str(boxes.empty), *centres, shares])
    print_table(["set", "boxes", "empty", "centre x", "centre y", "% by area, in tenths"], rows)


def bias_figure(sets: Mapping[str, Boxes]) -> Figure:
    """Draw a row per set: the centres as scatter and as heat map, and the areas' histogram."""
    figure = Figure((11, 3.3 * len(sets)), dpi=110, layout="constrained")
    tallest = max(max(boxes.area_shares().max() for boxes in sets.values()), 0.1)
    panels = figure.subfigures(len(sets), squeeze=False)[:, 0]
    for (name, boxes), panel in zip(sets.items(), panels, strict=True):
        panel.suptitle(f"{drawable(name)} ({len(boxes.area):,} boxes)", x=0.01, ha="left")
        scatter, heat, areas = panel.subplots(1, 3)
        opacity = np.clip(500 / max(len(boxes.x), 1), 0.05, 0.8)
        scatter.scatter(boxes.x, boxes.y, s=7, alpha=opacity, linewidths=0, rasterized=True)
        counts = np.histogram2d(boxes.y, boxes.x, _HEAT_CELLS, [(0, 1), (0, 1)])[0]
        cells = heat.imshow(counts / max(counts.sum(), 1), "magma", vmin=0, extent=(0, 1, 1, 0))
        panel.colorbar(cells, ax=heat, format=PercentFormatter(1))
        for plot in (scatter, heat):
            _as_image(plot)
        areas.bar(_AREA_EDGES[:-1], boxes.area_shares(), 0.1, align="edge", edgecolor="white")
        areas.set(xlim=(0, 1), ylim=(0, 1.05 * tallest), xlabel="box area / image area")
        areas.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return figure


def _as_image(plot: Axes) -> None:
    plot.set(xlim=(0, 1), ylim=(1, 0), aspect=1, xlabel="box centre x", ylabel="box centre y")
