import pytest
import torch

from sodlab.data.batches import TrainingBatch
from sodlab.errors import SodlabError
from sodlab.losses import BCE, WeightedSum
from sodlab.models import AuxiliaryLossNetwork, Logits
from sodlab.training import SaliencyModule

LEVELS = torch.randint(256, (2, 4, 8, 8), generator=torch.Generator().manual_seed(0)).byte()
BATCH = TrainingBatch(LEVELS[:, :3], LEVELS[:, 3:])


class Mirror(AuxiliaryLossNetwork):
    """Its side learns the background, and its features the image."""

    def __init__(self, name="features"):
        super().__init__()
        self.name, self.layer = name, torch.nn.Conv2d(3, 5, 1)

    def forward_with_auxiliaries(self, images):
        final, side, features = self.layer(images).float().split([1, 1, 3], dim=1)
        return Logits(final, (side,)), features

    def targets(self, masks):
        return [masks, 1 - masks]

    def auxiliary_losses(self, auxiliaries, images, masks):
        assert not torch.is_autocast_enabled("cpu")
        return {self.name: (auxiliaries - images).square().mean()}


def module_of(network):
    loss = WeightedSum({"bce": BCE(weight=2)}, output_weights=[1, 0.25])
    return SaliencyModule(network, loss, torch.optim.Adam, lambda _: 1)


def test_own_targets_and_terms_enter_the_loss_in_float32():
    module, images, masks = module_of(Mirror()), BATCH.images / 255, BATCH.masks / 255
    (final, (side,)), features = module.network.forward_with_auxiliaries(images)
    bce = BCE()(final, masks) + 0.25 * BCE()(side, 1 - masks)
    expected = {"bce": bce, "features": (features - images).square().mean()}
    total, terms = module.compute_loss(BATCH)
    torch.testing.assert_close(terms, expected)
    torch.testing.assert_close(total, 2 * bce + expected["features"])
    with torch.autocast("cpu", torch.bfloat16):
        torch.testing.assert_close(module.compute_loss(BATCH).total, total, rtol=0.02, atol=0)


@pytest.mark.parametrize("name", ["bce", "loss"])
def test_a_term_cannot_hide_another_in_the_log(name):
    with pytest.raises(SodlabError, match=f"auxiliary loss named {name}"):
        module_of(Mirror(name)).compute_loss(BATCH)
