import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from sodlab import load, results
from sodlab.compare.figures.grid_rows import _model_of, _predictor_of, _saved_maps
from sodlab.compare.finding.results import find_results
from sodlab.errors import SodlabError
from sodlab.runs.results import read_result
from tests.compare.studies import rows_of
from tests.tiny import overrides, own_test_set, write_scenes

FEW = ("test_sets=[synthetic_clean]", "test_sets.synthetic_clean.count=2")
OWN_STEP = """
from sodlab.inference import PostProcessor

class Power(PostProcessor):
    def __init__(self, exponent: float = 2.0):
        self.exponent = exponent

    def __call__(self, image, predict):
        return predict(image) ** self.exponent
"""


def contents(folder):
    return {file: file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


@pytest.fixture
def labels(sodlab, monkeypatch):
    """Gives the variants that `compare` shows."""
    monkeypatch.setattr("sodlab.compare.command.drawings_of", lambda *_: [])

    def compare(*arguments):
        outcome = sodlab("compare", *arguments, "--extremes", 0, "--out", "report")
        assert outcome.status == 0, outcome.err
        return {row["variant"] for row in rows_of(Path("report/tables/scores.csv"))}

    return compare


@pytest.mark.exhaustive
@pytest.mark.slow
def test_a_runs_results_and_maps_stand_beside_the_plain_ones(sodlab, tiny_run, tmp_path):
    own = own_test_set(write_scenes(tmp_path / "own", 2, seed=5))
    assert sodlab("evaluate", tiny_run.path, *own, "--save-maps").status == 0
    before = contents(tiny_run.path)
    command = ("evaluate", tiny_run.path, *own, "postprocess=[flip,crf]")
    status, out, _ = sodlab(*command, "--save-maps")
    (folder,) = tiny_run.postprocessed_folders()
    assert (status, "Post-processing: flip+crf.\n" in out) == (0, True)
    assert before.items() <= (after := contents(tiny_run.path)).items()
    plain, refined = (read_result(place.result_file("own")) for place in (tiny_run, folder))
    assert (plain.postprocess, list(refined.postprocess.steps)) == (None, ["flip", "crf"])
    assert (refined.model, refined.trained_on) == (plain.model, 0)
    assert refined.scores["mae"] != plain.scores["mae"]

    written = folder.result_file("own").stat().st_mtime_ns
    assert f"{refined.scores['mae']:.4f}" in sodlab(*command).out
    assert (folder.result_file("own").stat().st_mtime_ns, contents(tiny_run.path)) == (
        written,
        after,
    )

    predict = ("predict", tiny_run.path, "own/images", "--out", "maps")
    assert sodlab(*predict, "--postprocess", "flip", "--postprocess", "crf").status == 0
    for maps in ("maps", folder.maps_folder("own")):
        assert sodlab("score", maps, "own/masks", "--json", f"{Path(maps).name}.json").status == 0
        scored = read_result(Path(f"{Path(maps).name}.json"))
        assert scored.scores == pytest.approx(refined.scores, abs=1e-12)

    # What the grid of `compare` shows.
    found = find_results([tiny_run.path]).results
    (stored,) = (stored for stored in found if stored.label.endswith("+flip+crf"))
    (saved,) = _saved_maps(stored, ["scene_00000"]).values()
    assert saved.parent == folder.maps_folder("own")
    anew = _predictor_of(_model_of(stored), stored)("own/images/scene_00000.png")
    assert np.array_equal(anew, Image.open(saved))


@pytest.mark.exhaustive
@pytest.mark.slow
def test_each_setting_checkpoint_and_corruption_has_its_own_result(sodlab, tiny_run, labels):
    for changes in (
        ["postprocess=[flip]", "--corrupt", "blur", "--severity", 1],
        ["postprocess=[flip]", "checkpoint=last"],
        ["postprocess=[size]", "postprocess.size.image_size=[32,48]"],
    ):
        assert sodlab("evaluate", tiny_run.path, *changes).status == 0
    shutil.copytree(folder := tiny_run.postprocessed_folders()[0].path, f"{folder}.copy")
    size = "size(image_size=[32,48])"
    (plain,) = results(tiny_run.path)["label"]
    suffixes = ("", "+flip", "+flip@last", f"+{size}")
    assert labels(tiny_run.path) == {plain + suffix for suffix in suffixes}
    assert {row["variant"] for row in rows_of(Path("report/tables/robustness.csv"))} == {
        f"{plain}+flip"
    }

    flipped = results(tiny_run.path, postprocess="flip").set_index("set")
    assert list(flipped["label"]) == [f"{plain}+flip"] * 2
    assert len(results(tiny_run.path, postprocess="flip", checkpoint="last", per_image=True)) == 5
    every = results(tiny_run.path, postprocess="all")
    assert list(every["postprocess"]) == ["none", "flip", "flip", size]
    with pytest.raises(SodlabError, match="Did you mean 'flip'"):
        results(tiny_run.path, postprocess="flips")

    assert "synthetic_clean+flip" in sodlab("status", tiny_run.path).out
    (run,) = json.loads(sodlab("status", tiny_run.path, "--json").out)["runs"]
    assert run["scores"] == {
        "synthetic_clean": read_result(tiny_run.result_file("synthetic_clean")).scores
    }
    assert (
        run["postprocessed"]["flip"]["synthetic_clean"]["mae"] == flipped["mae"]["synthetic_clean"]
    )


@pytest.mark.slow
def test_baselines_and_published_models(sodlab, tiny_run, labels):
    assert sodlab("export", tiny_run.path, "--out", "model").status == 0
    for changes in ([], ["postprocess=[flip]"]):
        assert sodlab("evaluate", "hc", "model", *FEW, *changes, "output_root=all").status == 0
    (published,) = (folder.name for folder in Path("all/checkpoints").iterdir())
    assert labels("all") == {"hc", "hc+flip", published, f"{published}+flip"}
    assert not list(Path("all").rglob("superseded"))


@pytest.mark.slow
def test_a_step_of_ones_own_is_told_from_its_edited_self(sodlab, labels, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    Path("conf/postprocess").mkdir(parents=True)
    Path("conf/postprocess/power.yaml").write_text("power: {_target_: own_power.Power}")
    Path("own_power.py").write_text(OWN_STEP)
    image = np.zeros((9, 9, 3), np.uint8)
    cubed = 255 * (load("centre")(image) / 255) ** 3
    assert np.abs(load("centre", postprocess="power.exponent=3")(image) - cubed).max() < 0.51

    assert sodlab("evaluate", "centre", *FEW, "postprocess=[power]").status == 0
    assert labels("outputs") == {"centre+power"}
    (stored,) = find_results([Path("outputs")]).results
    Path("own_power.py").write_text(OWN_STEP.replace("**", "/"))
    assert sodlab("evaluate", "centre", *FEW, "postprocess=[power]").status == 0
    assert [label[:-6] for label in labels("outputs")] == ["centre+power#"] * 2
    assert len({read_result(file).scores["mae"] for file in Path("outputs").rglob("*.json")}) == 2
    with pytest.raises(SodlabError, match="has changed since"):
        _predictor_of("centre", stored)


@pytest.mark.slow
def test_pictures_of_another_postprocessing_are_neither_replaced_nor_mixed(sodlab, tmp_path):
    first, second = sorted(write_scenes(tmp_path, 2).glob("images/*"))
    predict = ("predict", "centre", "--out", "maps")
    for _ in range(2):
        assert sodlab(*predict, first, "--postprocess", "flip,scales").status == 0
    before = contents("maps")
    other = ("--postprocess", "flip,scales.factors=[1,2]")
    for options in ((), other):
        assert "made by centre (map after flip+scales-" in sodlab(*predict, first, *options).err
    assert contents("maps") == before
    assert sodlab(*predict, second, *other).status == 0
    assert "mixes the maps of several methods" in sodlab("score", "maps", "masks").err


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", *overrides("postprocess=[crf]", "postprocess.crf.iterations=-1")], "iterations"),
        (["export", ".", "--out", "a.onnx", "--postprocess", "crf"], "the network alone"),
        (["evaluate", "hc", *FEW, "image_size=64"], "'postprocess.size.image_size=64'"),
        (["evaluate", "hc", *FEW, "postprocess=[flop]"], "Did you mean 'flip'"),
        (["evaluate", "hc", *FEW, "+postprocess.a._target_=sodlab.losses.BCE"], "PostProcessor"),
        (["evaluate", "hc", *FEW, "postprocess.crf.iterations=2"], "Add 'postprocess=[crf]'"),
        (["evaluate", "hc", *FEW, "postprocess=[crf,flip,crf]"], "'crf' is listed twice"),
        (["predict", "hc", "a.png", "--postprocess", "crf,flip,crf"], "'crf' is listed twice"),
        (["predict", "hc", "a.png", "postprocess=[crf]"], "Write --postprocess"),
        (["predict", "hc", "a.png", "--postprocess", "size"], "Add size.image_size=..."),
        (["predict", "hc", "a.png", "--postprocess", "size=64"], "is no post-processing"),
        (["predict", "hc", "a.png", "--postprocess", "size.image_size=8"], "from 32 to 2048"),
        (["predict", "hc", "a.png", "--postprocess", "crf.iteration=2"], "mean 'iterations'"),
        (["predict", "hc", "a.png", "--postprocess", "crf.colour_sigma=0"], "must lie in [0.1, "),
        (["predict", "hc", "a.png", "--postprocess", "scales.factors=[]"], "1 to 16 numbers"),
        (["predict", "hc", "a.png", "--postprocess", "flip.horizontal=false"], "flip nothing"),
    ],
)
def test_mistakes(sodlab, arguments, message):
    Image.new("RGB", (4, 4)).save("a.png")
    status, _, err = sodlab(*arguments, *["--out", "maps"] * (arguments[0] == "predict"))
    assert (status, [path.name for path in Path().iterdir()]) == (1, ["a.png"])
    assert message in err
