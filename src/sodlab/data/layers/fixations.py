"""Where people looked: the layer, and the files in which benchmarks keep it."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from sodlab.data.file_pairs import image_size_of
from sodlab.data.findings import Findings, named
from sodlab.data.io.fingerprints import fingerprint_of
from sodlab.data.io.listing import stem_of
from sodlab.data.layers.base import Attachment
from sodlab.data.layers.kinds import Points
from sodlab.data.resizing import Size
from sodlab.data.sets import Sample
from sodlab.errors import SodlabError, first_line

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

    def read(self, path: Path, size: Size) -> np.ndarray:
        if path.suffix.lower() != ".mat":
            return super().read(path, size)
        with _matlab_file(path, "a map fixLocs, or gaze with fixations") as content:
            if "fixLocs" in content:
                return np.asarray(content["fixLocs"]) != 0
            if (own := tuple(content.get("resolution", size))) != size:
                raise SodlabError(
                    f"{path} is of a {own[1]}×{own[0]} image, but its image is "
                    f"{size[1]}×{size[0]}. Take the images at their published size."
                )
            points = [viewer["fixations"] for viewer in _listed(content["gaze"])]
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
        with _matlab_file(self.file, "OSIE's fixations, each with img and subjects") as content:
            every = {
                stem_of(image["img"]): _from_matlab(
                    [np.column_stack([s["fix_x"], s["fix_y"]]) for s in _listed(image["subjects"])]
                )
                for image in _listed(content["fixations"])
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
        listed = {image: own.tolist() for image, own in points.items()}
        return Attachment(self, readers, fingerprint_of([self.reading(), listed]))


@contextmanager
def _matlab_file(path: Path, expected: str) -> Iterator[dict[str, Any]]:
    """Give a file's variables, and blame the file for what goes wrong in taking them apart."""
    from scipy.io import loadmat

    try:
        yield loadmat(path, simplify_cells=True)
    except SodlabError:
        raise
    except Exception as error:  # SciPy's reader raises nearly any kind on a damaged file
        raise SodlabError(
            f"{path} should be a MATLAB file, up to version 7, with {expected} "
            f"({first_line(error):.200}). Restore it from the published set."
        ) from error


def _listed(structs: Any) -> Any:
    """Undo SciPy's unwrapping of a list of one."""
    return [structs] if isinstance(structs, dict) else structs


def _from_matlab(by_viewer: Sequence[np.ndarray]) -> np.ndarray:
    """Join points of x and y from 1 as (K, 2) pixels from 0. A half is rounded up, as there."""
    points = np.vstack([np.asarray(own, float).reshape(-1, 2) for own in by_viewer])
    return np.floor(points[np.isfinite(points).all(axis=1)] - 0.5)
