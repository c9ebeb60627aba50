"""What ANDA and IDA do differently. The defaults are those of the authors' code."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sodlab.augment.composite.matching import mean_plus_deviation, median_distance
from sodlab.augment.composite.placement import most_distant_patch, uniform_box
from sodlab.augment.composite.sizing import Cutout
from sodlab.augment.schedules import Scheduled, check_range
from sodlab.data.boxes import Box
from sodlab.data.resizing import size_of
from sodlab.errors import SodlabError

_WIDEST_MARGIN = 100


class Method(ABC):
    """A way of making composites. `ANDA` explains the arguments."""

    size_classes: Sequence[tuple[float, float]]
    fallback: float
    hole_margin: int
    merge_margin: int
    feather: int
    erosion: int
    opacity: Scheduled

    def __post_init__(self) -> None:
        if not self.size_classes or not all(0 < a <= b <= 1 for a, b in self.size_classes):
            raise SodlabError(
                "size_classes must list ranges [LOW, HIGH] with 0 < LOW ≤ HIGH ≤ 1, "
                f"but is {self.size_classes}."
            )
        for name in ("fallback", "opacity"):
            check_range(name, getattr(self, name), 0.01, 1)
        for name in ("hole_margin", "merge_margin", "feather", "erosion"):
            check_range(name, getattr(self, name), 0, _WIDEST_MARGIN)
        if self.feather > self.hole_margin + self.merge_margin:
            raise SodlabError(
                f"feather={self.feather} would let the object show through its background. "
                "Keep it within hole_margin + merge_margin."
            )

    @abstractmethod
    def aim(self, distances: np.ndarray) -> np.ndarray:
        """Return the ideal distance for each row of (objects, backgrounds) distances."""

    @abstractmethod
    def place(
        self, cutout: Cutout, background: np.ndarray, codes: np.ndarray, random: np.random.Generator
    ) -> Box:
        """Return where the resized object goes on a background with these texture codes."""


@dataclass(frozen=True, kw_only=True)
class ANDA(Method):
    """Pastes very small and very large objects, anywhere on a background at the median distance.

    It is the method of Ruiz et al. (2019).

    Attributes:
        size_classes: Ranges of the share of the background that an object's box covers.
        fallback: For an object that would not fit, the factor on the largest scale that does.
        hole_margin: By how many pixels the mask is grown into the hole.
        merge_margin: How many pixels beyond the hole are taken from the inpainter.
        feather: The radius of the blur on that region's edge.
        erosion: By how many pixels the object is trimmed for pasting.
        opacity: The object's weight where it is solid.

    Example:
        >>> ANDA().size_classes[0]
        (0.04875, 0.05125)
    """

    # 5, 15, 65, 75 and 85%, each give or take a fortieth.
    size_classes: Sequence[tuple[float, float]] = (
        (0.04875, 0.05125),
        (0.14625, 0.15375),
        (0.63375, 0.66625),
        (0.73125, 0.76875),
        (0.82875, 0.87125),
    )
    fallback: float = 1.0
    hole_margin: int = 3
    merge_margin: int = 9
    feather: int = 0
    erosion: int = 1
    opacity: Scheduled = 0.95

    def aim(self, distances: np.ndarray) -> np.ndarray:
        return median_distance(distances)

    def place(
        self, cutout: Cutout, background: np.ndarray, codes: np.ndarray, random: np.random.Generator
    ) -> Box:
        return uniform_box(size_of(cutout.mask), size_of(background), random)


@dataclass(frozen=True, kw_only=True)
class IDA(Method):
    """Pastes small objects, on the most distant patch of a background at the distance μ + σ.

    It is the method of Ruiz et al. (2020), and takes `ANDA`'s arguments.

    Example:
        >>> IDA(opacity=1.0).size_classes
        ((0.075, 0.1), (0.1, 0.2), (0.2, 0.3))
    """

    size_classes: Sequence[tuple[float, float]] = ((0.075, 0.1), (0.1, 0.2), (0.2, 0.3))
    fallback: float = 0.5
    hole_margin: int = 5
    merge_margin: int = 0
    feather: int = 5
    erosion: int = 0
    opacity: Scheduled = 0.95

    def aim(self, distances: np.ndarray) -> np.ndarray:
        return mean_plus_deviation(distances)

    def place(
        self, cutout: Cutout, background: np.ndarray, codes: np.ndarray, random: np.random.Generator
    ) -> Box:
        return most_distant_patch(cutout, background, codes)
