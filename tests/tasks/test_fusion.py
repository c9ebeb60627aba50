"""A second stream, or further input channels, on any backbone."""

import re
from copy import deepcopy

import pytest
import torch

from sodlab.config.assembly import build_module, stored_config
from sodlab.config.compose import compose_settings
from sodlab.config.identity import identity_hash
from sodlab.data.batches import TrainingBatch
from sodlab.errors import SodlabError
from sodlab.models import Backbone
from sodlab.models.fusion import Cue, TwoStreams, add_input_channels

CUE_WEIGHTS = "parametrizations.weight.0"


def exhaustive(*cases):
    return [pytest.param(case, marks=pytest.mark.exhaustive) for case in cases]


def small_backbone():
    return Backbone("test_resnet", pretrained=False).eval()


def test_streams_are_added_and_slices_averaged():
    plain = small_backbone()
    fused = TwoStreams(deepcopy(plain), [Cue(1), Cue(2), Cue(3, slices=2)])
    images, depth, flow, near, far = torch.rand(2, 12, 32, 32).split([3, 1, 2, 3, 3], dim=1)
    pictures = images, depth.expand_as(images), torch.cat([flow, depth * 0 + 0.5], 1), near, far
    levels = fused(torch.cat([images, depth, flow, near, far], dim=1))
    for level, (a, b, c, d, e) in zip(levels, zip(*map(plain, pictures), strict=True), strict=True):
        torch.testing.assert_close(level, a + b + c + (d + e) / 2)
    assert len(list(fused.parameters())) == 4 * len(list(plain.parameters()))


def test_further_channels_start_as_the_plain_backbone():
    plain = small_backbone()
    add_input_channels(wide := deepcopy(plain), 2)
    inputs = torch.rand(2, 5, 32, 32)
    torch.testing.assert_close(wide(inputs), plain(inputs[:, :3]))
    with pytest.raises(SodlabError, match=r"\(N, 5, H, W\)"):
        wide(inputs[:, :3])


def test_a_stream_refuses_more_than_three_channels():
    with pytest.raises(SodlabError, match="fusion=channels"):
        TwoStreams(small_backbone(), [Cue(4)])


def fused_module(fusion, *changes):
    settings = compose_settings(
        [
            *("experiment=quickstart_rgbd", f"fusion={fusion}", "optimizer.lr=1"),
            *("~model.widths", "model.width=0.125", *changes),
        ]
    )
    return build_module(settings, fetch_weights=False)


PLAIN_VIT = "backbone.name=test_vit"
NETWORKS = [
    ("model=unet", PLAIN_VIT),
    *exhaustive(
        ("model=poolnet", "backbone=poolnet_resnet50", "backbone.name=resnet18"),
        ("model=basnet", "backbone=basnet_resnet34", "backbone.name=resnet18"),
        ("model=birefnet",),
        ("model=inspyrenet",),
        ("model=f3net", "backbone.gradient_checkpointing=true"),
        ("model=dss", "backbone.name=tf_mobilenetv3_small_minimal_100"),
        ("model=unet", "backbone=swin_t"),
    ),
]


@pytest.mark.slow
@pytest.mark.parametrize("fusion", ["two_streams", "channels"])
@pytest.mark.parametrize("changes", NETWORKS, ids=" ".join)
def test_every_network_with_a_backbone_learns_from_the_cue(fusion, changes):
    module = fused_module(fusion, *changes)
    images, masks = torch.randint(256, (2, 3, 64, 64)), torch.randint(2, (2, 1, 64, 64)) * 255
    batch = TrainingBatch(images.byte(), masks.byte(), layers={"depth": torch.rand(2, 1, 64, 64)})
    module.compute_loss(module.with_input_layers(batch)).total.backward()
    backbone = module.network.backbone
    if fusion == "two_streams":
        assert next(backbone.streams[1].trunk.parameters()).grad.any()
    else:
        grads = [weight.grad for name, weight in backbone.named_parameters() if CUE_WEIGHTS in name]
        assert grads
        assert all(grad.any() for grad in grads)


def rates_by_name(module):
    groups = module.configure_optimizers()["optimizer"].param_groups
    rates = {parameter: group["initial_lr"] for group in groups for parameter in group["params"]}
    named = module.network.backbone.named_parameters()
    return {name: rates.get(parameter) for name, parameter in named}


@pytest.mark.slow
@pytest.mark.parametrize("trunk", [(), *exhaustive((PLAIN_VIT,))])
def test_freezing_and_rates_hold_in_each_stream_and_spare_new_channels(trunk):
    tuning = "backbone.freeze=2", "backbone.layer_decay=0.5", "module.backbone_lr_scale=0.1"
    plain = rates_by_name(fused_module("none", *trunk, *tuning))
    assert {None, 0.1, 0.05} <= set(plain.values())

    module = fused_module("two_streams", *trunk, *tuning)
    assert rates_by_name(module) == {f"streams.{n}.{k}": v for n in "01" for k, v in plain.items()}
    norms = [stream.trunk.bn1 for stream in module.train().network.backbone.streams if not trunk]
    assert not any(norm.training for norm in norms)

    wide = rates_by_name(fused_module("channels", *trunk, *tuning))
    assert {rate for name, rate in wide.items() if CUE_WEIGHTS in name} == {1}
    old = {name: rate for name, rate in wide.items() if CUE_WEIGHTS not in name}
    assert {re.sub(r"parametrizations\.|\.original", "", k): v for k, v in old.items()} == plain


@pytest.mark.slow
@pytest.mark.parametrize(
    ("overrides", "remedy"),
    [
        (["model=u2netp", "inputs=depth", "fusion=channels"], "U2NetP has no backbone"),
        (["inputs=depth"], "fusion=two_streams, or fusion=channels"),
        (["fusion=two_streams"], "inputs=depth"),
        pytest.param(
            ["experiment=quickstart_rgbd", "model=inspyrenet", "module.pyramid_blending=true"],
            "pyramid_blending=false",
            marks=pytest.mark.exhaustive,
        ),
    ],
)
def test_what_cannot_read_a_cue_is_refused(overrides, remedy):
    with pytest.raises(SodlabError, match=remedy):
        build_module(compose_settings(overrides), fetch_weights=False)


@pytest.mark.slow
def test_no_fusion_is_the_plain_run():
    plain, without, streams, channels = (
        compose_settings([f"fusion={fusion}", "inputs=depth"] if fusion else [])
        for fusion in (None, "none", "two_streams", "channels")
    )
    hashes = [identity_hash(run, "data", None) for run in (plain, without, streams, channels)]
    assert hashes[0] == hashes[1]
    assert len(set(hashes)) == 3
    assert not stored_config(plain).keys() & {"fusion", "inputs"}
