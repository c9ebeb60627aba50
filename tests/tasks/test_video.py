"""Optical flow between frames, and training on it."""

import cv2
import numpy as np
import pytest
from PIL import Image

from sodlab.config.assembly import data_sets
from sodlab.config.compose import compose_settings
from sodlab.data import ClipSet, FrameFlow, SyntheticClips
from sodlab.data.corruptions import CorruptedSet
from sodlab.data.frame_flow import dis_flow
from sodlab.inference.output_paths import plan_outputs
from sodlab.runs.folder import runs_below
from sodlab.runs.results import read_result
from tests.probes import PROBED
from tests.tasks.checks import assert_compared, margin_of_cue
from tests.tiny import history, overrides, same_weights, train_tiny

TINY_VIDEO = (
    *("dataset=synthetic_clips", "dataset.count=4", "inputs=flow"),
    *("test_sets=[synthetic_clips]", "test_sets.synthetic_clips.count=2"),
)


def write_pan(folder, shifts, masked=None, masks="ground-truth"):
    """Write frames of one texture, each shifted to the right by so many pixels."""
    texture = cv2.resize(np.random.default_rng(0).integers(0, 255, (12, 16, 3), "u1"), (64, 48))
    for kind in ("Imgs", masks):
        (folder / kind).mkdir(parents=True, exist_ok=True)
    for number, shift in enumerate(shifts, start=8):
        Image.fromarray(np.roll(texture, shift, axis=1)).save(folder / f"Imgs/{number}.png")
        if masked is None or number in masked:
            Image.fromarray(texture[..., 0] > 128).save(folder / masks / f"{number}.png")


def inspect(root, frames="*", **flow):
    patterns = {"image_pattern": f"*/Imgs/{frames}", "mask_pattern": "*/ground-truth/*"}
    layers = {"flow": FrameFlow(**flow)}
    clips = ClipSet(images=root, masks=root, skip_unlabelled=True, layers=layers, **patterns)
    return clips.inspect("dataset")


def motions(found):
    assert not found.faults
    return {s.name: np.median(s.layer("flow"), (0, 1)).round().tolist() for s in found.samples}


def test_flow_leads_to_the_next_frame_even_without_a_mask(tmp_path):
    write_pan(tmp_path / "a", [0, 1, 4, 2], masked=(8, 9, 11))
    write_pan(tmp_path / "b", [0, 3])
    found = inspect(tmp_path)
    assert motions(found) == {
        "a/Imgs/8": [1, 0],
        "a/Imgs/9": [3, 0],
        "a/Imgs/11": [-2, 0],
        "b/Imgs/8": [3, 0],
        "b/Imgs/9": [3, 0],
    }
    write_pan(tmp_path / "a", [0, 1, 3, 2], masked=(8, 9, 11))
    assert inspect(tmp_path).fingerprint != found.fingerprint


def test_other_pictures_among_the_frames_are_passed_over(tmp_path):
    write_pan(tmp_path / "a", [0, 2])
    for name in ("8_depth", "cover"):
        Image.new("RGB", (64, 48)).save(tmp_path / f"a/Imgs/{name}.png")
    assert motions(inspect(tmp_path, "?.png")) == {"a/Imgs/8": [2, 0], "a/Imgs/9": [2, 0]}


@pytest.mark.slow
def test_under_a_corruption_flow_is_that_of_the_corrupted_frames(tmp_path):
    for top, masked in (("whole", None), ("sparse", [8])):
        write_pan(tmp_path / top / "a", [0, 2], masked)
    generated = SyntheticClips(count=1, seed=0).inspect("clips")
    files, sparse, scenes = (
        CorruptedSet.of(clean, "clips", "noise", 5).samples
        for clean in (inspect(tmp_path / "whole"), inspect(tmp_path / "sparse"), generated)
    )
    for frame, following in (files, scenes[:2], (sparse[0], files[1])):
        expected = dis_flow(frame.image(), following.image())
        np.testing.assert_array_equal(frame.layer("flow"), expected)


def test_own_flow_files_may_lack_a_clips_last(tmp_path):
    write_pan(tmp_path / "set/a", [0, 1, 2])
    (folder := tmp_path / "raft/a/Imgs").mkdir(parents=True)
    for number in (8, 9):
        np.save(folder / f"{number}.npy", np.full((48, 64, 2), number))
    found = inspect(tmp_path / "set", folder=tmp_path / "raft")
    assert motions(found) == {"a/Imgs/8": [8, 8], "a/Imgs/9": [9, 9], "a/Imgs/10": [9, 9]}
    (folder / "8.npy").unlink()
    assert "a/Imgs/8.*" in inspect(tmp_path / "set", folder=tmp_path / "raft").faults[0]


def test_frames_that_give_no_flow_are_named(tmp_path):
    write_pan(tmp_path / "alone", [0])
    for clip in ("broken", "unequal"):
        write_pan(tmp_path / clip, [0, 1], masked=[8])
    (tmp_path / "broken/Imgs/9.png").write_text("no picture")
    Image.new("RGB", (9, 9)).save(tmp_path / "unequal/Imgs/9.png")
    faults = inspect(tmp_path).faults
    files = "alone/Imgs/8.png", "broken/Imgs/9.png", "unequal/Imgs/8.png and 9.png"
    assert all(file in fault for file, fault in zip(files, faults, strict=True))


@pytest.mark.parametrize("size", [(1, 1), (11, 40), (20, 400), (400, 20)])
def test_frames_of_any_size_have_flow(size):
    frame = np.zeros((*size, 3), np.uint8)
    assert dis_flow(frame, frame).shape == (*size, 2)


@pytest.mark.slow
def test_the_presets_read_their_layouts(tmp_path):
    for top in ("own", "FBMS", "ViSal"):
        write_pan(tmp_path / top / "clip", [0, 2, 4], masked=[9])
    write_pan(tmp_path / "DAVSOD/clip", [0, 2, 4], masked=[9], masks="GT_object_level")
    choices = "dataset=clips", f"dataset.images={tmp_path}/own", "test_sets=[davsod,fbms,visal]"
    for key, clips in data_sets(compose_settings([*choices, f"data_root={tmp_path}"])).items():
        assert motions(clips.inspect(key)) == {"clip/Imgs/9": [2, 0]}


@pytest.mark.parametrize(
    ("images", "masks"),
    [
        ("dog/Imgs/1.jpg", "dog/ground-truth/1.png dog/GT_object_level/1.png"),
        ("JPEGImages/480p/dog/1.jpg", "Annotations/480p/dog/1.png"),
        ("DUTS-TE-Image/1.jpg", "DUTS-TE-Mask/1.png"),
        ("cat/1.jpg mask/1.jpg", ""),
        ("images/1.jpg masks/2.jpg", ""),
        ("source/1.jpg target/1.jpg", ""),
        ("photos/1.jpg wine_labels/1.png", "masks/1.png"),
    ],
)
def test_predict_leaves_out_the_masks_beside_its_images(tmp_path, capsys, images, masks):
    scene = SyntheticClips(count=1, seed=0).inspect("dataset").samples[0]
    for files, pixels in (images, scene.image()), (masks, scene.mask()):
        for file in files.split():
            (tmp_path / file).parent.mkdir(parents=True)
            Image.fromarray(pixels).save(tmp_path / file)
    plan = plan_outputs([tmp_path], tmp_path / "out")
    assert sorted(plan.given) == [tmp_path / file for file in images.split()]
    assert ("masks are left out" in capsys.readouterr().err) == bool(masks)


@pytest.mark.exhaustive
def test_the_maps_of_a_davsod_folder_are_scored_against_it(sodlab, tmp_path):
    for clip in "ab":
        write_pan(tmp_path / "clips" / clip, [0, 2, 4])
    assert sodlab("predict", "ft", "clips", "--out", "maps").status == 0
    options = "--clips", "davsod", "--mask-pattern", "*/ground-truth/*", "--json", "scores.json"
    outcome = sodlab("score", "maps", "clips", *options)
    assert outcome.status == 0, outcome.err
    assert read_result(tmp_path / "scores.json").n == 2


@pytest.mark.slow
def test_predict_gives_a_folder_of_clips_the_maps_that_were_tested(sodlab, tmp_path):
    run = train_tiny(tmp_path / "outputs", *TINY_VIDEO, "fusion=two_streams", "max_updates=2")
    stored = read_result(run.result_file("synthetic_clips"))
    assert (stored.n, stored.clips) == (7, 2)

    (clips,) = data_sets(compose_settings(TINY_VIDEO), training=False).values()
    for frame in clips.inspect("clips").samples:
        for folder, pixels in {"frames": frame.image(), "masks": frame.mask()}.items():
            (file := tmp_path / folder / f"{frame.name}.png").parent.mkdir(0o755, True, True)
            Image.fromarray(pixels).save(file)
    assert sodlab("predict", run.path, "frames", "--out", "maps").status == 0
    sodlab("score", "maps", "masks", "--clips", "all", "--json", "scores.json")
    assert read_result(tmp_path / "scores.json").scores == pytest.approx(stored.scores, abs=1e-4)


@pytest.mark.exhaustive
@pytest.mark.usefixtures("trusting")
@pytest.mark.parametrize("fusion", ["two_streams", "channels"])
def test_a_resumed_run_ends_as_an_unbroken_one(tmp_path, monkeypatch, fusion):
    changes = *TINY_VIDEO, PROBED, f"fusion={fusion}"
    with monkeypatch.context() as patch:
        patch.setenv("PROBE", "terminate 1 1")
        with pytest.raises(SystemExit):
            train_tiny(tmp_path / "resumed", *changes)
    resumed, unbroken = (train_tiny(tmp_path / root, *changes) for root in ("resumed", "unbroken"))
    assert same_weights(resumed, unbroken)
    assert history(resumed) == history(unbroken)


@pytest.mark.exhaustive
def test_a_sweep_of_fusions_runs_on_two_devices_and_is_compared(sodlab, tmp_path):
    sweep = overrides(*TINY_VIDEO, "fusion=two_streams,channels", "trainer.devices=2", "epochs=1")
    outcome = sodlab("train", "-m", *sweep)
    assert outcome.status == 0, outcome.err
    assert [run.record().devices for run in runs_below(tmp_path / "outputs")] == [2, 2]
    assert "fusion=two_streams" in assert_compared(sodlab, "channels").out


@pytest.mark.exhaustive
def test_flow_tells_the_object_from_its_decoy(tmp_path):
    assert margin_of_cue("quickstart_video", tmp_path) > 0.3


@pytest.mark.realdata
@pytest.mark.slow
def test_flow_carries_a_real_frame_to_the_next(real_data):
    overrides = ["test_sets=[davis2016]", "test_sets.davis2016.clips=[drift-straight,soapbox]"]
    settings = compose_settings([*overrides, f"data_root={real_data}"])
    found = data_sets(settings, training=False)["test_sets.davis2016"].inspect("davis")
    assert (found.faults, found.clip_numbers()) == ([], [0] * 8 + [1] * 8)
    for frame, following in (found.samples[:2], found.samples[8:10]):
        image, later = frame.image(), following.image()
        places = np.dstack(np.indices(image.shape[:2], np.float32)[::-1]) + frame.layer("flow")
        carried = cv2.remap(later, places, None, cv2.INTER_LINEAR)
        assert cv2.absdiff(carried, image).mean() < 0.5 * cv2.absdiff(later, image).mean()
