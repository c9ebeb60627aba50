"""Scores that PySODMetrics 1.6.2 gives, and the cases in which sodlab differs on purpose."""

import numpy as np
import pytest
from PIL import Image

from sodlab.metrics import saliency_scores
from tests.metrics.samples import BOX, FULL, ZERO, box, floats, tensors
from tests.sampled import sampled

pytestmark = pytest.mark.filterwarnings("ignore:Every mask is")

NAMES = (
    *("mae", "s_measure", "weighted_f", "adaptive_f", "mean_f", "max_f"),
    *("adaptive_e", "mean_e", "max_e"),
)
_Y, _X = np.indices((12, 16))
RAMP = ((7 * _Y + 13 * _X) % 96 + box((4, 9), (5, 13), (12, 16)) // 255 * 159).astype(np.uint8)
LABEL = box((3, 8), (4, 11), (12, 16))
BLACK, WHITE = np.zeros_like(LABEL), np.full_like(LABEL, 255)


def assert_scores(maps, masks, protocol="pysodmetrics", **expected):
    scores = saliency_scores(tensors(maps), tensors(masks), expected, protocol)
    assert floats(scores) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("saliency", "mask", "expected"),
    [
        (RAMP, LABEL, ".274565 .616864 .433113 .630303 .435815 .643011 .875091 .621232 .884628"),
        (LABEL, LABEL, "0 1 1 1 .996971 1 1.005236 1.002291 1.005236"),
        (BLACK, LABEL, ".182292 .408854 0 .224691 .000878 .224691 .251309 .251309 .251309"),
        (RAMP, BLACK, ".315453 .684547 0 0 0 0 .801047 .686661 1"),
        (BLACK, BLACK, "0 1 0 0 0 0 0 1.001309 1.005236"),
        (RAMP, WHITE, ".684547 .315453 .719987 .524845 .562567 1 .204188 .318574 1.005236"),
    ],
    ids=["ramp", "perfect", "blank map", "empty mask", "both blank", "full mask"],
)
def test_single_images(saliency, mask, expected):
    assert_scores([saliency], [mask], **dict(zip(NAMES, map(float, expected.split()), strict=True)))


def test_empty_masks_stay_in_the_average():
    assert_scores(
        [ZERO], [ZERO], mae=0, s_measure=1, max_f=0, weighted_f=0, adaptive_e=0, mean_e=0.997067
    )
    assert_scores([BOX], [ZERO], mae=0.25, s_measure=0.75, adaptive_e=0.750733)
    assert_scores([BOX, ZERO], [BOX, ZERO], max_f=0.5, s_measure=1)


@pytest.mark.parametrize(
    "mask",
    [box((0, 32), (31, 32)), box((31, 32), (31, 32)), box((5, 6), (5, 6)), FULL],
    ids=["last column", "last pixel", "one pixel", "full"],
)
def test_a_perfect_map_has_s_of_1_wherever_the_object_lies(mask):
    assert_scores([mask], [mask], s_measure=1, s_measure_foreground=1)


def test_the_two_maxima_of_f_are_different_measures():
    assert_scores(
        [box(columns=(8, 12)), BOX],
        [BOX, box((8, 16), (8, 16))],
        max_f=0.446617,
        f_star=0.625,
        precision_star=0.625,
        recall_star=0.625,
        mean_f=0.445619,
        mae=0.1875,
        s_measure=0.533087,
        weighted_f=0.386387,
        adaptive_e=0.499608,
    )


def test_e_of_a_perfect_map_is_above_1():
    assert_scores([BOX], [BOX], max_e=1.000978)


def test_a_constant_block_is_constant_at_every_level():
    # Two objects on a diagonal leave two blocks without foreground, which score 1 if constant.
    mask = box((0, 8), (0, 8), (30, 30)) | box((22, 30), (22, 30), (30, 30))
    for level in range(1, 255, 11):
        saliency = mask | box((0, 15), (15, 30), (30, 30)) // 255 * level
        background = 1 - saliency[mask == 0] / 255
        likeness = 2 * background.mean() / (background.mean() ** 2 + 1 + background.std(ddof=1))
        objects = mask.mean() / 255 + (1 - mask.mean() / 255) * likeness
        assert_scores([saliency], [mask], s_measure=(objects + 1) / 2)


def test_a_level_equal_to_the_adaptive_threshold_is_salient():
    mask = box((0, 16), (0, 32))
    for level in range(3, 256, 7):
        assert_scores([mask // 255 * level], [mask], "ida", adaptive_f=1)


def test_the_roc_curve_starts_at_the_origin():
    assert_scores([FULL, FULL], [BOX, BOX], auc=0.5, ap=0.25)
    assert_scores([BOX], [BOX], auc=1, ap=1)


def test_boundaries_match_within_three_pixels():
    line = box((10, 11), (0, 32))
    assert_scores([np.roll(line, 3, axis=0)], [line], boundary_f=1)
    assert_scores([np.roll(line, 4, axis=0)], [line], boundary_f=0)
    assert_scores([ZERO, ZERO], [ZERO, BOX], boundary_f=0.5)


@pytest.mark.parametrize(
    ("protocol", "mae"),
    [("pysodmetrics", 0), ("ida", (0.25 * 102 + 0.75 * 51) / 255), ("basnet", 0.75 * 0.5)],
)
def test_protocols_stretch_and_compare_in_their_own_ways(protocol, mae):
    assert_scores([np.where(BOX, 102, 51).astype(np.uint8)], [BOX // 255 * 204], protocol, mae=mae)


def test_ida_gives_full_marks_for_finding_nothing_where_nothing_is():
    assert_scores([ZERO], [ZERO], "ida", f_star=1, precision_star=1, recall_star=1)


@pytest.mark.realdata
@pytest.mark.parametrize(
    ("folder", "expected"),
    sampled(
        [
            (
                "DSS/SOD",
                ".121322 .751368 .718244 .794789 .786864 .803765 .794708 .787434 .820684 .843922",
            ),
            (
                "ICON/SOC-AC",
                ".065877 .832172 .766504 .781697 .792774 .813730 .872047 .884673 .895394 .836084",
            ),
        ],
        0,
    ),
)
@pytest.mark.slow
def test_published_maps(real_data, folder, expected):
    files = sorted((real_data / "published/maps" / folder).iterdir())
    masks = real_data / "published/masks" / files[0].parent.name
    assert_scores(
        [np.array(Image.open(file).convert("L")) for file in files],
        [np.array(Image.open(masks / file.name).convert("L")) for file in files],
        **dict(zip([*NAMES, "f_star"], map(float, expected.split()), strict=True)),
    )
