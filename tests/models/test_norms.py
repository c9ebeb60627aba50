from copy import deepcopy

import pytest
import torch
from timm.layers import BatchNormAct2d, SplitAttn
from torch import nn

from sodlab.models.norms import allow_single_values
from tests.sampled import sampled
from tests.tiny import train_tiny


@pytest.mark.parametrize(
    "changes",
    sampled(
        [
            pytest.param([], id="a level of one pixel"),
            pytest.param(["backbone.name=resnest14d", "image_size=64"], id="after global pooling"),
        ],
        0,
    ),
)
@pytest.mark.slow
def test_a_last_batch_of_one_image_trains(tmp_path, changes):
    short = ("dataset.count=4", "val_fraction=0.25", "batch_size=2", "epochs=1", "test_sets=[]")
    record = train_tiny(tmp_path, *short, *changes).record()
    assert (record.status, record.updates) == ("finished", 2)


@pytest.mark.parametrize(
    ("kind", "shape"),
    [(nn.BatchNorm1d, (1, 3)), (nn.BatchNorm2d, (1, 3, 1, 1)), (BatchNormAct2d, (1, 3, 1, 1))],
)
@pytest.mark.parametrize("is_training", [True, False])
def test_a_single_value_meets_the_running_statistics_and_leaves_them(kind, shape, is_training):
    norm = kind(3, eps=1e-12).train(is_training)
    norm.running_mean.fill_(1)
    norm.running_var.fill_(4)
    allow_single_values(norm)
    output = norm(torch.full(shape, 7.0))
    output.sum().backward()
    assert output.flatten().tolist() == norm.weight.grad.tolist() == pytest.approx([3] * 3)
    assert (norm.running_mean.tolist(), norm.training) == ([1] * 3, is_training)


def test_any_other_batch_is_treated_as_before():
    torch.manual_seed(0)
    plain = SplitAttn(8, 8, norm_layer=nn.BatchNorm2d)
    allow_single_values(hooked := deepcopy(plain))
    images = torch.rand(2, 8, 4, 4)
    assert torch.equal(hooked(images), plain(images))
    torch.testing.assert_close(hooked.state_dict(), plain.state_dict(), rtol=0, atol=0)
