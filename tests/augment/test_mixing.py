"""Mixup, CutMix and hide-and-seek, on batches of flat pictures."""

import numpy as np
import pytest
import torch

from sodlab.augment import CutMix, Epoch, HideAndSeek, LinearSchedule, Mixup, StepSchedule

RISING = LinearSchedule(0, 1)


def flat_batch(count, size=(24, 40)):
    masks = torch.linspace(0, 255, count).byte().view(count, 1, 1, 1).repeat(1, 1, *size)
    return masks.repeat(1, 3, 1, 1), masks


def applied(step, batch, seed=0, epoch=1):
    randoms = np.random.default_rng(seed).spawn(len(batch[0]))
    return step.on_batch(*batch, randoms, Epoch(epoch, 2))


@pytest.mark.parametrize("kind", [Mixup, CutMix])
def test_masks_are_mixed_as_their_images_are(kind):
    noise = np.random.default_rng(0).integers(256, size=(6, 1, 24, 40), dtype=np.uint8)
    batch = torch.tensor(noise).repeat(1, 3, 1, 1), torch.tensor(noise)
    images, masks = applied(kind(probability=1, alpha=5), batch)
    assert torch.equal(images, masks.expand_as(images))
    assert (masks != batch[1]).flatten(1).any(dim=1).all()
    assert np.array_equal(batch[1], noise)


@pytest.mark.parametrize("kind", [Mixup, CutMix])
def test_nothing_is_mixed_without_a_chance_a_strength_or_a_partner(kind):
    batch = flat_batch(4)
    for step in (kind(probability=RISING, alpha=1), kind(probability=1, alpha=RISING)):
        assert torch.equal(applied(step, batch, epoch=0)[0], batch[0])
        assert not torch.equal(applied(step, batch, epoch=1)[0], batch[0])
    assert not applied(kind(probability=1), flat_batch(1))[0].any()


def test_mixups_weights_follow_the_beta_distribution():
    batch = flat_batch(2, (1, 1))
    weights = [applied(Mixup(alpha=1), batch, seed)[1][0].item() / 255 for seed in range(300)]
    assert np.quantile(weights, [0, 0.5, 1]) == pytest.approx([0, 0.25, 0.5], abs=0.04)


def test_cutmix_copies_one_box_of_one_unmixed_partner():
    batch, areas = flat_batch(200), []
    for before, after in zip(batch[1], applied(CutMix(probability=1), batch)[1], strict=True):
        changed = (after != before)[0]
        assert len(after.unique()) <= 2
        assert changed.sum() == changed.any(dim=0).sum() * changed.any(dim=1).sum()
        areas.append(changed.float().mean())
    # A side s keeps s − s²/4 within the image on average, and s² is uniform.
    assert np.mean(areas) == pytest.approx(1 / 2 - 1 / 5 + 1 / 48, abs=0.04)


def test_hide_and_seek_erases_whole_patches_of_the_image_alone():
    batch = flat_batch(100)
    step = HideAndSeek(
        probability=1, divisions=StepSchedule([2, 4], [1]), hide=0.25, fill=(1, 2, 3)
    )
    for epoch, count in enumerate([2, 4]):
        images, masks = applied(step, batch, epoch=epoch)
        erased = (images == torch.tensor([1, 2, 3])[:, None, None]).all(dim=1)
        patches = erased.view(100, count, 24 // count, count, 40 // count).float().mean(dim=(2, 4))
        assert patches.unique().tolist() == [0, 1]
        assert patches.mean() == pytest.approx(0.25, abs=0.05)
        assert len(patches.unique(dim=0)) > count**2
        assert torch.equal(masks, batch[1])
    assert torch.equal(applied(HideAndSeek(probability=0), batch)[0], batch[0])
