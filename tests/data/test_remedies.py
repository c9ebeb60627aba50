"""A question about masks is asked whatever else the set holds, and its remedies work as typed."""

import os
import re

import cv2
import numpy as np
import pytest
import torch
from PIL import Image

from sodlab.config.assembly import data_sets
from sodlab.config.compose import compose_settings
from sodlab.data import FolderSet
from sodlab.data.io.fingerprints import pictures_fingerprint
from sodlab.data.io.pictures import MAX_BYTES, read_image
from sodlab.errors import SodlabError
from sodlab.metrics import SaliencyMetrics
from tests.data.files import box, painted, photograph, save, save_set
from tests.data.test_one_reading import BLACK, BLUE, EDGE, RED, WHITE, areas, question


def squares(*values, on=0):
    """A mask with an object of 36 pixels for each value."""
    places = (np.s_[y : y + 6, x : x + 6] for y in (2, 12, 22) for x in (2, 12, 22))
    return painted(*zip(places, values, strict=False), on=on)


def soft(mask):
    return cv2.GaussianBlur(mask, (3, 3), 0)


def jpeg(mask):
    return lambda path: save(path, mask, format="JPEG", quality=90)


def saved(root, masks):
    for index, mask in enumerate(masks):
        path = root / f"masks/{index}.png"
        mask(path) if callable(mask) else save(path, mask)
        with Image.open(path) as picture:
            save(root / f"images/{index}.bmp", photograph(index, picture.size[::-1]))
    return {"images": root / "images", "masks": root / "masks"}


def inspect(folders, **settings):
    return FolderSet(**folders, **settings).inspect("dataset")


def remedies(message):
    """Return each run of overrides in a message as settings."""
    override = r"\+\+dataset\.(\w+)=([^\s.]*[^\s.,])"
    runs = re.finditer(rf"{override}(?: {override})?", message)
    return [dict(re.findall(override, run[0])) for run in runs]


def objects(inventory):
    assert not inventory.faults
    masks = (np.uint8(sample.mask() > 128) for sample in inventory.samples)
    return [cv2.connectedComponents(mask)[0] - 1 for mask in masks]


STRETCHED = [squares(128, 255), squares(85, 170, 255), squares(64, 128, 191, 255), squares(255)]
NINE = squares(25, 50, 75, 100, 125, 150, 175, 200, 255)
QUANTIZED = [
    Image.fromarray(squares(*paints, on=BLACK)).quantize() for paints in ([RED], [RED, BLUE])
]
IDS = {"mask_encoding": "ids"}
UNCLEAR = {
    "stretched per image": (STRETCHED, {}, [2, 3, 4, 1]),
    "stretched, with ids left out": ([squares(85, 255), squares(64, 191, 255)], {}, [2, 3]),
    "one JPEG": ([squares(85, 170, 255), jpeg(squares(85, 170, 255))], {}, [3, 3]),
    "one soft": ([squares(100, 255), squares(100), soft(squares(100, 255))], {}, [2, 1, 2]),
    "soft throughout": ([soft(squares(100, 255))], {}, [2]),
    "soft and dim": ([soft(box(100))], {}, [1]),
    "soft and dim, by value": ([soft(squares(100, 255))], {"mask_foreground": [100, 255]}, [2]),
    "JPEG as ids": ([jpeg(box(100))], IDS, [1]),
    "nine ids": ([NINE, squares(30, 60)], IDS, [9, 2]),
    "ids in alpha": ([squares((255, 100), (255, 255), on=(255, 0))], IDS, [2]),
    "0/1 among soft": ([box(1), soft(box())], {}, [1, 1]),
    "colours on white": ([squares(RED, BLUE, BLACK, on=WHITE)], IDS, [3]),
    "soft colours on white": ([soft(box(RED, WHITE))], {}, [1]),
    "colours on a colour": ([squares(RED, (9, 200, 9), on=BLUE)], {}, [2]),
    "palettes in two orders": (QUANTIZED, {"mask_foreground": [1]}, [1, 2]),
}


@pytest.mark.parametrize("name", UNCLEAR)
def test_the_first_remedy_keeps_every_object_and_none_repeats_the_question(tmp_path, name):
    masks, settings, counts = UNCLEAR[name]
    folders = saved(tmp_path, masks)
    asked = question(inspect(folders, **settings))
    first, *others = remedies(asked)
    answered = inspect(folders, **settings | first)
    if answered.faults:  # `ids` may go on to ask about white
        answered = inspect(folders, **settings | first | remedies(question(answered))[0])
    assert objects(answered) == counts
    for other in others:
        assert asked not in inspect(folders, **{"mask_encoding": "auto"} | other).faults


@pytest.mark.parametrize("encoding", ["auto", "ids"])
def test_a_mask_of_only_white_may_be_void(tmp_path, encoding):
    folders = saved(tmp_path, [box(1), painted((EDGE, 255))])
    offered = remedies(question(inspect(folders, mask_encoding=encoding)))[-2:]
    assert [areas(inspect(folders, **remedy)) for remedy in offered] == [[256, 128], [256, 0]]


def test_a_named_value_that_no_mask_has_is_pointed_out(tmp_path):
    found = inspect(saved(tmp_path, [squares(1, 2), squares(3)]), mask_foreground=[1, 3, 30])
    assert found.notes == ["No mask has [30], which ++dataset.mask_foreground names."]


def test_inverted_masks_are_named_though_they_are_few(tmp_path):
    (note,) = inspect(saved(tmp_path, [box(), box(0, 255)])).notes
    assert "may be inverted" in note
    assert note.endswith(": 1.png.")


def test_the_edges_of_an_enlarged_mask_are_no_gradients(tmp_path):
    mask = cv2.GaussianBlur(
        cv2.circle(np.zeros((60, 400), np.uint8), (99, 30), 20, 255, -1), (0, 0), 1.5
    )
    found = inspect(saved(tmp_path, [cv2.resize(mask, None, fx=3, fy=3)]))
    assert (found.faults, found.notes) == ([], [])


def composed(*overrides):
    return data_sets(compose_settings(overrides))["dataset"].inspect("dataset")


@pytest.mark.parametrize(
    "override",
    [
        "dataset.mask_foreground=255",
        "++dataset.mask_foreground=[1-255]",
        "+dataset.mask_foreground='[#ffffff]'",
    ],
)
def test_the_foreground_passes_through_hydra(tmp_path, override):
    folders = (f"dataset.{key}='{path}'" for key, path in saved(tmp_path, [box()]).items())
    assert areas(composed("dataset=folder", *folders, override)) == [256]


def test_a_preset_asks_about_a_mask_of_ones(tmp_path):
    save_set(tmp_path, "ab", "MSRA-B/{}.jpg", "MSRA-B/{}.png")
    save(tmp_path / "MSRA-B/b.png", box(1))
    preset = "dataset=msra_b", f"data_root='{tmp_path}'"
    assert remedies(question(composed(*preset)))[:2] == [
        {"mask_ones": "objects"},
        {"mask_ones": "empty"},
    ]


def test_masks_of_ones_are_what_the_setting_says(tmp_path):
    folders = saved(tmp_path, [box(), box(1)])
    kept, emptied = (inspect(folders, mask_ones=ones) for ones in ("objects", "empty"))
    assert (areas(kept), areas(emptied)) == ([256, 256], [256, 0])
    assert kept.fingerprint != emptied.fingerprint


@pytest.mark.parametrize(("as_levels", "area"), [(False, 0.25), (True, 0)])
def test_metrics_can_take_a_sets_levels_as_they_are(as_levels, area):
    metrics = SaliencyMetrics(["mae"])
    metrics.update(torch.from_numpy(box()), torch.from_numpy(box(1)), as_levels=as_levels)
    assert metrics.per_image()["area"].tolist() == [area]


@pytest.mark.parametrize("role", ["images", "masks"])
def test_a_huge_file_is_refused_by_its_size(tmp_path, role):
    folders = saved(tmp_path, [box()])
    (path,) = folders[role].iterdir()
    os.truncate(path, MAX_BYTES + 1)
    assert "1,000,000,001 bytes" in question(inspect(folders))
    for read in (lambda: read_image(path), lambda: pictures_fingerprint(path.parent)):
        with pytest.raises(SodlabError, match="1,000,000,001 bytes"):
            read()
