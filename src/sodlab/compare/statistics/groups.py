"""Scores and differences in groups of images: by the size, position and number of their objects."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple, get_args

import numpy as np

from sodlab.compare.design import Contrast
from sodlab.compare.statistics.analysis import POOLED, Analysis
from sodlab.compare.statistics.intervals import Difference
from sodlab.compare.statistics.verdicts import differences
from sodlab.compare.study import CURVE_SCORES, SeedScores
from sodlab.metrics.names import MASKS

SIZE_BOUNDS = (0.1, 0.3)
"""The shares of an image at which an object becomes medium, and large."""
MANY_OBJECTS = 3

_SIZES = ("small", "medium", "large")
_GAIN_GROUPS = 5
_FEWEST_IMAGES_PER_GROUP = 5

Trait = Literal["size", "position", "objects"]


class Gain(NamedTuple):
    """Each difference on the `images` whose trait lies from `low` to `high`."""

    low: float
    high: float
    images: int
    differences: dict[Contrast, Difference]


class SizeScores(NamedTuple):
    """A `score` of all `variants` on the `images` whose objects are of one `size`."""

    size: str
    score: str
    images: int
    variants: dict[str, SeedScores]


def gains_of(analysis: Analysis) -> dict[Trait, list[Gain]]:
    """Return the differences in groups of the images that have an object, for each trait.

    Size is the object's share of the image. Position is the distance of its centre from the
    image's, with each axis in shares of its side. Their groups are about equally large.
    """
    variants = analysis.image_scores(analysis.image_score, POOLED) if analysis.contrasts else {}
    gains: dict[Trait, list[Gain]] = {}
    for trait in get_args(Trait) if variants else ():
        values = _trait(analysis, analysis.image_score, trait)
        groups = _by_count(values) if trait == "objects" else _by_quantile(values)
        found = [
            Gain(low, high, int(chosen.sum()), differences(part, analysis.contrasts))
            for (low, high), chosen in groups.items()
            for part in [{label: variant.of_images(chosen) for label, variant in variants.items()}]
        ]
        if found and found[0].differences:
            gains[trait] = found
    return gains


def scores_by_size(analysis: Analysis, scores: Sequence[str]) -> list[SizeScores]:
    """Return those of the scores that are means over images, on the pooled sets, by size."""
    found = []
    for score in scores:
        if score in CURVE_SCORES or not (variants := analysis.image_scores(score, POOLED)):
            continue
        areas = _trait(analysis, score, "size")
        for size, (low, high) in zip(_SIZES, pairwise([0, *SIZE_BOUNDS, np.inf]), strict=True):
            if (chosen := (low <= areas) & (areas < high)).any():
                parts = {k: v.of_images(chosen)._replace(images=None) for k, v in variants.items()}
                found.append(SizeScores(size, score, int(chosen.sum()), parts))
    return sorted(found, key=lambda column: _SIZES.index(column.size))


def _trait(analysis: Analysis, score: str, trait: Trait) -> np.ndarray:
    """Return a trait of each pooled image. It is NaN without an object, or where it is unknown."""
    names = analysis.pooled_sets(score)
    sets, firsts = [analysis.study.sets[name] for name in names], analysis.study.pool(names).firsts
    pixels, foreground, y, x = np.vstack([own.masks for own in sets]).T
    if analysis.study.family != MASKS:
        return np.full(len(firsts), np.nan)
    values = foreground / pixels if trait == "size" else np.hypot(y - 0.5, x - 0.5)
    if trait == "objects":
        counts = [own.objects for own in sets if own.objects is not None]
        values = np.hstack(counts) if len(counts) == len(sets) else np.full(len(pixels), np.nan)
    return np.where(foreground > 0, values, np.nan)[firsts]


def _by_quantile(values: np.ndarray) -> Mapping[tuple[float, float], np.ndarray]:
    known = np.isfinite(values)
    if (count := min(_GAIN_GROUPS, known.sum() // _FEWEST_IMAGES_PER_GROUP)) < 2:
        return {}
    edges = np.unique(np.quantile(values[known], np.linspace(0, 1, count + 1)))
    places = np.searchsorted(edges[1:-1], values, side="right")
    groups = {ends: known & (places == at) for at, ends in enumerate(pairwise(edges.tolist()))}
    return {ends: chosen for ends, chosen in groups.items() if chosen.any()}


def _by_count(values: np.ndarray) -> Mapping[tuple[float, float], np.ndarray]:
    groups = {}
    for count in range(1, MANY_OBJECTS + 1):
        if (chosen := np.minimum(values, MANY_OBJECTS) == count).sum() >= _FEWEST_IMAGES_PER_GROUP:
            groups[float(count), float(values[chosen].max())] = chosen
    return groups if len(groups) > 1 else {}
