"""Scoring saved maps as the masks that a threshold, or GrabCut, makes of them."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sodlab.data.io.fingerprints import fingerprint_of
from sodlab.data.io.pictures import read_image
from sodlab.data.resizing import resize_input, size_of
from sodlab.inference.grabcut import saliency_cut
from sodlab.inference.thresholds import CUT_RECALL, Threshold, binarise
from sodlab.metrics.protocols import Protocol
from sodlab.runs.results import DetailedResult, PostProcessing
from sodlab.scoring.folders import SavedMapScorer


def score_binarised(
    scorer: SavedMapScorer,
    scores: tuple[str, ...],
    protocol: Protocol,
    threshold: Threshold,
    images: dict[str, Path],
) -> dict[str, DetailedResult]:
    """Return each method's result, which names the threshold as its post-processing.

    `images` has each mask's photograph, which only a cut needs.
    """
    # This pass also shows any fault of the masks or the maps before the slow one.
    plain = scorer.score(("auc",), replace(protocol, map_scaling="none"))
    is_oracle = threshold == "oracle_cut"
    oracles = {method: _oracle(np.array(plain[method].curves["tpr"])) for method in plain}

    def to_mask(method: str, file: str, saliency_map: np.ndarray) -> np.ndarray:
        image = resize_input(read_image(images[file]), size_of(saliency_map)) if images else None
        if is_oracle and image is not None:
            return saliency_cut(image, saliency_map, oracles[method]["level"]) * np.uint8(255)
        return binarise(saliency_map, threshold, image) * np.uint8(255)

    return {
        method: _labelled(detailed, threshold, oracles[method] if is_oracle else {})
        for method, detailed in scorer.score(scores, protocol, to_mask).items()
    }


def _oracle(recalls: np.ndarray) -> dict[str, Any]:
    """Find the highest level with a mean recall of 95%, given that of each level from 0 up.

    Level 0 would leave GrabCut no background, so 1 stands in for it.
    """
    # Empty masks have no recall at any level, and the others have all of it at level 0.
    recalls = recalls / (recalls[0] or 1)
    level = int(np.flatnonzero(recalls >= CUT_RECALL).max(initial=1))
    return {"level": level, "recall": round(float(recalls[level]), 3)}


def _labelled(
    detailed: DetailedResult, threshold: Threshold, found: dict[str, Any]
) -> DetailedResult:
    # The oracle's level differs between sets, so it is in neither the label nor the digest.
    label = threshold if isinstance(threshold, str) else f"threshold({threshold})"
    record = PostProcessing(label=label, digest=fingerprint_of([label])[:10], steps={label: found})
    return detailed._replace(result=detailed.result.model_copy(update={"postprocess": record}))
