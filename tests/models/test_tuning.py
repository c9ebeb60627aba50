"""Layer-wise decay of the rate, and gradient checkpointing."""

import pytest
import torch

from sodlab.config.assembly import build_module
from sodlab.config.identity import deciding_settings, identity_hash
from sodlab.errors import SodlabError
from sodlab.models import Backbone
from sodlab.models.checkpointing import checkpoint_gradients
from tests.sampled import sampled
from tests.tiny import same_weights, tiny_settings, train_tiny

pytestmark = pytest.mark.slow


def rates_by_name(root, *changes):
    settings = tiny_settings(root, "optimizer.lr=1", "scheduler=constant", *changes)
    module = build_module(settings, fetch_weights=False)
    groups = module.configure_optimizers()["optimizer"].param_groups
    rates = {parameter: group["lr"] for group in groups for parameter in group["params"]}
    return {name: rates.get(p) for name, p in module.network.named_parameters()}


def test_the_rate_decays_block_by_block_below_the_new_layers(tmp_path):
    tuning = "backbone.name=test_vit", "backbone.layer_decay=0.5", "module.backbone_lr_scale=0.25"
    for name, rate in rates_by_name(tmp_path, *tuning).items():
        inner = name.removeprefix("backbone.trunk.model.")
        block = int(inner.split(".")[1]) if inner.startswith("blocks.") else -1
        assert rate == (1 if inner == name else 0.25 * 0.5 ** (5 - block)), name

    frozen = rates_by_name(tmp_path, *tuning, "backbone.freeze=4")
    weights = [f"backbone.trunk.model.blocks.{index}.norm1.weight" for index in (3, 4, 5)]
    assert [frozen[name] for name in weights] == [None, 0.125, 0.25]


def test_the_decay_goes_by_stage_and_joins_a_modules_own_factors(tmp_path):
    dss = "model=dss", "~model.widths", "model.width=0.125", "module.bias_lr_scale=2"
    rates = rates_by_name(tmp_path, *dss, "backbone.layer_decay=0.5")
    names = "conv1.0.weight", "layer3.0.conv1.weight", "layer4.0.conv1.weight", "layer3.0.bn1.bias"
    assert [rates[f"backbone.trunk.{name}"] for name in names] == [1 / 16, 0.5, 1, 1]


def test_the_logged_rate_is_the_undecayed_one(tmp_path):
    changes = "module._target_=sodlab.training.SaliencyModule", "backbone.layer_decay=0.5"
    settings = tiny_settings(tmp_path, "optimizer.lr=1", "scheduler=constant", *changes)
    module = build_module(settings, fetch_weights=False)
    assert module.configure_optimizers()["optimizer"].param_groups[0]["lr"] == 1


def test_only_a_decay_that_changes_something_changes_the_hash(tmp_path):
    def described(*changes):
        settings = tiny_settings(tmp_path, *changes)
        return identity_hash(settings, "data", None), repr(deciding_settings(settings))

    plain = described()
    assert described("backbone.layer_decay=1")[0] == plain[0]
    assert described("backbone.gradient_checkpointing=true") == plain
    assert described("backbone.layer_decay=0.9")[0] != plain[0]
    with pytest.raises(SodlabError, match=r"backbone\.layer_decay"):
        described("backbone.layer_decay=1.5")


@pytest.mark.parametrize("name", ["test_vit", "test_resnet"])
def test_checkpointing_keeps_fewer_activations(name):
    def kept_values(backbone):
        kept = []
        with torch.autograd.graph.saved_tensors_hooks(lambda t: kept.append(t) or t, lambda t: t):
            levels = backbone.trunk(torch.rand(4, 3, 64, 64))
        sum(level.mean() for level in levels).backward()
        return sum(tensor.numel() for tensor in kept if not isinstance(tensor, torch.nn.Parameter))

    plain, recomputing = (Backbone(name, pretrained=False) for _ in range(2))
    checkpoint_gradients(recomputing)
    assert kept_values(recomputing) < 0.7 * kept_values(plain)


@pytest.mark.parametrize("name", sampled(["test_vit", "test_resnet"], 1))
def test_checkpointing_changes_no_weight_and_no_statistic(tmp_path, name):
    short = f"backbone.name={name}", "epochs=1", "test_sets=[]"
    plain = train_tiny(tmp_path / "plain", *short)
    recomputing = train_tiny(tmp_path / "other", *short, "backbone.gradient_checkpointing=true")
    assert plain.path.parts[-2:] == recomputing.path.parts[-2:]
    assert same_weights(plain, recomputing)
