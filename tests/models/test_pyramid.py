"""Trunks of a single stride as backbones, and backbones that are built for one size."""

import pytest
import timm
import torch
from safetensors.torch import save_file
from timm.models import is_model_in_modules

from sodlab.config.assembly import build_module
from sodlab.config.identity import identity_hash
from sodlab.config.upgrade import names_single_stride_trunk
from sodlab.errors import SodlabError
from sodlab.losses import BCE
from sodlab.models import Backbone, UNet
from sodlab.models.backbone import without_pyramids
from tests.sampled import sampled
from tests.tiny import load, tiny_settings, train_tiny

# One of each of timm's families whose features have a single stride.
TRUNKS = {
    "vision_transformer": "vit_small_patch14_dinov2",
    "mlp_mixer": "gmlp_ti16_224",
    "xcit": "xcit_nano_12_p8_224",
    "eva": "vit_small_patch16_dinov3",
    "deit": "deit_tiny_distilled_patch16_224",
    "beit": "beit_base_patch16_224",
    "cait": "cait_xxs24_224",
    "convit": "convit_tiny",
    "convmixer": "convmixer_768_32",
    "naflexvit": "naflexvit_base_patch16_gap",
    "qwen3_vit": "qwen3_vit_88m",
    "tnt": "tnt_s_patch16_224",
    "vision_transformer_hybrid": "vit_tiny_r_s16_p8_224",
    "vision_transformer_relpos": "vit_relpos_small_patch16_224",
    "vision_transformer_sam": "samvit_base_patch16_224",
    "vitamin": "vitamin_small_224",
    "volo": "volo_d1_224",
}


class FixedViT(Backbone):
    def __init__(self, name, pretrained, weights, image_size=None):
        super().__init__("test_vit", pretrained, weights, image_size=image_size)


class Perceptual(BCE):
    def __init__(self, features: Backbone):
        super().__init__()
        self.features = features


@pytest.mark.slow
@pytest.mark.parametrize("name", sampled(TRUNKS.values(), 0, 1, 2))
def test_any_such_trunk_gives_a_pyramid_at_any_size(name):
    backbone = Backbone(name, pretrained=False, image_size=64).eval()
    assert backbone.strides == [2, 4, 8, 16, 32]
    for height, width in [(64, 64), (37, 101), (1, 1)]:
        levels = backbone(torch.rand(1, 3, height, width))
        assert [level.shape[1:] for level in levels] == [
            (channels, -(-height // stride), -(-width // stride))
            for channels, stride in zip(backbone.channels, backbone.strides, strict=True)
        ]


def test_the_config_knows_these_trunks_by_name():
    families = [*TRUNKS, "deepseek_vit", "gemma4_vit"]
    names = timm.list_models(include_tags=False)
    named = {name for name in names if names_single_stride_trunk({"name": name})}
    assert named == {name for name in names if is_model_in_modules(name, families)}


def test_a_unet_has_a_skip_at_every_stride():
    network = UNet(Backbone("test_vit", pretrained=False), width=0.125)
    assert network.backbone.trunk.out_indices == [1, 2, 4, 5]
    assert list(network._skips) == [2, 4, 8, 16]
    with without_pyramids():
        assert Backbone("test_vit", pretrained=False).strides == [16, 16, 16]
    assert Backbone("test_vit", pretrained=False, detail=False).strides == [4, 8, 16, 32]
    with pytest.raises(SodlabError, match=r"backbone\.detail would change nothing"):
        Backbone("test_resnet", pretrained=False, detail=False)


@pytest.mark.parametrize("size", [(64, 96), (50, 75), (33, 127)])
@torch.no_grad()
def test_no_level_is_shifted_against_the_image(size):
    """With mirror-symmetric weights, only padding or cropping on one side could break symmetry."""

    class Patch14(Backbone):
        def _trunk_options(self):
            return {"patch_size": 14}

    torch.manual_seed(0)
    backbone = Patch14("test_vit", pretrained=False).eval()
    backbone.trunk.model.pos_embed.zero_()
    for kernel in (weight for weight in backbone.parameters() if weight.ndim == 4):
        kernel.copy_(kernel.mean(dim=(2, 3), keepdim=True).expand_as(kernel))
    images = torch.rand(1, 3, *size)
    for level, turned in zip(backbone(images), backbone(images.flip(2, 3)), strict=True):
        torch.testing.assert_close(level, turned.flip(2, 3), rtol=0, atol=1e-3)


def test_the_pyramid_enters_only_the_hash_of_a_run_that_has_one(tmp_path):
    def hashes(name):
        settings = (
            tiny_settings(tmp_path, f"backbone.name={name}", f"vit_pyramid={value}")
            for value in ("true", "false")
        )
        return {identity_hash(choice, "data", None) for choice in settings}

    assert (len(hashes("test_resnet")), len(hashes("test_vit"))) == (1, 2)


@pytest.mark.slow
def test_a_vit_that_the_hash_knows_nothing_of_gets_no_pyramid(tmp_path, monkeypatch, capfd):
    """Else a stored run would not open, and a new seed of other layers would share its hash."""
    monkeypatch.setenv("SODLAB_TRUST", "tests")
    run = train_tiny(tmp_path, f"backbone._target_={__name__}.FixedViT", "max_updates=1")
    assert not [name for name in load(run)["state_dict"] if "pyramid" in name]
    assert "test_vit gets no pyramid" in capfd.readouterr().err

    features = "{_target_:sodlab.models.Backbone,name:test_vit,pretrained:false}"
    term = f"+loss.terms.own={{_target_:{__name__}.Perceptual,features:{features}}}"
    settings = tiny_settings(tmp_path, "backbone.name=test_vit", term)
    module = build_module(settings, fetch_weights=False)
    strides = [part.strides for part in module.modules() if isinstance(part, Backbone)]
    assert strides == [[2, 4, 8, 16, 32], [16, 16, 16]]


def test_a_subclass_may_have_a_pyramid_of_its_own():
    backbone = Backbone("test_resnet", pretrained=False)
    backbone.pyramid = torch.nn.Conv2d(8, 8, 1)
    assert len(backbone(torch.rand(2, 3, 32, 32))) == 5


def test_one_level_of_a_pyramid_is_no_plain_vit():
    class LastLevel(Backbone):
        def _trunk_options(self):
            return {"out_indices": (4,)}

    assert LastLevel("test_resnet", pretrained=False).strides == [32]


@pytest.mark.exhaustive
@pytest.mark.slow
def test_a_run_starts_from_one_of_another_size_or_names_the_size(tmp_path):
    def start(name):
        short = f"backbone.name={name}", "max_updates=1", "test_sets=[]"
        first = train_tiny(tmp_path, *short)
        return train_tiny(tmp_path, *short, "image_size=48", f"init_from='{first.path}'")

    assert start("test_vit").record().status == "finished"
    with pytest.raises(SodlabError, match=r"only as it was built there\. Set image_size=32"):
        start("gmlp_ti16_224")


@pytest.mark.slow
@pytest.mark.parametrize("name", sampled(["levit_128s", "hiera_tiny_224", "gmlp_ti16_224"], 0))
def test_weights_of_one_size_name_it(tmp_path, name):
    save_file(timm.create_model(name).state_dict(), file := tmp_path / "weights.safetensors")
    with pytest.raises(SodlabError, match="Set image_size=224"):
        Backbone(name, weights=file, image_size=256)
