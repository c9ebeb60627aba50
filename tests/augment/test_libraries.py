import pickle

import cv2
import pytest
import torch

from sodlab.augment import Albumentations, Kornia, LinearSchedule, StepSchedule
from sodlab.errors import SodlabError
from tests.augment.sets import lopsided, under


def batch_of(step, epoch=0, count=8):
    return next(under([step], lopsided(count)).batches(epoch, count))


def either():
    options = [Albumentations(name, {"p": 1}) for name in ("HorizontalFlip", "VerticalFlip")]
    return Albumentations("OneOf", {"transforms": options, "p": 1})


FISHEYE = {"center_x": [-0.3, 0.3], "center_y": [-0.3, 0.3], "gamma": [0.9, 1.0], "p": 1}


@pytest.mark.parametrize(
    "build",
    [
        lambda: Albumentations("Affine", {"rotate": [20, 60], "p": 1}),
        lambda: Albumentations("RandomResizedCrop", {"size": [32, 32], "scale": [0.5, 0.9]}),
        either,
        lambda: Kornia("RandomAffine", {"degrees": [20, 60], "p": 1}),
        lambda: Kornia("RandomResizedCrop", {"size": [32, 32], "scale": [0.5, 0.9]}),
        lambda: Kornia("RandomPerspective", {"p": 1}),
        lambda: Kornia("RandomThinPlateSpline", {"scale": 0.3, "p": 1}),
        lambda: Kornia("RandomFisheye", FISHEYE),
    ],
)
def test_masks_move_with_their_images_and_draws_follow_the_key(build):
    step, before = build(), torch.get_rng_state()
    images, masks, _ = batch_of(step)
    moved = (masks[:, 0] > 128) != torch.from_numpy(lopsided(1)[0].mask() > 128)
    assert moved.float().mean() > 0.04
    assert (images[:, :1].int() - masks).abs().max() <= 1
    assert len(masks.unique(dim=0)) > 1
    assert not batch_of(step, epoch=1).images.equal(images)
    assert batch_of(pickle.loads(pickle.dumps(step))).images.equal(images)
    assert torch.get_rng_state().equal(before)


def test_a_masks_own_interpolation_is_kept():
    arguments = {"height": 48, "width": 48, "mask_interpolation": cv2.INTER_NEAREST}
    assert batch_of(Albumentations("Resize", arguments)).masks.unique().tolist() == [0, 255]


def test_a_policy_of_kornias_own_moves_masks_too():
    step = Kornia("RandAugment", {"n": 1, "m": 20, "policy": [[["rotate", -30.0, 30.0]]]})
    images, masks, _ = batch_of(step)
    assert all((mask[0].numpy() != lopsided(1)[0].mask()).mean() > 0.04 for mask in masks)
    assert ((images[:, :1] > 128) != (masks > 128)).float().mean() < 0.005


@pytest.mark.parametrize(
    ("library", "name"), [(Albumentations, "InvertImg"), (Kornia, "RandomInvert")]
)
def test_an_argument_follows_its_schedule(library, name):
    step = library(name, {"p": StepSchedule([0, 1], [1])})
    batches = [batch_of(step, epoch) for epoch in (0, 1, 0)]
    assert [one.images[:, :, 0, 0].unique().tolist() for one in batches] == [[0], [255], [0]]
    assert batches[1].masks.equal(batches[0].masks)


@pytest.mark.parametrize(
    ("library", "name", "arguments", "message"),
    [
        (Albumentations, "Blurr", {}, "Did you mean 'Blur'"),
        (Albumentations, "Blur", {"blur_limt": 3}, "Did you mean 'blur_limit'"),
        (Albumentations, "Blur", {"p": LinearSchedule(0, 2)}, "Blur fails"),
        (Albumentations, "Blur", {"blur_limit": LinearSchedule(3, 7)}, "integer"),
        (Albumentations, "Normalize", {}, "normalises its input itself"),
        (Albumentations, "Lambda", {}, "any function"),
        (Albumentations, "TextImage", {"font_path": "font.ttf"}, "draws on files"),
        (Albumentations, "load", {"filepath_or_buffer": "x"}, "has no transform"),
        (Albumentations, "core.serialization.load", {}, "has no transform"),
        (Albumentations, "BasicTransform", {}, "has no transform"),
        (Kornia, "RandomDissolving", {}, "downloads"),
        (Kornia, "RandomMixUpV2", {}, "masks"),
        (Kornia, "RandomAffine3D", {"degrees": 3}, "has no transform"),
        (Kornia, "AugmentationSequential", {}, "has no transform"),
    ],
)
def test_only_real_transforms_with_sound_arguments_are_built(library, name, arguments, message):
    with pytest.raises(SodlabError, match=message):
        library(name, arguments)


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("ToGray", {"num_output_channels": 1, "p": 1}, "ToGray must give image and mask as"),
        ("RandomCrop", {"height": 64, "width": 64}, "RandomCrop fails"),
    ],
)
def test_a_transform_that_does_not_fit_the_sample_is_named(name, arguments, message):
    with pytest.raises(SodlabError, match=message):
        batch_of(Albumentations(name, arguments))
