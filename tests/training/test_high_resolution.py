"""The losses, schedules and test procedures of InSPyReNet and BiRefNet."""

import numpy as np
import pytest
import torch

from sodlab.config.assembly import build_module, component
from sodlab.config.compose import compose_settings
from sodlab.data.batches import NetworkInput, TrainingBatch
from sodlab.errors import SodlabError
from sodlab.training.inspyrenet import _blending_size
from tests import plain
from tests.tiny import history, train_tiny

pytestmark = pytest.mark.slow

SMALL = ["backbone.name=test_resnet", "model.widths=[4,4,4,4,4]", "image_size=32"]


def module_of(*overrides):
    torch.manual_seed(0)
    return build_module(compose_settings([*SMALL, *overrides]), fetch_weights=False).eval()


@pytest.mark.exhaustive
@pytest.mark.parametrize("model", ["inspyrenet", "birefnet"])
def test_the_loss_and_its_gradients_equal_the_plain_form(model):
    module = module_of(f"model={model}")
    for name, parameter in module.named_parameters():
        if name.endswith(("gain", "offsets.bias")):  # which start at zero
            parameter.data.uniform_(0.1, 0.9)
    images = torch.randint(256, (2, 3, 40, 64), dtype=torch.uint8)
    masks = torch.zeros(2, 1, 40, 64, dtype=torch.uint8)
    masks[0, :, 5:30, 9:33] = 255
    network = plain.written_plainly(module.network)
    expected = getattr(plain, f"{model}_loss")(network, images / 255, masks / 255)
    found = module.compute_loss(TrainingBatch(images, masks)).total
    torch.testing.assert_close(found, expected, rtol=1e-5, atol=0)
    torch.testing.assert_close(
        torch.autograd.grad(found, list(module.network.parameters())),
        torch.autograd.grad(expected, list(network.parameters())),
        rtol=1e-3,
        atol=1e-4,
    )


def test_no_gradient_passes_from_inspyrenets_finer_logits_to_its_coarser_ones():
    network = module_of("model=inspyrenet").network
    network(torch.rand(1, 3, 32, 32)).final.sum().backward()
    heads = [network.head, *(stage.head[0] for stage in network.stages)]
    assert [head.weight.grad is not None for head in heads] == [False, False, False, True]


@pytest.mark.parametrize(
    ("overrides", "base"),
    [([], [32, 32]), (["image_size=[32,48]"], [32, 48]), (["image_size=null"], [384, 384])],
)
def test_the_base_size_is_that_of_training(overrides, base):
    network = module_of("model=inspyrenet", "batch_size=1", *overrides).network
    assert network.stages[-1].base_size == base


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("model=inspyrenet model.base_size=0", "base_size must lie in"),
        ("model=inspyrenet model.widths=[8,8]", "widths must be five numbers"),
        ("model=birefnet model.widths=[8,8,8,8,9999]", "widths must be five numbers"),
        ("model=birefnet model.tile_order=old", "colour_last"),
        ("model=birefnet module.finetuning=20", r"finetuning must lie in \[0, 1\]"),
    ],
)
def test_bad_settings_are_refused(override, message):
    with pytest.raises(SodlabError, match=message):
        module_of(*override.split())


@pytest.mark.parametrize(
    ("size", "large"),
    [((300, 400), (288, 384)), ((529, 700), (544, 704)), ((4000, 3000), (1696, 1280))],
)
def test_the_large_copy_has_the_authors_size(size, large):
    assert _blending_size(size) == large


def test_only_images_of_over_512_pixels_a_side_are_blended():
    random = np.random.default_rng(0)
    images = [random.integers(256, size=(side, 540, 3), dtype=np.uint8) for side in (520, 530)]
    maps = []
    for blends in (False, True):
        module = module_of("model=inspyrenet", f"module.pyramid_blending={blends}")
        inputs = [NetworkInput.of(image, 32, module.input_handling) for image in images]
        maps.append(module.predict_maps(inputs))
    assert [levels.shape for levels in maps[1]] == [(520, 540), (530, 540)]
    assert [before.equal(after) for before, after in zip(*maps, strict=True)] == [True, False]


def test_inspyrenets_rate_is_the_authors():
    rate = component(compose_settings(["experiment=inspyrenet_res2net50"]), "scheduler").build()
    total = 60 * 1759
    for update in (0, 5_000, 11_000, 12_000, 60_000, total - 1):
        decayed = (1e-4 - 1e-7) * (1 - update / total) ** 0.9 + 1e-7
        expected = min(decayed, 1e-4 * (0.1 + 0.9 * update / 12_000))
        assert 1e-4 * rate.factor_at(update, total) == pytest.approx(expected, rel=1e-9)


def test_birefnets_last_epochs_drop_bce_and_halve_iou(tmp_path):
    recipe = compose_settings(["experiment=birefnet_swin_l"])
    assert round(recipe.module["finetuning"] * recipe.epochs) == 20
    changes = ("model=birefnet", "model.widths=[2,2,2,2,2]", "module.finetuning=0.67", "epochs=3")
    rows = history(train_tiny(tmp_path, *changes, "dataset.count=5", "test_sets=[]"))
    for row, (bce, iou) in zip(rows, [(30, 0.5), (0, 0.25), (0, 0.125)], strict=True):
        rest = 5 * row["train/ssim"] + row["train/edges"]
        expected = bce * row["train/bce"] + iou * row["train/summed_iou"] + rest
        assert row["train/loss"] == pytest.approx(expected, rel=1e-4)


@pytest.mark.exhaustive
@pytest.mark.parametrize("model", ["inspyrenet", "birefnet"])
def test_it_learns_under_its_own_augmentation(model, tmp_path):
    changes = (f"model={model}", f"augment={model}", "model.widths=[8,8,8,8,8]", "epochs=4")
    first, *_, last = history(train_tiny(tmp_path, *changes))
    assert last["train/loss"] < first["train/loss"]
