"""From a saliency map to a mask by repeated GrabCut (Rother et al., 2004), in two protocols.

Images are (H, W, 3) uint8 RGB, maps (H, W) uint8, and masks (H, W) bool.
"""

import cv2
import numpy as np

from sodlab.data.boxes import bounding_box
from sodlab.data.resizing import resize_map, size_of
from sodlab.inference.size_limit import limit_size

_ROUNDS = 4
# How far a round may move the outline outwards and inwards, as shares of the image's longer side.
_GROWTH, _SHRINKAGE = 0.025, 0.05

# The benchmark's constants. Lengths and areas are in pixels, but for the shares.
_BLUR, _BORDER_SHARE = (9, 9), 0.02
_SEED_ABOVE, _MARGIN = 70 / 255, 20
_BACKGROUND_BELOW, _OBJECT_ABOVE = 0.1, (0.9, 0.7, 0.5, 0.3)
_STEPS, _SETTLED_STEP, _SETTLED_ROUND = 8, 50, 10
_LEAST_SHARE = 0.02
_BAND, _LEAST_CORE = np.ones((11, 11), np.uint8), 50


def saliency_cut(image: np.ndarray, saliency_map: np.ndarray, level: int) -> np.ndarray:
    """Refine the pixels at or above a generous `level` (Cheng et al., CVPR 2011)."""
    small, mask = np.ascontiguousarray(limit_size(image)), limit_size(saliency_map) >= level
    growth, shrinkage = (_disc(share * max(mask.shape)) for share in (_GROWTH, _SHRINKAGE))
    labels = _labels(mask, sure=np.zeros_like(mask), possible=mask)
    cv2.setRNGSeed(0)  # of this thread; GrabCut starts from k-means
    for _ in range(_ROUNDS):
        mask = _cut(small, labels, _new_mixtures(), cv2.GC_INIT_WITH_MASK)
        labels = _labels(mask, sure=_eroded(mask, shrinkage), possible=_dilated(mask, growth))
    return _enlarged(mask, image)


def benchmark_cut(image: np.ndarray, saliency_map: np.ndarray) -> np.ndarray:
    """Cut out the most salient object alone, as Borji et al.'s benchmark does (TIP 2015)."""
    saliency = cv2.GaussianBlur(limit_size(saliency_map).astype(np.float64), _BLUR, sigmaX=0)
    saliency = (saliency - saliency.min()) / max(np.ptp(saliency), 1e-3)
    inner, mask = np.zeros((2, *saliency.shape), bool)
    rows, columns = (round(_BORDER_SHARE * side) for side in saliency.shape)
    inner[rows : len(inner) - rows, columns : inner.shape[1] - columns] = True
    saliency *= inner

    seed = _heaviest_component(saliency * (saliency > _SEED_ABOVE))
    if box := bounding_box(seed * np.uint8(255)):
        window = tuple(slice(max(s.start - _MARGIN, 0), s.stop + _MARGIN) for s in box.window)
        lab = _uniform_lab(limit_size(image)[window])
        for object_above in _OBJECT_ABOVE:
            mask[window] = _one_object(lab, saliency[window], inner[window], object_above)
            if mask.any():
                break
    return _enlarged(mask, image)


def _one_object(
    lab: np.ndarray, saliency: np.ndarray, inner: np.ndarray, object_above: float
) -> np.ndarray:
    # The benchmark weights its first mixtures by the map. OpenCV takes no weights, so each pixel
    # joins the object's with that probability.
    drawn = np.random.RandomState(0).uniform(size=saliency.shape) < saliency
    labels = _labels(drawn, sure=saliency > object_above, possible=saliency >= _BACKGROUND_BELOW)
    mask = saliency > _SEED_ABOVE
    cv2.setRNGSeed(0)
    for _ in range(_ROUNDS):
        earlier, mask = mask, _heaviest_component(_settled_cut(lab, labels))
        if mask.mean() <= _LEAST_SHARE:
            return np.zeros_like(mask)
        if (mask != earlier).sum() < _SETTLED_ROUND:
            break
        core = _eroded(mask, _BAND)
        sure = core if core.sum() >= _LEAST_CORE else mask
        labels = _labels(mask, sure, possible=_dilated(mask, _BAND) & inner)
    return mask


def _settled_cut(image: np.ndarray, labels: np.ndarray) -> np.ndarray:
    mask, mixtures = _foreground(labels), _new_mixtures()
    for step in range(_STEPS):
        mode = cv2.GC_EVAL if step else cv2.GC_INIT_WITH_MASK
        earlier, mask = mask, _cut(image, labels, mixtures, mode)
        if (mask != earlier).sum() <= _SETTLED_STEP:
            break
    return mask


def _cut(image: np.ndarray, labels: np.ndarray, mixtures: np.ndarray, mode: int) -> np.ndarray:
    """Take one step of GrabCut, which updates `labels` and `mixtures`, and return the object."""
    if 0 < _foreground(labels).sum() < labels.size:  # it needs colours of both kinds
        cv2.grabCut(image, labels, None, *mixtures, 1, mode)  # type: ignore[call-overload]
    return _foreground(labels)


def _new_mixtures() -> np.ndarray:
    """Return room for OpenCV's two mixtures: five components of 13 numbers each."""
    return np.zeros((2, 1, 5 * 13))


def _labels(probable: np.ndarray, sure: np.ndarray, possible: np.ndarray) -> np.ndarray:
    kinds = [cv2.GC_BGD, cv2.GC_FGD, cv2.GC_PR_FGD]
    return np.select([~possible, sure, probable], kinds, cv2.GC_PR_BGD).astype(np.uint8)


def _foreground(labels: np.ndarray) -> np.ndarray:
    return (labels == cv2.GC_FGD) | (labels == cv2.GC_PR_FGD)


def _heaviest_component(weights: np.ndarray) -> np.ndarray:
    """Return the 8-connected region of nonzero weights that has the largest sum."""
    _, components = cv2.connectedComponents((weights > 0).view(np.uint8))
    return (components == np.bincount(components.ravel(), weights.ravel()).argmax()) & (weights > 0)


def _uniform_lab(image: np.ndarray) -> np.ndarray:
    """Return uint8 CIELAB with one unit on all axes, where OpenCV's stretches L to 255."""
    lab = cv2.cvtColor(image, cv2.COLOR_RGB2Lab)
    lab[..., 0] = np.rint(lab[..., 0] / 2.55)
    return lab


def _eroded(mask: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    return cv2.erode(mask.view(np.uint8), kernel) > 0


def _dilated(mask: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    return cv2.dilate(mask.view(np.uint8), kernel) > 0


def _disc(radius: float) -> np.ndarray:
    side = 2 * max(round(radius), 1) + 1
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))


def _enlarged(mask: np.ndarray, image: np.ndarray) -> np.ndarray:
    return resize_map(mask * np.uint8(255), size_of(image)) > 127
