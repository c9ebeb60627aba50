"""MDF: visual saliency from multiscale deep features (Li and Yu, CVPR 2015)."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated

import cv2
import numpy as np
from pydantic import Field
from scipy import ndimage, optimize
from scipy.sparse import csgraph
from skimage.segmentation import felzenszwalb

from sodlab.baselines.arrays import to_lab
from sodlab.baselines.fitted.base import Arrays, FittedBaseline, Options
from sodlab.baselines.fitted.examples import (
    Examples,
    at_side,
    foreground_of,
    gather_examples,
    pure_regions,
)
from sodlab.baselines.fitted.mdf_network import BackboneOptions, RegionNetwork
from sodlab.baselines.regions import adjacency
from sodlab.console import Progress
from sodlab.data.resizing import resize_input, size_of
from sodlab.data.sets import Sample
from sodlab.data.threads import map_in_threads
from sodlab.errors import SodlabError

_PURITY = 0.7
_SEGMENT_BLUR = 0.8
# With these shares of a region's mean area, a photograph gets about the regions that are asked for.
_SEGMENT_SCALE, _SMALLEST_SEGMENT = 0.03, 0.3
# Of the distances' deviation. The paper takes all of it, which flattens a map of few regions.
_EDGE_REACH = 0.25
_LEAST_EDGE = 1e-6  # SciPy takes 0 for no edge


class MDFOptions(Options, frozen=True):
    """The settings that `conf/baseline/mdf.yaml` explains."""

    backbone: BackboneOptions
    side: Annotated[int, Field(ge=32, le=1000)]
    window: Annotated[int, Field(ge=32, le=256)]
    regions: Annotated[
        list[Annotated[int, Field(ge=2, le=300)]], Field(min_length=1, max_length=15)
    ]
    regions_per_image: Annotated[int, Field(ge=1, le=100_000)]
    epochs: Annotated[int, Field(ge=1, le=10_000)]


class MDF(FittedBaseline):
    """A perceptron scores each region from a frozen network's features of three nested windows."""

    options_class = MDFOptions

    def __init__(self, options: MDFOptions, arrays: Arrays) -> None:
        weights = dict(arrays)
        fusion = weights.pop("fusion", np.empty(0))
        is_per_level = (fusion.shape, fusion.dtype) == ((len(options.regions),), np.float64)
        if not (is_per_level and (np.isfinite(fusion) & (fusion >= 0)).all()):
            raise SodlabError("it lacks a weight for each level")
        self._options, self._fusion = options, fusion
        self._network = RegionNetwork.from_arrays(options.backbone.name, options.window, weights)

    def __call__(self, image: np.ndarray) -> np.ndarray:
        return (_level_maps(self._options, self._network, image) @ self._fusion).clip(0, 1)

    @classmethod
    def check(cls, options: MDFOptions) -> None:
        RegionNetwork.untrained(options.backbone, options.window, seed=0)

    @classmethod
    def fit(
        cls,
        options: MDFOptions,
        training: Sequence[Sample],
        validation: Sequence[Sample],
        seed: int,
    ) -> Arrays:
        network = RegionNetwork.untrained(options.backbone, options.window, seed)
        features, is_object = gather_examples(training, partial(_examples, options, network), seed)
        network.learn(features, is_object, options.epochs, seed)
        return network.arrays() | {"fusion": _fusion_weights(options, network, validation)}


def _level_maps(options: MDFOptions, network: RegionNetwork, image: np.ndarray) -> np.ndarray:
    """Return the (h, w, levels) saliency that each segmentation gives."""
    image = at_side(image, options.side)
    edges, maps = _edge_strength(image), []
    for count in options.regions:
        labels = _segment(image, count)
        regions = np.arange(labels.max() + 1)
        windows = nested_windows(image, labels, regions, options.window, network.mean_colour)
        maps.append(smooth(network.scores(network.features(windows)), labels, edges)[labels])
    return np.dstack(maps)


def _segment(image: np.ndarray, count: int) -> np.ndarray:
    area = image[..., 0].size / count
    smallest = max(round(_SMALLEST_SEGMENT * area), 1)
    return felzenszwalb(image, _SEGMENT_SCALE * area, _SEGMENT_BLUR, smallest)


def nested_windows(
    image: np.ndarray, labels: np.ndarray, regions: np.ndarray, side: int, fill: np.ndarray
) -> np.ndarray:
    """Return three views of each region: alone, among its neighbours, and cut out of the image.

    The result is (n, 3, side, side, 3) uint8, and what is hidden has the colour `fill`.
    """
    boxes = ndimage.find_objects(labels + 1)
    is_near = adjacency(labels) + np.eye(len(boxes), dtype=np.uint8)
    windows = np.empty((len(regions), 3, side, side, 3), np.uint8)
    for views, region in zip(windows, regions, strict=True):
        is_own, box = (labels == region)[..., None], boxes[region]
        (surroundings,) = ndimage.find_objects(is_near[region][labels])
        alone, without = np.where(is_own[box], image[box], fill), np.where(is_own, fill, image)
        views[:] = [
            resize_input(view, (side, side)) for view in (alone, image[surroundings], without)
        ]
    return windows


def smooth(scores: np.ndarray, labels: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Minimise Σ (sᵢ - scoresᵢ)² + Σ wᵢⱼ (sᵢ - sⱼ)², with w falling across (H, W) `edges`."""
    if (count := len(scores)) == 1:
        return scores
    strength, length = np.zeros((2, count, count))
    for first, second in ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])):
        differs = labels[first] != labels[second]
        pairs = labels[first][differs], labels[second][differs]
        np.add.at(strength, pairs, (edges[first][differs] + edges[second][differs]) / 2)
        np.add.at(length, pairs, 1)
    strength, length = strength + strength.T, length + length.T
    direct = np.where(length > 0, strength / length.clip(1) + _LEAST_EDGE, 0)
    distances = np.where(length > 0, direct, csgraph.shortest_path(direct))
    weights = np.exp(-((distances / (_EDGE_REACH * distances.std())) ** 2) / 2)
    return np.linalg.solve(np.diag(1 + weights.sum(axis=1)) - weights, scores)


def _edge_strength(image: np.ndarray) -> np.ndarray:
    lab = to_lab(image)
    gradients = np.dstack([cv2.Sobel(lab, -1, 1, 0), cv2.Sobel(lab, -1, 0, 1)])
    return np.linalg.norm(gradients, axis=-1)


def _examples(
    options: MDFOptions, network: RegionNetwork, sample: Sample, random: np.random.Generator
) -> list[Examples]:
    image = at_side(sample.image(), options.side)
    labels = _segment(image, random.choice(options.regions))
    regions, is_object = pure_regions(labels, foreground_of(sample, size_of(image)), _PURITY)
    chosen = random.permutation(len(regions))[: options.regions_per_image]
    windows = nested_windows(image, labels, regions[chosen], options.window, network.mean_colour)
    return [(network.features(windows), is_object[chosen])] if len(chosen) else []


def _fusion_weights(
    options: MDFOptions, network: RegionNetwork, validation: Sequence[Sample]
) -> np.ndarray:
    """Return the levels' least-squares weights, none below 0. Without images, they are equal."""
    levels = len(options.regions)
    if not validation:
        return np.full(levels, 1 / levels)

    def reduced_system(sample: Sample) -> np.ndarray:
        """Return a few equations with the same squared error as those of all the pixels."""
        maps = _level_maps(options, network, sample.image())
        pixels = np.dstack([maps, foreground_of(sample, size_of(maps))])
        return np.asarray(np.linalg.qr(pixels.reshape(-1, levels + 1), mode="r"))

    systems = []
    with Progress("Weighting the levels", len(validation)) as progress:
        for system in map_in_threads(reduced_system, validation):
            systems.append(system)
            progress.advance()
    equations = np.vstack(systems)
    weights, _ = optimize.nnls(equations[:, :-1], equations[:, -1])
    if not weights.any():
        raise SodlabError(
            f"The {len(validation)} validation images have no object to weight the levels by. "
            "Raise val_fraction, or set it to 0 for equal weights."
        )
    return weights
