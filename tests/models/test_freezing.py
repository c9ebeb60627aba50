import pytest
import torch
from timm.layers import convert_sync_batchnorm

from sodlab.config.assembly import build_module
from sodlab.config.identity import identity_hash, norm_shards
from sodlab.errors import SodlabError
from sodlab.models import Backbone, BASNetBackbone, PoolNetBackbone, UNet
from sodlab.models.checkpointing import checkpoint_gradients
from sodlab.models.freezing import freeze_backbone
from sodlab.models.norms import BatchNorm
from sodlab.models.stages import modes_kept
from sodlab.training import SaliencyModule
from tests.sampled import sampled
from tests.tiny import tiny_settings

pytestmark = pytest.mark.slow


def changed_by_training(backbone):
    """Return the names of the tensors that an update with weight decay changes."""
    before = {name: value.clone() for name, value in backbone.state_dict().items()}
    loss = sum(level.mean() for level in backbone.train()(torch.rand(2, 3, 32, 32)))
    if loss.requires_grad:
        loss.backward()
        torch.optim.SGD(backbone.parameters(), lr=0.1, weight_decay=0.1).step()
    return {name for name, value in backbone.state_dict().items() if not value.equal(before[name])}


def parts(names):
    return {name.split(".")[1] for name in names}


@pytest.mark.parametrize(
    ("kind", "name", "stages", "trained"),
    [
        (Backbone, "test_resnet", True, set()),
        (Backbone, "test_resnet", 3, {"layer3", "layer4"}),
        (Backbone, "test_convnext", 3, {"stages_3"}),
        (BASNetBackbone, "resnet18", 3, {"layer4"}),
        (PoolNetBackbone, "resnet18", 4, {"layer4"}),
    ],
)
def test_frozen_stages_keep_their_weights_and_statistics(kind, name, stages, trained):
    backbone = kind(name, pretrained=False)
    freeze_backbone(backbone, stages, size=(32, 32))
    assert parts(changed_by_training(backbone)) == trained


def test_a_plain_transformer_counts_blocks():
    backbone = Backbone("test_vit", pretrained=False, image_size=32)
    freeze_backbone(backbone, 2, size=(32, 32))
    changed = {name.removeprefix("trunk.model.")[:8] for name in changed_by_training(backbone)}
    assert changed == {"pyramid.", *(f"blocks.{index}" for index in range(2, 6))}
    with pytest.raises(SodlabError, match="has 6 blocks"):
        freeze_backbone(backbone, 7)


def test_the_pyramid_on_a_frozen_transformer_trains():
    backbone = Backbone("test_vit", pretrained=False)
    freeze_backbone(backbone, True)
    expected = {f"pyramid.{name}" for name in backbone.pyramid.state_dict()}
    assert changed_by_training(backbone) == expected


@pytest.mark.parametrize(
    ("name", "stages", "frozen"),
    [
        ("test_vit", 4, ["model.patch_embed", *(f"model.blocks.{index}" for index in range(4))]),
        ("test_resnet", 3, ["conv1", "layer1", "layer2"]),
    ],
)
@pytest.mark.parametrize("recomputes", [False, True])
def test_a_frozen_part_costs_no_backward_pass(name, stages, frozen, recomputes):
    backbone = Backbone(name, pretrained=False)
    freeze_backbone(backbone, stages, size=(32, 32))
    if recomputes:
        checkpoint_gradients(backbone)
    recorded = []
    for part in map(backbone.trunk.get_submodule, frozen):
        part.register_forward_hook(lambda *seen: recorded.append(seen[2].requires_grad))
    assert changed_by_training(backbone)
    assert recorded == [False] * len(frozen)


def test_norms_can_be_frozen_apart_from_the_stages():
    adapting, fixed = (Backbone("test_resnet", pretrained=False) for _ in range(2))
    freeze_backbone(adapting, True, norms=False)
    kinds = {name.rpartition(".")[2] for name in changed_by_training(adapting)}
    assert kinds == {"running_mean", "running_var", "num_batches_tracked"}

    freeze_backbone(fixed, False, norms=True)
    convolutions = {name for name, weight in fixed.named_parameters() if weight.ndim == 4}
    assert changed_by_training(fixed) == convolutions


def test_synchronised_norms_stay_frozen():
    backbone = Backbone("test_resnet", pretrained=False)
    freeze_backbone(backbone, 1, size=(32, 32))
    with modes_kept(backbone):
        convert_sync_batchnorm(backbone)
    for _ in range(2):
        assert not backbone.trunk.bn1.training
        assert backbone.trunk.layer1[0].bn1.training
        backbone.eval().train()


@pytest.mark.parametrize("model", sampled(["unet", "dss", "hed", "basnet", "poolnet"], 0, 1))
def test_each_network_optimises_all_but_its_frozen_backbone(tmp_path, model):
    settings = tiny_settings(
        tmp_path, f"model={model}", "~model.widths", "model.width=0.125", "backbone.freeze=true"
    )
    module = build_module(settings, fetch_weights=False)
    groups = module.configure_optimizers()["optimizer"].param_groups
    others = set(module.parameters()) - set(module.network.backbone.parameters())
    assert {parameter for group in groups for parameter in group["params"]} == others
    sees_batches = any(isinstance(part, BatchNorm) and part.training for part in module.modules())
    assert norm_shards(settings, 2) == 1 + sees_batches


def test_only_freezing_that_changes_something_changes_the_hash(tmp_path):
    def hash_of(freeze, norms):
        changes = f"backbone.freeze={freeze}", f"backbone.freeze_norms={norms}"
        return identity_hash(tiny_settings(tmp_path, *changes), "data", None)

    plain, whole = hash_of("null", "null"), hash_of("true", "null")
    assert (plain, whole) == (hash_of(0, "false"), hash_of("true", "true"))
    others = hash_of(1, "null"), hash_of(1, "true"), hash_of(0, "true"), hash_of("true", "false")
    assert len({plain, whole, *others}) == 6


def test_the_plain_module_scales_its_backbones_rate():
    network = UNet(Backbone("test_resnet", pretrained=False), widths=[8])

    def groups(network, scale):
        module = SaliencyModule(network, None, torch.optim.SGD, lambda _: 1, scale)
        return module.configure_optimizers()["optimizer"].param_groups

    rest, backbone = groups(network, 0.5)
    assert backbone["lr"] == rest["lr"] / 2
    assert set(backbone["params"]) == set(network.backbone.parameters())
    assert len(groups(network, 1)) == 1  # as in its stored checkpoints
    with pytest.raises(SodlabError, match="has no backbone"):
        groups(network.head, 0.5)
