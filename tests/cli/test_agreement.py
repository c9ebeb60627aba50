from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

from sodlab.scoring.agreement import agreement_of
from tests.scoring.files import numbered, save


def stripe(width):
    return np.tile(np.arange(20) < width, (20, 1)) * np.uint8(255)


@pytest.fixture
def folders(tmp_path):
    save(tmp_path / "a", numbered([stripe(8), stripe(0)]))
    save(tmp_path / "b", numbered([stripe(10), stripe(0)], "_b.png"))
    save(tmp_path / "c", numbered([stripe(5) // 255, stripe(0)]))
    return "a", "b", "c"


def test_the_table_and_the_rows_of_images(sodlab, folders):
    status, out, _ = sodlab("agreement", *folders, "--csv", "images.csv")
    assert status == 0
    assert out.splitlines()[2].split() == ["a", "1.0000", "0.9000", "0.9727", "0.9000"]
    assert "of all: 0.7500. It is at least 0.9 on 1 of 2 images" in out
    rows = [line.split(",")[:2] for line in Path("images.csv").read_text().splitlines()]
    assert rows == [["name", "iou_of_all"], ["000", "0.5"], ["001", "1.0"]]


@pytest.mark.parametrize("count", [2, 3, 4, 14])
def test_the_halves_are_scored_over_every_split_or_a_sample(count):
    masks = np.random.default_rng(0).uniform(size=(count, 6, 7)) < 0.5
    scores = []
    for group in map(list, combinations(range(count), count // 2)):
        first, second = (half.mean(0) >= 0.5 for half in (masks[group], np.delete(masks, group, 0)))
        shares = [(first & second).sum() / half.sum() for half in (first, second)]
        scores += [1.3 * p * r / (0.3 * p + r) for p, r in (shares, shares[::-1])]
    tolerance = 0.005 if count == 14 else 1e-12
    assert agreement_of(masks).split_half_f == pytest.approx(np.mean(scores), abs=tolerance)


def test_a_mask_without_partners_stops_it_unless_allowed(sodlab, folders):
    save(Path("c"), {"002.png": stripe(3) // 255})
    assert "c/002.png. Add those" in sodlab("agreement", *folders).err
    assert "of 2 images" in sodlab("agreement", *folders, "--allow-missing").out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a"], "Name 2 to 63 folders"),
        (["a", "b", "./a"], "named twice"),
        (["a", "nowhere"], "No masks were found in nowhere"),
        (["a", "small"], "differ in size"),
        (["a", "b", "--csv", "a/000.png"], "is not replaced"),
    ],
)
def test_mistakes(sodlab, folders, arguments, message):
    save(Path("small"), numbered([stripe(8)[:5]] * 2))
    status, _, err = sodlab("agreement", *arguments)
    assert (status, message in err) == (1, True), err
