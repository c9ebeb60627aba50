"""The tutorial and the guides, followed as their reader does."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from sodlab import results
from tests.tiny import write_scenes

DOCS = Path(__file__).parents[2] / "docs"
SHORTER = ("backbone.name=test_resnet", "image_size=32", "max_updates=2", "seed=0,1")


def compiled_text():
    if not shutil.which("pdftotext"):
        pytest.skip("pdftotext is not installed")
    return subprocess.check_output(["pdftotext", "paper.pdf", "-"], text=True)


@pytest.mark.slow
def test_the_tutorial_ends_in_a_compiled_table(follow):
    follow("tutorial.md", *SHORTER)
    assert Image.open("cutouts/000.png").mode == "RGBA"
    scores = results("outputs/horses").groupby("augment")["s_measure"]
    assert scores.size().to_dict() == {"none": 2, "hflip": 2, "tilt": 2}
    text = compiled_text()
    assert "Flip + rotation" in text
    assert f"{scores.mean()['tilt']:.3f}".removeprefix("0") in text


@pytest.mark.exhaustive
def test_the_whole_tutorial_finds_what_it_says(follow):
    follow("tutorial.md")
    means = results("outputs/horses").groupby("augment")["s_measure"].mean()
    assert min(means["hflip"], means["tilt"]) > means["none"] + 0.02


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("guide", "made"),
    [
        ("network", "outputs/quickstart/*/seed0/maps/synthetic_clean"),
        ("step", "outputs/quickstart/*-dim_background-*/seed0/results"),
    ],
)
def test_a_guide_trains_with_its_class(follow, guide, made):
    follow(f"guides/{guide}.md", *SHORTER)
    assert list(Path().glob(made))


@pytest.mark.exhaustive
def test_the_guide_to_a_layer_ends_in_maps_that_depend_on_it(follow, sodlab):
    write_scenes(Path(), 20)
    Path("images").rename("photos")
    Path("thermal").mkdir()
    for mask in Path("masks").iterdir():
        np.save(f"thermal/{mask.stem}.npy", np.asarray(Image.open(mask)) / 255 * 50)
    follow("guides/layer.md", "image_size=32", "max_updates=2", "test_sets=[]", "logger=none")
    warm = np.asarray(Image.open("maps/scene_00000.png"))
    assert len(list(Path("maps").glob("*.png"))) == 20

    np.save(file := "thermal/scene_00000.npy", 0 * np.load(file))
    (run,) = Path("outputs").glob("*/*/seed0")
    assert sodlab("predict", run, "photos", "--layer", "heat=thermal", "--out", "cold").status == 0
    assert np.any(np.asarray(Image.open("cold/scene_00000.png")) != warm)


@pytest.mark.exhaustive
def test_an_ablation_of_ones_own_code_ends_in_a_compiled_table(follow):
    follow("tutorial.md", until="## 3.")
    for guide in ("loss", "callback", "ablation"):
        follow(f"guides/{guide}.md", *SHORTER)
    assert results("outputs/ablation")["mae"].nunique() == 8
    text = compiled_text()
    assert all(name in text for name in ("tversky", "gradient", "none"))


def test_they_stay_short():
    pages = [DOCS / "tutorial.md", *DOCS.glob("guides/*.md")]
    assert sum(len(re.findall(r"\S+", page.read_text(encoding="utf-8"))) for page in pages) < 6000
