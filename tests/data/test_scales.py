"""Images of more than 8 bits have one scale per set, and a model keeps its training set's."""

import numpy as np
import pytest
import torch
from PIL import Image

import sodlab
from sodlab.data import FolderSet
from sodlab.data.io.pictures import read_map
from sodlab.engine.evaluate import evaluate
from sodlab.errors import SodlabError
from sodlab.inference.output_paths import plan_outputs
from sodlab.inference.predict import write_predictions
from sodlab.inference.rendering import Rendering
from tests.data.files import (
    box,
    fingerprint_of_bytes,
    photograph,
    save,
    save_deep_colours,
    save_tiff,
)
from tests.tiny import load, train_tiny


def deep(inside, outside):
    return box(inside, outside, np.uint16)


def inspect(root, *images, store=save_tiff, **settings):
    for index, image in enumerate(images):
        store(root / f"images/{index}.tif", image)
        save(root / f"masks/{index}.png", box())
    return FolderSet(images=root / "images", masks=root / "masks", **settings).inspect("dataset")


@pytest.mark.parametrize(
    ("images", "store", "levels"),
    [
        ([deep(1100, 1000)], save_tiff, [(137, 125)]),
        ([deep(255, 100), deep(256, 100)], save_tiff, [(127, 50), (128, 50)]),
        ([deep(65535, 0), deep(200, 0)], save_tiff, [(255, 0), (1, 0)]),
        ([deep((4095,) * 3, (2048,) * 3)], save_deep_colours, [(255, 128)]),
        ([box(255.0, 0, float), box(1.0, 0, float)], save_tiff, [(255, 0), (1, 0)]),
        ([box(2**20 - 1, 2**19, np.int64)], save_tiff, [(255, 128)]),
        ([deep(4095, 0), box(1.0, 0, float), box(7)], save_tiff, [(255, 0), (255, 0), (7, 0)]),
    ],
)
def test_a_set_has_the_scale_of_the_bits_that_it_uses(tmp_path, images, store, levels):
    found = [sample.image() for sample in inspect(tmp_path, *images, store=store).samples]
    assert [(image[16, 16, 0], image[0, 0, 0]) for image in found] == levels


@pytest.mark.parametrize(
    ("images", "is_kept"),
    [
        ([photograph(), deep(255, 0)], True),
        ([deep(65535, 9), deep(300, 9)], True),
        ([box((9, 9, 9, 255), (255, 255, 255, 0))], True),
        ([box((9, 9, 9, 255), (255, 0, 0, 0))], False),
        ([deep(1100, 1000)], False),
        ([deep(65535, 9), deep(255, 9)], False),
    ],
)
def test_only_a_set_with_other_pixels_than_before_has_another_fingerprint(
    tmp_path, images, is_kept
):
    found = inspect(tmp_path, *images)
    assert (found.fingerprint == fingerprint_of_bytes(found)) == is_kept


@pytest.mark.parametrize("hot_images", [1, 3])
def test_a_hot_pixel_does_not_flatten_a_set(tmp_path, hot_images):
    images = np.stack([deep(1100, 1000)] * 3)
    images[:hot_images, 0, 0] = 65535
    (fault,) = inspect(tmp_path, *images).faults
    assert "++dataset.image_white=2047 " in fault
    clipped, kept = (inspect(tmp_path, *images, image_white=white) for white in (2047, 65535))
    assert clipped.faults == kept.faults == []
    assert clipped.samples[2].image()[[16, 1], 16, 0].tolist() == [137, 125]
    assert clipped.fingerprint != kept.fingerprint == fingerprint_of_bytes(kept)
    assert "image_white=1023" in inspect(tmp_path, *images, image_white=255).faults[0]


def test_a_few_flattened_images_are_named(tmp_path):
    found = inspect(tmp_path, deep(60000, 30000), deep(1100, 1000))
    assert not found.faults
    assert "nearly black (1): 1." in found.notes[0]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A run on 12-bit images, and a test set that uses 10 bits."""
    root = tmp_path_factory.mktemp("deep")
    inspect(root / "train", *(photograph(seed)[..., 0].astype(np.uint16) * 16 for seed in range(5)))
    inspect(root / "test", deep(1000, 200))
    folders = f"dataset.images={root}/train/images", f"dataset.masks={root}/train/masks"
    dim = f"+test_sets.dim={{images:{root}/test/images,masks:{root}/test/masks}}"
    return root, train_tiny(
        root / "out", "dataset=folder", *folders, "epochs=1", "test_sets=[]", dim
    )


@pytest.mark.exhaustive
@pytest.mark.slow
def test_a_model_reads_every_image_on_its_training_sets_scale(trained):
    root, run = trained
    file, model = root / "test/images/0.tif", sodlab.load(run.path)
    expected = model(box(62, 12))
    assert not np.array_equal(expected, model(box(249, 50)))

    plan = plan_outputs([file], root / "overlays")
    write_predictions(sodlab.load(run.checkpoint_file("last")), plan, Rendering("cutout"))
    with Image.open(root / "overlays/0.png") as cutout:
        assert cutout.getpixel((16, 16))[0] == 62
    evaluate([str(run.path)], [], save_maps=True)
    for found in (
        model(file),
        model(Image.fromarray(deep(1000, 200))),
        read_map(run.maps_folder("dim") / "0.png"),
    ):
        assert np.array_equal(found, expected)


@pytest.mark.slow
def test_highlights_are_clipped_but_an_image_on_another_scale_is_refused(trained):
    model = sodlab.load(trained[1].path)
    assert np.array_equal(model(Image.fromarray(deep(60000, 200))), model(box(255, 12)))
    with pytest.raises(SodlabError, match="white is 4095"):
        model(Image.fromarray(deep(200, 60000)))


@pytest.mark.slow
def test_a_checkpoint_without_a_scale_reads_images_as_it_was_trained_to(trained, tmp_path):
    checkpoint = load(trained[1], "best")
    del checkpoint["image_scale"]
    torch.save(checkpoint, tmp_path / "old.ckpt")
    model = sodlab.load(tmp_path / "old.ckpt")
    assert np.array_equal(model(Image.fromarray(deep(2570, 257))), model(box(10, 1)))
    assert np.array_equal(model(Image.fromarray(deep(200, 9))), model(box(200, 9)))
