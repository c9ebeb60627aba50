"""Every score straight from its definition: pixel by pixel, threshold by threshold, in float64.

It shares no code with the package, and is far too slow for real maps.
"""

from fractions import Fraction

import numpy as np

EPS = np.finfo(np.float64).eps


def score_set(maps, masks, protocol="pysodmetrics"):
    """Return the set's scores, each image's scores, and the averaged curves."""
    images, curves = zip(
        *(_image(*pair, protocol) for pair in zip(maps, masks, strict=True)), strict=True
    )
    per_image = {name: np.array([image[name] for image in images]) for name in images[0]}
    mean = {name: np.mean([curve[name] for curve in curves], axis=0) for name in curves[0]}

    f_of_means = [_f(*pair) for pair in zip(mean["precision"], mean["recall"], strict=True)]
    best = np.argmax(f_of_means)
    tpr, fpr = [0, *mean["tpr"][::-1]], [0, *mean["fpr"][::-1]]
    scores = {name: values.mean() for name, values in per_image.items()} | {
        "max_f": mean["f"].max(),
        "max_e": mean["e"].max(),
        "f_star": f_of_means[best],
        "precision_star": mean["precision"][best],
        "recall_star": mean["recall"][best],
        "auc": sum((fpr[k + 1] - fpr[k]) * (tpr[k + 1] + tpr[k]) / 2 for k in range(256)),
        "ap": sum((tpr[k + 1] - tpr[k]) * mean["ppv"][255 - k] for k in range(256)),
    }
    return scores, per_image, mean


def _image(levels, grey, protocol):
    saliency, truth, mae_truth = levels / 255, grey > 128, grey / 255
    above, below = 0, 0
    if protocol == "pysodmetrics":
        if saliency.max() > saliency.min():
            saliency = (saliency - saliency.min()) / (saliency.max() - saliency.min())
        quantised, mae_truth = np.floor(saliency * 255), truth
        sweep = [quantised >= t for t in range(256)]
    elif protocol == "ida":
        quantised, above, below = levels, 1e-4, 1e-4
        sweep = [levels > t for t in range(256)]
    else:
        saliency, mae_truth = levels / max(levels.max(), 1), grey / max(grey.max(), 1)
        truth = grey / (float(grey.max()) + 1e-8) * 255 > 128
        quantised, below = levels / (float(levels.max()) + 1e-8) * 255, 1e-8
        sweep = [quantised >= t for t in range(255)]

    def precision(marked):
        return _ratio((marked & truth).sum() + above, marked.sum() + below)

    def recall(marked):
        return _ratio((marked & truth).sum() + above, truth.sum() + below)

    def f(marked):
        return _f(precision(marked), recall(marked))

    roc = [quantised >= t for t in range(256)]
    curves = {
        "precision": [precision(marked) for marked in sweep],
        "recall": [recall(marked) for marked in sweep],
        "f": [f(marked) for marked in sweep],
        "e": [_e(marked, truth) for marked in sweep],
        "tpr": [_ratio((marked & truth).sum(), truth.sum()) for marked in roc],
        "fpr": [_ratio((marked & ~truth).sum(), (~truth).sum()) for marked in roc],
        "ppv": [_ratio((marked & truth).sum(), marked.sum()) for marked in roc],
    }

    fixed, adaptive = saliency > 0.5, _adaptive(saliency)
    tp, fp, fn, tn = ((m & t).sum() for m in (fixed, ~fixed) for t in (truth, ~truth))
    scores = {
        "mae": np.abs(saliency - mae_truth).mean(),
        "s_measure": _s(saliency, truth, weights=np.ones(truth.shape)),
        "s_measure_foreground": _s(saliency, truth, weights=truth),
        "weighted_f": _weighted_f(saliency, truth),
        "adaptive_f": f(adaptive),
        "mean_f": np.mean(curves["f"]),
        "adaptive_e": _e(adaptive, truth),
        "mean_e": np.mean(curves["e"]),
        "boundary_f": _boundary_f(fixed, truth),
        "fixed_f": f(fixed),
        "precision": precision(fixed),
        "recall": recall(fixed),
        "specificity": _ratio(tn, tn + fp),
        "fpr": _ratio(fp, tn + fp),
        "fnr": _ratio(fn, tp + fn),
        "pwc": 100 * (fp + fn) / truth.size,
        "iou": _ratio(tp, tp + fp + fn),
        "dice": _ratio(2 * tp, 2 * tp + fp + fn),
        "ber": 1 - (_ratio(tp, tp + fn) + _ratio(tn, tn + fp)) / 2,
    }
    return scores, curves


def _ratio(numerator, denominator):
    return numerator / denominator if denominator else 0.0


def _f(precision, recall):
    return _ratio(1.3 * precision * recall, 0.3 * precision + recall)


def _adaptive(saliency):
    """Threshold in exact fractions, so that a tie is a tie."""
    values, where, counts = np.unique(saliency, return_inverse=True, return_counts=True)
    exact = [Fraction(value).limit_denominator(255) for value in values]
    mean = sum(v * int(count) for v, count in zip(exact, counts, strict=True)) / saliency.size
    return np.array([value >= min(2 * mean, 1) for value in exact])[where].reshape(saliency.shape)


def _e(marked, truth):
    if not truth.any():
        enhanced = ~marked
    elif truth.all():
        enhanced = marked
    else:
        u, g = marked - marked.mean(), truth - truth.mean()
        enhanced = (1 + 2 * u * g / (u**2 + g**2 + EPS)) ** 2 / 4
    return enhanced.sum() / max(truth.size - 1, 1)


def _s(saliency, truth, weights):
    share = truth.mean()
    if share in (0, 1):
        return saliency.mean() if share else 1 - saliency.mean()

    def likeness(values):
        spread = values.std(ddof=1) if values.size > 1 else 0
        return 2 * values.mean() / (values.mean() ** 2 + 1 + spread + EPS)

    objects = share * likeness(saliency[truth]) + (1 - share) * likeness(1 - saliency[~truth])
    cy, cx = np.argwhere(truth).mean(axis=0).round().astype(int) + 1
    regions = 0
    for rows in (slice(cy), slice(cy, None)):
        for columns in (slice(cx), slice(cx, None)):
            if weight := weights[rows, columns].sum() / weights.sum():
                regions += weight * _ssim(saliency[rows, columns], truth[rows, columns] * 1.0)
    return max(0, (objects + regions) / 2)


def _ssim(p, g):
    x, y = (v.flat[0] if np.ptp(v) == 0 else v.mean() for v in (p, g))
    freedom = p.size - 1 + EPS
    a = 4 * x * y * ((p - x) * (g - y)).sum() / freedom
    b = (x**2 + y**2) * (((p - x) ** 2).sum() + ((g - y) ** 2).sum()) / freedom
    return a / (b + EPS) if a else float(b == 0)


def _weighted_f(saliency, truth):
    if not truth.any():
        return 0.0
    error = np.abs(saliency - truth)
    # Column by column, so that the first of equally near pixels is the leftmost, then the highest.
    columns, rows = np.nonzero(truth.T)
    y, x = np.indices(truth.shape)[..., None]
    squared = (y - rows) ** 2 + (x - columns) ** 2
    nearest = squared.argmin(axis=2)
    spread = np.pad(error[rows[nearest], columns[nearest]], 3)

    kernel = np.exp(-((np.indices((7, 7)) - 3) ** 2).sum(axis=0) / (2 * 5**2))
    windows = np.lib.stride_tricks.sliding_window_view(spread, (7, 7))
    smoothed = (windows * kernel / kernel.sum()).sum(axis=(2, 3))

    hits = (1 - np.minimum(error, smoothed))[truth].sum()
    false_alarms = (error * (2 - 0.5 ** (np.sqrt(squared.min(axis=2)) / 5)))[~truth].sum()
    precision, recall = hits / (hits + false_alarms + EPS), hits / truth.sum()
    return 2 * precision * recall / (precision + recall + EPS)


def _boundary_f(marked, truth):
    def boundary(region):
        p = np.pad(region, 1)
        return np.argwhere(region & ~(p[:-2, 1:-1] & p[2:, 1:-1] & p[1:-1, :-2] & p[1:-1, 2:]))

    drawn, true = boundary(marked), boundary(truth)
    if not len(drawn) or not len(true):
        return float(len(drawn) == len(true))
    near = ((drawn[:, None] - true) ** 2).sum(axis=2) <= 3**2
    return _f(near.any(axis=1).mean(), near.any(axis=0).mean())
