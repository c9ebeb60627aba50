"""A written picture says what made it, and gives way only to its own later version."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from PIL.PngImagePlugin import PngInfo

import sodlab as package
from sodlab.data.synthetic import Scene


def scenes(folder, indices, first_name=0):
    for place in (folder, "masks"):
        Path(place).mkdir(parents=True, exist_ok=True)
    for name, index in enumerate(indices, first_name):
        scene = Scene(7, index, "clean")
        Image.fromarray(scene.image()).resize((32, 32)).save(f"{folder}/{name}.png")
        Image.fromarray(scene.mask()).resize((32, 32)).save(f"masks/{name}.png")


def files_in(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def strip_signature(path):
    """Leave a picture as the versions that did not sign wrote it."""
    text = PngInfo()
    text.add_text("Software", "sodlab")
    Image.fromarray(np.array(Image.open(path))).save(path, pnginfo=text)


def correct_by_hand(path):
    """Change one pixel, as an editor does that keeps the text chunks."""
    with Image.open(path) as picture:
        pixels, text = np.array(picture), PngInfo()
        for key, value in picture.text.items():
            text.add_text(key, value)
    pixels[0, 0] ^= 128
    Image.fromarray(pixels).save(path, pnginfo=text)


@pytest.mark.parametrize(
    ("first", "second", "reason"),
    [
        ("mr in", "ft in/0.png in/1.png", "made by mr (map): out/0.png, out/1.png."),
        ("ft in", "ft in --as cutout", "made by ft (map)"),
        ("ft in --as mask", "ft in --as mask --threshold 0.2", "made by ft (mask at 0.5)"),
        ("ft in", "ft other", "made from another image of the same name"),
    ],
)
def test_another_model_kind_or_source_replaces_nothing(sodlab, first, second, reason):
    scenes("in", range(4)), scenes("other", [8, 9])
    assert sodlab("predict", *first.split(), "--out", "out").status == 0
    before = files_in("out")
    status, _, err = sodlab("predict", *second.split(), "--out", "out")
    assert (status, files_in("out")) == (1, before)
    assert reason in err
    assert "written to out: 0." in err


def test_an_edited_or_moved_photograph_is_the_same_source(sodlab):
    scenes("in", [0])
    sodlab("predict", "ft", "in", "--out", "out")
    Image.open("in/0.png").rotate(90).save("in/0.png")
    assert sodlab("predict", "ft", "in", "--out", "out").status == 0
    np.testing.assert_array_equal(Image.open("out/0.png"), package.load("ft")("in/0.png"))
    shutil.move("in", "moved")
    assert sodlab("predict", "ft", "moved", "--out", "out").status == 0


@pytest.mark.parametrize("kind", ["map", "mask", "cutout"])
def test_a_corrected_picture_is_kept(sodlab, kind):
    scenes("in", [0, 1])
    predict = "predict", "ft", "in", "--out", "out", "--as", kind
    sodlab(*predict)
    correct_by_hand("out/1.png")
    before = files_in("out")
    status, _, err = sodlab(*predict)
    assert (status, files_in("out")) == (1, before)
    assert "edited after sodlab wrote it: out/1.png." in err


def test_a_signature_owes_nothing_to_where_the_project_lies(sodlab, tmp_path):
    for project in ("private_a", "private_b"):
        scenes(f"{project}/patients", [0])
        sodlab("predict", "ft", tmp_path / project / "patients", "--out", f"{project}/out")
    assert files_in("private_a/out") == files_in("private_b/out")
    assert b"patients" not in files_in("private_a/out")["0.png"]


def test_an_unsigned_picture_gives_way_only_to_its_equal(sodlab):
    scenes("in", [0])
    sodlab("predict", "ft", "in", "--out", "out")
    signed = files_in("out")
    strip_signature("out/0.png")
    unsigned = files_in("out")
    status, _, err = sodlab("predict", "hc", "in", "--out", "out")
    assert (status, files_in("out")) == (1, unsigned)
    assert "older sodlab" in err
    assert sodlab("predict", "ft", "in", "--out", "out").status == 0
    assert files_in("out") == signed


@pytest.mark.parametrize("rest", ["hc", "ft --as mask", "unsigned"])
def test_a_mixed_folder_is_not_scored_as_one_method(sodlab, rest):
    scenes("in", [0, 1]), scenes("rest", [2], first_name=2)
    sodlab("predict", "ft", "in", "--out", "out")
    sodlab("predict", *rest.replace("unsigned", "hc").split(), "rest", "--out", "out")
    if rest == "unsigned":
        strip_signature("out/2.png")
    status, out, err = sodlab("score", "out", "masks")
    assert (status, out) == (1, "")
    assert "mixes the maps of several methods: 0 is by ft (map), and 2 by" in err


@pytest.mark.exhaustive
@pytest.mark.slow
def test_evaluate_signs_and_spares_as_predict_does(sodlab, tiny_run):
    scenes("in", [0, 1])
    evaluate = "evaluate", tiny_run.path, "+test_sets.own={images:in,masks:masks}", "--save-maps"
    maps = tiny_run.maps_folder("own")
    assert sodlab(*evaluate).status == 0
    assert sodlab("predict", "ft", "in", "--out", maps).status == 1
    assert sodlab("predict", tiny_run.path, "in/0.png", "--out", maps).status == 0
    assert sodlab("score", maps, "masks").status == 0

    correct_by_hand(maps / "1.png")
    corrected = files_in(maps)["1.png"]
    assert "edited after sodlab wrote it" in sodlab(*evaluate).err
    assert files_in(maps)["1.png"] == corrected

    shutil.rmtree(maps)
    sodlab("predict", "ft", "in", "--out", maps)
    before = files_in(maps)
    status, _, err = sodlab(*evaluate)
    assert (status, files_in(maps)) == (1, before)
    assert "made by ft (map)" in err
