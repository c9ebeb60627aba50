"""Binarising a saliency map: at a fixed or adaptive threshold, or with GrabCut."""

from contextlib import suppress
from typing import Literal

import numpy as np

from sodlab.errors import SodlabError
from sodlab.inference.grabcut import benchmark_cut, saliency_cut
from sodlab.inference.size_limit import limit_size

Threshold = float | Literal["adaptive", "saliency_cut", "benchmark_cut", "oracle_cut"]

CUTS = ("saliency_cut", "benchmark_cut", "oracle_cut")
"""The rules that look at the image too. `oracle_cut` needs masks too, so only scoring has it."""

CUT_RECALL = 0.95
"""The share of the object that SaliencyCut's first threshold should keep."""


def parse_threshold(text: str, *, has_masks: bool = False) -> Threshold:
    """Return the rule or the number that the text of `--threshold` names."""
    rules = [rule for rule in ("adaptive", *CUTS) if has_masks or rule != "oracle_cut"]
    if text in rules:
        return text  # type: ignore[return-value]
    if text == "oracle_cut":
        raise SodlabError(
            "oracle_cut takes its threshold from masks, so only `sodlab score` has it. "
            "saliency_cut is the same cut without them."
        )
    with suppress(ValueError):
        if 0 <= float(text) < 1:
            return float(text)
    raise SodlabError(
        f"--threshold is '{text}', but should be {', '.join(rules)}, or a number from 0 to below 1."
    )


def binarise(
    saliency_map: np.ndarray, threshold: Threshold, image: np.ndarray | None
) -> np.ndarray:
    """Return the (H, W) bool foreground of a uint8 map. A cut needs its (H, W, 3) uint8 image."""
    if not isinstance(threshold, str):
        return saliency_map > 255 * threshold
    if threshold == "adaptive":
        # Twice the mean (Achanta et al., 2009). At least 1, or a black map would be all object.
        return saliency_map >= np.clip(2 * saliency_map.mean(), 1, 255)
    assert image is not None
    assert threshold != "oracle_cut"
    if threshold == "benchmark_cut":
        return benchmark_cut(image, saliency_map)
    return saliency_cut(image, saliency_map, _high_recall_level(limit_size(saliency_map)))


def _high_recall_level(saliency_map: np.ndarray) -> int:
    """Find the level of 95% recall. The paper measures that on masks; here the map stands in."""
    from_the_top = np.cumsum((np.bincount(saliency_map.ravel(), minlength=256) * range(256))[::-1])
    return 255 - int(np.searchsorted(from_the_top, CUT_RECALL * from_the_top[-1]))
