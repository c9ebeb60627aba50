"""With their default backbones, the networks are the published ones."""

import json
import runpy

import numpy as np
import pytest
import safetensors.torch
import torch

from sodlab.config.assembly import build_module
from sodlab.config.compose import compose_settings
from sodlab.data.batches import TrainingBatch
from sodlab.engine.import_weights import import_weights
from sodlab.engine.trained import checkpoint_at, load_trained
from sodlab.errors import SodlabError
from sodlab.models.authors import LAYOUTS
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
            ("model=poolnet_edges", 71_748_730 - 2_049_000, 59_492, 1),
            ("model=poolnet_edges backbone=poolnet_resnet50", 69_557_642, 53_120, 1),
            ("model=poolnet_edges backbone=poolnet_vgg16", 53_631_352, 0, 1),
            ("model=u2net", 44_009_869, 0, 7),
            ("model=u2netp", 1_131_181, 0, 7),
            ("model=isnet", 44_046_790, 0, 6),
            ("model=isnet_mask_encoder", 6_877_734, 0, 6),
            ("experiment=f3net", 25_536_710, 64 * 3 * 7 * 7 + 2 * 64, 6),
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


def waves(height, width):
    """Return the input of the reference outputs."""
    rows, columns = np.indices((height, width))
    planes = [np.sin(rows / (7 + 3 * c)) + np.cos(columns / (11 + 2 * c)) for c in range(3)]
    return torch.from_numpy(np.stack(planes)).float()[None]


@pytest.mark.realdata
@pytest.mark.parametrize(
    "recipe",
    sampled(
        [
            *("basnet", "poolnet_res2net50", "poolnet_resnet50", "poolnet_vgg16"),
            *("poolnet_res2net50_edge", "poolnet_resnet50_edge"),
        ],
        0,
        5,
    ),
)
@torch.no_grad()
def test_imported_weights_give_the_authors_outputs(recipe, reference, tmp_path):
    seeded = runpy.run_path(reference / "seeded_weights.py")["seeded_state_dict"]
    torch.save(seeded(recipe), tmp_path / "authors.pth")
    import_weights(recipe, tmp_path / "authors.pth", tmp_path / "run")
    network = load_trained(checkpoint_at(tmp_path / "run"))[0].network
    expected = np.load(reference / "outputs.npz")[recipe]

    network.backbone.normalise = lambda images: images  # the reference has no preprocessing
    final, sides = network(waves(*expected.shape[1:]))

    found = torch.cat([final, *sides], dim=1)[0]
    found = found.sigmoid() if recipe == "basnet" else found
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-4 * np.abs(expected).max())


@pytest.mark.realdata
def test_a_checkpoint_with_the_edge_branch_is_sent_to_its_recipe(reference, tmp_path):
    shapes = json.loads((reference / "keys" / "poolnet_resnet50_edge.json").read_text())
    marks = LAYOUTS["poolnet_resnet50_edge"].marks
    torch.save({name: torch.zeros(shapes[name]) for name in marks}, tmp_path / "edge.pth")
    with pytest.raises(SodlabError, match="import-weights poolnet_resnet50_edge"):
        import_weights("poolnet_resnet50", tmp_path / "edge.pth", tmp_path / "run")


def imported(recipe, reference, folder, save=torch.save):
    """Return the module that seeded weights give, from a file without an extension."""
    save(runpy.run_path(reference / "seeded_weights.py")["seeded_state_dict"](recipe), folder / "a")
    return load_trained(import_weights(recipe, folder / "a", folder / "run").path)[0]


@pytest.mark.realdata
@pytest.mark.parametrize(
    ("recipe", "whole_loss"),
    sampled([("u2net", 5.92412), ("u2netp", 6.94124), ("isnet", 4.94859), ("f3net", 4.0883)], 1, 3),
)
@torch.no_grad()
def test_imported_weights_give_the_authors_maps_and_loss(recipe, whole_loss, reference, tmp_path):
    module = imported(recipe, reference, tmp_path)
    expected = np.load(reference / "outputs_networks.npz")[recipe]
    height, width = expected.shape[1:]
    first = getattr(module.network, "backbone", module.network)
    red = torch.tensor([0.8, 0, 0]).view(1, 3, 1, 1)
    wanted = {"isnet": 0.3, "f3net": (204 - 124.55) / 56.77}.get(recipe, (1 - 0.485) / 0.229)
    assert first.normalise(red)[0, 0].item() == pytest.approx(wanted, rel=1e-5)

    first.normalise = lambda images: images  # the reference has no preprocessing
    final, sides = module.network(waves(height, width))
    found = torch.cat([final, *sides], dim=1)[0]
    found = found[[1, 0, 2, 3, 4, 5]] if recipe == "f3net" else found.sigmoid()
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-4 * np.abs(expected).max())

    masks = torch.zeros(1, 1, height, width)
    masks[..., height // 4 : 3 * height // 4, width // 4 : width // 2] = 255
    batch = TrainingBatch(255 * waves(height, width), masks)
    assert module.compute_loss(batch).total.item() == pytest.approx(whole_loss, rel=1e-4)
    if recipe == "f3net":  # whose map is resized from the decoder's logits, and only once
        coarse = module.infer(batch.images)
        assert coarse.shape[2:] == (14, 70)
        enlarged = torch.nn.functional.interpolate(coarse, (height, width), mode="bilinear")
        torch.testing.assert_close(enlarged, final, rtol=0, atol=1e-4 * final.abs().max())


@pytest.mark.realdata
@pytest.mark.parametrize("recipe", sampled(["u2netp", "isnet_gt_encoder"], 1))
def test_wrapped_float16_safetensors_need_no_flag(recipe, reference, tmp_path):
    stored = {}

    def save(weights, file):
        stored.update({f"module._orig_mod.{name}": t.half() for name, t in weights.items()})
        safetensors.torch.save_file(stored, file)

    head = imported(recipe, reference, tmp_path, save).network.heads[5]
    assert head.weight.equal(stored["module._orig_mod.side6.weight"].float())


@pytest.mark.realdata
def test_each_layout_is_told_from_all_others_and_named_in_the_help(reference, sodlab):
    listed = sodlab("import-weights", "--help").out
    for name in LAYOUTS:
        shapes = json.loads((reference / "keys" / f"{name}.json").read_text())
        weights = {key: torch.empty(shape, device="meta") for key, shape in shapes.items()}
        assert [other for other in LAYOUTS if LAYOUTS[other].recognises(weights)] == [name]
        assert name in listed
