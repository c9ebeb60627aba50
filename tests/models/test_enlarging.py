import pytest
import torch

from sodlab.models import Backbone, PoolNet
from sodlab.models.enlarging import EnlargingConv
from sodlab.training.hardware import tf32_for
from tests.plain import written_plainly


def output_and_gradients(forward, parameters, inputs):
    inputs = inputs.clone().requires_grad_()
    output = forward(inputs)
    probe = torch.randn(output.shape, generator=torch.Generator().manual_seed(0))
    trained = [parameter for parameter in parameters if parameter.requires_grad]
    return output, *torch.autograd.grad((output * probe).sum(), [inputs, *trained])


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize(
    ("size", "new_size"),
    [((5, 7), (10, 13)), ((3, 4), (23, 31)), ((1, 1), (4, 5)), ((2, 9), (1, 9)), ((6, 6), (3, 4))],
)
def test_mixing_first_equals_resizing_first(size, new_size, layout):
    torch.manual_seed(0)
    layer = EnlargingConv(5, 4).double().to(memory_format=layout)
    plain, target = written_plainly(layer), torch.empty(1, 1, *new_size)
    features = torch.randn(2, 5, *size).double().contiguous(memory_format=layout)
    torch.testing.assert_close(
        output_and_gradients(lambda x: layer.mix_first(x, target), layer.parameters(), features),
        output_and_gradients(lambda x: plain(x, target), plain.parameters(), features),
    )


@pytest.mark.parametrize(
    ("size", "new_size", "mixes_first"),
    [
        ((19, 25), (150, 200), True),
        ((75, 100), (150, 200), True),
        ((19, 25), (19, 25), False),
        ((512, 512), (1024, 1024), False),
    ],
)
def test_it_mixes_first_only_where_that_is_less_work(size, new_size, mixes_first):
    with torch.device("meta"):
        layer, features = EnlargingConv(256, 128), torch.empty(1, 256, *size)
        output = layer(features, torch.empty(1, 1, *new_size))
    assert output.shape == (1, 128, *new_size)
    assert ("Convolution" not in output.grad_fn.name()) == mixes_first


@pytest.mark.parametrize(
    ("tf32", "generation", "mixes_first"),
    [("convolutions", 9, False), ("convolutions", 7, True), (True, 9, True), (False, 9, True)],
)
def test_products_count_for_more_where_only_convolutions_are_tf32(
    monkeypatch, tf32, generation, mixes_first
):
    monkeypatch.setattr(torch.Tensor, "is_cuda", True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (generation, 0))
    with torch.device("meta"), tf32_for(tf32):
        output = EnlargingConv(256, 128)(torch.empty(1, 256, 75, 100), torch.empty(1, 1, 150, 200))
    assert ("Convolution" not in output.grad_fn.name()) == mixes_first


def test_poolnet_has_the_outputs_and_gradients_of_its_plain_form():
    torch.manual_seed(0)
    network = PoolNet(Backbone("test_resnet", pretrained=False), width=0.125).double()
    images = torch.rand(2, 3, 50, 71).double()
    ours, plain = (
        output_and_gradients(lambda x, net=net: net(x).final, net.parameters(), images)
        for net in (network, written_plainly(network))
    )
    for found, expected in zip(ours, plain, strict=True):
        torch.testing.assert_close(found, expected, rtol=0, atol=1e-6 * expected.abs().max().item())


def test_in_bfloat16_it_stays_within_a_hundredth():
    torch.manual_seed(0)
    layer, target = EnlargingConv(64, 16), torch.empty(1, 1, 38, 50)
    features = torch.rand(1, 64, 10, 13)
    exact = output_and_gradients(lambda x: layer(x, target), layer.parameters(), features)
    with torch.autocast("cpu", torch.bfloat16):
        mixed = output_and_gradients(lambda x: layer(x, target), layer.parameters(), features)
    for found, expected in zip(mixed, exact, strict=True):
        assert 0 < (found - expected).norm() < 0.01 * expected.norm()
