"""A healthy device passes the comparison with the CPU, and a faulty one fails it."""

import pytest
import torch
from torch.overrides import TorchFunctionMode

from sodlab.doctor import networks
from sodlab.doctor.networks import NETWORKS, check_network, small_module
from sodlab.errors import SodlabError
from sodlab.training import SaliencyModule
from tests.doctor.faults import PoolIgnoresPadding, TF32Convolutions
from tests.sampled import sampled

pytestmark = pytest.mark.slow

CPU, TOY = torch.device("cpu"), "backbone.name=test_resnet"


@pytest.fixture(scope="module")
def unet():
    return small_module("unet", TOY)


@pytest.mark.parametrize(
    "case", sampled([["basnet", TOY], *([network] for network in NETWORKS)], 0), ids=" ".join
)
def test_the_rounding_of_tf32_passes(case):
    with TF32Convolutions():
        outcome = check_network(small_module(*case), CPU, ["32-true"])
    assert 1e-3 <= float(outcome.message.split()[-3]) <= 0.02


def test_bfloat16_passes(unet):
    assert float(check_network(unet, CPU, ["bf16-mixed"]).message.split()[-3]) > 1e-3


@pytest.mark.exhaustive
@pytest.mark.parametrize("case", [["dss"], ["poolnet"]], ids=" ".join)
def test_a_pool_that_ignores_its_padding_fails(case):
    message = r"(?s)the gradients of backbone\.trunk.*Update torch"
    with PoolIgnoresPadding(), pytest.raises(SodlabError, match=message):
        check_network(small_module(*case), CPU, ["32-true"])


@pytest.mark.parametrize("factor", [1.02, torch.nan])
def test_a_wrong_output_fails(unet, factor):
    class WrongHead(TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            is_hit = func is torch.conv2d and len(args[1]) == 1 and args[0].stride(1) == 1
            result = func(*args, **(kwargs or {}))
            return result * factor if is_hit else result

    with WrongHead(), pytest.raises(SodlabError, match="the outputs of head differ"):
        check_network(unet, CPU, ["32-true"])


def test_wrong_maps_fail(unet, monkeypatch):
    offsets, saliency = iter([0, 0.02]), SaliencyModule.saliency
    monkeypatch.setattr(SaliencyModule, "saliency", lambda *call: saliency(*call) + next(offsets))
    with pytest.raises(SodlabError, match="The maps' levels differ"):
        check_network(unet, CPU, [])


def test_wrong_scores_fail(unet, monkeypatch):
    answers = iter([{"mae": torch.tensor(0.1)}, {"mae": torch.tensor(0.1001)}])
    monkeypatch.setattr(networks, "saliency_scores", lambda *_: next(answers))
    with pytest.raises(SodlabError, match="The values of mae differ"):
        check_network(unet, CPU, [])


def test_a_full_gpu_is_not_called_faulty(unet, monkeypatch):
    def fail(*_):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(SaliencyModule, "forward", fail)
    with pytest.raises(SodlabError, match=r"memory is full.*nvidia-smi"):
        check_network(unet, CPU, ["32-true"])
