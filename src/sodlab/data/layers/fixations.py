"""Where people looked: the layer, and the files in which benchmarks keep it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from sodlab.data.file_pairs import image_size_of
from sodlab.data.findings import Findings, named
from sodlab.data.io.fingerprints import fingerprint_of
from sodlab.data.io.listing import stem_of
from sodlab.data.io.matlab import listed, matlab_file
from sodlab.data.layers.base import Attachment, Layer
from sodlab.data.layers.kinds import Points
from sodlab.data.resizing import Size
from sodlab.data.sets import Sample
from sodlab.errors import SodlabError

_OSIE_SIZE = (600, 800)


@dataclass(frozen=True, kw_only=True)
class Fixations(Points):
    """Where viewers looked, as (H, W, 1) counts. A test set without masks is scored against them.

    It takes `Layer`'s arguments and `Points`' files, and also MATLAB files: with a map `fixLocs`,
    as in CAT2000, or with each viewer's `fixations` in `gaze`, as in SALICON.

    Args:
        sigma: The image's pixels in a degree of vision, by which CC, SIM and KL blur the points.

    Example:
        >>> Fixations(folder=Path("fixations"), sigma=24).channels
        1
    """

    sigma: float

    extensions = (*Points.extensions, ".mat")

    def __post_init__(self) -> None:
        if not 0 < self.sigma < math.inf:
            raise SodlabError(f"sigma must be a number of pixels above 0, but is {self.sigma}.")

    def sigma_of(self, sample_name: str) -> float:
        """Return the pixels in a degree of vision for one image, which vary in a joined set."""
        return self.sigma

    def joined(self, members: Mapping[str, Layer]) -> Layer:
        known = {name: layer for name, layer in members.items() if isinstance(layer, Fixations)}
        if others := sorted(members.keys() - known.keys()):
            raise SodlabError(f"That of {others[0]} has no sigma. Make it a sodlab.data.Fixations.")
        return _JoinedFixations(sigma=self.sigma, members=known)

    def read(self, path: Path, size: Size) -> np.ndarray:
        if path.suffix.lower() != ".mat":
            return super().read(path, size)
        with matlab_file(path, "a map fixLocs, or gaze with fixations") as content:
            if "fixLocs" in content:
                return np.asarray(content["fixLocs"]) != 0
            if (own := tuple(content.get("resolution", size))) != size:
                raise SodlabError(
                    f"{path} is of a {own[1]}×{own[0]} image, but its image is "
                    f"{size[1]}×{size[0]}. Take the images at their published size."
                )
            points = [viewer["fixations"] for viewer in listed(content["gaze"])]
            return self.counted(_from_matlab(points), size)


@dataclass(frozen=True, kw_only=True)
class OSIEFixations(Fixations):
    """The fixations of OSIE (Xu et al., J. Vision 2014), as (600, 800, 1) counts.

    Args:
        file: Its `fixations.mat`, which holds those of all images.
        sigma: The pixels in a degree of vision.

    Example:
        `sodlab evaluate itti 'test_sets=[osie]'`
    """

    file: Path
    sigma: float = 24

    def attach(self, name: str, samples: Sequence[Sample], findings: Findings) -> Attachment:
        if not self.file.is_file():
            remedy = f"Set {findings.setting(f'layers.{name}.file')}FILE."
            raise SodlabError(f"There is no file {self.file} for the layer {name}. {remedy}")
        with matlab_file(self.file, "OSIE's fixations, each with img and subjects") as content:
            every = {
                stem_of(image["img"]): _from_matlab(
                    [np.column_stack([s["fix_x"], s["fix_y"]]) for s in listed(image["subjects"])]
                )
                for image in listed(content["fixations"])
            }
        if missing := [sample.name for sample in samples if sample.name not in every]:
            findings.fault(f"Images that {self.file} lacks {named(missing)}. Remove them.")
        if resized := [sample.name for sample in samples if image_size_of(sample) != _OSIE_SIZE]:
            findings.fault(
                f"Images that are not 800×600, as those of {self.file} are {named(resized)}. "
                "Take the originals."
            )
        points = {sample.name: every[sample.name] for sample in samples if sample.name in every}
        readers = {image: partial(self.counted, own, _OSIE_SIZE) for image, own in points.items()}
        as_lists = {image: own.tolist() for image, own in points.items()}
        return Attachment(self, readers, fingerprint_of([self.reading(), as_lists]))


@dataclass(frozen=True, kw_only=True)
class _JoinedFixations(Fixations):
    """Those of a joined set, in which each image keeps the `sigma` of its member."""

    members: Mapping[str, Fixations]

    def sigma_of(self, sample_name: str) -> float:
        member, _, own_name = sample_name.partition("/")
        return self.members[member].sigma_of(own_name)


def _from_matlab(by_viewer: Sequence[np.ndarray]) -> np.ndarray:
    """Join points of x and y from 1 as (K, 2) pixels from 0. A half is rounded up, as there."""
    points = np.vstack([np.asarray(own, float).reshape(-1, 2) for own in by_viewer])
    return np.floor(points[np.isfinite(points).all(axis=1)] - 0.5)
