"""The qualitative grid: which images it shows, and drawing them beside each variant's map."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from sodlab.compare.figures.style import GREY, wrap_label
from sodlab.compare.finding.set_names import sets_called
from sodlab.compare.statistics.analysis import Analysis
from sodlab.data.io.listing import casefolded, stem_of
from sodlab.errors import SodlabError, some_of, suggest
from sodlab.metrics.names import MASKS, higher_is_better
from sodlab.studies.labels import printable

MOST_ROWS = 40

# In inches.
_WIDEST_CELL, _GAP, _NAME_WIDTH, _LINE = 1.3, 0.03, 0.75, 0.1
_CHARACTERS_PER_INCH = 19
_NAME_CHARACTERS = 13


class Choice(NamedTuple):
    """An image of a set, with a `note` on why it is shown, and the `labels` whose maps are."""

    set_name: str
    index_in_set: int
    note: str = ""
    labels: Sequence[str] = ()


class GridRow(NamedTuple):
    """An (H, W, 3) uint8 `image`, its (H, W) uint8 `mask` or the like, and `maps` by label."""

    choice: Choice
    image: np.ndarray
    mask: np.ndarray
    maps: dict[str, np.ndarray]


def choose_by_name(analysis: Analysis, names: Sequence[str]) -> list[Choice]:
    """Find each `NAME` or `SET/NAME`, with or without its extension."""
    sets = analysis.study.sets
    indices = {s: {casefolded(name): at for at, name in enumerate(sets[s].names)} for s in sets}

    def find(name: str) -> list[Choice]:
        prefix, _, rest = name.partition("/")
        readings = [(s, rest) for s in sets_called(prefix, sets)]
        return [
            Choice(s, indices[s][casefolded(image)])
            for s, image in [*readings, *((s, name) for s in sets)]
            if casefolded(image) in indices[s]
        ]

    choices = []
    for name in names:
        if not (found := find(name) or find(stem_of(name))):
            known = [
                f"{s}/{image}" if "/" in name else image for s in sets for image in sets[s].names
            ]
            raise SodlabError(f"No test set has an image '{name}'. {suggest(name, known)}")
        if len(found) > 1:
            spellings = [f"{choice.set_name}/{name}" for choice in found]
            raise SodlabError(f"Several sets have '{name}'. Choose from {some_of(spellings)}.")
        choices.append(found[0]._replace(labels=analysis.labels))
    return choices


def choose_extremes(
    analysis: Analysis, changes: np.ndarray, count: int, set_names: Sequence[str]
) -> list[Choice]:
    """Return up to `count` images that changed most for the better, and as many for the worse."""
    gains, order, places = _best_first(analysis, changes, set_names)
    chosen = [i for i in order[:count] if gains[i] > 0]
    chosen += [i for i in order[-count:] if gains[i] < 0]
    return [
        places[i]._replace(note=f"{'better' if gains[i] > 0 else 'worse'} {changes[i]:+.3f}")
        for i in chosen
    ]


def choose_worst(
    analysis: Analysis, scores: np.ndarray, count: int, set_names: Sequence[str]
) -> list[Choice]:
    """Return the images with the worst scores, the very worst first."""
    _, order, places = _best_first(analysis, scores, set_names)
    return [places[i]._replace(note=f"{scores[i]:.3f}") for i in order[::-1][:count]]


def _best_first(
    analysis: Analysis, values: np.ndarray, set_names: Sequence[str]
) -> tuple[np.ndarray, np.ndarray, list[Choice]]:
    """Rank the images of some sets, which are laid end to end, by their `values`.

    Returns:
        The values with a sign that makes higher better, the positions of the distinct images from
        the best down, and a `Choice` for each position.
    """
    study = analysis.study
    merits = values if higher_is_better(analysis.image_score) else -values
    firsts = study.pool(set_names).firsts
    places = [Choice(s, at) for s in set_names for at in range(len(study.sets[s].names))]
    return merits, firsts[np.argsort(-merits[firsts], kind="stable")], places


def draw_grid(analysis: Analysis, rows: Sequence[GridRow], width: float) -> Figure:
    """Draw a row per image, in at most `width` inches."""
    labels = [label for label in analysis.labels if any(label in row.maps for row in rows)]
    step = min((width - _NAME_WIDTH) / (len(labels) + 2), _WIDEST_CELL)
    name_of = analysis.display.variant
    size = 6 if step > 0.7 else 5
    characters = max(int(step * _CHARACTERS_PER_INCH * 6 / size), 4)
    family = analysis.study.family
    target = "Mask" if family == MASKS else family.target.capitalize()
    titles = [wrap_label(title, characters) for title in ["Image", target, *map(name_of, labels)]]
    # A very tall or very flat picture is fitted into a cell of ordinary shape.
    heights = [step * float(np.clip(np.divide(*row.mask.shape), 0.6, 1.3)) for row in rows]
    top = sum(heights) + _GAP
    height = top + _LINE * (max(title.count("\n") for title in titles) + 1) + _GAP
    figure = Figure(figsize=(_NAME_WIDTH + step * len(titles), height))
    inches = figure.dpi_scale_trans

    def text(x: float, y: float, words: str, **style: str) -> None:
        figure.text(x, y, words, fontdict={"fontsize": size, **style}, transform=inches)

    for column, title in enumerate(titles):
        text(_NAME_WIDTH + step * (column + 0.5), top, title, ha="center", va="bottom")
    for row, row_height in zip(rows, heights, strict=True):
        top -= row_height
        name = _name_of(analysis, row.choice)
        text(_NAME_WIDTH - _GAP, top + row_height / 2, name, ha="right", va="center")
        for column, picture in enumerate([row.image, row.mask, *map(row.maps.get, labels)]):
            left = _NAME_WIDTH + step * column
            if picture is None:  # left blank, it would pass for a white map
                text(left + step / 2, top + row_height / 2, "no map", ha="center", color=GREY)
                continue
            box = np.array([left, top, step - _GAP, row_height - _GAP])
            ax = figure.add_axes(tuple(box / np.tile(figure.get_size_inches(), 2)))
            ax.imshow(picture, cmap="gray", vmin=0, vmax=255)
            ax.set_axis_off()
    return figure


def _name_of(analysis: Analysis, choice: Choice) -> str:
    name = printable(analysis.study.sets[choice.set_name].names[choice.index_in_set])
    set_name = wrap_label(analysis.display.test_set(choice.set_name), _NAME_CHARACTERS)
    return "\n".join(filter(None, [set_name, _shortened(name), choice.note]))


def _shortened(name: str, characters: int = _NAME_CHARACTERS) -> str:
    """Keep the end of a long name, which sets it apart, and that of its clip or group.

    Example:
        >>> _shortened("ILSVRC2012_test_00000003"), _shortened("select_0101/Imgs/0042")
        ('…est_00000003', '…_0101/0042')
    """
    if len(name) <= characters:
        return name
    folder, *rest = name.split("/")
    if not rest:
        return f"…{name[1 - characters :]}"
    folder = _shortened(folder, characters // 2)
    return f"{folder}/{_shortened(rest[-1], characters - len(folder) - 1)}"
