import pytest
import torch
import torch.nn.functional as F
from torchvision.models import resnet50
from torchvision.ops import deform_conv2d

from sodlab.models.deformable import convolve_by_sampling, convolve_natively
from sodlab.models.enlarging import EnlargingConv
from sodlab.profiling.arithmetic import count_arithmetic, enlarging_first
from sodlab.profiling.memory import peak_allocation

CPU = torch.device("cpu")
MIB = 2**20


@pytest.fixture(autouse=True)
def _without_gradients():
    with torch.no_grad():
        yield


@pytest.mark.slow
def test_resnet_50_has_its_known_macs():
    with torch.device("meta"):
        network, image = resnet50().eval(), torch.empty(1, 3, 224, 224)
    assert count_arithmetic(lambda: network(image)) == (4_089_184_256, {})


def test_fused_attention_counts_as_its_two_products():
    query, key = torch.ones(2, 3, 10, 8), torch.ones(2, 3, 7, 8)
    fused = count_arithmetic(lambda: F.scaled_dot_product_attention(query, key, key))
    plain = count_arithmetic(lambda: (query @ key.mT).softmax(dim=-1) @ key)
    assert fused == plain == (2 * (2 * 3 * 10 * 7 * 8), {})


def test_real_arithmetic_that_is_not_counted_is_named():
    image, weight = torch.ones(1, 2, 6, 6), torch.ones(4, 2, 3, 3)

    def run():
        for _ in range(2):
            deform_conv2d(image, torch.zeros(1, 18, 4, 4), weight)
        F.grid_sample(image, torch.zeros(1, 4, 4, 2), align_corners=False)
        F.interpolate(F.max_pool2d(F.conv2d(image, weight).relu_(), 2), 8, mode="bilinear")

    uncounted = {"the sampling in torchvision.deform_conv2d": 2, "aten.grid_sampler_2d": 1}
    assert count_arithmetic(run) == (3 * 4 * 4 * weight.numel(), uncounted)


@pytest.mark.parametrize("convolve", [convolve_natively, convolve_by_sampling])
def test_a_deformable_convolution_has_the_same_macs_either_way(convolve):
    features, offsets, gains = (torch.ones(1, channels, 5, 6) for channels in (2, 18, 9))
    weight = torch.ones(4, 2, 3, 3)
    macs, uncounted = count_arithmetic(lambda: convolve(features, offsets, gains, weight))
    assert (macs, len(uncounted)) == (5 * 6 * weight.numel(), 1)


def test_an_enlarging_convolution_is_counted_both_ways():
    layer, small, large = EnlargingConv(32, 8), torch.ones(1, 32, 4, 4), torch.ones(1, 1, 16, 16)
    with enlarging_first(layer):
        assert count_arithmetic(lambda: layer(small, large)) == (9 * 32 * 8 * 16 * 16, {})
    mixed = 8 * (9 * 32 * 4 * 4 + 3 * 4 * 16 * (3 * 4 + 16))
    assert count_arithmetic(lambda: layer(small, large)) == (mixed, {})


def test_the_peak_is_what_is_held_at_once_also_within_an_operator():
    def one_after_another():
        held = torch.empty(3 * MIB, dtype=torch.uint8)
        for size in (2, 5, 1):
            torch.empty(size * MIB, dtype=torch.uint8)
        return held

    assert peak_allocation(one_after_another, CPU) == 8 * MIB
    values = torch.zeros(MIB // 4)
    assert MIB <= peak_allocation(values.median, CPU) < 2 * MIB  # which sorts a copy
