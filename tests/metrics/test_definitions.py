"""Both implementations of the pixel work, against the plain definitions."""

import numpy as np
import pytest
import torch
from PIL import Image

from sodlab.metrics import SCORES
from sodlab.metrics.comparison import Comparison
from sodlab.metrics.masks_opencv import OpenCVMasks
from sodlab.metrics.masks_tensor import TensorMasks
from sodlab.metrics.protocols import protocol_named
from sodlab.metrics.tally import tally_of
from tests.metrics import plain
from tests.metrics.samples import box, floats, random_pairs, tensors
from tests.sampled import sampled

PROTOCOLS = ("pysodmetrics", "ida", "basnet")


def tallies(maps, masks, protocol="pysodmetrics", names=SCORES):
    rules = protocol_named(protocol)
    for kind in (OpenCVMasks, TensorMasks):
        prepared = kind(tensors(masks), scale=rules.scale_masks)
        yield tally_of(Comparison(tensors(maps), prepared, rules), names)


def assert_as_defined(maps, masks, protocol="pysodmetrics"):
    scores, per_image, curves = plain.score_set(maps, masks, protocol)
    for tally in tallies(maps, masks, protocol):
        for name, expected in per_image.items():
            # Weighted F alone has float32 pixels.
            tolerance = 1e-6 if name == "weighted_f" else 1e-10
            assert tally.per_image()[name].numpy() == pytest.approx(expected, abs=tolerance), name
        for name, expected in curves.items():
            np.testing.assert_allclose(tally.curves()[name], expected, atol=1e-10, err_msg=name)
        assert floats(tally.scores()) == pytest.approx(scores, abs=1e-6)


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("seed", sampled(range(12), 0, 1, 2))
def test_random_pairs_score_as_defined(seed, protocol):
    assert_as_defined(*random_pairs((seed, PROTOCOLS.index(protocol))), protocol)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_the_smallest_pictures_score_as_defined(protocol):
    assert_as_defined(*random_pairs(0, count=16, largest=4), protocol)


@pytest.mark.parametrize("turned", [False, True])
def test_errors_beyond_the_distance_cap_score_as_defined(turned):
    mask = box((1, 4), (2, 30), shape=(5, 420))
    saliency = np.maximum(mask, np.random.default_rng(0).integers(0, 30, mask.shape, np.uint8))
    assert_as_defined([saliency.T if turned else saliency], [mask.T if turned else mask])


@pytest.mark.parametrize("turned", [False, True])
def test_distances_stay_exact_where_float32_cannot_square_a_coordinate(turned):
    rng = np.random.default_rng(0)
    mask = (rng.random((6, 70_000)) < 0.02).astype(np.uint8) * 255
    saliency = rng.integers(0, 256, mask.shape, np.uint8) | mask // 2
    pair = [[plane.T if turned else plane] for plane in (saliency, mask)]
    opencv, tensor = (tally.rows for tally in tallies(*pair, names=("weighted_f",)))
    torch.testing.assert_close(opencv, tensor, atol=1e-8, rtol=0)


def test_counts_stay_exact_past_float32s_last_integer():
    side = 4099
    mask = np.zeros((side, side), np.uint8)
    mask[-1, -2:] = 255
    counts = OpenCVMasks(tensors([mask]), scale=False).histogram([np.full_like(mask, 7)])
    assert counts[0, :, :, 7].sum(dim=0).tolist() == [side**2 - 2, 2]


def test_weighted_f_does_not_depend_on_where_arrays_lie_in_memory():
    saliency = np.random.default_rng(0).integers(0, 256, (61, 67), np.uint8)
    mask = box((30, 33), (20, 29), saliency.shape)
    scores, clutter = set(), []
    for _ in range(40):
        clutter += [np.empty(4 * mask.size + 16 * more, np.uint8) for more in range(3)]
        scores.add(next(tallies([saliency], [mask], names=("weighted_f",))).rows[0, 0].item())
    assert len(scores) == 1


def test_facts_describe_the_object_and_the_fixed_threshold():
    masks = [box((0, 8), (16, 32), shape=(16, 32)), box((0, 0))]
    maps = [box((0, 8), (12, 24), shape=(16, 32)), box()]
    expected = {"tp": [64, 0], "fp": [32, 256], "fn": [64, 0], "tn": [352, 768], "area": [0.25, 0]}
    expected |= {"centre_y": [0.25, np.nan], "centre_x": [0.75, np.nan]}
    for tally in tallies(maps, masks, names=("max_f",)):
        np.testing.assert_equal({k: v.numpy() for k, v in tally.per_image().items()}, expected)
        assert tally.empty_masks() == 1


@pytest.mark.realdata
@pytest.mark.slow
def test_both_implementations_agree_on_published_maps(real_data):
    files = sorted((real_data / "published/maps/ICON/SOC-AC").iterdir())[:12]
    sides = (files, [real_data / "published/masks/SOC-AC" / file.name for file in files])
    opencv, tensor = tallies(*([np.array(Image.open(f).convert("L")) for f in s] for s in sides))
    torch.testing.assert_close(opencv.rows, tensor.rows, atol=1e-6, rtol=0, equal_nan=True)
