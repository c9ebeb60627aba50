"""Layers under augmentation. The image itself holds the truth: where each of its pixels was."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
import torch
from scipy.ndimage import uniform_filter

from sodlab.augment import (
    Albumentations,
    CutMix,
    HorizontalFlip,
    Kornia,
    Mixup,
    MultiScale,
    Policy,
    RandomTrim,
    ScaleJitter,
    Warp,
)
from sodlab.augment.samples import AugmentedSamples
from sodlab.config.assembly import component
from sodlab.config.compose import compose_settings
from sodlab.data import Depth, Flow, Inventory, Picture, Points, SoftTarget, Tags, Validity
from sodlab.errors import SodlabError
from sodlab.training.datamodule import SaliencyDataModule
from tests.sampled import sampled

SIZE = (56, 64)
Y, X = np.mgrid[: SIZE[0], : SIZE[1]]
MOTION = np.array([3.0, -2.0])
POINTS = np.array([[20, 22], [41, 30], [30, 36]])
LAYERS = {
    "picture": Picture(),
    "depth": Depth(),
    "target": SoftTarget(),
    "known": Validity(),
    "flow": Flow(),
    "points": Points(),
    "tags": Tags(count=2),
}


class Ramps(NamedTuple):
    """Red and green are four times x and y. The mask is a disc."""

    name: str

    def image(self):
        return np.dstack([4 * X, 4 * Y, np.full(SIZE, 255)]).astype(np.uint8)

    def mask(self):
        return (np.hypot(X - 25, Y - 20) < 14) * np.uint8(255)

    def layer(self, name):
        return {
            "picture": self.image() / 255,
            "flow": np.broadcast_to(MOTION, (*SIZE, 2)),
            "points": Points.counted(POINTS, SIZE),
            "tags": np.eye(2)[int(self.name) % 2][None, None],
        }.get(name, self.mask() / 255)


def batch_under(steps, image_size=None, crop_size=None, count=4):
    samples, policy = [Ramps(str(number)) for number in range(count)], Policy("test", steps)
    entries = policy.training_list(count, [])
    served = AugmentedSamples(
        samples, entries, policy, None, image_size, crop_size, 0, 1, count, layers=LAYERS
    )
    return served.batches(0, count)


def check_alignment(batch):
    layers = batch.layers
    for name in ("depth", "target", "known"):
        assert ((layers[name] > 0.5) != (batch.masks > 127)).float().mean() < 0.01
    assert layers["tags"].sum(1).allclose(torch.tensor(1.0))
    for picture, flow, points in zip(*map(layers.get, ("picture", "flow", "points")), strict=True):
        sources = (picture[:2] * 255 / 4).numpy()
        is_whole = -torch.max_pool2d(-picture[2:], 9, 1, 4)[0].numpy() > 0.999
        # Smoothed, since an antialiased resize leaves a ripple on a ramp.
        slopes = np.stack(np.gradient(uniform_filter(sources, (1, 3, 3)), axis=(2, 1)), axis=1)
        # Followed from the moved image back to the first, a vector is the one that it was.
        back = np.einsum("sohw,ohw->hws", slopes, flow.numpy())[is_whole]
        assert np.median(np.abs(back - MOTION).max(axis=1)) < 0.25
        landed = sources[:, points[0].numpy() > 0].T
        # A point is rounded to a pixel after each of up to three moves.
        reach = 0.5 + np.median(np.abs(slopes).sum(axis=1).max(axis=0)[is_whole])
        assert all(np.abs(POINTS - source).max(axis=1).min() <= reach for source in landed)
        for point in POINTS:
            near = np.abs(sources - point[:, None, None]).max(axis=0) < reach / 2
            if near[4:-4, 4:-4].any() and is_whole[near].all():
                assert (np.abs(landed - point).max(axis=1) <= reach).any()


def albumentations(name, **arguments):
    return pytest.param([Albumentations(name, {"p": 1, **arguments})], id=f"A.{name}")


def kornia(name, **arguments):
    return pytest.param([Kornia(name, {"p": 1, **arguments})], id=f"K.{name}")


GEOMETRIC = [
    pytest.param([HorizontalFlip(1.0)], id="flip"),
    pytest.param([RandomTrim(max_share=0.3), HorizontalFlip()], id="trim"),
    pytest.param([ScaleJitter(max_scale=0.9)], id="shrink"),
    pytest.param([ScaleJitter(min_scale=1.1)], id="zoom"),
    pytest.param([MultiScale(factors=[1.5], multiple_of=8)], id="multi-scale"),
    albumentations("Affine", rotate=[-60, 60], scale=[0.7, 1.4], shear=[-10, 10]),
    albumentations("Affine", rotate=[20, 40], interpolation=0, mask_interpolation=1),
    albumentations("D4"),
    albumentations("VerticalFlip"),
    albumentations("Perspective"),
    albumentations("RandomResizedCrop", size=[72, 48], scale=[0.4, 1]),
    albumentations("PadIfNeeded", min_height=70, min_width=80),
    albumentations("GridDistortion", num_steps=2),
    albumentations("ElasticTransform", alpha=20, sigma=8),
    albumentations("OpticalDistortion"),
    albumentations("ThinPlateSpline", scale_range=[0.02, 0.05]),
    kornia("RandomAffine", degrees=50, scale=[0.8, 1.3]),
    kornia("RandomHorizontalFlip"),
    kornia("RandomPerspective", distortion_scale=0.3),
    kornia("RandomResizedCrop", size=[48, 48], scale=[0.5, 1]),
    kornia("RandomRotation", degrees=90),
    kornia("RandomThinPlateSpline", scale=0.05),
    kornia("RandomElasticTransform", sigma=[8, 8], kernel_size=[21, 21], alpha=[0.3, 0.3]),
]


@pytest.mark.parametrize("steps", GEOMETRIC)
@pytest.mark.parametrize("sizes", [(None, None), ((80, 48), (64, 40))], ids=["own", "resized"])
def test_all_layers_stay_on_their_pixels(steps, sizes):
    for batch in batch_under(steps, *sizes):
        check_alignment(batch)
        # Blue is whole where no step has filled.
        difference = (batch.layers["picture"] * 255 - batch.images).abs().amax(1)
        assert difference[batch.layers["picture"][:, 2] > 0.999].quantile(0.99) < 4


@pytest.mark.parametrize("degrees", [0, 20])
@pytest.mark.parametrize("border", range(5), ids=["fill", "edge", "mirror", "wrap", "101"])
def test_no_vector_grows_at_a_border(degrees, border):
    arguments = {"rotate": degrees, "scale": 0.9, "translate_percent": [-0.1, 0.1], "p": 1}
    (batch,) = batch_under([Albumentations("Affine", arguments | {"border_mode": border})])
    speeds = batch.layers["flow"].norm(dim=1) / (0.9 * np.hypot(*MOTION))
    assert speeds.median() == pytest.approx(1, abs=0.02)
    assert speeds.max() < 1.2


POLICIES = sorted(file.stem for file in (Path(__file__).parents[2] / "conf/augment").glob("*.yaml"))


@pytest.mark.parametrize("name", sampled(POLICIES, *map(POLICIES.index, ("strong", "ida"))))
def test_each_bundled_policy_moves_layers_or_is_refused(name):
    policy = component(compose_settings([f"augment={name}"]), "augment").build()
    if policy.composites:
        with pytest.raises(SodlabError, match="composites, which cannot have the layers picture"):
            datamodule(policy)
    else:
        for batch in datamodule(policy).train_samples.batches(0, 4):
            check_alignment(batch)


def datamodule(policy):
    inventory = Inventory([Ramps(str(number)) for number in range(8)], "ramps", layers=LAYERS)
    return SaliencyDataModule(inventory, policy, image_size=64, batch_size=4, epochs=1)


@pytest.mark.parametrize(
    "flip",
    [
        HorizontalFlip(1.0),
        Albumentations("HorizontalFlip", {"p": 1}),
        Kornia("RandomHorizontalFlip", {"p": 1}),
    ],
)
def test_a_flip_negates_horizontal_flow_and_a_resize_scales_it(flip):
    (batch,) = batch_under([flip], (28, 128))
    assert batch.layers["flow"].allclose(torch.tensor([-6.0, -1.0]).view(2, 1, 1), atol=1e-4)
    assert batch.layers["points"].sum((1, 2, 3)).tolist() == [3] * 4


@pytest.mark.parametrize("scale", [0.3, 0.5, 1, 1.25])
def test_a_warp_neither_loses_nor_doubles_a_point(scale):
    step = Albumentations("Affine", {"p": 1, "scale": [scale] * 2, "rotate": [0, 90 * (scale < 1)]})
    (batch,) = batch_under([step], count=16)
    assert batch.layers["points"].sum((1, 2, 3)).tolist() == [3] * 16


def test_a_reflected_border_has_mirrored_flow_and_points():
    arguments = {"p": 1, "padding": [0, 0, 40, 0], "border_mode": 2}
    (batch,) = batch_under([Albumentations("Pad", arguments)])
    assert batch.layers["flow"][0, 0, 9, [30, 90]].tolist() == [3, -3]
    assert batch.layers["points"][0].sum() == 5


def test_the_fill_of_a_mask_stays_out_of_the_layers():
    step = Albumentations("Pad", {"p": 1, "padding": 4, "fill_mask": 255})
    (batch,) = batch_under([step])
    assert batch.masks[0, 0, 0, 0] == 255
    assert not any(values[..., 0, 0].any() for values in [*batch.layers.values()][:-1])


@pytest.mark.parametrize("step", [Mixup(alpha=9), CutMix(probability=1)])
def test_tags_are_mixed_as_the_pixels_are(step):
    tags = torch.eye(4)[..., None, None]
    masks = (255 * torch.tensor([1, 0, 0, 0])).byte().view(4, 1, 1, 1).repeat(1, 1, 32, 32)
    given = masks.repeat(1, 3, 1, 1), masks
    _, mixed = step.on_batch(*given, np.random.default_rng(0).spawn(4), None)
    mixture = step.draw_transform(*given, np.random.default_rng(0).spawn(4), None)
    shares = Tags(count=4).moved(tags, mixture)[:, 0, 0, 0]
    assert 0 < shares[0] < 1
    assert shares.allclose((mixed / 255).mean((1, 2, 3)), atol=0.003)


def test_layers_change_no_pixel_of_image_or_mask():
    steps = [ScaleJitter(), Albumentations("Rotate"), Kornia("RandomRotation", {"degrees": 9})]
    layered = datamodule(Policy("test", steps)).train_samples
    plain = datamodule(Policy("test", steps)).train_samples
    plain.layers = {}
    ours, theirs = (next(samples.batches(0, 4)) for samples in (layered, plain))
    assert ours.images.equal(theirs.images)
    assert ours.masks.equal(theirs.masks)
    assert not theirs.layers


class Negative:
    def __call__(self, image, mask, random, epoch):
        return 255 - image, mask


class UpsideDown:
    def __init__(self, probability=0.5):
        self.probability = probability

    def __call__(self, image, mask, random, epoch):
        return (image[::-1], mask[::-1]) if random.random() < self.probability else (image, mask)


class Declared(UpsideDown):
    def draw_transform(self, image, mask, random, epoch):
        return Warp(lambda planes: planes.flip(2)) if random.random() < self.probability else None


def test_a_users_step_runs_unless_it_would_leave_a_layer_behind():
    for step in (Negative(), Declared()):
        check_alignment(next(datamodule(Policy("own", [step])).train_samples.batches(0, 8)))
    with pytest.raises(SodlabError, match=r"UpsideDown changes the mask.*draw_transform"):
        datamodule(Policy("own", [UpsideDown()]))


def test_a_step_that_moved_nothing_at_the_start_is_caught_when_it_does():
    samples = datamodule(Policy("own", [step := UpsideDown(0)])).train_samples
    step.probability = 1
    with pytest.raises(SodlabError, match=r"augment.steps.0, on \d: UpsideDown changes the mask"):
        next(samples.batches(0, 4))
