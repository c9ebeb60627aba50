"""`torch.compile` keeps the gradients of the networks that have padded pools."""

from copy import deepcopy

import pytest
import torch

from sodlab.doctor.networks import layer_gradients, relative_error, scenes, small_module
from tests.gpu.sizes import BACKBONE, compiling

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("network", ["dss", "poolnet"])
def test_compiled_gradients_are_the_cpus(device, monkeypatch, network):
    # By the older switch, since the compiler reads that one. Hooks would break the graph, so
    # nothing is pinned as in `sodlab doctor`, and TF32 would flip too many ReLUs.
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)

    def gradients(module):
        images, masks = (part.to(module.device) for part in scenes())
        outputs = module.supervised(module(images))
        return layer_gradients(module, module.loss(outputs, masks / 255).total)

    module = small_module(network, *BACKBONE)
    for name, stage in module.network.backbone.trunk.named_children():
        if name.startswith("layer"):
            del stage[1:]  # a stage's first block has its pool, and the others take minutes
    compiled = deepcopy(module).to(device)
    compiled.compile_training()
    with compiling():
        found = gradients(compiled)
    errors = {name: relative_error(found[name], ours) for name, ours in gradients(module).items()}
    # One flipped ReLU of the smallest map gives 4%, and a pool that ignores its padding 18%.
    assert {name: error for name, error in errors.items() if error > 0.1} == {}
