from pathlib import Path

import numpy as np
import pytest

from sodlab.baselines.priors import centre
from tests.scoring.files import numbered, save

MASK = np.pad(np.full((16, 16), 255, np.uint8), 8)


@pytest.fixture
def tree(tmp_path):
    save(tmp_path / "masks/A", numbered([MASK] * 4))
    save(tmp_path / "maps/first/A", numbered([MASK, MASK, MASK, ~MASK]))
    save(tmp_path / "maps/second/A", numbered([MASK, MASK, ~MASK, ~MASK]))
    return "maps", "masks"


def counts(out):
    return {row[0]: row[1::2] for row in map(str.split, out.splitlines()) if "%" in row[-1]}


def test_blind_maps_are_set_against_the_methods_mean_in_each_scores_direction(sodlab, tree):
    # The mean IoU is 1, 1, 0.5 and 0. The centred map's is 0.9, and that of noise 0.2.
    status, out, _ = sodlab("meta-measures", *tree, "--scores", "iou,fpr")
    assert (status, counts(out)["iou"], counts(out)["fpr"][0]) == (0, ["2", "1"], "2")
    assert "Of 4 images" in out
    assert "first, second" in out


def test_a_tie_is_no_win(sodlab, tree):
    save(Path("same"), numbered([np.rint(255 * centre(MASK)).astype(np.uint8)] * 4))
    found = counts(sodlab("meta-measures", "same", "masks/A", "--scores", "all").out)
    assert {wins for wins, _ in found.values()} == {"0"}
    assert "s_measure" in found


def test_only_images_that_every_method_has_count(sodlab, tree):
    Path("maps/second/A/000.png").unlink()
    out = sodlab("meta-measures", *tree, "--allow-missing").out
    assert counts(out)["iou"] == ["2", "1"]
    assert "Of 3 images" in out


def test_a_score_of_whole_sets_is_refused(sodlab, tree):
    status, _, err = sodlab("meta-measures", *tree, "--scores", "mae,max_f")
    assert (status, "only a whole set has max_f" in err) == (1, True)
