"""A step that gives wrong samples, or that measures nothing, stops the run and is named."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch
from PIL import Image

from sodlab.augment import (
    Albumentations,
    BatchStep,
    HorizontalFlip,
    Kornia,
    LinearSchedule,
    StepSchedule,
)
from sodlab.errors import SodlabError
from tests.augment.sets import Pair, lopsided, photographs, under
from tests.data.files import box, photograph
from tests.tiny import overrides


@dataclass
class Mine:
    change: object

    def __call__(self, image, mask, random, epoch):
        return self.change(image, mask)


@dataclass
class MineOnBatch(BatchStep):
    change: object

    def on_batch(self, images, masks, randoms, epoch):
        return self.change(images, masks)


def batch_of(*steps, samples=None, image_size=32):
    augmented = replace(under(steps, samples or lopsided(2)), image_size=image_size)
    return next(augmented.batches(0, 2))


def divide_in_place(image, mask):
    mask //= 255
    return image, mask


@pytest.mark.parametrize("kind", [Mine, MineOnBatch])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda image, mask: (image, mask // 255), "a mask with levels from 0 to 1"),
        (lambda image, mask: (image, mask * 255), "a mask with levels from 0 to 1"),
        (lambda image, mask: (image, mask // 127), "a mask with levels from 0 to 2"),
        (divide_in_place, "a mask with levels from 0 to 1"),
        (lambda image, mask: (image // 255, mask), "an image with levels from 0 to 1"),
        (lambda image, mask: (image, mask > 0), "must give .* but gives .*bool"),
        (lambda image, mask: (image[:0], mask[:0]), r"must give .* but gives \(0, "),
        (lambda image, mask: (mask, image), "must give"),
        (lambda image, mask: None, "but gives NoneType"),
        (lambda image, mask: image, "must give"),
        (lambda image, mask: {"image": image, "mask": mask}, "but gives dict"),
    ],
)
def test_a_wrong_result_names_the_step_and_the_sample(kind, change, message):
    with pytest.raises(SodlabError, match=rf"steps\.1, on .*copy\d: {kind.__name__} .*{message}"):
        batch_of(HorizontalFlip(), kind(change))


def test_one_wrong_mask_in_a_batch_is_found():
    def spoil_last(images, masks):
        return images, torch.cat([masks[:-1], masks[-1:] // 255])

    with pytest.raises(SodlabError, match="levels from 0 to 1"):
        batch_of(MineOnBatch(spoil_last))


@pytest.mark.parametrize(
    ("change", "highest"),
    [
        (lambda image, mask: (image[:8], mask[:8]), 1),
        (lambda image, mask: (image[-4:], mask[-4:]), 0),
        (lambda image, mask: (image * 0, mask // 2), 127),
    ],
)
def test_a_crop_that_misses_the_object_is_no_fault(change, highest):
    mask = np.zeros((32, 32), np.uint8)
    mask[7, 4:28], mask[8:24, 4:28] = 1, 255
    samples = [Pair("soft", photograph(0)[:32, :32], mask)]
    assert batch_of(Mine(change), samples=samples, image_size=None).masks.max() == highest


def test_a_step_that_works_in_place_leaves_the_set_alone():
    def darken(image, mask):
        image //= 2
        return image, mask

    samples = lopsided(1)
    assert [batch_of(Mine(darken), samples=samples).images.max() for _ in range(2)] == [127, 127]


def test_an_error_in_ones_own_step_keeps_its_type_and_names_the_sample():
    with pytest.raises(ZeroDivisionError, match=r"augment\.steps\.0, on copy"):
        batch_of(Mine(lambda image, mask: 1 / 0))


def library(name, **arguments):
    return Albumentations(name, arguments)


SCALE, CROP = library("RandomScale", p=1), library("RandomCrop", height=24, width=24)
RESIZE = library("Resize", height=48, width=48)


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([SCALE], "image_size=32 undoes RandomScale. .* use Affine with `scale`"),
        ([CROP, SCALE, HorizontalFlip(), library("Blur")], "undoes RandomScale"),
        ([library("OneOf", transforms=[SCALE, CROP])], "undoes RandomScale"),
        ([library("OneOrOther", first=SCALE, second=CROP)], "undoes RandomScale"),
        ([SCALE, library("CropAndPad", percent=-0.1)], "undoes RandomScale"),
        ([SCALE, RESIZE, CROP], "Resize undoes RandomScale"),
        ([SCALE, library("RandomResizedCrop", size=[24, 24])], "Crop undoes RandomScale"),
        ([SCALE, Kornia("RandomCrop", {"size": [24, 24]})], "undoes RandomScale"),
        ([RESIZE, HorizontalFlip()], "undoes Resize. Remove it"),
        ([library("LongestMaxSize", max_size=[16, 64])], "undoes LongestMaxSize"),
        ([library("SmallestMaxSize", max_size=64)], "undoes SmallestMaxSize"),
        ([Kornia("RandomCrop", {"size": [32, 32]})], "RandomCrop changes nothing, since"),
        ([Kornia("CenterCrop", {"size": 32})], "CenterCrop changes nothing, since"),
        ([library("Affine", p=1)], "Affine changes nothing by default. Give it scale or"),
        ([library("OneOf", transforms=[library("XYMasking")])], "XYMasking changes nothing"),
        ([Kornia("ColorJiggle", {"p": 1})], "ColorJiggle changes nothing by default"),
    ],
)
def test_a_step_that_would_measure_nothing_is_refused(steps, message):
    with pytest.raises(SodlabError, match=message):
        batch_of(*steps)


@pytest.mark.parametrize(
    ("steps", "image_size"),
    [
        ([library("RandomScale", scale_limit=[0.5, 0.5], p=1)], None),
        ([SCALE, HorizontalFlip(), CROP], 32),
        ([library("Sequential", transforms=[SCALE, CROP], p=1)], 32),
        ([SCALE, library("OneOf", transforms=[CROP], p=1)], 32),
        ([SCALE, Mine(lambda image, mask: (image[:24], mask[:24]))], 32),
        ([RESIZE, library("Blur", p=1)], 32),
        ([library("Affine", scale=[0.5, 0.8], p=1)], 32),
        ([Kornia("RandomCrop", {"size": [32, 32], "padding": 8})], 32),
        ([Kornia("Resize", {"size": [16, 16]}), Kornia("Resize", {"size": [32, 32]})], 32),
    ],
)
def test_a_change_of_size_that_shows_is_allowed(steps, image_size):
    changed = batch_of(*steps, image_size=image_size).images
    assert not changed.equal(batch_of(image_size=image_size).images)


def test_a_strength_of_zero_is_a_sweeps_baseline():
    steps = HorizontalFlip(StepSchedule([0, 1], [9])), library("Affine", rotate=0, p=1)
    assert batch_of(*steps).images.equal(batch_of().images)


def test_channels_cannot_move_without_the_mask():
    with pytest.raises(SodlabError, match="leaves the mask where it is"):
        library("SelectiveChannelTransform", transforms=[library("HorizontalFlip")])
    inverted = library("SelectiveChannelTransform", transforms=[library("InvertImg", p=1)])
    samples = photographs(1)
    assert batch_of(inverted, samples=samples).masks.equal(batch_of(samples=samples).masks)


@pytest.mark.slow
def test_a_crop_larger_than_one_image_names_its_file_and_a_remedy_that_works(sodlab, tmp_path):
    for folder in ("images", "masks"):
        (tmp_path / folder).mkdir()
    for name, side in {"a": 48, "b": 48, "c": 48, "small": 36}.items():
        Image.fromarray(photograph(ord(name[0]))).resize((side, side)).save(f"images/{name}.png")
        Image.fromarray(box()).resize((side, side), 0).save(f"masks/{name}.png")

    def preview(arguments):
        step = (
            f"{{_target_:sodlab.augment.Albumentations,transform:RandomCrop,arguments:{arguments}}}"
        )
        own = "dataset=folder", "dataset.images=images", "dataset.masks=masks"
        return sodlab(
            "preview",
            *overrides(*own, "val_fraction=0", "checkpoint=last", f"augment.steps=[{step}]"),
        )

    status, _, err = preview("{height:40,width:40}")
    assert status == 1
    assert f"augment.steps.0, on {tmp_path / 'images' / 'small.png'}: RandomCrop fails" in err
    assert "pad_if_needed: true" in err
    assert preview("{height:40,width:40,pad_if_needed:true}").status == 0


def cutout(heights, widths):
    arguments = {"hole_height_range": heights, "hole_width_range": widths, "fill": 7, "p": 1}
    return Albumentations("CoarseDropout", arguments)


@pytest.mark.parametrize(
    ("heights", "widths"),
    [
        ([16, 16], [0.4, 0.4]),
        ([0.4, 0.4], [16, 16]),
        ([0.4, 1], [0.4, 1]),
        ([LinearSchedule(0.1, 1)] * 2, [LinearSchedule(0.1, 1)] * 2),
    ],
)
def test_holes_in_both_shares_and_pixels_are_refused(heights, widths):
    with pytest.raises(SodlabError, match="cannot mix shares and pixels"):
        batch_of(cutout(heights, widths))


@pytest.mark.parametrize(("heights", "widths"), [([16, 16], [1, 16]), ([0.2, 0.4], [0.5, 1])])
def test_holes_in_one_unit_erase(heights, widths):
    assert (batch_of(cutout(heights, widths)).images == 7).any()
