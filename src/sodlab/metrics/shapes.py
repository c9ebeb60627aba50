"""What the extra scores need of a mask. It is found on the CPU, once for all methods' maps."""

from functools import cached_property

import cv2
import numpy as np

from sodlab.metrics.multiscale_iou import edge_grids

_SMALLEST_OBJECT = 50  # in pixels (Li et al., ICML 2024)


class MaskShape:
    """The geometry of a `foreground`: contiguous (H, W) uint8 of 0 and 1."""

    def __init__(self, foreground: np.ndarray) -> None:
        self.foreground = foreground

    @cached_property
    def skeleton(self) -> np.ndarray:
        """The foreground, thinned to lines of one pixel."""
        from skimage.morphology import skeletonize  # which no other score should wait for

        return skeletonize(self.foreground > 0).astype(np.uint8)

    @cached_property
    def edge_grids(self) -> list[np.ndarray]:
        return edge_grids(self.foreground)

    @cached_property
    def boxes(self) -> list[tuple[slice, slice]]:
        """The box of each 4-connected object of 50 pixels or more, or else of the largest ones.

        An empty mask has one box, which is the whole image.
        """
        regions = cv2.connectedComponentsWithStats(self.foreground, connectivity=4)[2][1:]
        if not len(regions):
            return [np.s_[:, :]]
        areas = regions[:, cv2.CC_STAT_AREA]
        objects = regions[areas >= min(_SMALLEST_OBJECT, areas.max())].tolist()
        return [np.s_[y : y + height, x : x + width] for x, y, width, height, _ in objects]
