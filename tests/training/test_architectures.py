import csv

import pytest
import torch

from sodlab.config.assembly import build_module
from sodlab.config.compose import compose_settings
from sodlab.engine.train import train
from sodlab.errors import SodlabError
from sodlab.models import Logits
from sodlab.training.checkpoints import read_checkpoint
from tests.sampled import sampled

TINY = ["backbone=resnet18", "backbone.name=resnet10t", "backbone.pretrained=false"]


def tiny(model):
    return [f"model={model}", *TINY, "model.width=0.0625"]


def module_of(model, *overrides):
    return build_module(compose_settings([*tiny(model), *overrides]), fetch_weights=False)


def trained(model, tmp_path, *overrides):
    common = ["dataset=synthetic", "test_sets=[]", "logger=none", "val_fraction=0"]
    common += ["checkpoint=last", "image_size=48", f"output_root='{tmp_path}'"]
    return train(compose_settings([*tiny(model), *common, *overrides]))


def logits_for(*probabilities):
    return torch.tensor(probabilities).logit().view(1, 1, 1, -1)


def settings_by_parameter(module):
    groups = module.configure_optimizers()["optimizer"].param_groups
    found = {p: (group["lr"], group["weight_decay"]) for group in groups for p in group["params"]}
    return {name: found.get(p) for name, p in module.network.named_parameters()}


@pytest.mark.slow
@pytest.mark.parametrize("model", ["unet", "dss", "basnet", "poolnet"])
def test_the_backbone_has_its_own_rate_and_only_frozen_parameters_have_none(model):
    module = module_of(
        model, "optimizer.lr=1", "scheduler=constant", "module.backbone_lr_scale=0.5"
    )
    rates = {name: group and group[0] for name, group in settings_by_parameter(module).items()}
    assert rates == {
        name: (0.5 if name.startswith("backbone.") else 1) if p.requires_grad else None
        for name, p in module.network.named_parameters()
    }


@pytest.mark.slow
def test_dss_has_the_authors_rates_and_decays():
    found = settings_by_parameter(module_of("dss", "experiment=dss"))
    expected = {
        "backbone.trunk.layer1.0.conv1.weight": (1e-8, 5e-4),
        "branches.4.1.weight": (1e-8, 5e-4),
        "branches.4.1.bias": (2e-8, 0),
        "branches.4.5.weight": (1e-9, 5e-4),
        "mixers.4.weight": (1e-9, 5e-4),
        "fusion.bias": (2e-9, 0),
    }
    for name, values in expected.items():
        assert found[name] == pytest.approx(values, rel=1e-9, abs=0), name


def test_dss_predicts_the_stretched_mean_of_the_fusion_and_strides_4_to_16():
    ignored = logits_for(0.9, 0.01, 0.01)
    middle = [logits_for(0.1, 0.2, 0.9), logits_for(0.1, 0.6, 0.5), logits_for(0.1, 0.1, 0.3)]
    logits = Logits(logits_for(0.1, 0.3, 0.3), (ignored, *middle, ignored))
    assert module_of("dss").saliency(logits).flatten().tolist() == pytest.approx([0, 0.5, 1])


def test_basnet_stretches_each_map_alone_and_leaves_a_constant_one():
    maps = [logits_for(0.2, 0.3, 0.6), logits_for(0.7, 0.8, 0.9), logits_for(0.1, 0.1, 0.1)]
    found = module_of("basnet").saliency(Logits(torch.cat(maps)))
    expected = torch.tensor([[0, 0.25, 1], [0, 0.5, 1], [0.1, 0.1, 0.1]])
    torch.testing.assert_close(found[:, 0, 0], expected)


def test_poolnet_does_not_stretch():
    found = module_of("poolnet").saliency(Logits(logits_for(0.2, 0.6)))
    assert found.flatten().tolist() == pytest.approx([0.2, 0.6])


@pytest.mark.slow
def test_an_experiments_settings_for_another_model_are_removed_as_the_error_says():
    dss_recipe = ("experiment=dss", "backbone=resnet18", "~module.score_lr_scale")
    with pytest.raises(SodlabError, match=r"add '~module\.bias_lr_scale'"):
        module_of("unet", *dss_recipe)
    assert module_of("unet", *dss_recipe, "~module.bias_lr_scale").network.strides


@pytest.mark.slow
def test_bad_module_settings_are_refused():
    with pytest.raises(SodlabError, match="bias_lr_scale must be at least 0"):
        module_of("dss", "module.bias_lr_scale=-1")
    with pytest.raises(SodlabError, match="UNet needs a backbone"):
        build_module(compose_settings(["backbone=none"]), fetch_weights=False)
    with pytest.raises(SodlabError, match="needs a DSS or HED, not a UNet"):
        module_of("unet", "module._target_=sodlab.training.DSSModule")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "terms"),
    sampled(
        [
            ("unet", ["bce", "iou"]),
            ("hed", ["bce_sum"]),
            ("dss", ["bce_sum"]),
            ("basnet", ["bce", "ssim", "iou"]),
            ("poolnet", ["bce_sum"]),
        ],
        2,
    ),
)
def test_the_loss_falls_in_bfloat16_with_a_last_batch_of_one(model, terms, tmp_path):
    overrides = ["dataset.count=9", "batch_size=4", "epochs=4", "trainer.precision=bf16-mixed"]
    convolved = set()

    def note(layer, _, output):
        if isinstance(layer, torch.nn.Conv2d):
            convolved.add((len(output), output.dtype))

    with torch.nn.modules.module.register_module_forward_hook(note):
        folder = trained(model, tmp_path, *overrides)
    assert {(4, torch.bfloat16), (1, torch.bfloat16)} <= convolved
    first, *_, last = csv.DictReader(folder.history_file.read_text().splitlines())
    assert float(last["train/loss"]) < float(first["train/loss"])
    logged = sum(float(last[f"train/{term}"]) for term in terms)
    assert logged == pytest.approx(float(last["train/loss"]), rel=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("scheduler", "steps"), sampled([("step", 2), ("cosine", 8), ("constant", 8)], 0)
)
def test_poolnet_restarts_adam_only_where_the_rate_steps_down(scheduler, steps, tmp_path):
    overrides = ["dataset.count=4", "batch_size=1", "trainer.accumulate_grad_batches=2"]
    folder = trained("poolnet", tmp_path, *overrides, "epochs=4", f"scheduler={scheduler}")
    checkpoint = read_checkpoint(folder.checkpoint_file("last"))
    assert checkpoint["global_step"] == 8
    assert {s["step"].item() for s in checkpoint["optimizer_states"][0]["state"].values()} == {
        steps
    }
