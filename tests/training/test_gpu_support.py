"""Machines whose GPU torch cannot use. Only what NVML and CUDA would answer is made up."""

import pytest
import torch

import sodlab as package
from sodlab.errors import SodlabError
from sodlab.training.hardware import check_devices, choose_device
from tests.tiny import overrides, write_scenes

CUDA_13 = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120"]


@pytest.fixture
def old_driver(monkeypatch, tmp_path):
    def init():
        raise RuntimeError("The NVIDIA driver on your system is too old (found version 12040). Go")

    for name in ("CUDA_VISIBLE_DEVICES", "SLURM_GPUS_ON_NODE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("sodlab.training.gpu_support._DEVICE_FILES", tmp_path)
    monkeypatch.setattr("torch.cuda._raw_device_count_nvml", lambda: 1)
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    monkeypatch.setattr("torch.backends.cuda.is_built", lambda: True)
    monkeypatch.setattr("torch.cuda.init", init)


def pretend_gpus(monkeypatch, built, *capabilities):
    monkeypatch.setattr("torch.version.cuda", "13.0")
    monkeypatch.setattr("torch.backends.cuda.is_built", lambda: True)
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr("torch.cuda.init", lambda: None)
    monkeypatch.setattr("torch.cuda.device_count", lambda: len(capabilities))
    monkeypatch.setattr("torch.cuda.get_device_capability", capabilities.__getitem__)
    monkeypatch.setattr("torch.cuda.get_device_name", lambda index: "Some GPU")
    monkeypatch.setattr("torch.cuda.get_arch_list", lambda: built)


@pytest.mark.parametrize("accelerator", ["auto", "gpu"])
def test_an_old_driver_is_refused_with_the_remedy(old_driver, accelerator):
    with pytest.raises(SodlabError, match=r"(?s)found version 12040.*driver 580.*whl/cu126"):
        choose_device(accelerator)


@pytest.mark.parametrize("hidden", ["", "-1"])
def test_the_cpu_can_still_be_chosen(old_driver, monkeypatch, hidden):
    assert choose_device("cpu").type == "cpu"
    monkeypatch.setenv("SLURM_GPUS_ON_NODE", "1")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", hidden)
    assert choose_device("auto").type == "cpu"


@pytest.mark.parametrize("given", [("SLURM_GPUS_ON_NODE", "2"), ("CUDA_VISIBLE_DEVICES", "MIG-1")])
def test_a_gpu_that_nvml_does_not_count_is_noticed(old_driver, monkeypatch, given):
    monkeypatch.setattr("torch.cuda._raw_device_count_nvml", lambda: -1)
    assert choose_device("auto").type == "cpu"
    monkeypatch.setenv(*given)
    with pytest.raises(SodlabError, match="cannot use it"):
        choose_device("auto")


def test_a_gpu_is_noticed_while_nvml_cannot_start(old_driver, monkeypatch, tmp_path):
    monkeypatch.setattr("torch.cuda._raw_device_count_nvml", lambda: -1)
    (tmp_path / "nvidiactl").touch()
    assert choose_device("auto").type == "cpu"
    (tmp_path / "nvidia0").touch()
    with pytest.raises(SodlabError, match=r"(?s)cannot use it.*reboot"):
        choose_device("auto")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert choose_device("auto").type == "cpu"


def test_an_index_beyond_the_gpus_is_refused(old_driver, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1,0")
    with pytest.raises(SodlabError, match="begins with GPU 1, but the last one here is 0"):
        choose_device("auto")


def test_a_build_without_cuda_is_named(old_driver, monkeypatch):
    monkeypatch.setattr("torch.backends.cuda.is_built", lambda: False)
    with pytest.raises(SodlabError, match="built without CUDA"):
        choose_device("auto")


@pytest.mark.parametrize(
    ("built", "capability", "remedy"),
    [
        (CUDA_13, (7, 0), "cu126"),
        ([*CUDA_13, "compute_120"], (6, 0), "cu126"),
        (["sm_80", "sm_90"], (12, 0), "newer CUDA"),
        (["sm_100a"], (10, 3), "newer CUDA"),
        (CUDA_13, (8, 9), None),
        (["sm_90a"], (9, 0), None),
        (["sm_90", "compute_90"], (12, 0), None),
    ],
)
def test_a_gpu_needs_kernels_in_the_build(monkeypatch, built, capability, remedy):
    pretend_gpus(monkeypatch, built, capability)
    if remedy:
        with pytest.raises(SodlabError, match=f"(?s)no kernels for GPU 0.*{remedy}"):
            choose_device("auto")
    else:
        assert choose_device("auto") == torch.device("cuda", 0)


def test_only_the_gpus_in_use_need_kernels(monkeypatch):
    pretend_gpus(monkeypatch, CUDA_13, (9, 0), (6, 1))
    check_devices(1, False, device := choose_device("auto"))
    with pytest.raises(SodlabError, match="no kernels for GPU 1"):
        check_devices(2, False, device)


@pytest.mark.slow
def test_every_way_to_a_device_refuses(tiny_run, old_driver, sodlab, tmp_path):
    images = write_scenes(tmp_path / "scenes", 1) / "images"
    for command in [
        ("train", "-m", *overrides("seed=5")),
        (
            "evaluate",
            tiny_run.path,
            "test_sets.synthetic_clean.count=3",
            "test_sets=[synthetic_clean]",
        ),
        ("predict", tiny_run.path, images, "--out", "maps"),
    ]:
        outcome = sodlab(*command)
        assert (outcome.status, "whl/cu126" in outcome.err) == (1, True), outcome.err
    with pytest.raises(SodlabError, match="cu126"):
        package.load(tiny_run.path)
    with pytest.raises(SodlabError, match="cu126"):
        package.train(*overrides("seed=5"))
    assert not list(tmp_path.rglob("seed5"))


@pytest.mark.exhaustive
@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine whose CUDA cannot start")
def test_a_cluster_job_fails_without_a_requeue(sodlab, tmp_path, monkeypatch):
    monkeypatch.setenv("SLURM_GPUS_ON_NODE", "1")
    launcher = ("hydra/launcher=submitit_local", "hydra.launcher.gpus_per_node=1")
    assert sodlab("train", "-m", *launcher, *overrides()).status == 1
    logs = "".join(file.read_text() for file in tmp_path.glob("outputs/.sweeps/**/*_log.*"))
    assert (logs.count("This machine has a GPU, but"), "Requeued" in logs) == (1, False), logs
