from dataclasses import replace
from functools import cache

import pytest

from sodlab.config.assembly import data_sets
from sodlab.config.compose import compose_settings
from sodlab.data.checks.cache import CheckCache
from sodlab.data.checks.inventories import inspect_and_report
from tests.data.files import box, photograph, save, save_set

ROOT = "/data"
# The choice in the config, where an image and its mask lie, and the published number of pairs.
DISTRIBUTED = [
    ("dataset=duts", "DUTS-TR/DUTS-TR-Image/{}.jpg", "DUTS-TR/DUTS-TR-Mask/{}.png", 10553),
    ("dataset=msra10k", "MSRA10K_Imgs_GT/Imgs/{}.jpg", "MSRA10K_Imgs_GT/Imgs/{}.png", 10000),
    ("dataset=msra_b", "MSRA-B/{}.jpg", "MSRA-B/{}.png", 5000),
    ("duts_te", "DUTS-TE/DUTS-TE-Image/{}.jpg", "DUTS-TE/DUTS-TE-Mask/{}.png", 5019),
    ("ecssd", "ECSSD/images/{}.jpg", "ECSSD/ground_truth_mask/{}.png", 1000),
    ("pascal_s", "PASCAL-S/images/{}.jpg", "PASCAL-S/masks/{}.png", 850),
    ("pascal_s", "PASCAL-S/Imgs/{}.jpg", "PASCAL-S/Imgs/{}.png", 850),
    (
        "pascal_s",
        "PASCAL-S/salObj/datasets/imgs/pascal/{}.jpg",
        "PASCAL-S/salObj/datasets/masks/pascal/{}.png",
        850,
    ),
    ("dut_omron", "DUT-OMRON/DUT-OMRON-image/{}.jpg", "DUT-OMRON/pixelwiseGT-new-PNG/{}.png", 5168),
    ("hku_is", "HKU-IS/imgs/{}.png", "HKU-IS/gt/{}.png", 4447),
    ("thur15k", "THUR15000/{}/Src/1.jpg", "THUR15000/{}/Src/1.png", 6232),
    ("thur15k", "THUR15000/{}/Src/1.jpg", "THUR15000/{}/GT/1.png", 6232),
    ("soc", "SOC6K_Release/TestSet/Imgs/{}.jpg", "SOC6K_Release/TestSet/gt/{}.png", 1200),
    ("sod", "SOD/images/{}.jpg", "SOD/masks/{}.png", 300),
    ("asd", "ASD/images/{}.jpg", "ASD/masks/{}.png", 1000),
    ("asd", "ASD/images/{}.jpg", "ASD/binarymasks/{}.bmp", 1000),
    ("dataset=dis5k", "DIS5K/DIS-TR/im/{}.jpg", "DIS5K/DIS-TR/gt/{}.png", 3000),
    ("dis_vd", "DIS5K/DIS-VD/im/{}.jpg", "DIS5K/DIS-VD/gt/{}.png", 470),
    *(
        (f"dis_te{n}", f"DIS5K/DIS-TE{n}/im/{{}}.jpg", f"DIS5K/DIS-TE{n}/gt/{{}}.png", 500)
        for n in range(1, 5)
    ),
    *(
        (choice, f"{top}/HRSOD_{split}/{{}}.jpg", f"{top}/HRSOD_{split}_mask/{{}}.png", count)
        for choice, split, count in [("dataset=hrsod", "train", 1610), ("hrsod_te", "test", 400)]
        for top in ("HRSOD_release", "HRSOD")
    ),
    *(
        (choice, f"{top}{folder}/image/{{}}.jpg", f"{top}{folder}/mask/{{}}.png", count)
        for choice, folder, count in [
            ("dataset=uhrsd", "UHRSD_TR_2K", 4932),
            ("dataset=uhrsd", "UHRSD_TR", 4932),
            ("uhrsd_te", "UHRSD_TE_2K", 988),
            ("uhrsd_te", "UHRSD_TE", 988),
        ]
        for top in ("UHRSD/", "")
    ),
    # As BiRefNet's authors keep them.
    ("dataset=hrsod", "HRSOD/TR-HRSOD/im/{}.jpg", "HRSOD/TR-HRSOD/gt/{}.png", 1610),
    ("hrsod_te", "HRSOD/TE-HRSOD/im/{}.jpg", "HRSOD/TE-HRSOD/gt/{}.png", 400),
    ("dataset=uhrsd", "HRSOD/TR-UHRSD/im/{}.jpg", "HRSOD/TR-UHRSD/gt/{}.png", 4932),
    ("uhrsd_te", "HRSOD/TE-UHRSD/im/{}.jpg", "HRSOD/TE-UHRSD/gt/{}.png", 988),
]
# The folder that a mirror gives to each set.
MIRRORED = {
    "dataset=duts": "DUTS-TR",
    "dataset=msra10k": "MSRA10K",
    "dataset=msra_b": "MSRA-B",
    "duts_te": "DUTS-TE",
    "ecssd": "ECSSD",
    "dut_omron": "DUT-OMRON",
    "hku_is": "HKU-IS",
    "pascal_s": "PASCAL-S",
    "thur15k": "THUR15K",
    "soc": "SOC",
    "sod": "SOD",
    "asd": "MSRA-1000",
    "dataset=dis5k": "DIS-TR",
    "dis_vd": "DIS-VD",
    **{f"dis_te{n}": f"DIS-TE{n}" for n in range(1, 5)},
    "dataset=hrsod": "HRSOD-TR",
    "hrsod_te": "HRSOD-TE",
    "dataset=uhrsd": "UHRSD-TR",
    "uhrsd_te": "UHRSD-TE",
}


@cache
def presets():
    """Every preset by its choice, composed once, with its folders below `ROOT`."""
    tests = [choice for choice in MIRRORED if "=" not in choice]
    common = [f"test_sets=[{','.join(tests)}]", f"data_root={ROOT}"]
    found = {}
    for choice in MIRRORED.keys() - tests:
        sets = data_sets(compose_settings([choice, *common]))
        found |= {choice: sets["dataset"]} | {name: sets[f"test_sets.{name}"] for name in tests}
    return found


def inspect(choice, root, *overrides):
    is_training = choice.startswith("dataset=")
    key = "dataset" if is_training else f"test_sets.{choice}"
    if overrides:
        override = choice if is_training else f"test_sets=[{choice}]"
        settings = compose_settings([override, f"data_root='{root}'", *overrides])
        return data_sets(settings)[key].inspect(key)
    preset = presets()[choice]
    images, masks = (root / folder.relative_to(ROOT) for folder in (preset.images, preset.masks))
    return replace(preset, images=images, masks=masks).inspect(key)


@pytest.mark.parametrize(("choice", "images", "masks", "count"), DISTRIBUTED)
def test_a_preset_reads_its_layout(tmp_path, choice, images, masks, count):
    save_set(tmp_path, "ab", images, masks)
    inventory = inspect(choice, tmp_path)
    assert not inventory.faults
    assert [(sample.image_path, sample.mask_path) for sample in inventory.samples] == [
        (tmp_path / images.format(name), tmp_path / masks.format(name)) for name in "ab"
    ]
    assert (inventory.official_count, inventory.hide_f) == (count, choice == "soc")


@pytest.mark.parametrize(
    ("choice", "stray"),
    [
        ("dataset=duts", "DUTS-TR/DUTS-TR-Mask/a.jpg"),
        ("duts_te", "DUTS-TE/DUTS-TE-Mask/a.jpg"),
        ("thur15k", "THUR15000/a/Src/unlabelled.jpg"),
        ("soc", "SOC6K_Release/TestSet/Imgs/unlabelled.jpg"),
        ("soc", "SOC6K_Release/TestSet/Instance/a.png"),
    ],
)
def test_a_preset_passes_over_the_known_extras(tmp_path, choice, stray):
    _, images, masks, _ = next(row for row in DISTRIBUTED if row[0] == choice)
    save_set(tmp_path, "ab", images, masks)
    save(tmp_path / stray, box())
    inventory = inspect(choice, tmp_path)
    assert (len(inventory.samples), inventory.faults) == (2, [])


@pytest.mark.parametrize(("images", "masks"), [("images", "masks"), ("Img", "GT")])
@pytest.mark.parametrize("choice", MIRRORED)
def test_a_preset_reads_the_mirrors_layouts(tmp_path, choice, images, masks):
    top = tmp_path / MIRRORED[choice]
    save_set(top, "a", images + "/{}.jpg", masks + "/{}.png")
    inventory = inspect(choice, tmp_path)
    assert not inventory.faults
    assert [sample.mask_path for sample in inventory.samples] == [top / masks / "a.png"]


def test_one_split_never_stands_in_for_another(tmp_path):
    for choice, images, masks, _ in DISTRIBUTED:
        if choice in ("dataset=dis5k", "dataset=hrsod", "dataset=uhrsd"):
            save_set(tmp_path, "a", images, masks)
    for choice in ("dis_vd", "dis_te1", "hrsod_te", "uhrsd_te"):
        (fault,) = inspect(choice, tmp_path).faults
        assert "https://github.com/" in fault


def test_a_layout_is_never_guessed(tmp_path):
    save_set(tmp_path / "ECSSD", "a")
    misspelt = f"test_sets.ecssd.masks='{tmp_path}/ECSSD/refined'"
    assert "no folder" in inspect("ecssd", tmp_path, misspelt).faults[0]
    save(tmp_path / "ECSSD/GT/a.png", box())
    (fault,) = inspect("ecssd", tmp_path).faults
    assert "ECSSD/GT" in fault
    assert "ECSSD/masks" in fault


def test_fetching_is_advised_only_where_it_can_help(tmp_path):
    assert "data fetch" in inspect("duts_te", tmp_path).faults[0]
    save(tmp_path / "DUTS-TE/photos/a.jpg", photograph())
    for choice in ("duts_te", "hku_is"):
        (fault,) = inspect(choice, tmp_path).faults
        assert "data fetch" not in fault
        assert "Put the images in" in fault


@pytest.mark.slow
def test_soc_is_its_test_split_or_else_its_validation_split(tmp_path):
    top = tmp_path / "SOC6K_Release"

    def taken(*overrides):
        inventory = inspect("soc", tmp_path, *overrides)
        return [sample.name for sample in inventory.samples], " ".join(inventory.notes)

    save_set(top, ["TrainSet"], "{}/Imgs/a.jpg", "{}/gt/a.png")
    save(top / "TestSet/Imgs/a.jpg", photograph())
    assert taken()[0] == []
    for split in ("ValSet", "TestSet"):
        save_set(top, [split], "{}/Imgs/a.jpg", "{}/gt/a.png")
        names, notes = taken()
        assert names == [f"{split}/Imgs/a"]
        assert f"{split}/gt" in notes
    for split, names in (("ValSet", ["ValSet/Imgs/a"]), ("Misspelt", [])):
        patterns = (f"image_pattern={split}/Imgs/*", f"mask_pattern={split}/gt/*")
        assert taken(*(f"test_sets.soc.{pattern}" for pattern in patterns))[0] == names


def test_the_erratum_of_duts_restores_an_unequal_pair(tmp_path):
    save_set(tmp_path, "ab", *DISTRIBUTED[0][1:3])
    wrong = save(tmp_path / "DUTS-TR/DUTS-TR-Mask/b.png", box()[:20])
    right = save(wrong.with_suffix(".jpg"), box())
    (note,) = inspect("dataset=duts", tmp_path).notes
    assert "JPEGs are right" in note
    wrong.rename(f"{wrong}.old")
    mended = inspect("dataset=duts", tmp_path, note.rpartition(" set ")[2].strip("'."))
    assert mended.samples[1].mask_path == right


def test_duts_trains_without_its_unequal_pairs(tmp_path):
    save_set(tmp_path, "ab", *DISTRIBUTED[0][1:3])
    save(tmp_path / "DUTS-TR/DUTS-TR-Image/b.jpg", photograph(size=(40, 32)))
    inventory = inspect("dataset=duts", tmp_path)
    assert ([sample.name for sample in inventory.samples], inventory.faults) == (["a"], [])
    assert "b (image 32×40, mask 32×32)" in inventory.notes[0]


def test_a_run_starts_by_saying_that_its_set_is_incomplete(tmp_path, capsys):
    save_set(tmp_path, "ab", *DISTRIBUTED[0][1:3])
    inspect_and_report(data_sets(compose_settings([f"data_root='{tmp_path}'"])), CheckCache())
    assert capsys.readouterr().err == "dataset: 2 pairs, where the published set has 10553.\n"
