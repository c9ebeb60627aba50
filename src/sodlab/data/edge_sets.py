"""Sets whose masks are edges: Berkeley's annotations, and generated scenes."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

import numpy as np
from scipy.ndimage import grey_erosion

from sodlab.data.file_pairs import ImageFile
from sodlab.data.image_folder import ImageFolder
from sodlab.data.io.matlab import listed, matlab_file
from sodlab.data.layers.kinds import SoftTarget
from sodlab.data.resizing import Size
from sodlab.data.sets import Inventory, SaliencySet
from sodlab.data.synthetic import GeneratedSet, Scene, draw_ellipse, draw_ramp
from sodlab.errors import SodlabError

_LAYER = "boundaries"
_SHAPES = 4


@dataclass(frozen=True, kw_only=True)
class BerkeleyEdges(SaliencySet):
    """Images with BSDS500's annotations. A mask is the share of annotators who marked a boundary.

    Samples keep their own size, as (H, W, 3) uint8 images and (H, W) uint8 masks. A share of one
    half is 127, so that it does not count as most.

    Args:
        images: The images' folder, searched to any depth.
        annotations: Has a .mat file for each image, under the image's name.
        split: A list of names that chooses part of the set.
        image_pattern: A shell pattern that an image's path below `images` must match.
        official_count: How many images the published set has; another count is shown.
        source: Where the set comes from, in words.

    Example:
        `sodlab train model=poolnet_edges edge_set=bsds500`
    """

    images: Path
    annotations: Path
    split: Path | None = None
    image_pattern: str = "*"
    official_count: int | None = None
    source: str | None = None

    def inspect(self, key: str) -> Inventory:
        if self.images.is_dir() and not self.annotations.is_dir():
            return Inventory(
                faults=[f"There is no folder {self.annotations}. Check {key}.annotations."]
            )
        found = ImageFolder(
            images=self.images,
            layers={_LAYER: _Boundaries(folder=self.annotations)},
            split=self.split,
            image_pattern=self.image_pattern,
            official_count=self.official_count,
            source=self.source,
        ).inspect(key)
        samples = [_Annotated(cast(ImageFile, sample)) for sample in found.samples]
        return replace(found, samples=samples, layers={}, has_masks=True)


class _Boundaries(SoftTarget):
    extensions = (".mat",)

    def read(self, path: Path, size: Size) -> np.ndarray:
        with matlab_file(path, "each annotator's Boundaries in groundTruth") as content:
            drawn = [own["Boundaries"] > 0 for own in listed(content["groundTruth"])]
            share = np.stack(drawn).mean(axis=0)
        if share.shape != size:
            raise SodlabError(
                f"{path} has boundaries of the shape {share.shape}, but its image has {size}. "
                "Restore both from the published set."
            )
        return share


@dataclass(frozen=True, slots=True)
class _Annotated:
    file: ImageFile

    @property
    def name(self) -> str:
        return self.file.name

    def image(self) -> np.ndarray:
        return self.file.image()

    def mask(self) -> np.ndarray:
        return np.ceil(255 * self.file.layer(_LAYER)[..., 0] - 0.5).astype(np.uint8)


@dataclass(frozen=True, slots=True)
class EdgeScene(Scene):
    """Ellipses that overlap on a colour ramp. The mask is every visible outline."""

    def mask(self) -> np.ndarray:
        shapes = _shapes(self._random())
        outlines = shapes > grey_erosion(shapes, footprint=[[0, 1, 0], [1, 1, 1], [0, 1, 0]])
        return outlines.astype(np.uint8) * np.uint8(255)

    def image(self) -> np.ndarray:
        random = self._random()
        shapes = _shapes(random)
        ramp, colours = draw_ramp(random.rand(2, 3), random), random.rand(1 + _SHAPES, 3)
        scene = np.where(shapes[..., None], colours[shapes], ramp)
        scene += random.normal(0, 0.02, size=scene.shape)
        return np.rint(scene.clip(0, 1) * 255).astype(np.uint8)


class SyntheticEdges(GeneratedSet):
    """Generated (64, 64, 3) uint8 scenes of several shapes, with their outlines as masks.

    Args:
        count: The number of scenes, up to a million.
        seed: Chooses the scenes. Sets with different seeds share no scene.

    Example:
        >>> scene = SyntheticEdges(count=1, seed=0).inspect("edges").samples[0]
        >>> np.unique(scene.mask()).tolist()
        [0, 255]
    """

    def inspect(self, key: str) -> Inventory:
        return Inventory(
            samples=[EdgeScene(self.seed, index, "clean") for index in range(self.count)],
            fingerprint=self._fingerprint("edges"),
        )


def _shapes(random: np.random.RandomState) -> np.ndarray:
    """Return the number of the foremost shape at each pixel, or 0."""
    return np.max([number * draw_ellipse(random) for number in range(1, 1 + _SHAPES)], axis=0)
