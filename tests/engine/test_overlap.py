"""No run trains unawares on what it is tested or validated on."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

from sodlab.config.identity import identity_hash
from sodlab.data.io.fingerprints import file_fingerprint
from sodlab.engine.data import planned_datamodule
from sodlab.errors import SodlabError
from sodlab.runs.folder import runs_below
from sodlab.runs.results import read_result
from tests.augment.sets import FILTERED
from tests.data.files import box, photograph, save
from tests.sampled import sampled
from tests.tiny import own_set, own_test_set, same_weights, tiny_settings, train_tiny

pytestmark = pytest.mark.slow

SHORT = ("max_updates=1",)


def write_photographs(folder, seeds, name="{}", side=64, extension="png"):
    for seed in seeds:
        image = Image.fromarray(photograph(seed, (64, 64))).resize((side, side))
        save(folder / f"images/{name.format(seed)}.{extension}", np.array(image))
        mask = Image.fromarray(box()).resize((side, side), Image.Resampling.NEAREST)
        save(folder / f"masks/{name.format(seed)}.png", np.array(mask))
    return folder


@pytest.fixture
def sets(tmp_path):
    """Twenty training photographs, and three for testing: two of those, smaller and as JPEG."""
    training = write_photographs(tmp_path / "train", range(20))
    test = write_photographs(tmp_path / "test", [3, 4, 50], "t{}", side=48, extension="jpg")
    return (*SHORT, *own_set(training)), own_test_set(test)


def count_of(run, name="own"):
    return read_result(run.result_file(name)).trained_on


def test_a_new_run_stops_and_names_the_copies(sets, tmp_path):
    with pytest.raises(SodlabError, match=r"2 of the 3 .* t3 = 3, t4 = 4\.\nSet overlap=drop"):
        train_tiny(tmp_path / "outputs", *sets[0], *sets[1])
    assert not (tmp_path / "outputs/quickstart").exists()


def test_a_test_folder_inside_the_training_folder_stops_a_run(tmp_path):
    write_photographs(tmp_path / "all", range(8))
    for kind in ("images", "masks"):
        shutil.move(
            write_photographs(tmp_path / "new", [8, 9]) / kind, tmp_path / f"all/{kind}/test"
        )
    inside = "+test_sets.own={{images:{0}/images/test,masks:{0}/masks/test}}".format(
        tmp_path / "all"
    )
    with pytest.raises(SodlabError, match="8 = test/8, 9 = test/9"):
        train_tiny(tmp_path / "outputs", *own_set(tmp_path / "all"), "test_sets=[]", inside)


def test_kept_copies_are_counted_and_dropped_ones_are_not_trained_on(sets, tmp_path, capsys):
    root, both = tmp_path / "outputs", (*sets[0], *sets[1])
    kept = train_tiny(root, *both, "overlap=keep")
    assert "own: the model was trained on 2 of these images" in capsys.readouterr().out
    assert (count_of(kept), train_tiny(root, *sets[0], "test_sets=[]")) == (2, kept)

    dropped = train_tiny(root, *both, "overlap=drop")
    assert (dropped != kept, dropped.record().holdout.dropped) == (True, ["3", "4"])
    assert count_of(dropped) == 0
    for file in [*tmp_path.glob("train/*/[34].png")]:
        file.unlink()
    assert same_weights(dropped, train_tiny(root, *both))


def test_drop_keeps_the_hash_where_there_is_nothing_to_drop(tiny_run, tmp_path):
    assert train_tiny(tmp_path / "outputs", "overlap=drop") == tiny_run


@pytest.mark.parametrize("overlap", sampled(["stop", "drop"], 1))
def test_a_set_that_is_added_later_is_scored_with_the_count(sets, tmp_path, overlap):
    first = own_test_set(write_photographs(tmp_path / "first", [7] if overlap == "drop" else [60]))
    root, common = tmp_path / "outputs", (*sets[0], f"overlap={overlap}")
    run = train_tiny(root, *common, *first)
    record = run.record()
    later = sets[1][1].replace(".own=", ".later=")
    assert train_tiny(root, *common, *first, later) == run
    assert (run.record(), count_of(run), count_of(run, "later")) == (record, 0, 2)


def test_fresh_drops_what_a_later_set_has_and_archives_the_run_that_saw_it(sets, tmp_path, capsys):
    root, dropping = tmp_path / "outputs", (*sets[0], *sets[1], "overlap=drop")
    seen = train_tiny(root, *sets[0], "test_sets=[]")
    assert train_tiny(root, *dropping) == seen
    assert "counted, not dropped. Add fresh=true" in capsys.readouterr().err
    clean = train_tiny(root, *dropping, "fresh=true")
    assert (runs_below(root), count_of(clean)) == ([clean], 0)


def test_a_filters_judge_has_not_seen_the_dropped_photographs(sets, tmp_path):
    root = tmp_path / "outputs"
    seen = train_tiny(root, *sets[0], "test_sets=[]")
    run = train_tiny(root, *sets[0], *sets[1], *FILTERED, "overlap=drop")
    (judge,) = set(runs_below(root)) - {seen, run}
    assert judge.record().holdout.dropped == ["3", "4"]
    verdict = json.loads((run.path / "dropped.json").read_text())
    assert verdict["judge_sha256"] == file_fingerprint(judge.checkpoint_file("best"))


def test_weights_that_learnt_elsewhere_first_are_not_called_clean(tiny_run, tmp_path):
    run = train_tiny(tmp_path / "outputs", *SHORT, f"init_from={tiny_run.path}")
    assert (count_of(tiny_run, "synthetic_clean"), count_of(run, "synthetic_clean")) == (0, None)


def test_starting_over_settles_the_overlap_before_anything_is_archived(sets, tmp_path):
    run = train_tiny(tmp_path / "outputs", *sets[0], "test_sets=[]")
    with pytest.raises(SodlabError, match="overlap=drop"):
        train_tiny(tmp_path / "outputs", *sets[0], *sets[1], "fresh=true")
    assert runs_below(tmp_path) == [run]


def test_evaluate_counts_once_it_finds_the_training_set(sodlab, sets, tmp_path):
    run = train_tiny(tmp_path / "outputs", *sets[0], "test_sets=[]")
    moved = (tmp_path / "train").rename(tmp_path / "away")
    assert "cannot be checked" in sodlab("evaluate", run.path, sets[1][1]).err
    assert count_of(run) is None

    moved.rename(tmp_path / "train")
    for model in (run.path, run.checkpoint_file("last")):
        assert "was trained on 2 of these images" in sodlab("evaluate", model, sets[1][1]).out
    assert count_of(run) == 2


def test_generated_scenes_of_one_seed_overlap(tmp_path):
    with pytest.raises(SodlabError, match=r"5 of the 5 images of test_sets\.synthetic_clean"):
        train_tiny(tmp_path, "test_sets.synthetic_clean.seed=0")


def test_two_presets_keep_the_fields_protocol_and_give_the_count(tmp_path):
    for name, seeds in (("DUTS-TR", range(10)), ("DUTS-TE", [9, 10])):
        folder = write_photographs(tmp_path / name, seeds)
        for ours, theirs in (("images", "Image"), ("masks", "Mask")):
            (folder / ours).rename(folder / f"{name}-{theirs}")
    presets = (*SHORT, "dataset=duts", "test_sets=[duts_te]", f"data_root={tmp_path}")
    assert count_of(train_tiny(tmp_path / "outputs", *presets), "duts_te") == 1

    own = write_photographs(tmp_path / "own", range(1, 11))
    with pytest.raises(SodlabError, match="overlap=drop"):
        train_tiny(tmp_path / "outputs", *presets, *own_set(own)[1:])


def names_in(tmp_path, *changes):
    split = planned_datamodule(
        tiny_settings(tmp_path / "outputs", *own_set(tmp_path / "train"), *changes)
    )
    return [[sample.name for sample in part] for part in (split.train_split, split.val_split)]


def test_copies_are_split_as_one_where_validation_would_lose_much(tmp_path):
    for copy in "abc":
        write_photographs(tmp_path / "train", range(20), name=f"{{}}_{copy}")
    training, validation = names_in(tmp_path, "val_fraction=0.1")
    photographs = [{name.partition("_")[0] for name in part} for part in (training, validation)]
    assert (len(training), len(validation)) == (54, 6)
    assert photographs[0].isdisjoint(photographs[1])


def test_a_few_copies_only_leave_validation(tmp_path):
    write_photographs(tmp_path / "train", range(24))
    training, validation = names_in(tmp_path, "val_fraction=0.5")
    write_photographs(tmp_path / "train", [int(training[0])], name=validation[0])
    assert names_in(tmp_path, "val_fraction=0.5") == [training, validation[1:]]

    changes = (*SHORT, *own_set(tmp_path / "train"), "val_fraction=0.5")
    record = train_tiny(tmp_path / "outputs", *changes).record()
    assert record.holdout.repeated == validation[:1]
    settings = tiny_settings(tmp_path, *changes)
    assert record.identity == identity_hash(settings, record.data_fingerprint, None)


def test_a_set_of_one_photograph_cannot_be_validated_on(tmp_path):
    for copy in "abcde":
        write_photographs(tmp_path / "train", [0], name=copy)
    with pytest.raises(SodlabError, match="val_fraction=0 checkpoint=last"):
        names_in(tmp_path)
    assert names_in(tmp_path, "val_fraction=0", "checkpoint=last") == [list("abcde"), []]
