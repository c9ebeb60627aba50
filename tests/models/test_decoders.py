"""What is particular to each architecture."""

import pytest
import torch
from timm.layers import convert_sync_batchnorm
from torch import nn

from sodlab.errors import SodlabError
from sodlab.models import DSS, HED, Backbone, BASNet, BASNetBackbone, PoolNet, UNet


@pytest.fixture
def backbone():
    torch.manual_seed(0)
    return Backbone("resnet10t", pretrained=False)


@pytest.fixture
def images():
    return torch.rand(2, 3, 64, 64, generator=torch.Generator().manual_seed(0))


def batch_norms(module):
    return [layer for layer in module.modules() if isinstance(layer, nn.BatchNorm2d)]


@pytest.mark.parametrize("widths", [[], [8] * 6, [8, 0]])
def test_unet_refuses_impossible_widths(backbone, widths):
    with pytest.raises(SodlabError, match="1 to 5 positive numbers"):
        UNet(backbone, widths)


def test_width_multiplies_unets_widths(backbone):
    stages = UNet(backbone, [32, 8], width=0.5).stages
    assert [stage[-1][0].out_channels for stage in stages] == [16, 4]


def test_a_short_unet_enlarges_its_logits(backbone, images):
    assert UNet(backbone, [8, 8])(images).final.shape == (2, 1, 64, 64)


def test_unet_keeps_a_deepest_level_that_is_finer_than_its_first_stage():
    network = UNet(BASNetBackbone("resnet18", pretrained=False), [8] * 5)
    inputs = [stage[0][0].in_channels for stage in network.stages]
    assert inputs == [512, 8 + 512, 8 + 256, 8 + 128, 8 + 64]


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        (DSS, {2: {2, 4, 8, 16, 32}, 4: {4, 16, 32}, 8: {8, 16, 32}, 16: {16}, 32: {32}}),
        (HED, {stride: {stride} for stride in (2, 4, 8, 16, 32)}),
    ],
)
def test_short_connections_lead_from_deep_sides_to_shallow_ones(kind, expected, backbone, images):
    network = kind(backbone, width=1 / 16)
    biases = [branch[-1].bias for branch in network.branches.values()]
    sources = {}
    for stride, side in zip(network.strides, network(images).sides, strict=True):
        found = torch.autograd.grad(side.sum(), biases, retain_graph=True, allow_unused=True)
        sources[stride] = {s for s, g in zip(network.strides, found, strict=True) if g is not None}
    assert sources == expected


def test_dss_starts_by_averaging_its_sides(backbone, images):
    final, sides = DSS(backbone, width=1 / 16)(images)
    torch.testing.assert_close(final, torch.stack(sides).mean(dim=0), rtol=1e-4, atol=1e-9)


@pytest.mark.parametrize("size", [(16, 16), (64, 64), (50, 320)])
@pytest.mark.slow
def test_dss_has_its_gradients_in_bfloat16_on_maps_smaller_than_its_kernels(size, backbone):
    network, images = DSS(backbone, width=1 / 16).eval(), torch.rand(2, 3, *size)
    kernels = [network.branches[stride][n].weight for stride in ("16", "32") for n in (1, 3)]

    def gradients():
        return torch.autograd.grad(network(images).final.sum(), kernels)

    expected = gradients()
    for _ in range(3):
        # Freed at once, so that a gradient that is left unwritten holds NaN.
        [torch.full_like(kernel, torch.nan) for kernel in kernels]
        with torch.autocast("cpu", torch.bfloat16):
            found = gradients()
        for gradient, exact in zip(found, expected, strict=True):
            assert (gradient - exact).norm() < 0.5 * exact.norm()


@pytest.mark.parametrize("kind", [DSS, BASNet])
def test_strides_that_are_no_octaves_are_refused(kind):
    backbone = Backbone("levit_128s", pretrained=False)
    with pytest.raises(SodlabError, match=r"the backbone has \[16, 32, 64\]"):
        kind(backbone)


@torch.no_grad()
def test_basnets_refiner_adds_to_the_finest_side(backbone, images):
    network = BASNet(backbone, width=1 / 16).eval()
    network.refiner.exit.weight.zero_()
    network.refiner.exit.bias.fill_(2)
    final, sides = network(images)
    assert final.equal(sides[0] + 2)

    plain = BASNet(backbone, width=1 / 16, refine=False).eval()
    plain.load_state_dict({k: v for k, v in network.state_dict().items() if "refiner" not in k})
    unrefined = plain(images)
    torch.testing.assert_close((unrefined.final, *unrefined.sides), sides)


@pytest.mark.parametrize("freeze_norms", [True, False])
def test_poolnets_norms_stay_frozen_through_training(freeze_norms, backbone, images):
    network = PoolNet(backbone, width=1 / 16, freeze_norms=freeze_norms)
    norms = nn.ModuleList(batch_norms(network))
    before = {name: tensor.clone() for name, tensor in norms.state_dict().items()}

    network.eval().train()
    network(images).final.sum().backward()
    torch.optim.Adam(network.parameters()).step()

    kept = [tensor.equal(before[name]) for name, tensor in norms.state_dict().items()]
    assert all(kept) if freeze_norms else sum(kept) < len(kept) / 2


def test_poolnets_norms_stay_frozen_when_they_are_synchronised(backbone):
    network = convert_sync_batchnorm(PoolNet(backbone, width=1 / 16))
    norms = [layer for layer in network.modules() if isinstance(layer, nn.SyncBatchNorm)]
    assert norms
    assert not any(norm.training or norm.weight.requires_grad for norm in norms)
    network.train()
    assert not any(norm.training for norm in norms)


def test_freezing_random_norms_switches_no_residual_branch_off(backbone, images):
    assert not all(norm.weight.any() for norm in batch_norms(backbone))
    network = PoolNet(backbone, width=1 / 16)
    network(images).final.sum().backward()
    assert all(p.grad.any() for p in backbone.parameters() if p.requires_grad)
