"""On the authors' weights, InSPyReNet and BiRefNet give the authors' outputs and losses."""

import hashlib
import json
import runpy

import numpy as np
import pytest
import torch

from sodlab.config.assembly import build_module
from sodlab.config.compose import compose_settings
from sodlab.data.batches import TrainingBatch
from sodlab.engine.import_weights import import_weights
from sodlab.errors import SodlabError
from sodlab.models.authors import LAYOUTS, inspyrenet
from tests.sampled import sampled

pytestmark = [pytest.mark.slow, pytest.mark.realdata]


@pytest.fixture(autouse=True)
def without_random_weights(monkeypatch):
    """No test here reads the first weights, and drawing them takes long."""
    for name in ("kaiming_uniform_", "kaiming_normal_", "normal_"):
        monkeypatch.setattr(torch.nn.init, name, lambda tensor, *_, **__: tensor.detach().zero_())
    monkeypatch.setattr("timm.models.vision_transformer.trunc_normal_", lambda *_, **__: None)


@pytest.fixture
def check(reference):
    arrays = np.load(reference / "outputs_networks.npz")

    def check(name, found):
        tolerance = 1e-4 * np.abs(arrays[name]).max()
        np.testing.assert_allclose(found[0], arrays[name], rtol=0, atol=tolerance, err_msg=name)

    return check


def seeded_module(recipe, reference):
    weights = runpy.run_path(reference / "seeded_weights.py")["seeded_state_dict"](recipe)
    assert [name for name, layout in LAYOUTS.items() if layout.recognises(weights)] == [recipe]
    module = build_module(compose_settings(LAYOUTS[recipe].overrides), fetch_weights=False).eval()
    LAYOUTS[recipe].load(module.network, weights)
    module.network.backbone.normalise = lambda images: images  # the reference has no preprocessing
    return module


def waves(*size):
    rows, columns = np.indices(size)
    planes = [np.sin(rows / (7 + 3 * c)) + np.cos(columns / (11 + 2 * c)) for c in range(3)]
    return torch.from_numpy(np.stack(planes)).float()[None]


def run_with_loss(module, images):
    """Return the outputs and the loss of one pass."""
    height, width = images.shape[2:]
    masks = torch.zeros(1, 1, height, width)
    masks[..., height // 4 : 3 * height // 4, width // 4 : width // 2] = 255
    outputs = module.network.forward_with_auxiliaries(images)
    module._run_compiled = lambda _: outputs
    return outputs, module.compute_loss(TrainingBatch(255 * images, masks, []))


@pytest.mark.parametrize(
    ("recipe", "parameters", "total"),
    sampled(
        [("inspyrenet_res2net50", 28_104_339, 11.2337), ("inspyrenet_swin_b", 90_721_443, 17.6556)],
        0,
    ),
)
@torch.no_grad()
def test_inspyrenet(recipe, parameters, total, reference, check):
    module, images = seeded_module(recipe, reference), waves(64, 576)
    network = module.network
    assert sum(p.numel() for p in module.parameters()) == parameters
    (logits, levels), loss = run_with_loss(module, images)
    for suffix, level in zip(("", ".s2", ".s4", ".s8"), (logits.final, *levels[1:]), strict=True):
        check(recipe + suffix, level)
    assert loss.total.item() == pytest.approx(total, rel=1e-5)
    if recipe == "inspyrenet_swin_b":
        check(f"{recipe}.trunk", network.backbone(images)[-1][:, :128])
    else:
        check(f"{recipe}.blended", network.blend(network(waves(32, 96)).final, images))


@pytest.mark.parametrize(
    ("recipe", "parameters", "on_maps", "on_edges"),
    sampled(
        [
            ("birefnet_swin_t", 44_313_720, 106.949, 2.09876),
            ("birefnet_swin_l", 220_176_498, 104.507, 2.18012),
        ],
        0,
    ),
)
@torch.no_grad()
def test_birefnet(recipe, parameters, on_maps, on_edges, reference, check):
    module, images, gated = seeded_module(recipe, reference), waves(96, 160), []
    network = module.network
    assert sum(p.numel() for p in module.parameters()) == parameters
    for gate in network.gates:
        gate.register_forward_hook(lambda _, __, out: gated.append(torch.cat(out[1:], dim=1)))
    (logits, _), loss = run_with_loss(module, images)
    check(recipe, logits.final)
    for stride, side_and_edges in zip((32, 16, 8), gated, strict=True):
        check(f"{recipe}.s{stride}", side_and_edges)
    assert loss.terms["edges"].item() == pytest.approx(on_edges, rel=1e-5)
    assert loss.total.item() == pytest.approx(on_maps + on_edges, rel=1e-5)
    if recipe == "birefnet_swin_t":
        check(f"{recipe}.trunk", network.backbone(images)[-1][:, :128])
        network.tile_order = "colour_last"
        check(f"{recipe}.old_tiles", network(images).final)


@pytest.mark.parametrize(
    ("lacking", "message"), [("ipt_blk5", "before May 2024"), ("bn_in", "no batch norm")]
)
def test_birefnets_other_architectures_are_refused_by_name(lacking, message, reference):
    names = json.loads((reference / "keys" / "birefnet_swin_t.json").read_text())
    weights = {name: torch.zeros(1) for name in names if lacking not in name}
    with pytest.raises(SodlabError, match=message):
        LAYOUTS["birefnet_swin_t"].load(None, weights)


@pytest.mark.exhaustive
def test_a_known_file_brings_its_base_size(reference, tmp_path, monkeypatch):
    seeded = runpy.run_path(reference / "seeded_weights.py")["seeded_state_dict"]
    torch.save(seeded("inspyrenet_swin_b"), file := tmp_path / "renamed.pth")
    known = inspyrenet._KNOWN_FILES
    digest = hashlib.md5(file.read_bytes()).hexdigest()
    monkeypatch.setitem(known, digest, known["d692e3dd5fa1b9658949d452bebf1cda"])
    config = import_weights("inspyrenet_swin_b", file, tmp_path / "run").config_file.read_text()
    assert all(line in config for line in ("base_size: 1024", "pyramid_blending: false"))
