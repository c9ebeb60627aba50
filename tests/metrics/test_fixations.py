"""The fixation measures, against known values and against their definitions in plain loops."""

import math
from itertools import pairwise

import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter
from scipy.stats import mannwhitneyu, pearsonr
from torchmetrics import MetricCollection

from sodlab.errors import SodlabError
from sodlab.metrics import (
    FIXATION_SCORES,
    FixationMetrics,
    FixationPool,
    FixationScore,
    SaliencyMetrics,
    auc_judd,
    cc,
    fixation_density,
    kl,
    nss,
    shuffled_auc,
    sim,
)
from tests.metrics.samples import floats, random_gazes

Y, X = np.indices((12, 16))
MAP = torch.tensor((7 * Y + 13 * X) % 96 + 159 * ((Y >= 4) & (Y <= 8) & (X >= 5) & (X <= 12)))
DENSITY = torch.tensor(np.exp(-((Y - 6) ** 2 + (X - 8) ** 2) / 18))


def points(*places):
    marked = torch.zeros(12, 16, dtype=torch.bool)
    marked[tuple(zip(*places, strict=True))] = True
    return marked


FIXATIONS = points((5, 6), (6, 9), (7, 11), (2, 3), (10, 14))
OTHERS = points((1, 1), (6, 7), (4, 12), (11, 0))


def six(preds, fixations=FIXATIONS, density=DENSITY):
    scores = auc_judd(preds, fixations), shuffled_auc(preds, fixations, OTHERS)
    scores += nss(preds, fixations), *(measure(preds, density) for measure in (cc, sim, kl))
    return [score.item() for score in scores]


def by_definition(preds, fixations, everyone, sigma):
    saliency, own = preds.double().numpy(), fixations.numpy() != 0
    curve = [
        ((saliency[~own] >= level).mean(), (saliency[own] >= level).mean())
        for level in [np.inf, *sorted(saliency[own], reverse=True), -np.inf]
    ]
    negatives = [
        saliency[tuple(((place + 0.5) / other.shape * own.shape).astype(int))]
        for other in everyone
        if other is not fixations
        for place in np.argwhere(other.numpy())
    ]
    density = gaussian_filter(own.astype(float), sigma, mode="constant", truncate=12)
    stretched = [(values - values.min()) / np.ptp(values) for values in (saliency, density)]
    p, q, eps = saliency / saliency.sum(), density / density.sum(), 2.2204e-16
    return [
        sum((x1 - x0) * (y0 + y1) / 2 for (x0, y0), (x1, y1) in pairwise(curve)),
        mannwhitneyu(saliency[own], negatives).statistic / own.sum() / len(negatives),
        (saliency[own].mean() - saliency.mean()) / saliency.std(ddof=1),
        pearsonr(saliency.ravel(), density.ravel()).statistic,
        np.minimum(*(values / values.sum() for values in stretched)).sum(),
        (q * np.log(eps + q / (p + eps))).sum(),
    ]


@pytest.mark.parametrize("preds", [MAP.byte(), MAP / 255, MAP * 1e-9], ids=["8-bit", "1", "tiny"])
def test_known_values(preds):
    known = [0.759893, 0.45, 0.765985, 0.742850, 0.741979, 0.392734]
    assert six(preds) == pytest.approx(known, abs=1e-6)


def test_the_class_follows_the_definitions_on_images_of_several_sizes():
    maps, fixations = random_gazes(seed=0, count=6)
    metrics = FixationMetrics(sigma=2.5, pool=FixationPool(fixations))
    metrics.update(maps[:4], fixations[:4])
    metrics.update(maps[4:], fixations[4:])

    expected = np.array(
        [by_definition(*pair, fixations, 2.5) for pair in zip(maps, fixations, strict=True)]
    )
    assert torch.stack(list(metrics.per_image().values())).T.numpy() == pytest.approx(expected)
    means = dict(zip(FIXATION_SCORES, expected.mean(axis=0), strict=True))
    assert floats(metrics.compute()) == pytest.approx(means)


@pytest.mark.parametrize("level", [0, 0.1, 255])
def test_a_constant_map_scores_as_the_uniform_density(level):
    density = DENSITY / DENSITY.sum()
    stretched = (DENSITY - DENSITY.min()) / (DENSITY - DENSITY.min()).sum()
    overlap, divergence = stretched.clamp(max=1 / 192).sum(), density.xlogy(192 * density).sum()
    scores = six(torch.full((12, 16), level, dtype=torch.float64))
    assert scores == pytest.approx([0.5, 0.5, 0, 0, overlap.item(), divergence.item()])


def test_an_image_without_fixations_has_no_score_and_no_part_in_the_means():
    none = torch.zeros_like(FIXATIONS)
    assert all(map(math.isnan, six(MAP, none, fixation_density(none, 2))))

    metrics = FixationMetrics(sigma=2)
    metrics.update(MAP, none)
    with pytest.raises(SodlabError, match="no score without fixations"):
        metrics.compute()
    metrics.update(MAP, FIXATIONS)
    assert metrics.compute()["nss"].item() == pytest.approx(0.765985)
    assert metrics.per_image()["nss"].isnan().tolist() == [True, False]


def test_a_pixel_counts_once_however_often_it_is_fixated():
    once, often = FixationMetrics(sigma=2), FixationMetrics(sigma=2)
    assert floats(once(MAP, FIXATIONS)) == floats(often(MAP, FIXATIONS * (1 + MAP.float())))


def test_single_scores_stay_apart_in_a_collection_and_keep_their_precision():
    scores = {"near": FixationScore("kl", sigma=1), "far": FixationScore("kl", sigma=4)}
    collection = MetricCollection(scores).half()
    collection.update(MAP, FIXATIONS)
    expected = [kl(MAP, fixation_density(FIXATIONS, sigma)).item() for sigma in (1, 4)]
    assert floats(collection.compute()) == dict(zip(scores, expected, strict=True))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nss(MAP[:6], FIXATIONS), "Resize the map"),
        (lambda: auc_judd(MAP * math.nan, FIXATIONS), "NaN"),
        (lambda: kl(MAP - 5, DENSITY), "take the softmax"),
        (lambda: fixation_density(FIXATIONS, 0), "above 0"),
        (lambda: FixationScore("shuffled_auc", sigma=1), "Pass a FixationPool"),
        (lambda: FixationPool([OTHERS]).others(FIXATIONS), "not in the pool"),
        (lambda: FixationMetrics(sigma=1).update([MAP, MAP], [FIXATIONS]), "2 maps"),
        (lambda: FixationScore("mae", sigma=1), "mae is taken against masks"),
        (lambda: SaliencyMetrics(["nss"]), "nss is taken against fixations"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(SodlabError, match=message):
        call()
