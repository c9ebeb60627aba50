import pytest
import torch

from sodlab.errors import SodlabError
from sodlab.losses import BCE, SSIM, IoU, WeightedSum
from tests.plain import hybrid_loss


def test_terms_add_up_over_outputs_and_are_reported_before_weighting():
    generator = torch.Generator().manual_seed(0)
    first, second, masks = torch.rand(3, 2, 1, 8, 8, generator=generator)
    loss = WeightedSum({"bce": BCE(weight=2), "iou": IoU(weight=0.5)})

    total, terms = loss([first, second], masks)

    bce, iou = (term(first, masks) + term(second, masks) for term in (BCE(), IoU()))
    torch.testing.assert_close(terms, {"bce": bce, "iou": iou})
    torch.testing.assert_close(total, 2 * bce + 0.5 * iou)
    assert loss(first, masks).total == loss([first], masks).total

    loss.terms["iou"].weight = 3
    torch.testing.assert_close(loss([first, second], masks).total, 2 * bce + 3 * iou)


@pytest.mark.parametrize("terms", [{}, {"bce": BCE(weight=0)}])
def test_a_loss_that_would_train_nothing_is_refused(terms):
    with pytest.raises(SodlabError, match="weight above 0"):
        WeightedSum(terms)


@pytest.mark.parametrize("shape", [(3, 1, 20, 33), (1, 1, 40, 7), (2, 1, 1, 1)])
def test_the_hybrid_loss_has_the_value_and_gradients_of_its_plain_form(shape):
    torch.manual_seed(0)
    outputs, masks = [torch.randn(shape, requires_grad=True) for _ in range(8)], torch.rand(shape)
    ours = WeightedSum({"bce": BCE(), "ssim": SSIM(), "iou": IoU()})(outputs, masks).total
    plain = hybrid_loss(outputs, masks)
    torch.testing.assert_close(ours, plain)
    for found, expected in zip(
        *(torch.autograd.grad(loss, outputs) for loss in (ours, plain)), strict=True
    ):
        torch.testing.assert_close(found, expected, rtol=0, atol=1e-4 * expected.abs().max().item())


def test_each_output_has_its_weight():
    outputs, masks = list(torch.randn(3, 2, 1, 8, 8)), torch.rand(2, 1, 8, 8)
    total, terms = WeightedSum({"bce": BCE(weight=3)}, [0.5, 2, 0.5])(outputs, masks)
    first, second, third = (BCE()(logits, masks) for logits in outputs)
    torch.testing.assert_close(terms["bce"], (first + third) / 2 + 2 * second)
    torch.testing.assert_close(total, 3 * terms["bce"])


@pytest.mark.parametrize(
    ("weights", "message"),
    [([1, 1], "has 2 numbers, but the network has 1"), ([], "above"), ([1, -1], "at least 0")],
)
def test_output_weights_that_do_not_fit_are_refused(weights, message):
    with pytest.raises(SodlabError, match=message):
        WeightedSum({"bce": BCE()}, weights)(torch.zeros(1, 1, 2, 2), torch.zeros(1, 1, 2, 2))
