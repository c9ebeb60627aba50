"""PySODMetrics as its users run it: one image after another. The scoring benchmarks' baseline.

    python benchmarks/scoring_peer.py MAPS MASKS

prints the scores of two folders with equal file names as JSON.
"""

import json
import sys
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np

Pair = tuple[np.ndarray, np.ndarray]

warnings.filterwarnings("ignore", "This class will be removed")


def read_pairs(maps: Path, masks: Path) -> Iterator[Pair]:
    """Yield each PNG mask's map, and that mask."""
    for file in sorted(masks.glob("*.png")):
        saliency, mask = (
            cv2.imread(str(d / file.name), cv2.IMREAD_GRAYSCALE) for d in (maps, masks)
        )
        if saliency is None or mask is None or saliency.shape != mask.shape:
            sys.exit(f"{file} needs a readable map of the same name and size in {maps}.")
        yield saliency, mask


def peer_scores(pairs: Iterable[Pair], *, weighted: bool) -> dict[str, float]:
    """Return MAE, S, E, F and perhaps weighted F, under sodlab's names."""
    import py_sod_metrics as peer  # here, so that `read_pairs` works without it

    measures = [peer.MAE(), peer.Smeasure(), peer.Emeasure(), peer.Fmeasure()]
    if weighted:
        measures.append(peer.WeightedFmeasure())
    for pair in pairs:
        for measure in measures:
            measure.step(*pair)
    found = {key: value for measure in measures for key, value in measure.get_results().items()}

    scores = {"mae": found["mae"], "s_measure": found["sm"]}
    for letter in "ef":
        adaptive, curve = found[f"{letter}m"]["adp"], found[f"{letter}m"]["curve"]
        scores |= {f"adaptive_{letter}": adaptive, f"mean_{letter}": curve.mean()}
        scores[f"max_{letter}"] = curve.max()
    return scores | ({"weighted_f": found["wfm"]} if weighted else {})


if __name__ == "__main__":
    print(json.dumps(peer_scores(read_pairs(*map(Path, sys.argv[1:])), weighted=True)))
