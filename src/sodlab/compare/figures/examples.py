"""Which grids of examples a comparison shows, and putting each together."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sodlab.compare.caveats import Caveat
from sodlab.compare.figures import grid
from sodlab.compare.figures.grid import Choice
from sodlab.compare.figures.style import WIDTH, Drawing
from sodlab.compare.statistics.analysis import POOLED, Analysis
from sodlab.errors import SodlabError, describe, suggest
from sodlab.metrics.names import higher_is_better

EVERY_VARIANT = "all"

# Each variant's own grid takes some predictions, and about a megabyte of the page.
_MOST_GRIDS_UNASKED = 12
_LONGEST_STEM = 60
_MAPS = "The maps are those of each variant's first seed, and are not stretched."


@dataclass(frozen=True)
class GridRequest:
    """Which grids there are.

    Attributes:
        names: The main grid's images by name. Without any, it shows the extremes.
        extremes: How many of the largest gains, and as many drops.
        focus: The label whose gains count; by default the best variant's.
        data_root: Where the test sets lie, if not where the runs found them.
    """

    names: Sequence[str] = ()
    extremes: int = 3
    focus: str | None = None
    data_root: Path | None = None


class _Grid(NamedTuple):
    """A grid that is yet to be drawn, with a row for each of its `choices` of image."""

    name: str
    title: str
    caption: str
    choices: Sequence[Choice]
    width: float = WIDTH


def check_request(analysis: Analysis, request: GridRequest) -> None:
    """Refuse what cannot be drawn, before anything is printed."""
    if max(len(request.names), 2 * request.extremes) > grid.MOST_ROWS:
        raise SodlabError(f"The grid holds at most {grid.MOST_ROWS} rows. Ask for fewer.")
    grid.choose_by_name(analysis, request.names)
    if request.focus is None:
        return
    if not analysis.baselines:
        raise SodlabError("--focus needs a baseline to gain against. Choose one with --baseline.")
    if request.focus not in [*(others := _gains(analysis)), EVERY_VARIANT]:
        raise SodlabError(
            f"--focus is '{request.focus}', but must be a variant that can be held against "
            f"{analysis.design.baseline}. {suggest(request.focus, others)}"
        )


def draw_grids(analysis: Analysis, request: GridRequest) -> tuple[list[Drawing], list[Caveat]]:
    """Return the grids that can be drawn, and caveats for what they lack."""
    named = grid.choose_by_name(analysis, request.names)
    if not (named or request.extremes):
        return [], []
    from sodlab.compare.figures.grid_rows import fetch_rows, find_samples

    wanted = [choice.set_name for choice in named] or analysis.pooled_sets(analysis.image_score)
    samples, faults = find_samples(analysis.study, dict.fromkeys(wanted), request.data_root)
    if named:
        grids = [_Grid("grid", "Examples", _MAPS, [c for c in named if c.set_name in samples])]
    else:
        grids = _grids_of_extremes(analysis, request, list(samples)) if samples else []
    if not (choices := [choice for planned in grids for choice in planned.choices]):
        return [], faults
    try:
        rows, lacking = fetch_rows(analysis.study, choices, samples)
    except (SodlabError, OSError) as error:
        return [], [*faults, Caveat("The grid is left out.", describe(error))]
    drawings = []
    for name, title, caption, own, width in grids:
        if own:
            figure = grid.draw_grid(analysis, rows[: len(own)], width)
            drawings.append(Drawing(name, title, caption, figure))
        rows = rows[len(own) :]
    return drawings, faults + lacking


def _gains(analysis: Analysis) -> dict[str, float]:
    """Return how much better each variant is than its baseline, in the score of single images."""
    score = analysis.image_score
    return {
        contrast.name: found.estimate * (1 if higher_is_better(score) else -1)
        for contrast, found in analysis.differences(score, POOLED).items()
        if not contrast.is_across_blocks
    }


def _grids_of_extremes(
    analysis: Analysis, request: GridRequest, sets: Sequence[str]
) -> list[_Grid]:
    """Plan the grid of all variants, the worst images of one, and each variant's own grid."""
    score, name, gains = analysis.image_score, analysis.display.variant, _gains(analysis)
    means = {k: variant.mean for k, variant in analysis.rival_scores(score, POOLED).items()}
    merits = gains or {k: mean if higher_is_better(score) else -mean for k, mean in means.items()}
    if not merits:
        return []
    is_focused = request.focus in gains
    best = max(merits, key=lambda label: (bool(analysis.study.seeds(label)), merits[label]))
    focus = str(request.focus) if is_focused else best

    def extremes(label: str, shown: Sequence[str] | None) -> tuple[str, list[Choice]]:
        baseline = str(analysis.design.baseline_of(label))
        changes = _scores(analysis, label, sets).mean(axis=0)
        changes -= _scores(analysis, baseline, sets).mean(axis=0)
        caption = (
            f"The images on which {name(label)} gains and loses most {score} against "
            f"{name(baseline)}, in the mean over seeds. They are not typical. {_MAPS}"
        )
        choices = grid.choose_extremes(analysis, changes, request.extremes, sets)
        return caption, [choice._replace(labels=shown or [baseline, label]) for choice in choices]

    grids = [_Grid("grid", "Examples", *extremes(focus, analysis.labels))] if gains else []
    worst = grid.choose_worst(
        analysis, _scores(analysis, focus, sets)[0], 2 * request.extremes, sets
    )
    shown = [*filter(None, [analysis.design.baseline_of(focus)]), focus]
    seed = "".join(f", seed {seed}," for seed in analysis.study.seeds(focus)[:1])
    caption = f"The images on which {name(focus)}{seed} has its worst {score}. {_MAPS}"
    choices = [choice._replace(labels=shown) for choice in worst]
    grids.append(_Grid("worst", f"Worst images of {name(focus)}", caption, choices, WIDTH / 2))
    if not is_focused and (request.focus or 1 < len(gains) <= _MOST_GRIDS_UNASKED):
        grids += [
            _Grid(stem, f"Examples of {name(label)}", *extremes(label, None), WIDTH / 2)
            for label, stem in _file_stems(gains).items()
        ]
    return grids


def _scores(analysis: Analysis, label: str, sets: Sequence[str]) -> np.ndarray:
    """Return (seeds, images) scores, with the sets laid end to end."""
    rows, score = analysis.study.rows(label, sets), analysis.image_score
    return np.array([np.hstack([part.images[score] for part in row]) for row in rows])


def _file_stems(labels: Mapping[str, object]) -> dict[str, str]:
    """Name a file after each label, in characters that every system and LaTeX take."""
    stems: dict[str, str] = {}
    for label in labels:
        stem = re.sub(r"[^a-z0-9]+", "_", f"grid {label}".lower())[:_LONGEST_STEM]
        stems[label] = f"{stem}-{len(stems) + 1}" if stem in stems.values() else stem
    return stems
