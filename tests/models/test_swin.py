from copy import deepcopy

import pytest
import torch
from timm.models.swin_transformer import SwinTransformerBlock

from sodlab.models import Backbone, InSPyReNetBackbone, SwinBackbone
from sodlab.models.checkpointing import checkpoint_gradients
from sodlab.models.freezing import freeze_backbone
from tests.plain import written_plainly

SWIN = "swin_tiny_patch4_window7_224"


class NarrowSwin(InSPyReNetBackbone):
    def _trunk_options(self):
        shape = {"embed_dim": 8, "depths": (2, 2, 2, 2), "num_heads": (1, 2, 2, 4)}
        return super()._trunk_options() | shape


@pytest.fixture
def swin():
    torch.manual_seed(0)
    backbone = NarrowSwin(SWIN, pretrained=False, image_size=64).eval()
    for parameter in backbone.parameters():  # timm starts the biases at zero
        parameter.data.normal_(std=0.3)
    return backbone


def levels_and_gradients(backbone, images):
    levels = backbone(images)
    sum(level.sin().mean() for level in levels).backward()
    return levels, [parameter.grad for parameter in backbone.parameters()]


@pytest.mark.parametrize("size", [(37, 69), (112, 56), (3, 3)])
def test_it_equals_timms_attention_on_padded_maps(swin, size):
    images = torch.rand(2, 3, *size)
    expected = levels_and_gradients(written_plainly(swin), images)
    levels, gradients = levels_and_gradients(swin, images)
    torch.testing.assert_close((levels, gradients), expected, rtol=1e-4, atol=1e-5)
    assert swin.strides == [4, 4, 8, 16, 32]
    assert [level.shape[1:] for level in levels] == [
        (channels, -(-size[0] // stride), -(-size[1] // stride))
        for channels, stride in zip(swin.channels, swin.strides, strict=True)
    ]


def test_the_image_is_padded_and_not_resized(swin):
    swin.normalise = lambda images: images
    images = torch.rand(1, 3, 30, 33)
    torch.testing.assert_close(swin(images), swin(torch.nn.functional.pad(images, (0, 3, 0, 2))))


def test_it_can_be_checkpointed_and_frozen(swin):
    images, recomputing = torch.rand(1, 3, 40, 40), deepcopy(swin)
    checkpoint_gradients(recomputing)
    torch.testing.assert_close(*(levels_and_gradients(b, images) for b in (swin, recomputing)))
    freeze_backbone(swin, stages=2, size=(40, 40))
    assert [norm.weight.requires_grad for norm in swin.norms] == [False, True, True, True]


@pytest.mark.slow
def test_stock_swin_stays_timms():
    blocks = [m for m in Backbone(SWIN, pretrained=False).modules() if hasattr(m, "shift_size")]
    assert {type(block) for block in blocks} == {SwinTransformerBlock}
    assert blocks[-1].shift_size == (0, 0)


@pytest.mark.parametrize("kind", [SwinBackbone, InSPyReNetBackbone])
def test_another_trunk_is_used_as_it_is(kind):
    stock, other = (k("test_resnet", pretrained=False).eval() for k in (Backbone, kind))
    other.load_state_dict(stock.state_dict())
    images = torch.rand(1, 3, 40, 40)
    torch.testing.assert_close(other(images), stock(images), rtol=0, atol=0)
