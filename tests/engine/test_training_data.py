"""`val_set`, `train_fraction`, joined sets and sizes that are not square."""

import shutil
from pathlib import Path

import pytest
from PIL import Image

from sodlab.config.identity import run_identity
from sodlab.data import JoinedSet, SyntheticSet
from sodlab.engine.data import RunData, planned_datamodule
from sodlab.engine.run import Run
from sodlab.engine.training_sets import TrainingSets
from sodlab.errors import SodlabError
from sodlab.runs.folder import runs_below
from sodlab.runs.results import read_result
from sodlab.studies.jobs import Job
from tests.probes import PROBED
from tests.tiny import (
    history,
    load,
    overrides,
    same_weights,
    tiny_settings,
    train_tiny,
    write_scenes,
)

pytestmark = pytest.mark.slow


def scenes(key, count, seed):
    """The training set's scenes have the seed 0."""
    return f"+{key}={{_target_:sodlab.data.SyntheticSet,count:{count},seed:{seed}}}"


def folders(key, folder):
    return f"+{key}={{images:{folder}/images,masks:{folder}/masks}}"


def names(samples):
    return [sample.name for sample in samples]


@pytest.fixture
def run_of(tmp_path):
    return lambda *changes: Run(tiny_settings(tmp_path, *changes), Job())


def test_a_val_set_frees_the_whole_training_set_and_is_hashed_by_content(run_of, tmp_path):
    first = write_scenes(tmp_path / "first", 3, seed=7)
    run = run_of(folders("val_set", first))
    assert (len(run.datamodule.train_split), len(run.datamodule.val_split)) == (20, 3)

    moved = shutil.copytree(first, tmp_path / "moved")
    assert run_of(folders("val_set", moved), "val_fraction=0").config_hash == run.config_hash
    write_scenes(first, 1, seed=8)
    assert run_of(folders("val_set", first)).config_hash != run.config_hash
    (first / "masks/scene_00000.png").unlink()
    with pytest.raises(SodlabError, match=r"val_set: .*scene_00000"):
        run_of(folders("val_set", first))


def test_a_val_set_with_training_photographs(run_of):
    shared = scenes("val_set", 3, seed=0)
    with pytest.raises(SodlabError, match="3 of the 3 images of val_set are in the training set"):
        run_of(shared).refuse_unfair_start()
    dropping = run_of(shared, "overlap=drop").datamodule
    assert (len(dropping.train_split), len(dropping.val_split)) == (17, 3)
    assert run_of(shared, "overlap=keep").data.holdout.kept == 3


def test_a_val_set_with_test_photographs(run_of):
    shared = scenes("val_set", 4, seed=7), "test_sets=[]", scenes("test_sets.own", 3, seed=7)
    with pytest.raises(SodlabError, match=r"3 of the 3 images of test_sets\.own are in val_set"):
        run_of(*shared).refuse_unfair_start()

    runs = dropping, _ = run_of(*shared, "overlap=drop"), run_of(*shared, "overlap=keep")
    assert names(dropping.datamodule.val_split) == ["scene_00003"]
    assert [run.data.holdout.kept for run in runs] == [0, 3]
    assert len({run_identity(run.settings, run.config_hash, run.data.holdout) for run in runs}) == 2
    with pytest.raises(SodlabError, match="leaves no image of val_set"):
        run_of(*shared, "overlap=drop", "test_sets.own.count=4")


def test_shares_are_nested_and_leave_validation_alone(run_of):
    runs = [run_of(f"train_fraction={f}", f"seed={s}") for f, s in ((0.25, 1), (0.5, 2), (1, 3))]
    small, half, whole = (set(names(run.datamodule.train_split)) for run in runs)
    assert small < half < whole
    assert (len(small), len(half), len(whole)) == (4, 8, 16)
    assert len({tuple(names(run.datamodule.val_split)) for run in runs}) == 1
    assert len({run.config_hash for run in runs}) == 3
    assert runs[2].config_hash == run_of().config_hash


@pytest.mark.exhaustive
def test_composites_and_their_judge_follow_the_share_and_the_val_set(tmp_path):
    changes = "train_fraction=0.4", scenes("val_set", 2, seed=7), "epochs=1", "test_sets=[]"
    policy = "augment=ida_gridmask_hflip_filtered"
    folder = train_tiny(tmp_path, *changes, policy)
    judge = train_tiny(tmp_path, *changes, "augment=hflip")
    assert set(tmp_path.glob("*/*/seed0")) == {folder.path, judge.path}
    assert judge.record().updates == 2
    data = planned_datamodule(tiny_settings(tmp_path, *changes, policy))
    assert len(data.compositor.sources) == 8


@pytest.mark.exhaustive
def test_one_run_with_all_of_it_is_counted_published_and_exported(sodlab, tmp_path):
    changes = (
        *("dataset=[synthetic,folder]", "dataset.sets.synthetic.count=8", "train_fraction=0.5"),
        *(f"dataset.sets.folder.{kind}={tmp_path}/own/{kind}" for kind in ("images", "masks")),
        *(scenes("val_set", 2, seed=7), "test_sets=[]", scenes("test_sets.own", 8, seed=0)),
        *("overlap=keep", "image_size=[40,64]", "crop_size=[32,48]", "backbone.freeze=2"),
        "augment=[gridmask,hflip]",
    )
    write_scenes(tmp_path / "own", 8, seed=3)
    settings, folder = tiny_settings(tmp_path, *changes), train_tiny(tmp_path, *changes)
    data = planned_datamodule(settings)
    assert next(iter(data.train_dataloader())).images.shape == (4, 3, 32, 48)
    assert next(iter(data.val_dataloader())).inputs[0].image.shape == (40, 64, 3)
    assert "val/s_measure" in history(folder)[0]
    weights = load(folder)["state_dict"]
    seen = (weights[f"network.backbone.trunk.layer{n}.0.bn1.num_batches_tracked"] for n in (1, 2))
    assert tuple(seen) == (0, 4)

    trained_on = sum(name.startswith("synthetic/") for name in names(data.train_split))
    assert 0 < trained_on < 8
    assert read_result(folder.result_file("own")).trained_on == trained_on
    sets = RunData(settings)
    count_in = TrainingSets(None).count_in
    assert count_in(settings, folder.record(), sets.test_sets["own"]) == trained_on
    assert count_in(settings, folder.record(), sets.val_set) == 2

    assert sodlab("export", folder.path, "--out", "model").status == 0
    assert str(tmp_path) not in (tmp_path / "model/config.json").read_text()
    Image.new("RGB", (50, 70)).save(tmp_path / "photo.png")
    assert sodlab("predict", "model", "photo.png", "--out", "maps").status == 0
    with Image.open(tmp_path / "maps/photo.png") as saliency:
        assert saliency.size == (50, 70)
    # The export compares its own resizing with that of `predict`.
    assert sodlab("export", "model", "--out", "model.onnx").status == 0


@pytest.mark.exhaustive
def test_two_ranks_resume_to_the_weights_of_an_unbroken_run(sodlab, trusting, monkeypatch):
    changes = overrides(
        *(PROBED, "trainer.devices=2", "backbone.freeze=3", "train_fraction=0.6"),
        *(scenes("val_set", 3, seed=7), "augment=[gridmask,hflip]"),
    )
    with monkeypatch.context() as patch:
        patch.setenv("PROBE", "terminate 1 0")
        assert sodlab("train", *changes, "study=resumed").status
    for study in ("resumed", "unbroken"):
        outcome = sodlab("train", *changes, f"study={study}")
        assert outcome.status == 0, outcome.err
        assert ("Resuming" in outcome.err) == (study == "resumed")
    resumed, unbroken = runs_below(Path("outputs"))
    assert resumed.record().updates == 6
    assert same_weights(resumed, unbroken)
    assert history(resumed) == history(unbroken)


def test_a_square_has_one_spelling(tmp_path):
    assert tiny_settings(tmp_path, "image_size=[32,32]") == tiny_settings(tmp_path)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (["image_size=[32,8]"], r"image_size\.1 is 8, but should be greater"),
        (["image_size=[32,32,32]"], "a list of at most 2"),
        (["image_size=[32,64]", "crop_size=48"], "crop_size=48 needs"),
        (["train_fraction=0"], "train_fraction is 0, but should be greater than 0"),
    ],
)
def test_bad_sizes_and_shares_are_refused(tmp_path, changes, message):
    with pytest.raises(SodlabError, match=message):
        tiny_settings(tmp_path, *changes)


def test_a_joined_set_is_checked_and_fetched_by_member(sodlab, tmp_path):
    own = write_scenes(tmp_path / "own", 3)
    joined = (
        *("dataset=[synthetic,folder]", "dataset.sets.synthetic.count=2"),
        *(f"dataset.sets.folder.{kind}={own}/{kind}" for kind in ("images", "masks")),
    )
    report = sodlab("data", "check", *joined).out
    assert "dataset: 5 pairs" in report
    assert "folder/scene_00001 = synthetic/scene_00001" in report
    assert "dataset.sets.folder: already there; pairs: 3" in sodlab("data", "fetch", *joined).out
    (own / "masks/scene_00002.png").unlink()
    assert "Fault: folder: " in sodlab("data", "check", *joined).out


def test_the_order_of_joined_sets_does_not_matter():
    sets = {"a": SyntheticSet(count=2, seed=0), "b": SyntheticSet(count=2, seed=1)}
    first, second = (JoinedSet(dict(order(sets.items()))) for order in (list, reversed))
    assert first.inspect("dataset") == second.inspect("dataset")
