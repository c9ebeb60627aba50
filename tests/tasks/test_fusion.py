"""A second stream, or further input channels, on any backbone."""

from copy import deepcopy

import pytest
import torch

from sodlab.errors import SodlabError
from sodlab.models import Backbone
from sodlab.models.fusion import Cue, TwoStreams, add_input_channels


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
