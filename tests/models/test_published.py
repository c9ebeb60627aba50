"""With their default backbones, the networks are the published ones."""

import json
import runpy

import numpy as np
import pytest
import torch

from sodlab.config.assembly import build_module
from sodlab.config.compose import compose_settings
from sodlab.engine.import_weights import import_weights
from sodlab.engine.trained import checkpoint_at, load_trained
from sodlab.errors import SodlabError
from tests.sampled import sampled

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def without_random_weights(monkeypatch):
    """No test here reads the first weights, and drawing them takes long."""
    for name in ("kaiming_uniform_", "kaiming_normal_", "normal_"):
        monkeypatch.setattr(torch.nn.init, name, lambda tensor, *_, **__: tensor.detach().zero_())


@pytest.mark.parametrize(
    ("overrides", "parameters", "frozen", "outputs"),
    sampled(
        [
            ("model=unet", 14_328_209, 0, 1),
            ("model=dss", 62_225_505, 0, 7),
            ("model=hed", 62_225_505 - 20, 0, 7),
            ("model=basnet", 87_060_360, 0, 8),
            ("model=basnet model.refine=false", 87_060_360 - 482_177, 0, 7),
            ("model=poolnet", 68_403_145, 59_492, 1),
            ("model=poolnet backbone=poolnet_resnet50", 68_261_057, 53_120, 1),
            ("model=poolnet backbone=poolnet_vgg16", 52_512_705, 0, 1),
        ],
        0,
        1,
        3,
        5,
    ),
)
@torch.no_grad()
def test_parameter_and_output_counts(overrides, parameters, frozen, outputs):
    module = build_module(compose_settings(overrides.split()), fetch_weights=False).eval()
    assert sum(p.numel() for p in module.parameters()) == parameters
    assert sum(p.numel() for p in module.parameters() if not p.requires_grad) == frozen
    assert len(module.supervised(module(torch.zeros(1, 3, 32, 32)))) == outputs


@pytest.mark.realdata
@pytest.mark.parametrize(
    "recipe", sampled(["basnet", "poolnet_res2net50", "poolnet_resnet50", "poolnet_vgg16"], 0, 2)
)
@torch.no_grad()
def test_imported_weights_give_the_authors_outputs(recipe, reference, tmp_path):
    seeded = runpy.run_path(reference / "seeded_weights.py")["seeded_state_dict"]
    torch.save(seeded(recipe), tmp_path / "authors.pth")
    import_weights(recipe, tmp_path / "authors.pth", tmp_path / "run")
    network = load_trained(checkpoint_at(tmp_path / "run"))[0].network
    expected = np.load(reference / "outputs.npz")[recipe]

    rows, columns = np.indices(expected.shape[1:])
    waves = [np.sin(rows / (7 + 3 * c)) + np.cos(columns / (11 + 2 * c)) for c in range(3)]
    network.backbone.normalise = lambda images: images  # the reference has no preprocessing
    final, sides = network(torch.from_numpy(np.stack(waves)).float()[None])

    found = torch.cat([final, *sides], dim=1)[0]
    found = found.sigmoid() if recipe == "basnet" else found
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-4 * np.abs(expected).max())


@pytest.mark.realdata
def test_a_checkpoint_with_the_edge_branch_is_refused(reference, tmp_path):
    names = json.loads((reference / "keys" / "poolnet_resnet50_edge.json").read_text())
    torch.save(dict.fromkeys(names, torch.zeros(1)), tmp_path / "edge.pth")
    with pytest.raises(SodlabError, match="edge branch"):
        import_weights("poolnet_resnet50", tmp_path / "edge.pth", tmp_path / "run")
