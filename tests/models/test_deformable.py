import pytest
import torch
import torch.nn.functional as F

from sodlab.models.deformable import DeformableConv, convolve_by_sampling, convolve_natively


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
