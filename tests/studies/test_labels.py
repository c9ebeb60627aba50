import copy
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import pytest

from sodlab.config.compose import compose_settings
from sodlab.config.identity import deciding_settings
from sodlab.studies.factors import Differences, Recipe
from sodlab.studies.labels import label_variants, natural_order
from sodlab.studies.short_names import short_names


@cache
def composed(overrides):
    return deciding_settings(compose_settings(["dataset=synthetic", *overrides.split()]))


def settings(overrides="", data="same"):
    return copy.deepcopy(composed(overrides)) | {"data_fingerprint": data}


def described(variants):
    differences = Differences({name: Recipe(variant) for name, variant in variants.items()})
    return SimpleNamespace(labels=label_variants(differences), **differences.factors()._asdict())


def labelled(*variants):
    return described({f"id{index}": variant for index, variant in enumerate(variants)})


@pytest.mark.parametrize(
    "expected",
    [
        {"augment=none": "none", "augment=hflip workers=3 seed=1 study=other": "hflip"},
        {"model=unet": "unet", "model=dss": "dss"},
        {"loss=bce": "bce", "loss=bce_iou": "bce_iou"},
        {"optimizer.lr=0.1": "optimizer.lr=0.1", "optimizer.lr=1e-5": "optimizer.lr=1e-05"},
        {"model.widths=[8,8]": "model.widths=[8,8]", "model.widths=[4]": "model.widths=[4]"},
        {"model=dss": "dss hflip", "augment=none": "unet none", "": "unet hflip"},
        {
            "augment=none": "none",
            "": "hflip augment.steps.horizontalflip.probability=0.5",
            "augment.steps.0.probability=1": "hflip augment.steps.horizontalflip.probability=1",
        },
        {"max_updates=5 epochs=1": "max_updates=5", "max_updates=9 epochs=2": "max_updates=9"},
        {"callbacks=[lr_monitor]": "none", "callbacks=[ema,early_stopping]": "ema+early_stopping"},
        {"": "unet-resnet18-bce_iou-hflip"},
    ],
)
@pytest.mark.slow
def test_labels_name_what_varies_and_no_more(expected):
    assert list(labelled(*map(settings, expected)).labels.values()) == list(expected.values())


@pytest.mark.slow
def test_what_a_label_leaves_out_is_still_listed():
    found = labelled(settings("augment=none epochs=2"), settings("augment=hflip epochs=4"))
    assert found.labels == {"id0": "none", "id1": "hflip"}
    assert found.varying["epochs"] == {"id0": "2", "id1": "4"}
    assert found.unnamed == ["epochs"]


@pytest.mark.slow
def test_what_comes_with_a_model_or_a_data_set_is_no_second_difference():
    alike = "backbone=resnet18 loss=bce"
    assert not labelled(settings(f"model=unet {alike}"), settings(f"model=dss {alike}")).unnamed
    assert not labelled(settings("dataset.count=20"), settings("dataset.count=30", "more")).unnamed
    assert labelled(settings("augment=none"), settings(data="mended")).unnamed == ["data"]


@pytest.mark.exhaustive
@pytest.mark.slow
def test_the_bundled_policies_differ_in_nothing_but_what_their_names_say():
    names = sorted(file.stem for file in Path(__file__).parents[2].glob("conf/augment/*.yaml"))
    policies = {name: settings(f"augment={name}") for name in names}
    found = described(policies)
    assert list(found.labels.values()) == names
    # Some recipes share a transform at different strengths, which a comparison has to say.
    shared = {key.split(".")[1] for key in found.unnamed}
    assert shared == {"Affine", "ColorJitter", "RandomSharpness", "Rotate"}
    for recipe in ("strong", "zoom_colour_hflip", "inspyrenet", "birefnet"):
        del policies[recipe]
    assert described(policies).unnamed == []
    assert "ida_gridmask_hflip_2to1" in names


@pytest.mark.parametrize(
    ("first", "second", "unnamed"),
    [
        ("loss=bce", "loss=bce_iou loss.terms.bce.weight=9", "loss.BCE.weight"),
        (
            "augment.steps.0.probability=1",
            "augment=ida_hflip",
            "augment.HorizontalFlip.probability",
        ),
        ("augment=ida", "augment=anda inpainter.radius=9", "augment.OpenCVInpainter.radius"),
        ("augment=ida", "augment=anda inpainter=lama", "augment.composites.inpainter._target_"),
        ("backbone=resnet18", "backbone=poolnet_resnet50", "backbone._target_"),
    ],
)
@pytest.mark.slow
def test_an_argument_is_compared_between_components_that_have_it(first, second, unnamed):
    assert labelled(settings(first), settings(second)).unnamed == [unnamed]


@pytest.mark.slow
def test_an_argument_that_every_label_names_is_no_second_difference():
    sweep = [
        f"backbone={name} backbone.pretrained={pretrained}"
        for name in ("resnet18", "resnet34")
        for pretrained in ("true", "false")
    ]
    assert not labelled(*map(settings, sweep)).unnamed


@pytest.mark.slow
def test_the_size_of_an_epoch_counts_only_where_a_policy_has_a_longer_list():
    none, ida = settings("augment=none") | {"epoch_size": None}, settings("augment=ida")
    split, whole = ida | {"epoch_size": "split"}, ida | {"epoch_size": "list"}
    found = labelled(none, split)
    assert (list(found.varying), found.unnamed) == (["augment"], [])
    found = labelled(none, split, whole)
    assert list(found.labels.values()) == ["none", "ida epoch_size=split", "ida epoch_size=list"]
    assert not found.unnamed


@pytest.mark.parametrize(
    "expected",
    [
        {"/mnt/lab/cats": "cats", r"C:\lab\dogs": "dogs"},
        {"/mnt/cats/images": "cats/images", "/mnt/dogs/images": "dogs/images"},
        {"/a/set/images": "set/images#1", "/b/set/images": "set/images#2"},
        {"/home/one/images": "images#1", "/scratch/two/images": "images#2"},
        {"/Users/one": "folder", "https://host/w.pt?token=1": "w.pt", "//host/w.pth": "w.pth"},
    ],
)
def test_short_names_tell_paths_apart_without_their_owners(expected):
    assert short_names(expected) == expected


def test_data_counts_by_its_content():
    here = settings("dataset.count=20")
    moved = copy.deepcopy(here) | {"dataset": {"images": "/elsewhere"}, "epochs": 1}
    assert list(labelled(here, moved).varying) == ["epochs"]
    changed = here | {"data_fingerprint": "other"}
    assert list(labelled(here, changed).labels.values()) == ["data=same", "data=other"]


def test_variants_that_differ_in_a_files_content_keep_their_hash():
    variant = settings()
    assert [label[-3:] for label in labelled(variant, variant).labels.values()] == ["id0", "id1"]


def test_numbers_in_labels_sort_by_value():
    labels = ["epochs=2", "epochs=10", "lr=1e-05", "lr=0.0005", "lr=0.001"]
    assert sorted(set(labels), key=natural_order) == labels != sorted(labels)
