"""Stores PySODMetrics' HCE, MSIoU and size-invariant scores of generated maps, with those maps.

PySODMetrics downgrades NumPy and OpenCV, so give it an environment of its own:

    python -m venv /tmp/peer && /tmp/peer/bin/pip install pysodmetrics==1.6.2
    /tmp/peer/bin/python tests/metrics/make_extra_scores.py
"""

import json
import warnings
from importlib.metadata import version
from pathlib import Path

import cv2
import numpy as np

PAIRS = Path(__file__).with_name("extra_scores.npz")
EXPECTED = PAIRS.with_suffix(".json")


def field(rng, shape, sigma):
    """Return smooth noise of unit deviation."""
    noise = cv2.GaussianBlur(rng.normal(size=shape), (0, 0), sigma)
    return noise / noise.std()


def drawn(shape, *boxes):
    mask = np.zeros(shape, np.uint8)
    for top, bottom, left, right in boxes:
        mask[top:bottom, left:right] ^= 255
    return mask


def predicted(rng, mask, shift=(3, 7)):
    """Return a shifted, blurred map with false and missed regions, in 16 levels from 20 to 230."""
    soft = cv2.GaussianBlur(np.roll(mask, shift, (0, 1)) / 255, (0, 0), 1.5)
    soft = (soft + 0.35 * field(rng, mask.shape, 5)).clip(0, 1)
    return (20 + 14 * (15 * soft).round()).astype(np.uint8)


def pairs():
    rng, shape = np.random.default_rng(0), (61, 83)
    blobs = {f"blobs_{n}": field(rng, (70 + 9 * n, 101 - 7 * n), 3 + 2 * n) > 0.5 for n in range(4)}
    grid = [(y, y + 8, x, x + 7) for y in range(2, 52, 11) for x in range(3, 75, 12)]
    diagonal = np.eye(*shape, dtype=np.uint8) * 255
    masks = {
        **{name: 255 * blob.astype(np.uint8) for name, blob in blobs.items()},
        "empty": drawn(shape),
        "full": ~drawn(shape),
        "holes": drawn(shape, (5, 55, 5, 70), (12, 40, 12, 45), (20, 32, 20, 32), (45, 48, 50, 53)),
        "thirty_objects": drawn(shape, *grid),
        "around_fifty_pixels": drawn(shape, (3, 10, 3, 10), (20, 25, 20, 30), (40, 57, 50, 53)),
        "specks": drawn(shape, (3, 6, 3, 7), (20, 24, 20, 23), (40, 42, 50, 52)),
        "touching_corners": drawn(shape, (5, 20, 5, 20), (20, 40, 20, 50)),
        "thin": drawn(shape, (20, 45, 30, 60), (5, 6, 2, 80), (6, 20, 44, 46)) | diagonal,
        "frame": drawn(shape, (0, 61, 0, 83), (9, 50, 9, 70)),
        "grey": cv2.GaussianBlur(drawn(shape, (15, 45, 20, 60)), (0, 0), 4),
        "wide": drawn((23, 601), (3, 19, 30, 95), (5, 20, 400, 590)),
        "one_row": drawn((1, 90), (0, 1, 10, 70)),
    }
    found = {name: (predicted(rng, mask), mask) for name, mask in masks.items()}
    mask = masks["holes"]
    return found | {
        "perfect": (mask, mask),
        "inverted": (~mask, mask),
        "black": (masks["empty"], mask),
        "white": (masks["full"], mask),
        "black_on_empty": (masks["empty"], masks["empty"]),
        "noise": (rng.integers(0, 256, (24, 31), np.uint8), drawn((24, 31), (4, 18, 6, 22))),
    }


def peer_scores(levels, mask):
    """Return the scores of one pair and its MSIoU curve, without those that PySODMetrics fails."""
    import py_sod_metrics as peer

    hce, msiou = peer.HumanCorrectionEffortMeasure(), peer.MSIoU(True, True, with_binary=True)
    hce.step(levels, mask)
    msiou.step(levels, mask)
    edges = msiou.get_results()
    scores = {
        "hce": hce.get_results()["hce"],
        "msiou": edges["binary"],
        "adaptive_msiou": edges["adaptive"],
        "mean_msiou": edges["dynamic"].mean(),
        "max_msiou": edges["dynamic"].max(),
    }
    if (mask <= 128).any():
        scores |= size_invariant_scores(peer, levels, mask)
    finite = {name: float(score) for name, score in scores.items() if np.isfinite(score)}
    return finite, edges["dynamic"]


def size_invariant_scores(peer, levels, mask):
    modes = {"with_dynamic": True, "with_adaptive": True, "with_binary": True}
    kinds = {
        "precision": peer.PrecisionHandler,
        "recall": peer.RecallHandler,
        "specificity": peer.SpecificityHandler,
        "fpr": peer.FPRHandler,
        "iou": peer.IOUHandler,
        "dice": peer.DICEHandler,
        "ber": peer.BERHandler,
        "accuracy": peer.OverallAccuracyHandler,
    }
    handlers = {name: kind(**modes) for name, kind in kinds.items()}
    handlers["fixed_f"] = peer.FmeasureHandler(**modes, beta=0.3)
    counts, mae = peer.SizeInvarianceFmeasureV2(handlers), peer.SizeInvarianceMAE()
    counts.step(levels, mask)
    with warnings.catch_warnings(action="ignore"):  # it divides by 0 if boxes cover the image
        mae.step(levels, mask)

    found = counts.get_results()
    scores = {f"si_{name}": result["binary"] for name, result in found.items()}
    # A row per object, from the highest threshold down.
    f, tpr, fpr = (found[name]["dynamic"][0] for name in ("fixed_f", "recall", "fpr"))
    from_origin = (np.pad(curve, ((0, 0), (1, 0))) for curve in (tpr, fpr))
    derived = {
        "si_mae": mae.get_results()["si_mae"],
        "si_adaptive_f": found["fixed_f"]["adaptive"],
        "si_mean_f": f.mean(),
        "si_max_f": f.max(axis=1).mean(),
        "si_auc": np.trapezoid(*from_origin).mean(),
        "si_pwc": 100 * (1 - scores.pop("si_accuracy")),
        "si_fnr": 1 - scores["si_recall"] if (mask > 128).any() else 0,
    }
    return scores | derived


if __name__ == "__main__":
    arrays, expected = {}, {}
    for name, pair in pairs().items():
        expected[name], curve = peer_scores(*pair)
        arrays |= {name: np.stack(pair), f"{name}.msiou": curve}
    np.savez_compressed(PAIRS, **arrays)
    packages = ("pysodmetrics", "numpy", "opencv-python-headless", "scikit-image")
    content = {"made_with": {name: version(name) for name in packages}, "scores": expected}
    EXPECTED.write_text(json.dumps(content, indent=1) + "\n")
