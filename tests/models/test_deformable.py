import onnx
import pytest
import torch
import torch.nn.functional as F

from sodlab.inference.export import export_onnx
from sodlab.losses import BCE, WeightedSum
from sodlab.models import Logits, Network
from sodlab.models.deformable import DeformableConv, convolve_by_sampling, convolve_natively
from sodlab.training import SaliencyModule


@pytest.mark.parametrize(("side", "size"), [(1, (5, 8)), (3, (1, 1)), (7, (6, 9))])
def test_sampling_equals_torchvision_with_its_gradients(side, size):
    torch.manual_seed(0)
    shapes = [(2, 3, *size), (2, 2 * side**2, *size), (2, side**2, *size), (4, 3, side, side)]
    inputs = [(2 * torch.randn(shape, dtype=torch.float64)).requires_grad_() for shape in shapes]
    outputs = [convolve(*inputs) for convolve in (convolve_by_sampling, convolve_natively)]
    torch.testing.assert_close(*outputs)
    torch.testing.assert_close(*(torch.autograd.grad(out.sin().sum(), inputs) for out in outputs))


def test_it_starts_as_a_plain_convolution():
    layer, features = DeformableConv(3, 4, 3), torch.rand(2, 3, 5, 7)
    torch.testing.assert_close(layer(features), F.conv2d(features, layer.kernel.weight, padding=1))


def test_bfloat16_still_tells_the_places_on_a_wide_map_apart():
    layer, stripes = DeformableConv(1, 1, 1), (torch.arange(1000.0) % 2).view(1, 1, 1, -1)
    with torch.autocast("cpu", torch.bfloat16):
        found = layer(stripes)
    torch.testing.assert_close(found.float(), layer(stripes), rtol=0, atol=0.01)


class Deforming(Network):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.Sequential(
            DeformableConv(3, 2, 3), torch.nn.Conv2d(2, 1, 1), torch.nn.BatchNorm2d(1)
        )
        torch.nn.init.normal_(self.layers[0].offsets.weight)

    def forward(self, images):
        return Logits(8 * self.layers(images))


@pytest.mark.exhaustive
@pytest.mark.slow
def test_it_is_exported_as_in_a_large_network(monkeypatch):
    """That is by rows of its kernel, which bounds the memory, and without the slow optimiser."""
    monkeypatch.setattr("sodlab.inference.onnx_graph._MOST_OPTIMISED_NODES", 10)
    torch.manual_seed(0)
    module = SaliencyModule(Deforming(), WeightedSum({"bce": BCE()}), torch.optim.Adam, lambda _: 1)
    content = export_onnx(module.eval(), 32, None, "Deforming")  # which compares the maps
    operators = [node.op_type for node in onnx.load_from_string(content).graph.node]
    assert (operators.count("GridSample"), operators.count("BatchNormalization")) == (3, 1)
