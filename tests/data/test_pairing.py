import random
import unicodedata

import pytest

from sodlab.data.io.listing import list_pictures
from sodlab.data.io.pairing.by_name import pair_by_name
from sodlab.data.io.pairing.one_folder import separate
from tests.sampled import sampled

NFD = unicodedata.normalize("NFD", "café")

LAYOUTS = {
    "extensions": {"1.jpg": "1.png", "2.png": "2.bmp", "10.JPG": "10.PNG"},
    "letter case": {"Cat.jpg": "cAT.png", "ÉTÉ.jpg": "été.png"},
    "dots": {"a.v1.jpg": "a.v1.png", "a.v2.jpg": "a.v2.png", "a.jpg": "a.png"},
    "spaces and scripts": {"my dog.jpg": "my dog.png", "猫 1.jpg": "猫 1.png"},
    "accents from macOS": {"café.jpg": f"{NFD}.png"},
    "nested": {"cat/1.jpg": "cat/1.png", "dog/1.jpg": "dog/1.png"},
    "nested and flat": {"cat/1.jpg": "1.png", "dog/2.jpg": "2.png"},
    "by category": {"cat/img/1.jpg": "cat/gt/1.png", "dog/img/1.jpg": "dog/gt/1.png"},
    "suffix": {"1.jpg": "1_mask.png", "2.jpg": "2_MASK.png"},
    "long suffix": {"1.jpg": "1_seg_gt.png", "2.jpg": "2_seg_gt.png"},
    "extension kept": {"1.jpg": "1.jpg.png", "2.jpg": "2.jpg.png"},
    "suffix on both sides": {"1_img.jpg": "1-gt.png", "2_img.jpg": "2-gt.png"},
    "names that extend others": {"dog.jpg": "dog_mask.png", "dog_big.jpg": "dog_big_mask.png"},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_files_pair_by_name(layout):
    expected = LAYOUTS[layout]
    pairing = pair_by_name(list(expected), list(expected.values())[::-1])
    assert dict(pairing.pairs) == expected
    assert not any([pairing.only_left, pairing.only_right, pairing.clashes, pairing.rival])


def test_equal_counts_do_not_hide_orphans():
    images = ["1.jpg", "2.png", "10.JPG", "a.v1.jpg", "a.v2.jpg"]
    pairing = pair_by_name(images, ["1.png", "3.png", "10.png", "a.v1.png", "a.v2.png"])
    assert (pairing.only_left, pairing.only_right, pairing.rival) == (["2.png"], ["3.png"], None)


@pytest.mark.parametrize(
    ("images", "masks"),
    [
        (["cat/1.jpg", "dog/2.jpg"], ["cat/2.png", "dog/1.png"]),
        (["a_1.jpg", "b_1.jpg"], ["a_2.png", "b_2.png"]),
    ],
)
def test_files_that_only_look_alike_stay_apart(images, masks):
    assert pair_by_name(images, masks).pairs == []


def test_two_files_of_one_name_clash():
    pairing = pair_by_name(["1.jpg", "2.jpg"], ["1.jpg", "1.png", "2.png"])
    assert (pairing.pairs, pairing.clashes) == ([("2.jpg", "2.png")], [["1.jpg", "1.png"]])


@pytest.mark.parametrize("suffix", ["", "_edge"])
def test_two_kinds_of_mask_are_rivals_until_a_suffix_is_given(suffix):
    images, masks = ["1.jpg", "2.jpg"], ["1.png", "1_edge.png", "2.png", "2_edge.png"]
    assert pair_by_name(images, masks).rival
    pairing = pair_by_name(images, masks, suffix)
    assert pairing.pairs == [("1.jpg", f"1{suffix}.png"), ("2.jpg", f"2{suffix}.png")]
    assert (pairing.rival, pairing.only_right) == (None, [])


@pytest.mark.slow
@pytest.mark.parametrize("rounds", sampled([25, 200], 0))
def test_missing_files_never_shift_a_pair(rounds):
    draw = random.Random(0)
    for _ in range(rounds):
        names = {
            draw.choice(["img", "a b", "x.y", "n_0"])
            + draw.choice("_-. ")
            + str(draw.randrange(30))
            for _ in range(20)
        }
        suffix = draw.choice(["", "_mask", "-gt"])
        with_image, with_mask = (set(draw.sample(sorted(names), len(names) - 3)) for _ in range(2))
        pairing = pair_by_name(
            [f"{name}.jpg" for name in with_image], [f"{name}{suffix}.png" for name in with_mask]
        )
        assert dict(pairing.pairs) == {
            f"{name}.jpg": f"{name}{suffix}.png" for name in with_image & with_mask
        }


@pytest.mark.parametrize(
    ("images", "masks"),
    [
        (["1.jpg", "2.JPG", "unlabelled.jpg"], ["1.png", "2.png"]),
        (["1.png", "2.jpg"], ["1_mask.png", "2_mask.png", "orphan_mask.png"]),
        (["1.jpg", "2.jpg"], ["1_truth.jpg", "2_truth.jpg"]),
        (["1_img.png", "2_img.png"], ["1_gt.png", "2_gt.png"]),
        (["dog.jpg", "dog_big.jpg"], ["dog_mask.png", "dog_big_mask.png"]),
        (["dog.jpg", "dog_big.jpg"], ["dog.png", "dog_big.png"]),
        (["ski_mask.jpg"], ["ski_mask.png"]),
    ],
)
def test_one_folder_divides_into_images_and_masks(images, masks):
    assert separate(images + masks) == (images, masks)


def test_listing_passes_over_strays_and_survives_a_loop(tmp_path):
    strays = [".DS_Store", "._a.png", "Thumbs.db", "a.txt", "__MACOSX/a.png", ".git/a.png"]
    for name in ["a.png", "deep/er/b.JPG", "folder.png/c.tif", *strays]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "deep" / "loop").symlink_to(tmp_path)
    assert list_pictures(tmp_path) == ["a.png", "deep/er/b.JPG", "folder.png/c.tif"]
    assert list_pictures(tmp_path, "*/er/*.jpg") == ["deep/er/b.JPG"]
    assert list_pictures(tmp_path, without=tmp_path / "deep") == ["a.png", "folder.png/c.tif"]
