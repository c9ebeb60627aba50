import subprocess
import sys

import numpy as np
import pytest
import torch

from sodlab.errors import SodlabError
from sodlab.metrics import SCORES, saliency_score, saliency_scores
from sodlab.metrics.masks_opencv import OpenCVMasks
from tests.metrics.samples import BOX, FULL, ZERO, box, floats, random_pairs, tensors

MAPS = torch.randint(256, (3, 32, 32), generator=torch.Generator().manual_seed(0)).byte()
MASKS = torch.stack(tensors([BOX, box((0, 9)), box((3, 30), (20, 31))]))


@pytest.fixture(scope="module")
def expected():
    return floats(saliency_scores(MAPS, MASKS))


@pytest.mark.parametrize(
    "form",
    [
        lambda maps: maps[:, None],
        list,
        lambda maps: tuple(maps[:, None]),
        lambda maps: list(maps[:, None, None]),
        lambda maps: maps.mT.contiguous().mT,
        lambda maps: maps / 255,
        lambda maps: maps.double() / 255,
        lambda maps: (maps / 255).half(),
        lambda maps: (maps / 255).requires_grad_(),
        lambda maps: maps / 255 * 1.00002 - 0.00001,
        lambda maps: [maps[0], maps[1] / 255, maps[2][None]],
    ],
)
def test_every_form_of_the_same_maps_scores_the_same(form, expected):
    assert floats(saliency_scores(form(MAPS), form(MASKS))) == expected


@pytest.mark.parametrize("dtype", [torch.bool, torch.uint8, torch.int64, torch.bfloat16])
@pytest.mark.parametrize("protocol", ["pysodmetrics", "ida", "basnet"])
def test_masks_of_0_and_1_are_not_empty(dtype, protocol):
    scores = saliency_scores(MAPS, (MASKS > 0).to(dtype), protocol=protocol)
    assert floats(scores) == floats(saliency_scores(MAPS, MASKS, protocol=protocol))


def test_narrow_maps_are_scored_once_their_channel_is_given():
    maps, masks = MAPS[0].reshape(16, 1, 32, 2), MAPS[1].reshape(16, 1, 32, 2)
    assert saliency_score(maps, masks, "mae") == saliency_score(list(maps), list(masks), "mae")


def test_the_callers_tensors_are_left_alone():
    maps, masks = MAPS / 255, MASKS.clone()
    saliency_scores(maps, masks)
    assert torch.equal(maps, MAPS / 255)
    assert torch.equal(masks, MASKS)


def test_autocast_changes_no_score(expected):
    with torch.autocast("cpu", torch.bfloat16):
        assert floats(saliency_scores(MAPS, MASKS)) == expected


@pytest.mark.filterwarnings("ignore:Every mask is")
def test_a_long_list_scores_as_its_images_do_alone():
    maps, masks = map(tensors, random_pairs(0, count=70))
    alone = [saliency_score(*pair, "weighted_f") for pair in zip(maps, masks, strict=True)]
    assert saliency_score(maps, masks, "weighted_f").item() == pytest.approx(np.mean(alone))


@pytest.mark.parametrize("score", SCORES)
def test_a_score_is_the_same_alone(score, expected):
    assert floats(saliency_scores(MAPS, MASKS, [score])) == {score: expected[score]}


def test_a_subset_does_no_geometry(monkeypatch, expected):
    for work in ("weighted_errors", "boundary_counts", "grey_error"):
        monkeypatch.setattr(OpenCVMasks, work, None)
    cheap = [score for score in SCORES if score not in ("weighted_f", "boundary_f")]
    assert floats(saliency_scores(MAPS, MASKS, cheap)) == {name: expected[name] for name in cheap}


@pytest.mark.parametrize(
    ("preds", "target", "message"),
    [
        ((MAPS - 128.0) / 20, MASKS, "from -6.4 to 6.35. If these are logits, apply sigmoid"),
        ([MAPS[0] / 255, MAPS[1] / 100], MASKS[:2], "apply sigmoid"),
        (MAPS.float(), MASKS, "Pass 0-255 values as uint8"),
        (MAPS / 0, MASKS, "NaN in preds"),
        (MAPS.long(), MASKS, "torch.int64"),
        (MAPS, MASKS.long(), "target > 0"),
        (MAPS, MASKS.cfloat(), "torch.complex64"),
        (MAPS[:2], MASKS, "2 maps, 3 masks"),
        (MAPS[:, :30], MASKS, r"Map 0 is \(30, 32\) but its mask is \(32, 32\)"),
        (MAPS[None], MASKS[None], r"got \(1, 3, 32, 32\)"),
        ([MAPS], [MASKS], r"got a list with \(3, 32, 32\)"),
        (MAPS[0, ..., None], MASKS[0, ..., None], r"\(32, 32, 1\).*channels last"),
        (MAPS.permute(1, 2, 0), MASKS.permute(1, 2, 0), r"\(32, 32, 3\).*channels last"),
        (MAPS[0, 0], MASKS[0, 0], r"got \(32,\)"),
        (MAPS[:, :0], MASKS[:, :0], r"got \(3, 0, 32\)"),
        (MAPS.numpy(), MASKS, "torch.from_numpy"),
        (None, MASKS, "got NoneType"),
        (MAPS.to("meta"), MASKS, "one device"),
        (MAPS[:0] / 255, MASKS[:0], "no score without images"),
    ],
)
def test_bad_input_is_refused_with_advice(preds, target, message):
    with pytest.raises(SodlabError, match=message):
        saliency_scores(preds, target)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scores": ["maxf"]}, "Did you mean 'max_f'"),
        ({"scores": []}, "No score is chosen"),
        ({"protocol": "matlab"}, "basnet, ida, pysodmetrics"),
    ],
)
def test_unknown_names_are_refused(options, message):
    with pytest.raises(SodlabError, match=message):
        saliency_scores(MAPS, MASKS, **options)


@pytest.mark.parametrize(
    ("maps", "masks", "warning"),
    [
        ([BOX, BOX], [BOX, BOX // 255 * 3], "class ids"),
        ([BOX], [ZERO], "Every mask is empty"),
        ([BOX], [FULL], "Every mask is all foreground"),
        ([BOX // 255, ZERO], [BOX, BOX], "Pass 0/1 predictions as bool"),
    ],
)
def test_input_that_looks_misread_draws_a_warning(maps, masks, warning):
    with pytest.warns(UserWarning, match=warning):
        saliency_scores(tensors(maps), tensors(masks))


@pytest.mark.slow
def test_heavy_libraries_load_only_with_what_needs_them():
    program = """
import sys
import sodlab.metrics.conventions, sodlab.metrics.names, sodlab.metrics.protocols
assert "torch" not in sys.modules
from sodlab.metrics import saliency_score, saliency_scores
assert "torchmetrics" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)
