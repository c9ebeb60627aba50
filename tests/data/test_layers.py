"""Layers in files: reading, checking and fingerprints."""

import pickle
from dataclasses import dataclass

import cv2
import numpy as np
import pytest
from PIL import Image

from sodlab.data import (
    Depth,
    Flow,
    FolderSet,
    ImageFolder,
    JoinedSet,
    Layer,
    Points,
    SoftTarget,
    Tags,
    Validity,
)
from sodlab.errors import SodlabError
from tests.data.files import box, photograph, save, save_set

SIZE = (32, 32)
RAMP = np.tile(np.arange(32), (32, 1))


@pytest.fixture
def root(tmp_path):
    save_set(tmp_path, ["a", "b"])
    for name in "ab":
        save(tmp_path / f"depth/{name}.png", (1000 + 100 * RAMP).astype(np.uint16))
    return tmp_path


def inspect(root, **layers):
    return FolderSet(images=root / "images", masks=root / "masks", layers=layers).inspect("dataset")


def depth_in(root, **arguments):
    return Depth(**{"folder": root / "depth", "near": "bright", **arguments})


def test_depth_is_stretched_and_near_is_one(root):
    for near, expected in (("bright", RAMP / 31), ("dark", 1 - RAMP / 31)):
        inventory = inspect(root, depth=depth_in(root, near=near))
        sample = pickle.loads(pickle.dumps(inventory.samples[1]))
        assert np.allclose(sample.layer("depth"), expected[..., None])


def test_the_fingerprint_follows_content_and_reading_but_not_place(root):
    plain = FolderSet(images=root / "images", masks=root / "masks").inspect("dataset").fingerprint
    first = inspect(root, depth=depth_in(root)).fingerprint
    assert inspect(root).fingerprint == plain != first
    assert inspect(root, depth=depth_in(root, near="dark")).fingerprint != first
    (root / "depth").rename(root / "moved")
    assert inspect(root, depth=depth_in(root, folder=root / "moved")).fingerprint == first
    save(root / "moved/a.png", box())
    assert inspect(root, depth=depth_in(root, folder=root / "moved")).fingerprint != first


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda file: file.unlink(), "lacks (1): b.*"),
        (lambda file: save(file, box()[:20]), "b.png is 32×20, but its image is 32×32"),
        (lambda file: file.write_bytes(b"?"), "b.png is not a readable"),
        (lambda file: save(file, photograph()), "b.png is in colour"),
        (lambda file: save(file.with_suffix(".bmp"), box()), "b.bmp = b.png"),
        (lambda file: np.save(file.replace(file.with_suffix(".npy")), RAMP * np.nan), "holds NaN"),
        (lambda file: np.save(file.replace(file.with_suffix(".npy")), RAMP[0]), "shape (32,)"),
        (lambda file: np.save(file.replace(file.with_suffix(".npy")), {}), "b.npy cannot be read"),
    ],
)
def test_a_missing_or_misshapen_layer_is_named(root, damage, message):
    damage(root / "depth/b.png")
    (fault,) = inspect(root, depth=depth_in(root)).faults
    assert message in fault


def test_polarity_is_never_guessed(root):
    (fault,) = inspect(root, depth=depth_in(root, near=None)).faults
    assert "++dataset.layers.depth.near=bright or" in fault


def test_a_suffix_and_another_size_are_taken_on_request(root):
    for name in "ab":
        save(root / f"small/{name.upper()}_Depth.bmp", box()[::2, ::2])
    layer = {"folder": root / "small", "unequal_sizes": "resize"}
    assert "named like A_Depth.bmp" in inspect(root, depth=depth_in(root, **layer)).faults[0]
    assert not inspect(root, depth=depth_in(root, suffix="_depth", **layer)).faults


def test_a_file_that_changes_after_the_check_is_refused(root):
    sample = inspect(root, depth=depth_in(root)).samples[0]
    save(root / "depth/a.png", box())
    with pytest.raises(SodlabError, match=r"a\.png has changed"):
        sample.layer("depth")


def test_flow_is_read_as_opencv_writes_it(tmp_path):
    flow = np.random.default_rng(0).normal(size=(5, 7, 2)).astype(np.float32)
    cv2.writeOpticalFlow(str(tmp_path / "a.flo"), flow)
    assert np.array_equal(Flow().read(tmp_path / "a.flo", (5, 7)), flow)


@pytest.mark.parametrize(
    "text", ["3,1\n3,1\n0,2\n", '\ufeff"x","y"\r\n3.2, 1\r\n\r\n3\t0.9\r\n0 2']
)
def test_points_are_counted_however_they_are_saved(tmp_path, text):
    (tmp_path / "a.csv").write_text(text, encoding="utf-8", newline="")
    counts = Points().read(tmp_path / "a.csv", (3, 4))
    assert counts[..., 0].tolist() == [[0, 0, 0, 0], [0, 0, 0, 2], [1, 0, 0, 0]]


def test_points_outside_their_image_are_refused(tmp_path):
    (tmp_path / "a.txt").write_text("1 30")
    with pytest.raises(SodlabError, match=r"a\.txt has points outside"):
        Points().read(tmp_path / "a.txt", (10, 40))


@pytest.mark.parametrize("white", [1, 255])
def test_validity_is_read_on_either_scale(tmp_path, white):
    Image.fromarray(box(white)).save(tmp_path / "a.png")
    assert Validity().read(tmp_path / "a.png", SIZE).sum() == 256


def test_images_without_masks_can_have_tags(root):
    (root / "tags").mkdir()
    for name, text in {"a": "0, 2", "b": ""}.items():
        (root / f"tags/{name}.txt").write_text(text)
    layers = {"tags": Tags(folder=root / "tags", count=3)}
    found = ImageFolder(images=root / "images", layers=layers).inspect("dataset")
    assert (found.faults, found.has_masks) == ([], False)
    assert [sample.layer("tags").ravel().tolist() for sample in found.samples] == [
        [1, 0, 1],
        [0, 0, 0],
    ]
    named = {"tags": Tags(folder=root / "tags", count=3, names=["ant", "bee", "cat"])}
    again = ImageFolder(images=root / "images", layers=named).inspect("dataset")
    assert again.fingerprint == found.fingerprint


def test_joined_sets_need_the_same_layers(root):
    def joined(**second):
        folders = {"images": root / "images", "masks": root / "masks"}
        first = FolderSet(**folders, layers={"depth": depth_in(root)})
        return JoinedSet({"x": first, "y": FolderSet(**folders, layers=second)}).inspect("dataset")

    alike = joined(depth=depth_in(root, near="dark"))
    assert [sample.layer("depth")[0, 0, 0] for sample in alike.samples] == [0, 0, 1, 1]
    for unlike in (joined(), joined(depth=SoftTarget(folder=root / "masks"))):
        assert "must be labelled alike" in unlike.faults[0]


def test_no_argument_of_a_users_layer_escapes_the_fingerprint(root):
    @dataclass(frozen=True, kw_only=True)
    class Heat(Layer):
        gain: float = 1

    found = [inspect(root, heat=Heat(folder=root / "masks", gain=gain)) for gain in (1, 2)]
    assert found[0].fingerprint != found[1].fingerprint
    with pytest.raises(SodlabError, match="Hidden cannot have an __init__"):

        class Hidden(Layer):
            def __init__(self, gain):
                self.gain = gain
