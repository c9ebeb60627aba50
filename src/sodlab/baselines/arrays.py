"""Array operations that several baselines share."""

import cv2
import numpy as np

# Contrast below this share of the values' unit is the arithmetic's noise.
_LEAST_RANGE = 1e-3


def to_lab(image: np.ndarray) -> np.ndarray:
    """Return float32 CIELAB (D65, L in 0-100) of (H, W, 3) sRGB levels in 0-255."""
    return cv2.cvtColor(np.divide(image, 255, dtype=np.float32), cv2.COLOR_RGB2Lab)


def gaussian_pyramid(picture: np.ndarray, depth: int) -> list[np.ndarray]:
    """Return `depth` levels: the picture itself, and then each one blurred and halved."""
    # Not cv2.pyrDown, which keeps even pixels and so shifts the coarse levels to the top left.
    levels = [picture]
    while len(levels) < depth:
        halved = [(side + 1) // 2 for side in levels[-1].shape[1::-1]]
        levels.append(cv2.resize(cv2.GaussianBlur(levels[-1], (5, 5), sigmaX=0), halved))
    return levels


def min_max_normalise(values: np.ndarray) -> np.ndarray:
    """Min-max normalise to [0, 1]. Where all values are alike, nothing stands out: all are 0."""
    spread = np.ptp(values)
    return (values - values.min()) / spread if spread > _LEAST_RANGE else np.zeros_like(values)
