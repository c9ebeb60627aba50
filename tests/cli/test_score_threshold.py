from pathlib import Path

import cv2
import numpy as np
import pytest

from sodlab.compare.finding.results import find_results
from sodlab.data.synthetic import Scene
from sodlab.runs.results import read_result
from tests.scoring.files import numbered, save

SCENES = [Scene(3, index, "clean") for index in range(3)]
MASKS = [scene.mask() for scene in SCENES]
BLOBS = [cv2.GaussianBlur(np.roll(mask, 3, axis=1), (0, 0), 4) for mask in MASKS]


@pytest.fixture
def tree(tmp_path):
    save(tmp_path / "maps/blob/A", numbered(BLOBS))
    save(tmp_path / "masks/A", numbered(MASKS))
    save(tmp_path / "images/A", numbered([scene.image() for scene in SCENES], ".bmp"))
    return "maps", "masks"


def test_f_is_taken_from_the_mean_precision_and_the_mean_recall(sodlab, tmp_path):
    save(tmp_path / "maps", numbered(np.uint8([[[90, 90, 90, 90]], [[90, 0, 0, 0]]])))
    save(tmp_path / "masks", numbered(np.uint8([[[255, 0, 0, 0]], [[255, 255, 0, 0]]])))
    status, out, _ = sodlab("score", "maps", "masks", "--threshold", "0.3", "--json", "a.json")
    scores = read_result(Path("a.json")).scores
    assert (status, scores["precision"], scores["recall"]) == (0, 0.625, 0.75)
    assert scores["f_of_means"] == pytest.approx(1.3 * 0.625 * 0.75 / (0.3 * 0.625 + 0.75))
    assert scores["fixed_f"] != pytest.approx(scores["f_of_means"], abs=0.05)
    assert "0.6500" in out
    assert "Threshold: 0.3." in out


@pytest.mark.parametrize("rule", ["oracle_cut", "benchmark_cut", "saliency_cut"])
def test_a_cut_is_scored_and_named(sodlab, tree, rule):
    grown = [cv2.dilate(mask, np.ones((5, 5), np.uint8)) for mask in MASKS]
    save(Path("maps/blob/A"), numbered([mask // 2 for mask in grown]))
    outcome = sodlab("score", *tree, "--threshold", rule, "--images", "images", "--json", "r.json")
    result = read_result(Path("r/blob/A.json"))
    assert (outcome.status, outcome.err, result.postprocess.label) == (0, "", rule)
    assert result.scores["iou"] > 0.95
    assert ("oracle threshold" in outcome.out) == (rule == "oracle_cut")


def test_the_oracle_is_the_highest_level_with_95_percent_recall_of_the_objects(sodlab, tree):
    save(Path("masks/A"), {"empty.png": 0 * MASKS[0]})
    save(Path("maps/blob/A"), {"empty.png": BLOBS[0]})
    save(Path("images/A"), {"empty.png": SCENES[0].image()})
    sodlab("score", *tree, "--threshold", "oracle_cut", "--images", "images", "--json", "r.json")
    level = read_result(Path("r/blob/A.json")).postprocess.steps["oracle_cut"]["level"]

    def recall(at):
        return np.mean([(b[m > 0] >= at).mean() for b, m in zip(BLOBS, MASKS, strict=True)])

    assert recall(level) >= 0.95 > recall(level + 1)


def test_an_oracle_that_cannot_reach_its_recall_says_so(sodlab, tree):
    save(Path("maps/blob/A"), {"000.png": 0 * MASKS[0]})
    out = sodlab("score", *tree, "--threshold", "oracle_cut", "--images", "images").out
    assert "1 of 255, with a recall of 0.667" in out


def test_photographs_may_lie_among_the_masks(sodlab, tree):
    save(Path("masks/A"), numbered([scene.image() for scene in SCENES], ".jpg"))
    options = "--threshold", "benchmark_cut", "--images", "masks", "--mask-pattern", "*.png"
    assert sodlab("score", *tree, *options).status == 0


@pytest.mark.slow
def test_compare_keeps_a_cut_apart_from_its_maps(sodlab, tree):
    sodlab("score", *tree, "--json", "plain.json")
    sodlab("score", *tree, "--threshold", "oracle_cut", "--images", "images", "--json", "cut.json")
    outcome = sodlab("compare", "plain.json", "cut.json", "--scores", "f_of_means,mae")
    assert outcome.status == 0, outcome.err
    assert "blob+oracle_cut: GrabCut began at an oracle" in outcome.out + outcome.err

    def labels(*files):
        return [stored.label for stored in find_results(list(map(Path, files))).results]

    assert labels("plain.json", "cut.json") == ["blob", "blob+oracle_cut"]
    save(Path("others/blob/A"), numbered(MASKS))
    sodlab("score", "others", "masks", "--json", "other.json")
    assert labels("other.json", "cut.json") == ["blob (cut.json)+oracle_cut", "blob (other.json)"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--threshold", "oracle_cut"], "Add --images"),
        (["--images", "images"], "serves only a --threshold that cuts"),
        (["--threshold", "otsu"], "benchmark_cut, oracle_cut"),
        (["--threshold", "benchmark_cut", "--images", "images/A"], "a folder per set"),
        (["--threshold", "benchmark_cut", "--images", "masks"], "3 masks in masks/A have no photo"),
    ],
)
def test_mistakes(sodlab, tree, options, message):
    status, _, err = sodlab("score", *tree, *options)
    assert (status, message in err) == (1, True), err


def test_predict_has_no_oracle(sodlab, tree):
    options = "--out", "cuts", "--as", "mask", "--threshold", "oracle_cut"
    assert "only `sodlab score` has it" in sodlab("predict", "hc", "images", *options).err
