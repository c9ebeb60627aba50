import pickle

import cv2
import numpy as np
import pytest
import torch

from sodlab.augment import Albumentations, Kornia, LinearSchedule, StepSchedule
from sodlab.config.components import Component
from sodlab.errors import SodlabError
from tests.augment.sets import Pair, lopsided, under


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
    images, masks, *_ = batch_of(step)
    moved = (masks[:, 0] > 128) != torch.from_numpy(lopsided(1)[0].mask() > 128)
    assert moved.float().mean() > 0.04
    assert (images[:, :1].int() - masks).abs().max() <= 1
    assert len(masks.unique(dim=0)) > 1
    assert not batch_of(step, epoch=1).images.equal(images)
    assert batch_of(pickle.loads(pickle.dumps(step))).images.equal(images)
    assert torch.get_rng_state().equal(before)


WHITE_BORDERS = {
    "RandomAffine": {"degrees": 0, "scale": [0.5, 0.5], "padding_mode": "fill", "fill_value": 1},
    "RandomCrop": {"size": [40, 40], "padding": 4, "fill": 1},
    "PadTo": {"size": [40, 40], "pad_value": 1},
}
RISING_FILL = {"_target_": "sodlab.augment.LinearSchedule", "start": 0, "end": 1}


def on_box(step):
    mask = np.zeros((32, 32), np.uint8)
    mask[8:24, 8:24] = 255
    images, masks, *_ = next(
        under([step], [Pair("box", np.dstack([mask] * 3), mask)]).batches(0, 1)
    )
    return images[0], masks[0, 0]


@pytest.mark.parametrize(
    ("library", "name", "arguments", "foreground"),
    [
        (Kornia, "RandomAffine", WHITE_BORDERS["RandomAffine"] | {"p": 1}, 64),
        (
            Kornia,
            "RandomAffine",
            WHITE_BORDERS["RandomAffine"] | {"fill_value": [1.0, 0.0, 0.0], "p": 1},
            64,
        ),
        (Kornia, "RandomCrop", WHITE_BORDERS["RandomCrop"], 256),
        (Kornia, "PadTo", WHITE_BORDERS["PadTo"], 256),
        (Albumentations, "Affine", {"scale": 0.5, "fill": 255, "p": 1}, 64),
        (Albumentations, "Pad", {"padding": 4, "fill": 255}, 256),
    ],
)
def test_a_constant_fill_is_background_in_the_mask(library, name, arguments, foreground):
    image, mask = on_box(library(name, arguments))
    assert (image[0, -1, -1], mask[-1, -1], (mask > 128).sum()) == (255, 0, foreground)


@pytest.mark.parametrize(
    ("library", "name", "arguments"),
    [
        (
            Kornia,
            "RandomAffine",
            WHITE_BORDERS["RandomAffine"] | {"padding_mode": "reflection", "p": 1},
        ),
        (Kornia, "RandomCrop", {"size": [64, 64], "padding": 16, "padding_mode": "reflect"}),
        (Kornia, "PadTo", {"size": [56, 56], "pad_mode": "reflect", "pad_value": 0}),
        (Albumentations, "Pad", {"padding": 16, "border_mode": cv2.BORDER_REFLECT, "fill": 255}),
    ],
)
def test_a_reflected_border_shows_the_object_in_the_mask_too(library, name, arguments):
    image, mask = on_box(library(name, arguments))
    assert (mask > 128).sum() >= 256
    assert (mask > 128).equal(image[0] > 128)


def identity(name, arguments):
    node = {"_target_": "sodlab.augment.Kornia", "transform": name, "arguments": arguments}
    return Component.parse(node, "step").identity(str)


@pytest.mark.parametrize(
    ("name", "changes", "is_revised"),
    [
        ("RandomAffine", {}, True),
        ("RandomAffine", {"padding_mode": "FILL", "fill_value": [0.5]}, True),
        ("RandomAffine", {"fill_value": RISING_FILL}, True),
        ("RandomAffine", {"fill_value": [1, 1, 1]}, False),
        ("RandomAffine", {"padding_mode": "border"}, False),
        ("RandomCrop", {}, True),
        ("RandomCrop", {"padding": None, "pad_if_needed": True}, True),
        ("RandomCrop", {"padding": None}, False),
        ("RandomCrop", {"padding_mode": "reflect"}, False),
        ("PadTo", {}, True),
        ("PadTo", {"pad_value": 0}, False),
    ],
)
def test_only_steps_whose_fill_once_entered_the_mask_get_a_new_hash(name, changes, is_revised):
    described = identity(name, WHITE_BORDERS[name] | changes)
    added = described.keys() - {"_class_", "transform", "arguments"}
    assert added == ({"_revision_"} if is_revised else set())


def test_a_masks_own_interpolation_is_kept():
    arguments = {"height": 48, "width": 48, "mask_interpolation": cv2.INTER_NEAREST}
    assert batch_of(Albumentations("Resize", arguments)).masks.unique().tolist() == [0, 255]


def test_a_policy_of_kornias_own_moves_masks_too():
    step = Kornia("RandAugment", {"n": 1, "m": 20, "policy": [[["rotate", -30.0, 30.0]]]})
    images, masks, *_ = batch_of(step)
    assert all((mask[0].numpy() != lopsided(1)[0].mask()).mean() > 0.04 for mask in masks)
    assert ((images[:, :1] > 128) != (masks > 128)).float().mean() < 0.005


@pytest.mark.parametrize(
    ("library", "name"), [(Albumentations, "InvertImg"), (Kornia, "RandomInvert")]
)
def test_an_argument_follows_its_schedule(library, name):
    step = library(name, {"p": StepSchedule([0, 1], [1])})
    batches = [batch_of(step, epoch) for epoch in (0, 1, 0)]
    assert [batch.images[:, :, 0, 0].unique().tolist() for batch in batches] == [[0], [255], [0]]
    assert batches[1].masks.equal(batches[0].masks)


@pytest.mark.parametrize(
    ("library", "name", "arguments", "message"),
    [
        (Albumentations, "Blurr", {}, "Did you mean 'Blur'"),
        (Albumentations, "Blur", {"blur_limt": 3}, "Did you mean 'blur_limit'"),
        (Albumentations, "Blur", {"p": LinearSchedule(0, 2)}, r"Blur fails \(p has .* to 1\)"),
        (Albumentations, "Blur", {"blur_limit": LinearSchedule(3, 7)}, "integer.*StepSchedule"),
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
        ("Erasing", {"scale": [0.35, 0.4], "p": 1}, "hold the smallest `scale` at every `ratio`"),
    ],
)
def test_a_transform_that_does_not_fit_the_sample_is_named(name, arguments, message):
    with pytest.raises(SodlabError, match=message):
        batch_of(Albumentations(name, arguments))
