"""Scores on the GPU are the CPU's, and PySODMetrics'."""

import numpy as np
import pytest
import torch

from sodlab.data.synthetic import Scene
from sodlab.metrics import SaliencyMetrics, saliency_scores
from tests.gpu.sizes import only_on_a_gpu
from tests.metrics.samples import floats, random_pairs, tensors

pytestmark = pytest.mark.gpu

PROTOCOLS = ["pysodmetrics", "ida", "basnet"]
# From PySODMetrics 1.6.2, by `benchmarks.scoring_peer.peer_scores(scene_pairs(), weighted=True)`.
PEER_SCORES = {
    "mae": 0.26050401,
    "s_measure": 0.62513828,
    "adaptive_e": 0.91389131,
    "mean_e": 0.64537627,
    "max_e": 0.97931523,
    "adaptive_f": 0.73075146,
    "mean_f": 0.50034138,
    "max_f": 0.83071535,
    "weighted_f": 0.22951517,
}


def scene_pairs():
    """Return maps and masks of several sizes up to 384×448, one of them empty."""
    pairs = []
    for index in range(24):
        scene, block = Scene(0, index, "clutter"), np.ones((3 + index % 4, 4 + index % 4), np.uint8)
        mask = np.kron(scene.mask(), block) * np.uint8(index != 5)
        saliency = np.roll(mask, index, axis=1) // 2 + np.kron(scene.image()[..., 1], block) // 3
        pairs.append((saliency, mask))
    return pairs


def scores_on(device, maps, masks, *options):
    metrics = SaliencyMetrics(*options).to(device)
    metrics.update(*([plane.to(device) for plane in side] for side in (maps, masks)))
    return floats(metrics.compute())


def test_scores_are_those_of_pysodmetrics(device):
    maps, masks = map(tensors, zip(*scene_pairs(), strict=True))
    assert scores_on(device, maps, masks, PEER_SCORES) == pytest.approx(PEER_SCORES, abs=1e-6)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_scores_are_those_of_the_cpu(device, protocol):
    maps, masks = map(tensors, random_pairs(0, count=70, largest=200))
    expected = floats(saliency_scores(maps, masks, protocol=protocol))
    assert scores_on(device, maps, masks, None, protocol) == pytest.approx(expected, abs=1e-6)


@only_on_a_gpu
@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_an_update_never_waits_for_the_gpu(protocol):
    pairs = random_pairs(0, count=70, largest=200)
    on_gpu = [[plane.cuda() for plane in tensors(side)] for side in pairs]
    metrics = SaliencyMetrics(protocol=protocol).cuda()
    torch.cuda.set_sync_debug_mode("error")
    try:
        metrics.update(*on_gpu)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert len(metrics.per_image()["mae"]) == 70
