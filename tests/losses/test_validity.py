"""Every bundled term, where only some pixels are labelled."""

import pytest
import torch

from sodlab import losses
from sodlab.errors import SodlabError
from sodlab.losses import BCE, BoundaryBCE, Structure, Term, WeightedSum

KINDS = [kind for kind in map(vars(losses).get, losses.__all__) if kind in Term.__subclasses__()]
TERMS = [kind() for kind in (*KINDS, losses.SummedIoU)]
TERMS += [BCE(reduction="sum"), Structure(weighted_bce=False)]
every_term = pytest.mark.parametrize("term", TERMS, ids=lambda term: type(term).__name__)


def drawn(seed=0):
    """Return logits, masks and a validity of a third of the pixels."""
    logits, masks, chance = torch.rand(
        3, 2, 1, 20, 24, generator=torch.Generator().manual_seed(seed)
    )
    return (4 * logits - 2).requires_grad_(), masks.round(), (chance < 1 / 3).float()


@every_term
def test_unknown_pixels_get_no_gradient_and_their_labels_have_no_influence(term):
    logits, masks, valid = drawn()
    value = term(logits, masks, valid)
    (gradient,) = torch.autograd.grad(value, logits)
    assert torch.equal(gradient != 0, valid > 0)

    other_logits, is_known = drawn(seed=1)[0], valid > 0
    for other_masks in (1 - masks, torch.full_like(masks, torch.nan)):
        changed = term(
            logits.where(is_known, other_logits), masks.where(is_known, other_masks), valid
        )
        assert changed == value
        assert torch.autograd.grad(changed, logits)[0].equal(gradient)


@every_term
def test_full_validity_changes_nothing(term):
    logits, masks, _ = drawn()
    torch.testing.assert_close(term(logits, masks, torch.ones_like(masks)), term(logits, masks))


@every_term
def test_unknown_pixels_do_not_dilute_the_loss(term):
    """It is that of a crop to the labelled part, but for the emphasis along that crop's border."""
    logits, masks, _ = drawn()
    if isinstance(term, Structure | BoundaryBCE):
        masks = torch.zeros_like(masks)
    valid, part = torch.zeros_like(masks), (..., slice(3, 9), slice(5, 13))
    valid[part] = 1
    is_sum = getattr(term, "reduction", None) == "sum" or isinstance(term, losses.BalancedBCE)
    scale = 20 * 24 / (6 * 8) if is_sum else 1
    torch.testing.assert_close(term(logits, masks, valid), scale * term(logits[part], masks[part]))


@every_term
def test_an_image_without_a_label_does_not_count(term):
    logits, masks, valid = drawn()
    valid[1] = 0
    scale = 2 if isinstance(term, losses.SummedIoU) else 1
    alone = term(logits[:1], masks[:1], valid[:1])
    torch.testing.assert_close(term(logits, masks, valid), scale * alone)

    nothing = term(logits, masks, 0 * valid)
    assert nothing == 0
    assert not torch.autograd.grad(nothing, logits)[0].any()


def test_the_rim_of_a_stroke_is_no_boundary():
    logits, stroke = torch.zeros(2, 1, 1, 64, 64)
    stroke[..., 30:33, 20:44] = 1
    torch.testing.assert_close(BoundaryBCE()(logits, stroke, stroke), BCE()(logits, stroke))


@pytest.mark.parametrize("output_weights", [None, [2.0]])
def test_a_sum_hands_the_validity_to_its_terms(output_weights):
    logits, masks, valid = drawn()
    total = WeightedSum({"bce": BCE()}, output_weights)(logits, masks, valid).total
    assert total == (2 if output_weights else 1) * BCE()(logits, masks, valid)


def test_a_term_that_knows_no_validity_is_refused():
    class Doubled(BCE):
        def measure(self, logits, masks):
            return 2 * super().measure(logits, masks)

    logits, masks, valid = drawn()
    with pytest.raises(SodlabError, match="Doubled would take unlabelled pixels for background"):
        Doubled()(logits, masks, valid)
    with pytest.raises(SodlabError, match="validity of the masks' shape"):
        BCE()(logits, masks, valid[:, 0])
