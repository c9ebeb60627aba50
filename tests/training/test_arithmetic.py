"""The keys that choose a GPU's kernels. Meta tensors take the paths that a GPU's would."""

import re
from contextlib import nullcontext

import pytest
import torch
import torch.nn.functional as F
from pytorch_lightning import Callback
from torch.utils._python_dispatch import TorchDispatchMode

import sodlab
from sodlab.config.assembly import build_module
from sodlab.errors import SodlabError
from sodlab.metrics import SCORES
from sodlab.metrics.inputs import scoring_device
from sodlab.metrics.protocols import protocol_named
from sodlab.metrics.tally import measure
from sodlab.models.pooling import pool_to
from sodlab.training.hardware import check_devices, choose_device, choose_precision
from tests.sampled import sampled
from tests.tiny import overrides, tiny_settings

# The kernels of what `torch.use_deterministic_algorithms` lists as raising on CUDA, in torch 2.11.
RAISING = re.compile(
    r"(avg_pool3d|max_pool3d|adaptive_\w+_pool\dd|fractional_max_pool\dd|reflection_pad\dd|ctc_loss"
    r"|upsample_(linear|bilinear|bicubic|trilinear)\w+|grid_sampler_\dd|embedding_bag)_backward"
    r"|max_unpool|nll_loss2d|\.put|histc|bincount|median\.dim|cumsum\S* torch\.float"
)


class Kernels(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.raising = set()

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        if RAISING.search(name := f"{function} {args and getattr(args[0], 'dtype', '')}"):
            self.raising.add(name)
        return function(*args, **(kwargs or {}))


@pytest.fixture
def deterministic():
    torch.use_deterministic_algorithms(True)
    yield
    torch.use_deterministic_algorithms(False)


def raising_kernels(model, loss="hybrid"):
    network = (f"model={model}", "backbone=resnet18", "backbone.name=resnet18", "~model.widths")
    settings = tiny_settings("outputs", *network, f"loss={loss}")
    module = build_module(settings, fetch_weights=False).to("meta")
    images, masks = (torch.empty(2, channels, 96, 128, device="meta") for channels in (3, 1))
    with Kernels() as kernels, pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # it knows no meta device
        module.loss(module.supervised(module(images)), masks)[0].backward()
    return kernels.raising


@pytest.mark.slow
@pytest.mark.parametrize("model", sampled(["poolnet", "basnet", "dss", "hed", "unet"], 0))
def test_no_network_has_a_kernel_that_would_raise(deterministic, model):
    assert not raising_kernels(model, "structure" if model == "unet" else "hybrid")


@pytest.mark.exhaustive
def test_poolnet_has_such_kernels_otherwise():
    assert re.search("adaptive_avg_pool2d.*bilinear", " ".join(sorted(raising_kernels("poolnet"))))


@pytest.mark.slow
def test_nor_has_a_score(deterministic):
    maps = [torch.empty(9, 9, dtype=torch.uint8, device="meta")]
    with Kernels() as kernels:
        (tally,) = measure([maps], maps, SCORES, protocol_named("pysodmetrics"))
        assert tally.scores()
    assert not kernels.raising


def test_the_deterministic_pool_takes_the_same_means(deterministic, monkeypatch):
    features = torch.rand(2, 3, 7, 4, dtype=torch.float64)
    expected = F.adaptive_avg_pool2d(features, 5)
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    monkeypatch.delattr(F, "adaptive_avg_pool2d")
    torch.testing.assert_close(pool_to(features, 5), expected, atol=1e-7, rtol=0)


def flags():
    cudnn = torch.backends.cudnn
    return {
        "benchmark": cudnn.benchmark,
        "deterministic": torch.are_deterministic_algorithms_enabled(),
        "convolutions": cudnn.conv.fp32_precision == "tf32",
        "products": torch.get_float32_matmul_precision() == "high",  # as Lightning asks
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    ("keys", "switched_on"),
    [
        (
            ["trainer.benchmark=true", "trainer.tf32=true"],
            {"benchmark", "convolutions", "products"},
        ),
        (["trainer.deterministic=true", "trainer.tf32=false"], {"deterministic"}),
    ],
)
def test_training_has_the_flags_of_its_keys(tmp_path, monkeypatch, keys, switched_on):
    seen, before = [], flags()
    monkeypatch.setattr(Callback, "on_before_backward", lambda *_: seen.append(flags()))
    sodlab.train(*overrides(*keys, f"output_root={tmp_path}", "max_updates=1", "test_sets=[]"))
    assert {name for name, is_on in seen[0].items() if is_on} == switched_on
    assert flags() == before


def test_timed_kernels_cannot_be_deterministic():
    with pytest.raises(SodlabError, match="Set one of them to false"):
        tiny_settings("outputs", "trainer.benchmark=true", "trainer.deterministic=warn")


def test_mps_is_chosen_by_name_and_scores_on_the_cpu(monkeypatch):
    monkeypatch.setattr("torch.backends.mps.is_available", lambda: False)
    with pytest.raises(SodlabError, match="MPS is asked for"):
        choose_device("mps")
    monkeypatch.setattr("torch.backends.mps.is_available", lambda: True)
    device = choose_device("mps")
    assert (device.type, scoring_device(device).type) == ("mps", "cpu")
    assert choose_precision("auto", device) == "32-true"
    with pytest.raises(SodlabError, match="one device"):
        check_devices(2, False, device)
