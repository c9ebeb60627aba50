"""The qualitative grid: which images it shows, and drawing them beside each variant's map."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from sodlab.compare.figures.style import GREY, WIDTH, Drawing, wrap_label
from sodlab.compare.finding.set_names import sets_called
from sodlab.compare.statistics.analysis import Analysis
from sodlab.data.io.listing import casefolded, stem_of
from sodlab.errors import SodlabError, some_of, suggest
from sodlab.metrics.names import higher_is_better
from sodlab.studies.labels import printable

MOST_ROWS = 40

# In inches.
_WIDEST_CELL, _GAP, _NAME_WIDTH, _LINE = 1.3, 0.03, 0.75, 0.1
_CHARACTERS_PER_INCH = 19
_NAME_CHARACTERS = 13


class Choice(NamedTuple):
    """The image at an `index` of a set, with a `note` on why it is shown."""

    set_name: str
    index_in_set: int
    note: str = ""


class GridRow(NamedTuple):
    """An (H, W, 3) uint8 `image`, its (H, W) uint8 `mask`, and such `maps` by label."""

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
        choices += found
    return choices


def default_focus(analysis: Analysis) -> str | None:
    """Return the variant, other than the baseline, with the best pooled score; runs come first."""
    sign = 1 if higher_is_better(analysis.image_score) else -1
    others = {k: variant for k, variant in analysis.by_image.items() if k != analysis.baseline}
    return max(others, key=lambda k: (others[k].has_seeds, sign * others[k].mean), default=None)


def choose_extremes(
    analysis: Analysis, focus: str, count: int, set_names: Sequence[str]
) -> list[Choice]:
    """Return up to `count` images on which a variant gains most, and as many where it loses."""
    score, study = analysis.image_score, analysis.study
    assert analysis.baseline is not None

    def means(label: str) -> np.ndarray:
        rows = study.rows(label, set_names)
        return np.mean([np.hstack([part.images[score] for part in row]) for row in rows], axis=0)

    changes = means(focus) - means(analysis.baseline)
    gains = changes if higher_is_better(score) else -changes
    firsts = study.pool(set_names).firsts
    order = firsts[np.argsort(-gains[firsts], kind="stable")]
    chosen = [i for i in order[:count] if gains[i] > 0]
    chosen += [i for i in order[-count:] if gains[i] < 0]
    places = [Choice(s, at) for s in set_names for at in range(len(study.sets[s].names))]
    return [
        places[i]._replace(note=f"{'gain' if gains[i] > 0 else 'loss'} {changes[i]:+.3f}")
        for i in chosen
    ]


def draw_grid(analysis: Analysis, rows: Sequence[GridRow], focus: str | None) -> Drawing:
    """Draw a row per image. `focus` names the variant whose gains and losses chose them."""
    labels = [label for label in analysis.labels if any(label in row.maps for row in rows)]
    step = min((WIDTH - _NAME_WIDTH) / (len(labels) + 2), _WIDEST_CELL)
    size = 6 if step > 0.7 else 5
    characters = max(int(step * _CHARACTERS_PER_INCH * 6 / size), 4)
    titles = [wrap_label(title, characters) for title in ["Image", "Mask", *labels]]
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

    caption = "The maps are those of each variant's first seed, and are not stretched."
    if focus:
        caption = (
            f"The images on which {focus} gains and loses most {analysis.image_score} against "
            f"{analysis.baseline}, in the mean over seeds. They are not typical. {caption}"
        )
    return Drawing("grid", "Examples", caption, figure)


def _name_of(analysis: Analysis, choice: Choice) -> str:
    name = printable(analysis.study.sets[choice.set_name].names[choice.index_in_set])
    # A long name ends in what sets it apart, as in ILSVRC2012_test_00000003.
    name = name if len(name) <= _NAME_CHARACTERS else f"…{name[1 - _NAME_CHARACTERS :]}"
    return "\n".join(
        filter(None, [wrap_label(choice.set_name, _NAME_CHARACTERS), name, choice.note])
    )
