"""Padded average pools get no channels-last input where its gradients would be wrong."""

import pytest
import torch
from torch.torch_version import TorchVersion
from torch.utils._python_dispatch import TorchDispatchMode

from sodlab.models import DSS, HED, Backbone, PoolNet, UNet
from tests.sampled import sampled


class PoolInputs(TorchDispatchMode):
    """Notes, for each padded pool that reaches a kernel, whether its channels come last."""

    def __init__(self):
        super().__init__()
        self.are_channels_last = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if func is torch.ops.aten.avg_pool2d.default and len(args) > 3 and any(args[3]):
            _, _, height, width = args[0].shape
            self.are_channels_last.append(args[0].stride()[1:] != (height * width, width, 1))
        return func(*args, **(kwargs or {}))


def pretend(monkeypatch, version, *, is_cuda):
    monkeypatch.setattr(torch, "__version__", TorchVersion(version))
    monkeypatch.setattr(torch.Tensor, "is_cuda", is_cuda)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (7, 0))


def run(network, images):
    network.zero_grad()
    with PoolInputs() as pools:
        logits = network(images).final
    logits.sum().backward()
    gradients = [weight.grad for weight in network.parameters() if weight.grad is not None]
    return pools.are_channels_last, (logits, gradients)


def prepared(kind, name, side=64):
    torch.manual_seed(0)
    size = {"widths": [8, 8, 8]} if kind is UNet else {"width": 0.125}
    network = kind(Backbone(name, pretrained=False), **size).eval()
    images = torch.rand(2, 3, side, side).contiguous(memory_format=torch.channels_last)
    return network.to(memory_format=torch.channels_last), images


@pytest.mark.parametrize(
    ("kind", "name", "side"),
    sampled(
        [
            (DSS, "test_resnet", 64),
            (HED, "test_resnet", 64),
            (PoolNet, "res2net50_48w_2s", 32),
            (UNet, "inception_v3", 80),  # which calls the function, and not a module
        ],
        0,
        3,
    ),
)
@pytest.mark.slow
def test_pools_get_contiguous_input_on_cuda_under_an_older_torch(monkeypatch, kind, name, side):
    network, images = prepared(kind, name, side)
    before, expected = run(network, images)
    pretend(monkeypatch, "2.11.0+cu130", is_cuda=True)
    after, found = run(network, images)
    assert any(before)
    assert after == [False] * len(before)
    torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize(("version", "is_cuda"), [("2.11.0", False), ("2.14.1+cu130", True)])
def test_elsewhere_the_faster_layout_stays(monkeypatch, version, is_cuda):
    network, images = prepared(DSS, "test_resnet")
    pretend(monkeypatch, version, is_cuda=is_cuda)
    assert run(network, images)[0] == [True]
