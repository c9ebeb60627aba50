import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from sodlab import load
from sodlab.data.io.pictures import read_map
from sodlab.data.synthetic import Scene
from sodlab.engine.fit_baseline import fit_baseline
from sodlab.errors import SodlabError
from sodlab.runs.fitted import FittedFolder, pack
from sodlab.runs.results import read_result
from tests.sampled import sampled
from tests.tiny import own_set, own_test_set, write_scenes

pytestmark = pytest.mark.slow

SCENES = ("dataset=synthetic", "dataset.count=12")
SMALL = {
    "drfi": ("baseline.side=32", "baseline.trees=5", "baseline.levels_per_image=2"),
    "mdf": (
        *("baseline.backbone.name=test_resnet", "baseline.backbone.pretrained=false"),
        *("baseline.side=48", "baseline.window=32", "baseline.regions=[10,6]"),
        "baseline.epochs=50",
    ),
}


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    """Gives the folder of a small fit, which a test may only read."""
    root = tmp_path_factory.mktemp("fitted")

    def folder(name):
        if not (root / name).exists():
            fit_baseline(name, [*SCENES, *SMALL[name], f"output_root={root}"], root / name)
        return root / name

    return folder


def copy_of(folder, tmp_path):
    return FittedFolder(shutil.copytree(folder, tmp_path / folder.name))


def edit_record(folder, **changes):
    folder.record_file.write_text(json.dumps(json.loads(folder.record_file.read_text()) | changes))


def replace_arrays(folder, content):
    folder.arrays_file.write_bytes(content)
    edit_record(folder, arrays_sha256=hashlib.sha256(content).hexdigest())


@pytest.mark.parametrize("name", SMALL)
def test_it_learns_to_find_the_objects_of_unseen_scenes(name, fitted):
    predictor, scenes = load(fitted(name)), [Scene(1, index, "clean") for index in range(4)]
    maps = np.array([predictor(scene.image()) for scene in scenes])
    masks = np.array([scene.mask() > 128 for scene in scenes])
    assert maps[masks].mean() > 2 * maps[~masks].mean()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", SMALL)
@pytest.mark.parametrize(("rows", "columns"), sampled([(1, 1), (1, 900), (7, 1), (40, 50)], 0, 1))
def test_any_image_gives_a_finite_map(name, rows, columns, fitted):
    """Casting a NaN to 8 bits would warn."""
    predictor, size = load(fitted(name)), (rows, columns)
    noise = np.random.default_rng(0).integers(0, 256, (*size, 3), dtype=np.uint8)
    for image in (noise, noise[..., 0]):
        assert predictor(image).shape == size
    for colour in ((0, 0, 0), (200, 30, 30)):
        assert np.ptp(predictor(np.full((*size, 3), colour, np.uint8))) == 0


@pytest.mark.parametrize("name", sampled(SMALL, 1))
def test_a_fit_repeats_exactly_and_leaves_torchs_generator_alone(name, fitted, sodlab):
    first = FittedFolder(fitted(name))
    torch.rand(1)
    state = torch.get_rng_state()
    assert sodlab("fit-baseline", name, *SCENES, *SMALL[name], "--out", "again").status == 0
    assert FittedFolder(Path("again")).arrays_file.read_bytes() == first.arrays_file.read_bytes()
    assert load("again").identity == first.record().identity
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.exhaustive
def test_its_results_count_the_training_images(sodlab, tmp_path):
    write_scenes(tmp_path / "train", 4)
    write_scenes(tmp_path / "test", 2, seed=1)
    for kind in ("images", "masks"):
        shutil.copy(f"train/{kind}/scene_00003.png", f"test/{kind}/copy.png")
    fit = "fit-baseline", "drfi", *own_set("train"), *SMALL["drfi"], "--out", "mine"
    assert "overlap=drop" in sodlab(*fit, *own_test_set("test")).err
    assert not Path("mine").exists()

    assert sodlab(*fit).status == 0
    assert sodlab("evaluate", "mine", *own_test_set("test")).status == 0
    result = read_result(Path("mine/results/own.json"))
    assert (result.trained_on, result.model) == (1, load("mine").identity)

    assert "mine/superseded/1" in sodlab(*fit, *own_test_set("test"), "overlap=drop").err
    assert read_result(Path("mine/results/own.json")).trained_on == 0
    assert read_result(Path("mine/superseded/1/results/own.json")) == result
    assert load("mine/superseded/1").identity == result.model != load("mine").identity


@pytest.mark.exhaustive
def test_a_comparison_draws_its_maps(fitted, sodlab, tmp_path):
    copy_of(fitted("drfi"), tmp_path)
    sets = "test_sets=[synthetic_clean]", "test_sets.synthetic_clean.count=4"
    assert sodlab("evaluate", "drfi", "centre", *sets).status == 0
    compared = sodlab("compare", "drfi", "outputs/baselines", "--baseline=centre", "--out=report")
    assert compared.status == 0
    assert "drfi" in compared.out
    assert not re.search("The grid|not checked", compared.out + compared.err)
    assert list(Path("report").rglob("*grid*"))


@pytest.mark.exhaustive
def test_the_same_fit_keeps_the_results_and_another_seed_keeps_the_users_files(
    fitted, sodlab, tmp_path
):
    copy_of(fitted("drfi"), tmp_path)
    Path("drfi/results").mkdir()
    Path("drfi/notes.txt").write_text("mine")
    fit = "fit-baseline", "drfi", *SCENES, *SMALL["drfi"], "--out", "drfi"
    assert "the same as the one in the folder" in sodlab(*fit).err
    assert Path("drfi/results").exists()
    assert "differs" in sodlab(*fit, "seed=1").err
    assert not Path("drfi/results").exists()
    assert Path("drfi/notes.txt").read_text() == "mine"


def test_predict_takes_it_and_export_and_profile_do_not(fitted, sodlab):
    folder, image = fitted("mdf"), Scene(1, 0, "clean").image()
    Image.fromarray(image).save("photo.png")
    assert sodlab("predict", folder, "photo.png", "--out", "maps").status == 0
    assert np.array_equal(read_map(Path("maps/photo.png")), load(folder)(image))
    for command in (("export", "--out", "a.onnx"), ("export", "--out", "model"), ("profile",)):
        assert "is a fitted baseline" in sodlab(*command, folder).err
    assert "sodlab fit-baseline mdf" in sodlab("predict", "mdf", "photo.png", "--out", "maps").err


@pytest.mark.exhaustive
def test_a_forest_predicts_without_scikit_learn_or_torch(fitted):
    program = (
        "import sys; sys.modules.update(sklearn=None, torch=None); import numpy, sodlab; "
        "sodlab.load(sys.argv[1])(numpy.eye(40))"
    )
    subprocess.run([sys.executable, "-c", program, fitted("drfi")], check=True)


@pytest.mark.exhaustive
def test_mdf_keeps_the_backbone_that_it_was_given(sodlab, tmp_path):
    import timm

    weights = timm.create_model("test_resnet").state_dict()
    torch.save(weights, "weights.pth")
    given = "baseline.backbone.pretrained=true", "baseline.backbone.weights=weights.pth"
    fit = "fit-baseline", "mdf", *SCENES, *SMALL["mdf"], *given, "baseline.epochs=1"
    assert sodlab(*fit, "dataset.count=3", "--out", "mdf").status == 0
    Path("weights.pth").unlink()
    folder = FittedFolder(tmp_path / "mdf")
    stored = folder.arrays(folder.record())
    assert np.array_equal(
        stored["backbone.trunk.layer3.0.conv1.weight"], weights["layer3.0.conv1.weight"]
    )
    assert "weights.pth" not in folder.record_file.read_text()
    assert load("mdf")(np.eye(9)).shape == (9, 9)


@pytest.mark.parametrize(
    ("arguments", "message"),
    sampled(
        [
            ("drif", "Did you mean 'drfi'?"),
            ("drfi epochs=3", "'epochs=3' is no setting of fit-baseline"),
            ("drfi baseline=mdf", "is no setting of fit-baseline"),
            ("drfi baseline.trees=0", "baseline.trees is 0, but should be"),
            ("drfi +baseline.tres=3", "Did you mean 'trees'?"),
            ("drfi baseline.method=rc", "no method 'rc'"),
            ("drfi data_root=nowhere", "nowhere"),
            ("mdf baseline.regions=[]", "a list of at least 1"),
            ("mdf baseline.backbone.name=resnet81", "timm has no model"),
            ("mdf baseline.backbone.weights=none.pth", "baseline.backbone.weights: none.pth"),
            ("drfi dataset=synthetic dataset.count=1 val_fraction=0.5", "leaves no image"),
        ],
        *range(4),
    ),
)
def test_a_mistake_is_named_and_leaves_no_folder(arguments, message, sodlab):
    done = sodlab("fit-baseline", *arguments.split(), "--out", "out")
    assert (done.status, message in done.err) == (1, True), done.err
    assert not Path("out").exists()


BOXES = "dataset.images=own/images", "dataset.boxes=boxes.csv"
CORES = "layers={valid:{_target_:sodlab.data.BoxCores}}"
BOXED_VAL_SET = "+val_set={_target_:sodlab.data.BoxSet,images:own/images,boxes:boxes.csv}"


@pytest.mark.parametrize(
    ("sets", "message"),
    sampled(
        [
            (("dataset=boxes", *BOXES, f"+dataset.{CORES}"), "dataset is only partly labelled"),
            (
                (*SCENES, "+dataset@val_set=synthetic_tags", "val_set.count=2"),
                "val_set has no masks",
            ),
            (("dataset=synthetic_tags", "dataset.count=2"), "dataset has no masks"),
            ((*SCENES, BOXED_VAL_SET, f"+val_set.{CORES}"), "val_set is only partly labelled"),
        ],
        0,
        1,
    ),
)
def test_what_has_no_label_is_never_learnt_as_background(sets, message, sodlab, tmp_path):
    write_scenes(tmp_path / "own", 1, seed=1)
    Path("boxes.csv").write_text("image,xmin,ymin,xmax,ymax\nscene_00000,8,8,40,40")
    assert message in sodlab("fit-baseline", "drfi", *sets, *SMALL["drfi"], "--out", "out").err
    assert not Path("out").exists()


@pytest.mark.exhaustive
@pytest.mark.parametrize("kind", ["synthetic_clips", "synthetic_depth"])
def test_clips_and_further_layers_are_fitted_on_as_photographs(kind, sodlab):
    sets = f"dataset={kind}", "dataset.count=3", f"test_sets=[{kind}]", f"test_sets.{kind}.count=1"
    done = sodlab("fit-baseline", "drfi", *sets, *SMALL["drfi"], "--out", "out")
    assert done.status == 0, done.err
    assert read_result(Path(f"out/results/{kind}.json")).trained_on == 0


@pytest.mark.exhaustive
def test_train_points_to_fit_baseline(sodlab):
    assert "sodlab fit-baseline" in sodlab("train", "baseline=drfi").err


@pytest.mark.exhaustive
def test_objects_that_fill_no_region_are_refused(sodlab, tmp_path):
    for file in write_scenes(tmp_path / "own", 2).glob("masks/*"):
        Image.fromarray(np.pad(np.full((2, 2), 255, np.uint8), 31)).save(file)
    done = sodlab("fit-baseline", "drfi", *own_set("own"), *SMALL["drfi"], "--out", "out")
    assert "is mostly an object" in done.err


def test_a_missing_scikit_learn_is_named(sodlab, monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn", None)
    assert "pip install scikit-learn" in sodlab("fit-baseline", "drfi", "--out", "out").err


def test_out_is_never_someone_elses_folder(sodlab):
    Path("mine/results").mkdir(parents=True)
    Path("mine/fitted_baseline.json").write_text("{}")
    assert "is no fitted baseline" in sodlab("fit-baseline", "drfi", "--out", "mine").err
    assert sorted(path.name for path in Path("mine").iterdir()) == [
        "fitted_baseline.json",
        "results",
    ]
    assert "working directory" in sodlab("fit-baseline", "drfi", "--out", ".").err


def with_array(name, change):
    def damage(folder):
        arrays = folder.arrays(folder.record())
        replace_arrays(folder, pack(arrays | {name: change(arrays[name])}, "any"))

    return damage


def with_options(**changes):
    return lambda folder: edit_record(folder, options=folder.record().options | changes)


def with_backbone(name):
    return with_options(backbone={"name": name, "pretrained": True})


DAMAGES = {
    "truncated": ("drfi", lambda f: os.truncate(f.arrays_file, 200), "not the one that was saved"),
    "huge": ("drfi", lambda f: os.truncate(f.arrays_file, 10**10), "too large"),
    "no arrays": ("drfi", lambda f: f.arrays_file.unlink(), "is missing"),
    "no record": ("drfi", lambda f: f.record_file.unlink(), "is missing"),
    "no JSON": ("drfi", lambda f: f.record_file.write_text("{"), "sodlab fit-baseline"),
    "no safetensors": ("drfi", lambda f: replace_arrays(f, b"\x80\x04N."), "is damaged"),
    "newer": ("drfi", lambda f: edit_record(f, format=99), "Upgrade sodlab"),
    "method": ("drfi", lambda f: edit_record(f, sodlab_baseline="forest"), "no method 'forest'"),
    "cycle": ("drfi", with_array("children", lambda array: array.clip(-1, 0)), "leads back"),
    "side": ("drfi", with_options(side=10**6), "baseline.side is 1000000"),
    "fusion": ("mdf", with_array("fusion", lambda array: array[:1]), "weight for each level"),
    "NaN": ("mdf", with_array("feature_mean", lambda array: array * np.nan), "not finite"),
    "shape": ("mdf", with_array("feature_mean", lambda array: array[1:]), "do not fit"),
    "hub": ("mdf", with_backbone("hf-hub:someone/model"), "timm has no model"),
    "giant": ("mdf", with_backbone("vit_gigantic_patch14_224"), "far larger"),
}


@pytest.mark.parametrize("damage", sampled(DAMAGES, *range(len(DAMAGES) - 1)))
def test_a_damaged_folder_is_refused(damage, fitted, tmp_path):
    name, spoil, cause = DAMAGES[damage]
    spoil(folder := copy_of(fitted(name), tmp_path))
    with pytest.raises(SodlabError, match=cause) as refusal:
        load(folder.path)
    assert str(folder.path) in str(refusal.value)


@pytest.mark.exhaustive
def test_a_stored_training_set_builds_no_strangers_class(fitted, sodlab, tmp_path):
    folder = copy_of(fitted("drfi"), tmp_path)
    Path("stranger.py").write_text("open('imported', 'w').close()")
    edit_record(folder, config=folder.record().config | {"dataset": {"_target_": "stranger.Set"}})
    sets = "test_sets=[synthetic_clean]", "test_sets.synthetic_clean.count=1"
    assert "cannot be checked" in sodlab("evaluate", "drfi", *sets).err
    assert read_result(Path("drfi/results/synthetic_clean.json")).trained_on is None
    assert not Path("imported").exists()
