"""Step 6: pasting an object, and making its label."""

import cv2
import numpy as np

from sodlab.augment.composite.sizing import Cutout
from sodlab.data.boxes import Box

_NEIGHBOURS = np.ones((3, 3), np.uint8)


def paste(
    cutout: Cutout, background: np.ndarray, box: Box, opacity: float, erosion: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (H, W, 3) uint8 composite and its (H, W) uint8 mask.

    The object's weight is `opacity` times its mask, after an erosion by `erosion` pixels and a
    3×3 box blur. The label is the mask as it came.
    """
    core = cv2.erode(cutout.mask, _NEIGHBOURS, iterations=erosion, borderValue=(0,))
    sums = cv2.boxFilter(core, cv2.CV_32F, (3, 3), normalize=False, borderType=cv2.BORDER_CONSTANT)
    alpha = cv2.merge([sums / np.float32(9 * 255) * np.float32(opacity)] * 3)

    image, mask = background.copy(), np.zeros(background.shape[:2], np.uint8)
    behind = background[box.window].astype(np.float32)
    image[box.window] = behind + alpha * (cutout.image - behind)  # truncated, as the authors do
    mask[box.window] = cutout.mask
    return image, mask
