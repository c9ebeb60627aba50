"""Centre-surround saliency (Itti, Koch and Niebur, TPAMI 1998), which predicts gaze."""

import cv2
import numpy as np

from sodlab.baselines.arrays import gaussian_pyramid, min_max_normalise
from sodlab.data.resizing import Size, resize_input, size_of

# The paper's scales are meant for 640×480 images.
_LONGER_SIDE = 640
_DEPTH, _SUM_LEVEL = 9, 4
_CONTRASTS = [(centre, centre + delta) for centre in (2, 3, 4) for delta in (3, 4)]
_ANGLES = np.radians([0, 45, 90, 135])
# Hue cannot be seen below this share of the greatest intensity.
_DARK = 0.1
# Lower local maxima are ripples, and would make any map look as if it had one clear peak.
_LEAST_PEAK = 0.1

Pyramid = list[np.ndarray]


def itti(image: np.ndarray) -> np.ndarray:
    """Return the mean conspicuity of intensity, colour opponency and orientation."""
    height, width = size_of(image)
    rows, columns = (max(_LONGER_SIDE * side // max(height, width), 1) for side in (height, width))
    colours = np.divide(resize_input(image, (rows, columns)), 255, dtype=np.float32)
    intensity = colours @ np.full(3, 1 / 3, np.float32)
    brightness = gaussian_pyramid(intensity, _DEPTH)
    opponencies = [gaussian_pyramid(own, _DEPTH) for own in _opponencies(colours, intensity)]

    features = (
        [_contrast(brightness)],
        [_contrast(opponency) for opponency in opponencies],
        [_normalise_by_peaks(_contrast(_gabor_energy(brightness, angle))) for angle in _ANGLES],
    )
    saliency = np.mean([_normalise_by_peaks(np.sum(maps, axis=0)) for maps in features], axis=0)
    return min_max_normalise(_resize(saliency, (height, width)))


def _opponencies(colours: np.ndarray, intensity: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return red less green, and blue less yellow, of the paper's broadly tuned channels."""
    visible = intensity > _DARK * intensity.max()
    scale = np.divide(1, intensity, out=np.zeros_like(intensity), where=visible)
    r, g, b = (channel * scale for channel in cv2.split(colours))
    tuned = (r - (g + b) / 2, g - (r + b) / 2, b - (r + g) / 2, np.minimum(r, g) - b)
    red, green, blue, yellow = (np.maximum(channel, 0) for channel in tuned)
    return red - green, blue - yellow


def _gabor_energy(brightness: Pyramid, angle: float) -> Pyramid:
    """Return the magnitude of a pair of filters in quadrature, on the levels that are used."""
    pair = [cv2.getGaborKernel((13, 13), 2.3, angle, 7, 1, phase) for phase in (0, np.pi / 2)]
    kernels = [kernel - kernel.mean() for kernel in pair]
    finest = _CONTRASTS[0][0]
    return brightness[:finest] + [
        np.hypot(*(cv2.filter2D(level, -1, kernel) for kernel in kernels))
        for level in brightness[finest:]
    ]


def _contrast(levels: Pyramid) -> np.ndarray:
    """Return the sum of a feature's six centre-surround maps, at level 4."""
    total = np.zeros_like(levels[_SUM_LEVEL])
    for centre, surround in _CONTRASTS:
        difference = np.abs(levels[centre] - _resize(levels[surround], size_of(levels[centre])))
        feature = _normalise_by_peaks(difference)
        total += cv2.resize(feature, total.shape[::-1], interpolation=cv2.INTER_AREA)
    return total


def _normalise_by_peaks(feature: np.ndarray) -> np.ndarray:
    """Scale a map to [0, 1], and weight it by how far its top peak stands above the others."""
    feature = min_max_normalise(feature)
    is_peak = (feature == cv2.dilate(feature, np.ones((3, 3), np.uint8))) & (feature > _LEAST_PEAK)
    others = feature[is_peak & (feature < 1)]
    return feature * (1 - others.mean()) ** 2 if others.size else feature


def _resize(feature: np.ndarray, size: Size) -> np.ndarray:
    return cv2.resize(feature, size[::-1], interpolation=cv2.INTER_LINEAR)
