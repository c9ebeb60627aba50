import json

import numpy as np
import pytest

from sodlab.metrics import EXTRA_SCORES, SCORES, SaliencyMetrics, SaliencyScore, saliency_scores
from sodlab.metrics.comparison import Comparison
from sodlab.metrics.masks_opencv import OpenCVMasks
from sodlab.metrics.masks_tensor import TensorMasks
from sodlab.metrics.protocols import protocol_named
from sodlab.metrics.tally import tally_of
from tests.metrics.make_extra_scores import EXPECTED, PAIRS, drawn
from tests.metrics.samples import BOX, FULL, floats, tensors

PEER = json.loads(EXPECTED.read_text())["scores"]


def scores_of(levels, mask, names, protocol="pysodmetrics"):
    return floats(saliency_scores(*tensors([levels, mask]), names, protocol))


@pytest.mark.slow
@pytest.mark.parametrize("kind", [OpenCVMasks, TensorMasks])
def test_a_batch_of_many_sizes_scores_as_in_pysodmetrics(kind):
    with np.load(PAIRS) as stored:
        maps, masks = zip(*(tensors(stored[name]) for name in PEER), strict=True)
        curve = np.mean([stored[f"{name}.msiou"] for name in PEER], axis=0)
    comparison = Comparison(maps, kind(masks, scale=False), protocol_named("pysodmetrics"))
    tally = tally_of(comparison, EXTRA_SCORES)
    ours = tally.per_image() | {"max_msiou": comparison.msiou_curve.amax(dim=1)}
    for at, (name, expected) in enumerate(PEER.items()):
        found = {score: ours[score][at].item() for score in expected}
        assert found == pytest.approx(expected, abs=1e-12), name
    assert PEER["holes"].keys() == set(EXTRA_SCORES) - {"f_of_means"}
    assert tally.curves()["msiou"].numpy() == pytest.approx(curve, abs=1e-12)
    assert tally.scores()["max_msiou"].item() == pytest.approx(curve.max(), abs=1e-12)


@pytest.mark.filterwarnings("ignore:Every mask is all foreground")
@pytest.mark.parametrize("mask", [FULL, ~BOX])
@pytest.mark.parametrize("protocol", ["pysodmetrics", "ida", "basnet"])
def test_an_object_whose_box_is_the_image_scores_as_the_image(mask, protocol):
    names = ["mae", "mean_f", "max_f", "adaptive_f", "auc", "iou"]
    levels = np.random.default_rng(0).integers(9, 200, mask.shape, np.uint8)
    found = scores_of(levels, mask, [*names, *(f"si_{name}" for name in names)], protocol)
    assert [found[f"si_{name}"] for name in names] == pytest.approx([found[n] for n in names])


def test_a_hundred_objects_weigh_alike():
    boxes = [(y, y + 8, x, x + 8) for y in range(0, 100, 10) for x in range(0, 100, 10)]
    large = (0, 100, 110, 200)
    found = scores_of(drawn((100, 200), large), drawn((100, 200), *boxes, large), ["si_iou"])
    assert found["si_iou"] == pytest.approx(1 / 101)


def test_msiou_counts_more_edge_pixels_than_float16_holds():
    stripes = np.tile(np.array([0, 0, 255, 255], np.uint8), (300, 75))
    assert scores_of(stripes, stripes, ["msiou"]) == {"msiou": pytest.approx(1)}


def test_they_are_taken_only_by_name_and_have_their_direction():
    assert not set(SCORES) & set(EXTRA_SCORES)
    lower = [score for score in EXTRA_SCORES if not SaliencyScore(score).higher_is_better]
    assert lower == ["hce", "si_mae", "si_fpr", "si_fnr", "si_pwc", "si_ber"]

    metrics, names = SaliencyMetrics(["mae", "hce", "max_msiou"]), ["holes", "thin"]
    with np.load(PAIRS) as stored:
        for name in names:
            metrics.update(*tensors(stored[name]))
    assert metrics.compute()["hce"].item() == np.mean([PEER[name]["hce"] for name in names])
    assert metrics.curves()["msiou"].shape == (257,)
