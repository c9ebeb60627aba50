"""What DeepFill v2 and PConv are given, and what becomes of their output."""

import pickle
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pytest
import torch
from pytorch_lightning import Trainer

from sodlab.augment import IDA, DeepFillInpainter, PConvInpainter
from sodlab.augment.composite.cache import Cache
from sodlab.augment.composite.inpainting import Hole, Scene
from sodlab.engine.data import planned_datamodule
from sodlab.errors import SodlabError
from tests.augment.composite.released import blank_pconv_weights, deepfill_weights, write_keras
from tests.augment.sets import Pair, split_of
from tests.data.files import photograph
from tests.tiny import overrides, tiny_settings

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def states(tmp_path_factory):
    file = tmp_path_factory.mktemp("deepfill") / "states.pth"
    torch.save({"G": deepfill_weights()}, file)
    return file


def scene(seed, size=(37, 45)):
    foreground = np.zeros(size, bool)
    foreground[size[0] // 2 :, 2 + seed : size[1] // 3 + seed] = True
    return Scene(f"scene{seed}", photograph(seed, size).copy(), Hole.around(foreground, 0, 0, 0))


def inputs_of(inpainter):
    inputs = []
    inpainter._network.register_forward_pre_hook(lambda _, given: inputs.append(given))
    return inputs


@dataclass(frozen=True, kw_only=True)
class AsOnAGpu(DeepFillInpainter):
    batches: list = field(default_factory=list)

    def batch_size(self, size):
        return 3

    def backgrounds(self, scenes):
        self.batches.append([member.name for member in scenes])
        return super().backgrounds(scenes)


@pytest.mark.parametrize(("max_side", "given"), [(512, (40, 48)), (32, (32, 32))])
def test_deepfill_fills_the_hole_without_seeing_the_object(states, max_side, given):
    inpainter = DeepFillInpainter(weights=states, max_side=max_side)
    inputs, (name, image, hole) = inputs_of(inpainter), scene(0)
    background, inside = inpainter.background(name, image, hole), hole.mask > 0
    assert inputs[0][0].shape == (1, 3, *given)
    assert np.array_equal(background[~inside], image[~inside])
    image[inside] = 255 - image[inside]
    assert np.array_equal(inpainter.background(name, image, hole), background)
    image[~inside] = 255 - image[~inside]
    assert not np.array_equal(inpainter.background(name, image, hole)[inside], background[inside])


def test_deepfills_levels_and_channel_order(states):
    rgb, bgr = (DeepFillInpainter(weights=states, bgr=bgr) for bgr in (False, True))
    inputs, (name, image, hole) = inputs_of(rgb), scene(0)
    background = rgb.background(name, image, hole)
    assert inputs[0][0][0, :, 0, 0].tolist() == pytest.approx(image[0, 0] / 127.5 - 1, abs=1e-6)
    assert np.array_equal(
        bgr.background(name, image[..., ::-1].copy(), hole)[..., ::-1], background
    )
    smaller = DeepFillInpainter(weights=states, max_side=64)
    assert len({inpainter.fingerprint() for inpainter in (rgb, bgr, smaller)}) == 3
    assert len(pickle.dumps(rgb)) < 1000


def test_a_background_does_not_depend_on_the_rest_of_its_batch(states):
    inpainter, (first, second, third) = AsOnAGpu(weights=states), map(scene, range(3))
    inputs, together = inputs_of(inpainter), inpainter.backgrounds([first, second, third])
    assert np.array_equal(inpainter.backgrounds([third])[0], together[2])
    assert [len(images) for images, _ in inputs] == [3, 3]


def test_the_cache_is_built_in_batches_of_one_size(states, tmp_path):
    scenes = [scene(seed, (32, 40 + 8 * (seed == 1))) for seed in range(6)]
    samples = [
        Pair(name, image, 255 * hole.mask * (name != "scene2")) for name, image, hole in scenes
    ]
    batched, single = AsOnAGpu(weights=states), DeepFillInpainter(weights=states)
    split = split_of(samples, tmp_path)
    first, second = (Cache.prepare(split, IDA(), way) for way in (batched, single))
    assert sorted(batched.batches) == [["scene0", "scene3"], ["scene1"], ["scene4", "scene5"]]
    assert "_network" not in vars(batched)
    for source in (0, 1, 3, 4, 5):
        assert (
            abs(first.background(source)[0].astype(int) - second.background(source)[0]).max() <= 1
        )


@pytest.fixture
def loads(monkeypatch):
    """The devices that networks are loaded on, on a machine that seems to have a GPU."""
    devices = []
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr("sodlab.training.hardware.check_gpus", lambda: None)
    monkeypatch.setattr(DeepFillInpainter, "_network_on", lambda _, at: devices.append(str(at)))
    monkeypatch.setattr(DeepFillInpainter, "backgrounds", lambda _, at: [s.image for s in at])
    return devices


def test_a_gpus_batches_shrink_as_the_pictures_grow(states, loads):
    inpainter = DeepFillInpainter(weights=states)
    for device, counts in (("cuda:1", [8, 2, 1]), ("cpu", [1, 1, 1]), ("mps", [1, 1, 1])):
        with inpainter.loaded(partial(torch.device, device)):
            assert [inpainter.batch_size((side, side)) for side in (64, 1024, 4000)] == counts
    assert loads == ["cuda:1", "cpu", "cpu"]


def test_the_network_is_on_the_runs_device_which_names_no_cache(states, loads, tmp_path):
    def planned(accelerator):
        changes = ("augment=ida_online", "inpainter=deepfill", f"inpainter.weights={states}")
        root = tmp_path / accelerator
        return planned_datamodule(
            tiny_settings(root, *changes, f"trainer.accelerator={accelerator}")
        )

    on_cpu, on_gpu = planned("cpu"), planned("auto")
    assert on_cpu.compositor.sources == on_gpu.compositor.sources
    assert loads == ["cpu", "cuda:0"]
    first, second = tmp_path.rglob("composites-*")
    assert first.name == second.name
    on_gpu.trainer = Trainer(accelerator="cpu", logger=False)
    assert on_gpu.composite_sources.choose_device().type == "cpu"


def test_an_absent_gpu_stops_no_other_inpainter(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    settings = tiny_settings(tmp_path, "augment=ida_online", "trainer.accelerator=gpu")
    assert planned_datamodule(settings).compositor.sources


def test_pconv_gets_half_the_picture_on_a_white_square(tmp_path):
    colour = torch.tensor([0.2, 0.4, 0.8]).logit()
    file = write_keras(tmp_path / "flat.h5", blank_pconv_weights() | {"head.bias": colour})
    inpainter, (name, image, hole) = PConvInpainter(weights=file, max_side=512), scene(1, (40, 60))
    inputs, background = inputs_of(inpainter), inpainter.background(name, image, hole)
    assert (background[hole.mask > 0] == (51, 102, 204)).all()
    assert np.array_equal(background[hole.mask == 0], image[hole.mask == 0])

    given = torch.cat(inputs[0], dim=1)[0].permute(1, 2, 0)
    halved = np.dstack([image / 255, 1 - hole.mask]).reshape(20, 2, 30, 2, 4).mean(axis=(1, 3))
    expected = np.pad(halved, ((0, 236), (0, 226), (0, 0)), constant_values=1)
    np.testing.assert_allclose(given, expected, atol=1e-6)


def test_weights_that_overflow_are_named(tmp_path):
    torch.save({name: 1e20 * value for name, value in deepfill_weights().items()}, tmp_path / "a")
    with pytest.raises(SodlabError, match="gives NaN on scene0"):
        DeepFillInpainter(weights=tmp_path / "a").background(*scene(0))


def test_a_wrong_file_stops_a_run_before_it_has_a_folder(sodlab, states, tmp_path):
    changes = ("augment=anda", "inpainter=pconv", f"inpainter.weights={states}")
    status, _, error = sodlab("train", *overrides(*changes))
    assert status == 1
    assert "does not fit PConv" in error
    assert not [*tmp_path.rglob("run.json"), *tmp_path.rglob("composites-*")]
