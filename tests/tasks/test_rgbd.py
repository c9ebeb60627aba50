"""Depth maps and focal stacks: reading them, and training on them."""

import numpy as np
import pytest
from PIL import Image

from sodlab.config.assembly import data_sets
from sodlab.config.compose import compose_settings
from sodlab.data import Depth, FocalStack, FolderSet, SyntheticDepth
from sodlab.runs.results import read_result
from tests.tasks.checks import assert_compared, assert_resumes_exactly, margin_of_cue
from tests.tiny import overrides, train_tiny

TINY_RGBD = (
    *("dataset=synthetic_depth", "dataset.count=20", "inputs=depth"),
    *("test_sets=[synthetic_depth]", "test_sets.synthetic_depth.count=4"),
)


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


def write_rgbd(root, nears, folders=("RGB", "GT", "depth")):
    scenes = SyntheticDepth(count=len(nears), seed=0).inspect("dataset").samples
    for scene, near in zip(scenes, nears, strict=True):
        levels = np.rint(255 * scene.layer("depth")).astype(np.uint8)
        depth = levels if near == "bright" else 255 - levels
        for folder, pixels in zip(folders, (scene.image(), scene.mask(), depth), strict=True):
            save(root / folder / f"{scene.name}.png", pixels)
    return scenes


def inspect(root, **layers):
    return FolderSet(images=root / "RGB", masks=root / "GT", layers=layers).inspect("dataset")


@pytest.mark.parametrize("near", ["bright", "dark"])
def test_a_clear_polarity_is_found_and_told(tmp_path, near):
    scenes = write_rgbd(tmp_path, [near] * 5)
    found, told, wrong = (
        inspect(tmp_path, depth=Depth(folder=tmp_path / "depth", near=setting))
        for setting in ("auto", near, "dark" if near == "bright" else "bright")
    )
    assert f"Near is {near}" in found.notes[0]
    assert np.abs(found.samples[0].layer("depth")[..., 0] - scenes[0].layer("depth")).max() < 0.01
    assert found.fingerprint == told.fingerprint != wrong.fingerprint
    assert not told.notes
    assert f"near={near}" in wrong.notes[0]


@pytest.mark.parametrize("nears", [["dark"] * 4 + ["bright"] * 2, ["dark"] * 2])
def test_an_unclear_polarity_is_asked_for(tmp_path, nears):
    write_rgbd(tmp_path, nears)
    (fault,) = inspect(tmp_path, depth=Depth(folder=tmp_path / "depth", near="auto")).faults
    assert "++dataset.layers.depth.near=dark" in fault


TEST_SETS = ["nju2k", "nlpr", "stere", "des", "lfsd", "ssd", "sip", "dut_rgbd"]


@pytest.mark.slow
def test_the_presets_read_their_layouts(tmp_path):
    tops = ["NJU2K_TRAIN", "NLPR_TRAIN", "NJU2K", "RGBD_for_test/NLPR", "STERE", "RGBD135", "LFSD"]
    for top in [*tops, "SSD"]:
        write_rgbd(tmp_path / top, ["dark" if "NJU2K" in top else "bright"] * 5)
    write_rgbd(tmp_path / "RGBD_for_test/SIP", ["dark"] * 5, ("RGB", "GT", "Depth"))
    folders = "test_images", "test_masks", "test_depth"
    write_rgbd(tmp_path / "DUT-RGBD/test_data", ["bright"] * 5, folders)
    choices = "dataset=[nju2k,nlpr]", f"test_sets=[{','.join(TEST_SETS)}]"
    for key, data_set in data_sets(compose_settings([*choices, f"data_root={tmp_path}"])).items():
        found = data_set.inspect(key)
        assert not found.faults
        for sample in found.samples:
            assert sample.layer("depth")[sample.mask() > 0].min() > 0.5


def write_stacks(root, lengths):
    for scene, length in zip(write_rgbd(root, ["bright"] * len(lengths)), lengths, strict=True):
        for index in range(length):
            save(root / f"stacks/{scene.name}/{index + 8}.png", np.full((64, 64, 3), index, "u1"))


def test_a_focal_stack_is_taken_at_even_steps(tmp_path):
    write_stacks(tmp_path, [4, 2, 12])
    found = inspect(tmp_path, stack=FocalStack(folder=tmp_path / "stacks", slices=4))
    taken = [np.rint(255 * sample.layer("stack")[0, 0, ::3]).tolist() for sample in found.samples]
    assert taken == [[0, 1, 2, 3], [0, 0, 1, 1], [1, 4, 7, 10]]
    shown = found.layers["stack"].shown(found.samples[0].layer("stack"))
    assert shown[0, ::16, 0].tolist() == [0, 1, 2, 3]


def test_a_missing_stack_and_a_misshapen_slice_are_named(tmp_path):
    write_stacks(tmp_path, [2, 0])
    save(tmp_path / "stacks/scene_00000/9.png", np.zeros((32, 32, 3), np.uint8))
    missing, misshapen = inspect(tmp_path, stack=FocalStack(folder=tmp_path / "stacks")).faults
    assert "scene_00001/" in missing
    assert "scene_00000/9.png is 32×32" in misshapen


@pytest.mark.exhaustive
@pytest.mark.usefixtures("trusting")
@pytest.mark.parametrize("fusion", ["two_streams", "channels"])
def test_two_devices_resume_exactly(sodlab, fusion):
    changes = overrides(*TINY_RGBD, f"fusion={fusion}", "trainer.devices=2")
    resumed, _ = assert_resumes_exactly(sodlab, changes, "terminate")
    assert resumed.record().devices == 2


@pytest.mark.exhaustive
def test_runs_with_and_without_depth_are_compared(sodlab):
    sweep = overrides(*TINY_RGBD, "fusion=two_streams,channels,none")
    assert sodlab("train", "-m", *sweep).status == 0
    assert_compared(sodlab, "none")


@pytest.mark.exhaustive
@pytest.mark.parametrize("fusion", ["two_streams", "channels"])
def test_a_light_field_trains_and_predicts(sodlab, tmp_path, fusion):
    write_stacks(tmp_path, [3, 2, 4, 3, 3])
    layers = (
        f"{{focal_stack:{{_target_:sodlab.data.FocalStack,folder:{tmp_path}/stacks,slices:3}}}}"
    )
    own = f"{{images:{tmp_path}/RGB,masks:{tmp_path}/GT,layers:{layers}}}"
    run = train_tiny(
        tmp_path / "outputs",
        *("inputs=focal_stack", "inputs.focal_stack.slices=3", f"fusion={fusion}"),
        *("dataset=folder", f"++dataset={own}", "test_sets=[]", f"+test_sets.own={own}"),
        "overlap=keep",
    )
    outcome = sodlab("predict", run.path, "RGB", "--out", "maps", "--layer", "focal_stack=stacks")
    assert outcome.status == 0, outcome.err
    assert len(list(tmp_path.glob("maps/*.png"))) == read_result(run.result_file("own")).n == 5


@pytest.mark.exhaustive
def test_depth_tells_the_object_from_its_decoy(tmp_path):
    assert margin_of_cue("quickstart_rgbd", tmp_path) > 0.3


@pytest.mark.realdata
@pytest.mark.slow
def test_the_real_samples_differ_in_polarity(real_data):
    root = f"data_root={real_data / 'RGBD-samples'}"
    sets = data_sets(compose_settings(["test_sets=[nju2k,dut_rgbd]", root]), training=False)
    found = [data_set.inspect(key) for key, data_set in sets.items()]
    assert [(own.faults, len(own.samples)) for own in found] == [([], 5), ([], 7)]
    assert [own.layers["depth"].near for own in found] == ["dark", "bright"]
