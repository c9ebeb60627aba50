import pytest
import torch

from sodlab.errors import SodlabError
from sodlab.losses import BCE, SSIM, BoundaryBCE, IoU, PixelIoU, Structure, SummedIoU

TERMS = {
    "bce": BCE(),
    "bce_sum": BCE(reduction="sum"),
    "ssim": SSIM(),
    "iou": IoU(),
    "structure": Structure(),
    "structure_as_coded": Structure(weighted_bce=False),
    "boundary_bce": BoundaryBCE(),
    "pixel_iou": PixelIoU(),
}
every_term = pytest.mark.parametrize("term", TERMS.values(), ids=TERMS)


def example():
    masks = torch.zeros(2, 1, 32, 32)
    masks[0, 0, 8:24, 8:24] = masks[1, 0, :10, :20] = 1
    steps = torch.arange(32.0)
    return (steps[:, None] / 3).sin() + (steps / 5).cos() + 3 * masks - 1.5, masks


def value_and_gradient(term, logits, masks):
    logits = logits.clone().requires_grad_()
    value = term(logits, masks)
    value.backward()
    return value.detach(), logits.grad


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("bce", 0.331249),
        ("bce_sum", 339.199),
        ("ssim", 0.750584),
        ("iou", 0.610074),
        ("structure", 0.730490),
        ("structure_as_coded", 0.748108),
        ("boundary_bce", 0.753551),
        ("pixel_iou", 0.181112),
    ],
)
def test_equals_the_authors_value(name, expected):
    assert TERMS[name](*example()).item() == pytest.approx(expected, rel=3e-6)


def test_birefnets_iou_is_a_sum_over_the_batch():
    assert 0.5 * SummedIoU()(*example()).item() == pytest.approx(0.610074, rel=3e-6)


def test_that_sum_is_the_same_when_two_devices_share_the_batch(monkeypatch):
    logits, masks = example()
    on_one = SummedIoU()(logits, masks)
    monkeypatch.setattr(torch.distributed, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.distributed, "get_world_size", lambda: 2)
    shares = [SummedIoU()(logits[[n]], masks[[n]]) for n in range(2)]
    torch.testing.assert_close(sum(shares) / 2, on_one)  # as DDP averages them


@every_term
def test_a_batch_is_the_mean_of_its_images(term):
    logits, masks = example()
    alone = [term(logits[[n]], masks[[n]]) for n in range(2)]
    torch.testing.assert_close(term(logits, masks), sum(alone) / 2)


@every_term
def test_a_perfect_prediction_costs_nothing(term):
    _, masks = example()
    assert term(60 * masks - 30, masks).item() == pytest.approx(0, abs=1e-5)


@every_term
@pytest.mark.parametrize("size", [(1, 1), (2, 40), (32, 32)])
@pytest.mark.parametrize("logit", [-200.0, 0.0, 200.0])
def test_an_empty_mask_gives_finite_values(term, size, logit):
    logits = torch.full((2, 1, *size), logit)
    value, gradient = value_and_gradient(term, logits, torch.zeros_like(logits))
    assert value.isfinite()
    assert gradient.isfinite().all()


@every_term
@pytest.mark.parametrize("logit", [30.0, 0.0, -30.0])
@pytest.mark.parametrize("label", [0.0, 1.0])
def test_half_precision_agrees_with_float32_on_large_saturated_maps(term, logit, label):
    logits, masks = torch.full((1, 1, 320, 320), logit), torch.full((1, 1, 320, 320), label)
    expected = value_and_gradient(term, logits, masks)
    for dtype in (torch.float16, torch.bfloat16):
        with torch.autocast("cpu", dtype):
            value, gradient = value_and_gradient(term, logits.to(dtype), masks.to(dtype))
        assert value.dtype == torch.float32
        assert value.isfinite()
        assert gradient.isfinite().all()
        torch.testing.assert_close((value, gradient.float()), expected, rtol=0.01, atol=0.001)


@every_term
def test_autocast_does_not_touch_a_nearly_perfect_prediction(term):
    _, masks = example()
    logits = 12 * masks - 6
    with torch.autocast("cpu", torch.bfloat16):
        mixed = term(logits.bfloat16(), masks)
    assert mixed == term(logits, masks)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_bce_of_a_confident_mistake_is_not_clipped(dtype):
    logits = torch.full((1, 1, 320, 320), 30, dtype=dtype)
    assert BCE()(logits, torch.zeros_like(logits)).item() == pytest.approx(30)


@every_term
def test_masks_that_would_broadcast_are_refused(term):
    logits, masks = example()
    with pytest.raises(SodlabError, match=r"\(2, 1, 32, 32\) and \(2, 32, 32\)"):
        term(logits, masks[:, 0])


@every_term
def test_boolean_masks_work_and_8_bit_ones_are_refused(term):
    logits, masks = example()
    assert term(logits, masks.bool()) == term(logits, masks)
    with pytest.raises(SodlabError, match="Divide 8-bit masks by 255"):
        term(logits, (255 * masks).byte())


def test_a_networks_whole_result_is_refused_with_advice():
    logits, masks = example()
    for outputs in [(logits, (logits, logits)), []]:
        with pytest.raises(SodlabError, match=r"\[final, \*sides\]"):
            BCE()(outputs, masks)


def test_bad_arguments_are_refused():
    with pytest.raises(SodlabError, match="at least 0, but is -1"):
        IoU(weight=-1)
    with pytest.raises(SodlabError, match="'mean' or 'sum', but is 'none'"):
        BCE(reduction="none")
