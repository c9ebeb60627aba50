"""DRFI: discriminative regional feature integration (Jiang et al., CVPR 2013; IJCV 2017)."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated

import numpy as np
from pydantic import Field
from skimage.segmentation import felzenszwalb

from sodlab.baselines.arrays import min_max_normalise
from sodlab.baselines.fitted.base import Arrays, FittedBaseline, Options
from sodlab.baselines.fitted.drfi_features import FEATURE_COUNT, RegionFeatures
from sodlab.baselines.fitted.examples import (
    Examples,
    at_side,
    foreground_of,
    gather_examples,
    pure_regions,
)
from sodlab.baselines.fitted.forest import MOST_TREES, Forest, grow_forest, require_scikit_learn
from sodlab.console import log
from sodlab.data.keys import Purpose, keyed_generator, keyed_seed
from sodlab.data.resizing import size_of
from sodlab.data.sets import Sample

# Felzenszwalb's σ, scale and smallest region, for the authors' images of 400 pixels.
_LEVELS = (
    *((0.8, scale, 150) for scale in (100, 200, 300, 400)),
    *((0.8, 400, 300), (0.8, 600, 200)),
    *((0.9, 100, 200), (0.9, 200, 200), (0.9, 200, 300), (0.9, 300, 300)),
    *((1.0, 100, 150), (1.0, 200, 150), (1.0, 500, 200), (1.0, 500, 300), (1.0, 600, 300)),
)
_AUTHORS_SIDE, _BORDER = 400, 15
_PURITY = 0.75
_BACKGROUND_PER_OBJECT = 1.2
_FEATURES_PER_SPLIT, _SMALLEST_LEAF = 15, 5
_SHARPENING = 1.25


class DRFIOptions(Options, frozen=True):
    """The settings that `conf/baseline/drfi.yaml` explains."""

    side: Annotated[int, Field(ge=32, le=1000)]
    levels_per_image: Annotated[int, Field(ge=1, le=len(_LEVELS))]
    trees: Annotated[int, Field(ge=1, le=MOST_TREES)]
    regions_per_tree: Annotated[int, Field(ge=1, le=1_000_000_000)]


class DRFI(FittedBaseline):
    """A random forest scores the regions of 15 segmentations, whose maps are averaged."""

    options_class = DRFIOptions
    libraries = ("scikit-image", "scikit-learn")

    def __init__(self, options: DRFIOptions, arrays: Arrays) -> None:
        self._side, self._forest = options.side, Forest(arrays, FEATURE_COUNT)

    def __call__(self, image: np.ndarray) -> np.ndarray:
        image = at_side(image, self._side)
        features_of = _region_features(image)
        total = np.zeros(size_of(image))
        for level in range(len(_LEVELS)):
            labels = _segment(image, level)
            scores = min_max_normalise(self._forest(features_of(labels)))
            total += min_max_normalise(np.exp(_SHARPENING * scores))[labels]
        return min_max_normalise(total)

    @classmethod
    def check(cls, options: DRFIOptions) -> None:
        require_scikit_learn()

    @classmethod
    def fit(
        cls,
        options: DRFIOptions,
        training: Sequence[Sample],
        validation: Sequence[Sample],
        seed: int,
    ) -> Arrays:
        features, is_object = gather_examples(training, partial(_examples, options), seed)
        objects = np.flatnonzero(is_object)
        background = keyed_generator(seed, Purpose.ORDER).permutation(np.flatnonzero(~is_object))
        chosen = np.r_[objects, background[: round(_BACKGROUND_PER_OBJECT * len(objects))]]
        log(f"Growing {options.trees} trees from {len(chosen):,} regions.")
        return grow_forest(
            features[chosen],
            is_object[chosen],
            trees=options.trees,
            features_per_split=_FEATURES_PER_SPLIT,
            rows_per_tree=options.regions_per_tree,
            smallest_leaf=_SMALLEST_LEAF,
            seed=keyed_seed(seed, Purpose.WEIGHTS),
        )


def _examples(options: DRFIOptions, sample: Sample, random: np.random.Generator) -> list[Examples]:
    image = at_side(sample.image(), options.side)
    features_of, foreground = _region_features(image), foreground_of(sample, size_of(image))
    examples = []
    for level in random.choice(len(_LEVELS), options.levels_per_image, replace=False):
        labels = _segment(image, level)
        regions, is_object = pure_regions(labels, foreground, _PURITY)
        examples.append((features_of(labels)[regions], is_object))
    return examples


def _segment(image: np.ndarray, level: int) -> np.ndarray:
    sigma, scale, smallest = _LEVELS[level]
    zoom = _zoom(image)  # so that a photograph has about as many regions at any size
    return felzenszwalb(image, scale * zoom, sigma, round(smallest * zoom**2))


def _region_features(image: np.ndarray) -> RegionFeatures:
    return RegionFeatures(image, border=round(_BORDER * _zoom(image)))


def _zoom(image: np.ndarray) -> float:
    return max(size_of(image)) / _AUTHORS_SIDE
