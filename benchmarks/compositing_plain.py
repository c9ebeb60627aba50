"""IDA one sample at a time, with scikit-image's patterns recomputed for every patch."""

import math

import cv2
import numpy as np
from skimage.feature import local_binary_pattern

SIZE_CLASSES = ((0.075, 0.1), (0.1, 0.2), (0.2, 0.3))


def inpainted(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Paint the object away with Telea's method."""
    hole = cv2.dilate((mask > 128).astype(np.uint8), np.ones((11, 11), np.uint8))
    weight = cv2.blur(hole.astype(np.float32), (11, 11))[..., None]
    filled = cv2.inpaint(image, hole, 3, cv2.INPAINT_TELEA)
    return np.rint(weight * filled + (1 - weight) * image).astype(np.uint8)


def descriptor(image: np.ndarray, mask: np.ndarray | None = None) -> np.ndarray:
    """Return the 256 numbers of an image, or of its foreground."""
    codes = local_binary_pattern(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), 24, 3, "uniform")
    planes = [*cv2.split(cv2.cvtColor(image, cv2.COLOR_RGB2HSV_FULL) // 4), codes]
    chosen = np.ones(codes.shape, bool) if mask is None else mask > 128
    counts = [np.histogram(plane[chosen], 64, (0, 64))[0] for plane in planes]
    return np.concatenate(counts) / max(chosen.sum(), 1)


def distances(one: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return the cosine distance from one descriptor to each of the others."""
    return 1 - others @ one / (np.linalg.norm(others, axis=1) * np.linalg.norm(one))


def best_background(index: int, own: np.ndarray, backgrounds: np.ndarray) -> int:
    """Return the other image whose background lies nearest to μ + σ."""
    found = distances(own, backgrounds)
    misses = abs(found - found.mean() - found.std(ddof=1))
    misses[index] = np.inf
    return int(misses.argmin())


def composite(
    image: np.ndarray, mask: np.ndarray, background: np.ndarray, area: float
) -> tuple[np.ndarray, np.ndarray]:
    """Paste the object on the most distant patch. An object that would not fit is not turned."""
    left, top, width, height = cv2.boundingRect((mask > 128).astype(np.uint8))
    rows, columns = background.shape[:2]
    scale = math.sqrt(area * rows * columns / (width * height))
    if scale > (largest := min(rows / height, columns / width)):
        scale = largest / 2
    window = np.s_[top : top + height, left : left + width]
    width, height = max(round(scale * width), 1), max(round(scale * height), 1)
    image = cv2.resize(image[window], (width, height))
    mask = cv2.resize(mask[window], (width, height), interpolation=cv2.INTER_NEAREST)

    tops = [min(y, rows - height) for y in range(0, rows, height)]
    lefts = [min(x, columns - width) for x in range(0, columns, width)]
    patches = [np.s_[y : y + height, x : x + width] for y in tops for x in lefts]
    theirs = np.stack([descriptor(background[patch]) for patch in patches])
    patch = patches[distances(descriptor(image, mask), theirs).argmax()]

    pasted, label = background.copy(), np.zeros((rows, columns), np.uint8)
    pasted[patch], label[patch] = image, mask
    alpha = 0.95 * cv2.blur(label / 255, (3, 3))[..., None]
    return (alpha * pasted + (1 - alpha) * background).astype(np.uint8), label
