"""Binarising a saliency map: at a fixed or adaptive threshold, or with SaliencyCut."""

from contextlib import suppress
from typing import Literal

import cv2
import numpy as np

from sodlab.data.resizing import resize_map, size_of
from sodlab.errors import SodlabError
from sodlab.inference.size_limit import limit_size

Threshold = float | Literal["adaptive", "saliency_cut"]

_CUT_RECALL = 0.95
_CUT_ROUNDS = 4
# How far a round may move the outline outwards and inwards, as shares of the image's longer side.
_CUT_GROWTH, _CUT_SHRINKAGE = 0.025, 0.05


def parse_threshold(text: str) -> Threshold:
    """Return the rule or the number that the text of `--threshold` names."""
    if text in ("adaptive", "saliency_cut"):
        return text  # type: ignore[return-value]
    with suppress(ValueError):
        if 0 <= float(text) < 1:
            return float(text)
    raise SodlabError(
        f"--threshold is '{text}', but should be adaptive, saliency_cut, "
        "or a number from 0 to below 1."
    )


def binarise(saliency_map: np.ndarray, threshold: Threshold, image: np.ndarray) -> np.ndarray:
    """Return the (H, W) bool foreground of a uint8 map of an (H, W, 3) uint8 RGB image."""
    if threshold == "saliency_cut":
        return _saliency_cut(image, saliency_map)
    if threshold == "adaptive":
        # Twice the mean (Achanta et al., 2009). At least 1, or a black map would be all object.
        return saliency_map >= np.clip(2 * saliency_map.mean(), 1, 255)
    return saliency_map > 255 * threshold


def _saliency_cut(image: np.ndarray, saliency_map: np.ndarray) -> np.ndarray:
    """Refine a generous threshold with repeated GrabCut (Cheng et al., TPAMI 2015)."""
    small = np.ascontiguousarray(limit_size(image))
    mask = _high_recall_mask(limit_size(saliency_map))
    labels = np.where(mask, cv2.GC_PR_FGD, cv2.GC_BGD).astype(np.uint8)
    growth, shrinkage = (_disc(share * max(mask.shape)) for share in (_CUT_GROWTH, _CUT_SHRINKAGE))
    cv2.setRNGSeed(0)  # of this thread; GrabCut starts from k-means
    for _ in range(_CUT_ROUNDS):
        if mask.all() or not mask.any():  # GrabCut needs colours of both kinds
            break
        cv2.grabCut(small, labels, None, None, None, 1, cv2.GC_INIT_WITH_MASK)  # type: ignore[call-overload]
        mask = np.isin(labels, (cv2.GC_FGD, cv2.GC_PR_FGD))
        labels = np.where(mask, cv2.GC_PR_FGD, cv2.GC_PR_BGD).astype(np.uint8)
        labels[cv2.dilate(mask.view(np.uint8), growth) == 0] = cv2.GC_BGD
        labels[cv2.erode(mask.view(np.uint8), shrinkage) == 1] = cv2.GC_FGD
    return resize_map(mask * np.uint8(255), size_of(image)) > 127


def _high_recall_mask(saliency_map: np.ndarray) -> np.ndarray:
    """Threshold for 95% recall. The paper measures that on masks; here the map stands in."""
    from_the_top = np.cumsum((np.bincount(saliency_map.ravel(), minlength=256) * range(256))[::-1])
    return saliency_map >= 255 - np.searchsorted(from_the_top, _CUT_RECALL * from_the_top[-1])


def _disc(radius: float) -> np.ndarray:
    side = 2 * max(round(radius), 1) + 1
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))
