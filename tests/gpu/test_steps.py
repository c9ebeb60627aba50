"""A step on the GPU gives the CPU's outputs and gradients."""

import pytest
import torch

from sodlab.doctor.networks import NETWORKS, check_network, small_module
from tests.gpu.sizes import BACKBONE, only_on_a_gpu, skip_unless_supported

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize(
    "precision", ["32-true", "bf16-mixed", pytest.param("16-mixed", marks=only_on_a_gpu)]
)
@pytest.mark.parametrize("network", NETWORKS)
def test_each_network_in_each_precision(device, network, precision):
    skip_unless_supported(precision)
    assert check_network(small_module(network, *BACKBONE), device, [precision]).status == "ok"


@pytest.mark.parametrize("backbone", ["res2net50_48w_2s", "resnest14d"])
def test_backbones_with_padded_pools(device, backbone):
    module = small_module("unet", f"backbone.name={backbone}")
    for layer in module.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.eval()  # ResNeSt's attention would normalise over two values
    assert check_network(module, device, ["32-true"]).status == "ok"
