"""Large photographs under each kind of policy: their pixels, their cost and their runs' hashes."""

import numpy as np
import pytest
import torch
from PIL import Image

from sodlab.augment import (
    ANDA,
    IDA,
    Albumentations,
    CopyPaste,
    Epoch,
    FixedComposites,
    FolderInpainter,
    GridMask,
    HorizontalFlip,
    LinearSchedule,
    Mosaic,
    OpenCVInpainter,
    Policy,
    ScaleJitter,
)
from sodlab.augment.composite.compositor import CacheCompositor
from sodlab.augment.working_size import _ZOOMS, _needed_side, working_side
from sodlab.config.text import read_settings
from sodlab.data import Inventory
from sodlab.data.keys import SampleKey
from sodlab.engine.run import Run
from sodlab.studies.jobs import Job
from sodlab.training.datamodule import SaliencyDataModule
from tests.augment.sets import photographs
from tests.data.files import save
from tests.data.large import SIZE, inspected, write_large
from tests.tiny import own_set, own_test_set, same_weights, tiny_settings, train_tiny

TELEA = OpenCVInpainter()


def step(transform, **arguments):
    return Albumentations(transform, {"p": 1} | arguments)


def zooming(share):
    return step("RandomResizedCrop", size=[32, 32], scale=[share, share], ratio=[1, 1])


def own_step(image, mask, random, epoch):
    return image, mask


@pytest.fixture(autouse=True)
def any_disk_has_room(monkeypatch):
    monkeypatch.setattr("sodlab.data.sample_cache._LEFT_FOR_CHECKPOINTS", 0)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_large(tmp_path_factory.mktemp("large"), 4)


@pytest.fixture(scope="module")
def large(folder):
    return inspected(folder)


def data(found, root, steps=(), composites=None, **options):
    options = {"image_size": 32, "batch_size": 4, "epochs": 1, "val_fraction": 0} | options
    return SaliencyDataModule(found, Policy("test", steps, composites), cache_root=root, **options)


def served(module):
    (batch,) = module.train_dataloader()
    return torch.cat([batch.images, batch.masks], dim=1).int()


@pytest.mark.parametrize(
    ("steps", "side"),
    [
        (lambda: [HorizontalFlip(), step("VerticalFlip"), GridMask()], None),
        (lambda: [step("ColorJitter"), step("Rotate")], 48),
        (lambda: [zooming(0.25)], 96),
        (lambda: [ScaleJitter(max_scale=LinearSchedule(1, 2))], 96),
        (lambda: [step("Affine", scale=[1, LinearSchedule(1, 3)]), zooming(0.25)], 288),
        (lambda: [step("OneOf", transforms=[zooming(0.25), step("Affine", scale=3)])], 144),
        (lambda: [step("CropAndPad", percent=[-0.25, 0.1])], 96),
        (lambda: [step("SmallestMaxSize", max_size=40), step("RandomCrop", height=8, width=8)], 60),
        (lambda: [step("RandomCrop", height=64, width=64)], None),
        (lambda: [step("Affine", translate_px=100)], None),
        (
            lambda: [step("CoarseDropout", hole_height_range=[50, 90], hole_width_range=[9, 9])],
            None,
        ),
        (lambda: [own_step], None),
        (lambda: [zooming(0.001)], None),
    ],
)
def test_the_working_size_follows_from_the_steps(large, steps, side):
    assert working_side("auto", Policy("test", steps()), 32, large.samples) == side


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_every_listed_transform_gives_a_zoom():
    needed = {
        "Resize": {"height": 8, "width": 8},
        "RandomResizedCrop": {"size": [8, 8]},
        "LongestMaxSize": {"max_size": [8, 16]},
        "SmallestMaxSize": {"max_size_hw": [8, None]},
        "CropAndPad": {"percent": -0.1},
    }
    sides = {
        name: _needed_side(Policy("test", [step(name, **needed.get(name, {}))]), 32)
        for name in _ZOOMS
    }
    assert [name for name, side in sides.items() if not side] == ["RandomSunFlare"]
    assert [sides[name] for name in needed] == [12, 49, 24, 12, 60]
    assert (sides["ShiftScaleRotate"], sides["RandomCropFromBorders"]) == (53, 60)


def test_a_step_that_keeps_the_own_size_is_named_with_the_remedy(large, tmp_path, capsys):
    assert data(large, tmp_path, [own_step]).train_samples.load(large.samples[0])[1].shape == SIZE
    assert "set working_size" in capsys.readouterr().err
    reduced = data(large, tmp_path, [own_step], working_size=66).train_samples
    assert reduced.load(large.samples[0])[1].shape == (66, 88)


def test_flips_give_the_pixels_that_they_give_at_the_full_size(large, tmp_path):
    in_memory = Inventory([Kept(sample) for sample in large.samples])
    for steps in ([HorizontalFlip()], [HorizontalFlip(), step("VerticalFlip", p=0.5)]):
        ours, theirs = (served(data(found, tmp_path, steps)) for found in (large, in_memory))
        assert (ours - theirs).abs().max() <= 2
    assert len([*tmp_path.glob("samples/*/*")]) == 4


@pytest.mark.parametrize("size", [(75, 100), (37, 29), (620, 850)])
def test_resized_samples_are_within_two_levels_of_the_first_releases(tmp_path, size):
    """That release read with Pillow, mirrored, and then resized with Pillow's bilinear filter."""
    random = np.random.default_rng(0)
    blocks = Image.fromarray(random.integers(0, 2, (20, 20, 3), np.uint8) * 255)
    picture = blocks.resize(size[::-1], Image.Resampling.NEAREST)
    files = tmp_path / "images/0.jpg", tmp_path / "masks/0.png"
    for file, pixels in zip(files, (picture, picture.getchannel(0)), strict=True):
        save(file, np.array(pixels))
    mirrored = [Image.open(file).transpose(Image.Transpose.FLIP_LEFT_RIGHT) for file in files]
    expected = np.dstack([part.resize((64, 48), Image.Resampling.BILINEAR) for part in mirrored])

    found, flip = inspected(tmp_path), HorizontalFlip(1.0)
    for steps in ([flip], [step("HorizontalFlip")], [flip, own_step]):
        (sample,) = served(data(found, tmp_path, steps, image_size=(48, 64)))
        assert np.abs(sample.permute(1, 2, 0).numpy() - expected).max() <= 2


@pytest.mark.parametrize("composites", [CopyPaste(share=0), Mosaic(share=0)])
def test_what_composites_leave_alone_has_the_pixels_of_the_baseline(large, tmp_path, composites):
    baseline = served(data(large, tmp_path, [HorizontalFlip()]))
    assert served(data(large, tmp_path, [HorizontalFlip()], composites)).equal(baseline)


@pytest.mark.parametrize(("image_size", "side"), [(None, 66), (64, 33)])
def test_a_working_size_that_the_network_sees_holds_for_flips_too(
    large, tmp_path, image_size, side
):
    flips, others = (
        data(large, tmp_path, steps, image_size=image_size, working_size=side)
        for steps in ([HorizontalFlip(1.0)], [HorizontalFlip(1.0), own_step])
    )
    assert flips.pair_loader.working_side == side  # and so it enters the hash
    assert (served(flips) - served(others)).abs().max() <= 2


def test_the_entries_that_are_foreseen_are_those_that_are_written(large, tmp_path):
    module = data(large, tmp_path, [HorizontalFlip()], CopyPaste(share=1), val_fraction=0.25)
    served(module), list(module.val_dataloader())
    for sample in module.train_split:
        module.train_samples.load(sample)
    written = {file: file.stat().st_size for file in tmp_path.glob("samples/*/*")}
    assert (module.cache_entries(), len(written)) == (written, 3 + 3 + 1)


def test_a_cache_without_room_is_named_with_the_remedy(large, tmp_path, capsys, monkeypatch):
    def said(**options):
        assert data(large, tmp_path, **options).train_samples
        return capsys.readouterr().err

    assert not said() + said(sample_cache_gb=0)
    assert "Set sample_cache_gb=1." in said(sample_cache_gb=1e-4)
    monkeypatch.setattr("sodlab.data.sample_cache._LEFT_FOR_CHECKPOINTS", 10**18)
    assert "Set cache_root" in said()


class Kept:
    """A sample that sodlab knows nothing about, and so never reduces."""

    def __init__(self, sample):
        self.name, self.image, self.mask = sample.name, sample.image, sample.mask


def test_a_zooming_crop_is_not_blurred(large, tmp_path):
    def stripes(size):
        steps = [step("Affine", scale=4, translate_percent={"x": [1.3, 1.3], "y": [0.5, 0.5]})]
        module = data(large, tmp_path, steps, image_size=64, working_size=size)
        image, mask, *_ = module.train_samples[SampleKey(0, 0)]
        return image[0, 0][mask[0, 0] == 255].float().std()

    assert stripes("auto") > 0.8 * stripes(None) > 2 * stripes(96)


@pytest.mark.slow
def test_samples_are_the_same_cold_warm_evicted_and_with_workers(large, tmp_path):
    steps = [zooming(0.5), HorizontalFlip()]
    cold = served(data(large, tmp_path, steps, workers=2))
    first, *others = tmp_path.glob("samples/*/*")
    assert len(others) == 3
    assert served(data(large, tmp_path, steps)).equal(cold)
    first.unlink()
    assert served(data(large, tmp_path, steps)).equal(cold)
    assert served(data(large, tmp_path / "none", steps, sample_cache_gb=0)).equal(cold)


@pytest.mark.parametrize("is_made_elsewhere", [False, True])
def test_composites_cost_what_the_network_sees_and_keep_their_objects_sharp(
    large, folder, tmp_path, is_made_elsewhere
):
    inpainter = FolderInpainter(folder / "images") if is_made_elsewhere else TELEA
    composites = FixedComposites(method=ANDA(size_classes=[(0.7, 0.7)]), inpainter=inpainter)
    compositor = data(large, tmp_path, composites=composites, image_size=64).compositor
    image, mask, *_ = compositor.fixed(0, 22, Epoch(0, 1))
    assert mask.shape == (96, 128)
    assert image[mask == 255].std() > 90  # in the working copy, a stripe is under one pixel wide
    assert sum(file.stat().st_size for file in tmp_path.rglob("*.safetensors")) < 4 * 100_000


def test_copy_paste_gets_working_copies_in_their_own_proportions(large, tmp_path):
    samples = data(large, tmp_path, [HorizontalFlip()], CopyPaste(share=1)).train_samples
    height, width = samples.composite(SampleKey(0, 0)).mask.shape
    assert (min(height, width), height / width) == (48, pytest.approx(SIZE[0] / SIZE[1], abs=0.02))


def test_idas_search_is_made_once_and_moves_no_composite(tmp_path, monkeypatch):
    found = Inventory(photographs(6), "set")

    def prepared(seed):
        composites = FixedComposites(method=IDA(), inpainter=TELEA, seed=seed)
        return data(found, tmp_path, composites=composites).compositor

    plain = CacheCompositor(IDA(), prepared(1)._cache)
    expected = {(n, seed): plain.fixed(n, seed, Epoch(0, 1)) for n in range(6) for seed in (1, 2)}
    prepared(2)
    monkeypatch.delattr("sodlab.augment.composite.methods.most_distant_patch")
    for (source, seed), composite in expected.items():
        assert np.array_equal(
            prepared(seed).fixed(source, seed, Epoch(0, 1)).image, composite.image
        )
        assert plain.fixed_size(source) == composite.mask.shape


@pytest.mark.exhaustive
@pytest.mark.slow
def test_only_runs_whose_pixels_change_get_new_hashes(folder, tmp_path):
    def hashes(*changes):
        sizes = ("working_size=null", "working_size=auto", "working_size=48", "working_size=64")
        jobs = [tiny_settings(tmp_path, *changes, size, "overlap=keep") for size in sizes]
        checked = Run(jobs[0], Job())
        return [Run(job, Job(), lambda _: checked.data).config_hash for job in jobs]

    own, auto, same, other = hashes(*own_set(folder), "augment=ida_hflip")
    assert own != auto == same != other
    assert len(set(hashes(*own_set(folder), "augment=gridmask_hflip"))) == 1
    assert len(set(hashes("augment=ida_hflip"))) == 1


@pytest.mark.exhaustive
@pytest.mark.slow
def test_a_stored_run_without_the_key_keeps_its_size_beside_a_new_one(tmp_path, sodlab, capfd):
    small = write_large(tmp_path / "set", 3, size=(620, 850))
    # Backgrounds from a folder spare the inpainting.
    run = (*own_set(small), *own_test_set(small), "augment=ida", "overlap=keep", "epochs=1")
    run = (*run, "inpainter=folder", f"inpainter.folder={small}/images", "epoch_size=list")
    old = train_tiny(tmp_path / "runs", *run, "working_size=null")
    config = old.config_file.read_text()
    old.config_file.write_text(config.replace("working_size: null\n", ""))
    assert "working_size" not in old.config_file.read_text()
    repeated = read_settings(old.config_file).model_copy(update={"output_root": tmp_path / "again"})
    assert Run(repeated, Job()).config_hash == old.record().identity

    assert "working_size=null" not in capfd.readouterr().err
    new = train_tiny(tmp_path / "runs", *run)
    assert f"{old.path} has these settings" in capfd.readouterr().err
    assert (old.record().working_size, new.record().working_size) == (None, 48)
    assert not same_weights(old, new)
    heading, _, *rows = sodlab("status", tmp_path / "runs").out.splitlines()
    assert heading.startswith("working_size")
    assert {row.split()[0] for row in rows[:2]} == {"48", "null"}
