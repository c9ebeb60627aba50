"""What every exported network must do on every family of backbones."""

import inspect
from copy import deepcopy
from functools import cache

import pytest
import torch

from sodlab import models
from sodlab.errors import SodlabError
from sodlab.models import Backbone, BASNetBackbone, Network, PoolNetBackbone, UNet

NETWORKS = [
    kind
    for kind in map(vars(models).get, models.__all__)
    if issubclass(kind, Network) and not inspect.isabstract(kind)
]
BACKBONES = {
    "resnet": (Backbone, "resnet10t"),
    "convnext": (Backbone, "convnext_atto"),
    "pvt": (Backbone, "pvt_v2_b0"),
    "swin": (Backbone, "swin_tiny_patch4_window7_224"),
    "vit": (Backbone, "test_vit"),
    "vgg": (Backbone, "vgg11"),
    "basnet": (BASNetBackbone, "resnet18"),
    "poolnet": (PoolNetBackbone, "resnet18"),
}
WITH_BACKBONE = [kind for kind in NETWORKS if "backbone" in inspect.signature(kind).parameters]
# These stand for the others that have no backbone, which are made of the same blocks.
SAMPLE_WITHOUT = (models.U2Net,)
# Every network is tried on the ResNet and the ViT, and every other family under one network.
SAMPLE = {
    "convnext": models.BASNet,
    "pvt": models.PoolNet,
    "swin": models.DSS,
    "vgg": UNet,
    "basnet": models.BASNet,
    "poolnet": models.PoolNet,
}


def pair(kind, family):
    is_sampled = family == "vit" or SAMPLE.get(family) is kind
    marks = pytest.mark.slow if is_sampled else pytest.mark.exhaustive
    return pytest.param(kind, family, marks=() if family == "resnet" else marks)


def alone(kind):
    marks = pytest.mark.slow if kind in SAMPLE_WITHOUT else pytest.mark.exhaustive
    return pytest.param(kind, None, marks=marks)


PAIRS = [pair(kind, family) for family in BACKBONES for kind in WITH_BACKBONE]
PAIRS += [alone(kind) for kind in NETWORKS if kind not in WITH_BACKBONE]


@cache
def backbone_of(family):
    kind, name = BACKBONES[family]
    torch.manual_seed(0)
    return kind(name, pretrained=False, image_size=64)


def backbones_for(kind, family):
    return [deepcopy(backbone_of(family))] if kind in WITH_BACKBONE else []


def build(kind, family, seed=0):
    backbones = backbones_for(kind, family)
    torch.manual_seed(seed)
    return kind(*backbones, width=1 / 16 if backbones and kind is not UNet else 1 / 4)


def images_of(*shape):
    count, height, width = shape
    return torch.rand(count, 3, height, width, generator=torch.Generator().manual_seed(0))


def loss_of(network, images):
    if isinstance(network, models.JointPoolNet):
        return outputs_of(network, images).mean() + outputs_of(network.edges, images).mean()
    if not isinstance(network, models.AuxiliaryLossNetwork):
        return outputs_of(network, images).mean()
    (final, sides), auxiliaries = network.forward_with_auxiliaries(images)
    further = network.auxiliary_losses(auxiliaries, images, images[:, :1].round())
    return torch.cat([final, *sides]).mean() + sum(further.values())


def outputs_of(network, images):
    final, sides = network(images)
    for logits in (final, *sides):
        assert logits.shape == (len(images), 1, *images.shape[2:])
        assert logits.dtype == torch.float32
        assert logits.isfinite().all()
    return torch.cat([final, *sides], dim=1)


@pytest.mark.parametrize(("kind", "family"), PAIRS)
class TestEveryPair:
    @torch.no_grad()
    def test_odd_and_thin_images_keep_their_size(self, kind, family):
        network = build(kind, family).eval()
        for size in [(97, 131), (50, 640), (32, 32)]:
            assert outputs_of(network, images_of(1, *size)).shape[2:] == size

    def test_a_batch_of_one_reaches_every_trainable_parameter(self, kind, family):
        network = build(kind, family).train()
        loss_of(network, images_of(1, 37, 69)).backward()
        trainable = {name: p for name, p in network.named_parameters() if p.requires_grad}
        assert [name for name, p in trainable.items() if p.grad is None] == []
        assert [name for name, p in trainable.items() if not p.grad.isfinite().all()] == []
        assert next(getattr(network, "backbone", network).parameters()).grad.any()

    @torch.no_grad()
    def test_saved_weights_give_the_same_outputs(self, kind, family, tmp_path):
        saved, other = build(kind, family), build(kind, family, seed=1).eval()
        images = images_of(2, 37, 45)
        saved.train()(images)  # moves the batch norms' statistics
        expected = outputs_of(saved.eval(), images)
        assert not outputs_of(other, images).equal(expected)

        torch.save(saved.state_dict(), file := tmp_path / "weights.pth")
        other.load_state_dict(torch.load(file, weights_only=True))
        file.unlink()
        assert outputs_of(other, images).equal(expected)

    @torch.no_grad()
    def test_bfloat16_and_batching_barely_move_the_outputs(self, kind, family):
        network, images = build(kind, family).eval(), images_of(2, 37, 45)
        images[1] /= 2
        if kind is models.InSPyReNet:  # whose sums over a map explode under fresh statistics
            network.stages.train()
            network(images)
            network.eval()
        expected = outputs_of(network, images)
        scale = expected.abs().max().item()

        alone = outputs_of(network, images[1:])
        torch.testing.assert_close(alone, expected[1:], rtol=0, atol=1e-4 * scale)
        with torch.autocast("cpu", torch.bfloat16):
            mixed = outputs_of(network, images)
        torch.testing.assert_close(mixed, expected, rtol=0, atol=0.1 * scale)


@pytest.mark.parametrize("kind", WITH_BACKBONE)
@torch.no_grad()
def test_one_pixel_works_or_the_minimum_is_stated(kind):
    assert outputs_of(build(kind, "resnet").eval(), images_of(1, 1, 1)).shape[2:] == (1, 1)
    with pytest.raises(SodlabError, match="at least 32 pixels, but the images are 640×1"):
        build(kind, "convnext").eval()(images_of(1, 1, 640))


@pytest.mark.parametrize("kind", NETWORKS)
@pytest.mark.parametrize("width", [0, -1, 64, float("nan")])
def test_a_width_that_is_no_factor_is_refused(kind, width):
    with pytest.raises(SodlabError, match=r"must lie in \(0, 4\]"):
        kind(*backbones_for(kind, "resnet"), width=width)
