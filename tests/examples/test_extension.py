"""The example under `examples/extension`, installed and used as its README says."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from sodlab.runs.folder import runs_below
from sodlab.runs.results import read_result
from tests.tiny import history, load

EXAMPLE = Path(__file__).parents[2] / "examples" / "extension"


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """Makes `tmp_path` the example's folder, and installs the package for this test alone."""
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("outputs"))
    options = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation"]
    command = [sys.executable, "-m", "pip", "install", *options, "--target", "site", "."]
    subprocess.run(command, cwd=tmp_path, check=True)
    shutil.rmtree(tmp_path / "src")
    monkeypatch.syspath_prepend(tmp_path / "site")
    yield tmp_path / "site"
    forget_example()


def forget_example():
    for name in [name for name in sys.modules if name.startswith("sodlab_example")]:
        del sys.modules[name]


@pytest.mark.slow
def test_it_sweeps_predicts_and_is_compared(installed, sodlab, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("PYTHONPATH", str(installed))
        policies = "augment=none,channel_shuffle"
        sweep = sodlab("train", "-m", "experiment=rings", policies, "backbone.name=test_resnet")
    forget_example()
    assert sweep.status == 0, sweep.err
    shuffled, plain = runs_below(Path("outputs"))
    assert shuffled.path.match("rings/fpn-test_resnet-bce_dice-channel_shuffle-*/seed0")
    assert history(shuffled)[-1]["train/dice"] < history(shuffled)[0]["train/dice"]
    better, worse = (read_result(run.result_file("any_rings")).scores for run in (shuffled, plain))
    assert better["iou"] > worse["iou"] + 0.1

    Image.new("RGB", (70, 50)).save("photo.jpg")
    for command in (
        ("predict", shuffled.path, "photo.jpg", "--out", "maps"),
        ("evaluate", shuffled.checkpoint_file("last")),
        ("export", shuffled.path, "--out", "a.onnx"),
    ):
        status, _, err = sodlab(*command)
        assert status == 1
        assert "set SODLAB_TRUST=sodlab_example" in err
    assert "sodlab_example" not in sys.modules

    monkeypatch.setenv("SODLAB_TRUST", "sodlab_example")
    assert sodlab("predict", shuffled.path, "photo.jpg", "--out", "maps").status == 0
    assert np.array(Image.open("maps/photo.png")).shape == (50, 70)

    # Trust in one package opens the way to no other.
    checkpoint = load(shuffled)
    checkpoint["config"]["model"] = {"_target_": "io.FileIO", "file": "x", "mode": "w"}
    torch.save(checkpoint, "forged.ckpt")
    assert (
        "io.FileIO is not part" in sodlab("predict", "forged.ckpt", "photo.jpg", "--out", "m").err
    )
    assert not Path("x").exists()

    assert sodlab("evaluate", "hc", "test_sets=[any_rings]").status == 0
    status, _, err = sodlab("compare", "outputs/rings", "outputs/baselines")
    assert status == 0, err
    page = Path("outputs/rings/comparison/report.html").read_text()
    assert all(label in page for label in ("channel_shuffle", ">hc<", f"{better['mae']:.4f}"))


@pytest.mark.exhaustive
@pytest.mark.slow
def test_it_trains_on_a_layer_of_its_own(sodlab, monkeypatch, tmp_path):
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("outputs"))
    monkeypatch.syspath_prepend(tmp_path / "src")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "src"), prepend=":")
    status, _, err = sodlab("train", "experiment=warm_rings", "backbone.name=test_resnet")
    forget_example()
    assert status == 0, err
    (run,) = runs_below(Path("outputs"))
    assert read_result(run.result_file("warm_rings")).scores["iou"] > 0.8
