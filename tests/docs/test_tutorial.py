"""The tutorial and the guides, followed as their reader does."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from PIL import Image

import sodlab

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
    scores = sodlab.results("outputs/horses").groupby("augment")["s_measure"]
    assert scores.size().to_dict() == {"none": 2, "hflip": 2, "tilt": 2}
    text = compiled_text()
    assert "Flip + rotation" in text
    assert f"{scores.mean()['tilt']:.3f}".removeprefix("0") in text


@pytest.mark.exhaustive
def test_the_whole_tutorial_finds_what_it_says(follow):
    follow("tutorial.md")
    means = sodlab.results("outputs/horses").groupby("augment")["s_measure"].mean()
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
def test_an_ablation_of_ones_own_code_ends_in_a_compiled_table(follow):
    follow("tutorial.md", until="## 3.")
    for guide in ("loss", "callback", "ablation"):
        follow(f"guides/{guide}.md", *SHORTER)
    assert sodlab.results("outputs/ablation")["mae"].nunique() == 8
    text = compiled_text()
    assert all(name in text for name in ("tversky", "gradient", "none"))


def test_they_stay_short():
    pages = [DOCS / "tutorial.md", *DOCS.glob("guides/*.md")]
    assert sum(len(re.findall(r"\S+", page.read_text(encoding="utf-8"))) for page in pages) < 6000
