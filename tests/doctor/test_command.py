"""`sodlab doctor` as a whole."""

import re

import pytest

from sodlab.doctor import command
from sodlab.doctor.networks import small_module
from tests.tiny import write_scenes
from tests.training.test_gpu_support import old_driver  # noqa: F401

pytestmark = pytest.mark.slow


def statuses(out):
    lines = re.findall(r"^(ok|warning|skipped|FAILED) +(.{14})", out, re.MULTILINE)
    return {name.strip(): status for status, name in lines}


@pytest.mark.exhaustive
def test_without_a_gpu_it_says_so_passes_and_leaves_nothing(sodlab, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(command, "NETWORKS", ["unet"])
    monkeypatch.setattr(
        command, "small_module", lambda n: small_module(n, "backbone.name=test_resnet")
    )
    write_scenes(tmp_path / "sets/ECSSD", 3)
    before = set(tmp_path.rglob("*"))
    status, out, _ = sodlab("doctor", "data_root=sets", "output_root=new/runs", "cache_root=cache")
    assert status == 0
    assert "There is no GPU" in out
    assert "ecssd (3 of 1,000)" in out
    found = statuses(out)
    assert [name for name in found if found[name] == "skipped"] == ["driver", "cores"]
    assert found["unet"] == found["output locks"] == found["cache locks"] == found["W&B"] == "ok"
    assert set(tmp_path.rglob("*")) == before


@pytest.mark.usefixtures("old_driver")
def test_failures_hide_no_other_check(sodlab, monkeypatch):
    monkeypatch.setattr(command, "check_presets", lambda _: 1 / 0)
    status, out, err = sodlab("doctor", "logger=none", "dataset=msra10k")
    assert status == 1
    assert "These checks failed: driver, data presets, dataset." in err
    assert "whl/cu126" in out
    assert "pip check" in out
    assert (statuses(out)["unet"], statuses(out)["output locks"]) == ("skipped", "ok")
