"""`sodlab compare` on studies that invite a wrong comparison, judged by the files it writes."""

import shutil

import numpy as np
import pytest

from sodlab.runs.results import SavedMaps, result_files, write_result
from tests.compare.studies import invented, result_of, rows_of, write_run, write_study

SMALL = {"ecssd": 6}
PAIR = {"none": 0, "ida": 0.05}
OWN_LOSS = {"loss.terms.bce._target_": "mine.losses.Dice"}
ADAM = {"_target_": "torch.optim.Adam", "lr": 1e-3, "weight_decay": 0.01}


def scored(study, policy, seed, changes=None, result=None, **record):
    results = {"ecssd": invented("ecssd", 6, 0, repr((policy, seed, changes)), **(result or {}))}
    return write_run(study, policy, seed, results, changes, **record)


def save_maps(file, method, set_name, masks="ecssd"):
    maps = SavedMaps(method=method, set=set_name, folder="gone")
    write_result(file, invented(masks, 6, 0, method, maps=maps))


@pytest.mark.parametrize(
    ("first", "second", "said"),
    [
        (
            {"backbone.name": "resnet18", "backbone.pretrained": False},
            {"backbone.name": "resnet34", "backbone.pretrained": True},
            "backbone.pretrained: false for resnet18; true for resnet34",
        ),
        (
            {"optimizer": ADAM | {"lr": 1e-6}},
            {"optimizer.lr": 1e-3},
            "optimizer.lr: 1e-06 for adam; 0.001 for adamw",
        ),
        (
            {"optimizer": ADAM | {"eps": 0.1}},
            {"optimizer.lr": 1e-3},
            "optimizer.eps: 0.1 for adam; 1e-08 for adamw",
        ),
    ],
)
def test_a_second_difference_between_two_classes_is_in_every_table(
    compare, tmp_path, first, second, said
):
    for changes in (first, second):
        scored(tmp_path, "hflip", 0, changes)
    found = compare("--baseline", said.split()[-1])
    assert not found.lacking(said)
    assert found.err.count("Warning") == 1


@pytest.mark.parametrize(
    "runs",
    [
        [("none", 0.1, "failed"), ("hflip", 0.1, "finished"), ("ida", 0.1, "finished")],
        [("hflip", 0.1, "finished"), ("ida", 0.1, "finished")],
    ],
)
def test_without_exactly_one_none_there_is_no_verdict_until_one_is_chosen(compare, tmp_path, runs):
    for policy, lr, status in runs:
        scored(tmp_path, policy, 0, {"optimizer.lr": lr}, status=status)
    found = compare()
    assert {file.stem for file in found.tables.iterdir()} == {
        "scores",
        "means",
        "ranking",
        "variants",
        "runs",
        "sizes",
        "ablation",
    }
    assert "--baseline" in found.err
    chosen = max(found.seeds)
    assert {row["baseline"] for row in compare("--baseline", chosen).rows("verdicts")} == {chosen}


def test_the_one_none_is_the_baseline_under_a_longer_label(compare, tmp_path):
    for policy, lr in [("none", 0.1), ("hflip", 0.1), ("hflip", 0.2)]:
        scored(tmp_path, policy, 0, {"optimizer.lr": lr})
    verdicts = compare("--by", "none").rows("verdicts")
    assert [row["baseline"] for row in verdicts] == ["none optimizer.lr=0.1"] * 2


def test_a_baselines_number_may_be_spelled_in_any_way(compare, tmp_path):
    for lr in (0.001, 1.0):
        scored(tmp_path, "hflip", 0, {"optimizer.lr": lr})
    for typed, label in [("lr=1e-3", "optimizer.lr=0.001"), ("optimizer.lr=1", "optimizer.lr=1.0")]:
        assert [row["baseline"] for row in compare("--baseline", typed).rows("verdicts")] == [label]


@pytest.mark.parametrize("name", ["{} copy", "Copy of {}", "a backup"])
def test_a_copied_variant_counts_once(compare, tmp_path, name):
    variant = write_study(tmp_path, PAIR, [0, 1], SMALL)["ida", 0].path.parent
    before = compare().rows("verdicts")
    shutil.copytree(variant, tmp_path / name.format(variant.name))
    assert compare().rows("verdicts") == before


def test_a_seed_that_was_moved_out_stays_with_its_variant(compare, tmp_path):
    write_study(tmp_path, PAIR, [0, 1], SMALL)["ida", 1].path.rename(tmp_path / "the good one")
    assert compare().seeds == {"none": "2", "ida": "2"}


def test_a_copied_method_counts_once_in_the_ranking(compare, tmp_path):
    write_study(tmp_path, PAIR, [0], SMALL)
    for folder in ("hc", "hc copy"):
        write_result(
            tmp_path / folder / "results/ecssd.json", invented("ecssd", 6, 0, 0, model="hc")
        )
    for name in ("dss", "dss copy"):
        save_maps(tmp_path / f"{name}.json", "DSS", "ECSSD")
    assert {row["variant"] for row in compare().rows("ranking")} == {*PAIR, "hc", "DSS"}


@pytest.mark.parametrize("names", [("blur_1.5", "blur_15"), ("a_b", "ab"), ("jpeg-5", "jpeg_5")])
def test_sets_with_much_the_same_name_are_two(compare, tmp_path, names):
    write_study(tmp_path, PAIR, [0], dict.fromkeys(names, 6))
    assert {row["test_set"] for row in compare().rows("scores")} == {*names, "pooled sets"}
    assert {row["test_set"] for row in compare("--sets", names[0]).rows("scores")} == {names[0]}


@pytest.mark.parametrize("copied", [slice(None), slice(None, None, -1), slice(3, 9)])
def test_an_image_of_two_sets_is_pooled_once(compare, tmp_path, copied):
    for policy, gain in PAIR.items():
        for seed in (0, 1):
            whole = invented("ecssd", 12, gain, (policy, seed))
            columns = {key: values[copied] for key, values in whole.images.items() if key != "name"}
            again = result_of(columns, masks="again")
            write_run(tmp_path, policy, seed, {"ecssd": whole, "again": again})

    def numbers(found):
        (verdict,) = found.rows("verdicts")
        means = found.rows("scores", score="mae", variant="ida")[:1]
        rows = [verdict, *means, *found.rows("gains"), *found.rows("ranking")]
        keys = ("difference", "low", "high", "mean", "images", "average")
        return [float(row[key]) for row in rows for key in keys if key in row]

    alone = numbers(compare("--sets", "ecssd"))
    found = compare()
    assert numbers(found) == pytest.approx(alone)
    assert not found.lacking("pooled once")
    assert "over the 12 images" in (found.tables / "verdicts.md").read_text()


def test_empty_masks_of_different_sets_are_different_images(compare, tmp_path):
    empty = {"s_measure": [0.5], "tp": [0], "fn": [0], "centre_y": [None], "centre_x": [None]}
    write_run(tmp_path, "none", 0, {name: result_of(empty, masks=name) for name in "ab"})
    assert "| 2 | 1 | 1 |" in (compare().tables / "means.md").read_text()


@pytest.mark.parametrize(
    ("result", "record", "said"),
    [
        ({"expected_n": 850}, {}, "12 of 850"),
        ({}, {"updates": 2400}, "1200 for ida, none; 2400 for ida"),
        ({}, {"precision": "16-mixed"}, "16-mixed for ida"),
        ({}, {"status": "failed"}, "ida: 2 of 3 seeds, without seed 2 (failed)"),
        ({"trained_on": 5}, {}, "ida, none: trained or validated on 5 of 12 images of ecssd"),
        ({"model": "0123abcd"}, {}, "ida: not checked for training on images of ecssd"),
    ],
)
def test_every_table_carries_what_is_known_against_it(compare, tmp_path, result, record, said):
    write_study(tmp_path, PAIR, sets={"ecssd": 12})
    write_run(tmp_path, "ida", 2, {"ecssd": invented("ecssd", 12, 0.05, 2, **result)}, **record)
    assert not compare().lacking(said)


def test_a_seed_that_diverged_is_in_every_table(compare, tmp_path):
    write_study(tmp_path, PAIR | {"hflip": 0}, sets=SMALL)
    write_run(tmp_path, "ida", 2, {"ecssd": invented("ecssd", 6, -0.3, "diverged")})
    assert not compare().lacking("varies far more between the seeds of ida")


@pytest.mark.slow
def test_a_mark_is_on_the_rows_that_it_bears_on(compare, tmp_path):
    write_study(tmp_path, PAIR | {"hflip": 0}, [0, 1], SMALL | {"sod": 6})
    scored(tmp_path, "ida", 0, result={"model": "0123abcd"})  # which was not checked for overlap
    found = compare()
    marked = {(row["variant"], row["test_set"]) for row in found.rows("scores") if row["caveats"]}
    assert marked == {("ida", "ecssd"), ("ida", "pooled sets")}
    hflip, ida = (found.tables / "verdicts.md").read_text().splitlines()[4:6]
    assert (hflip[-4:], ida[-5:]) == ("|  |", "| a |")
    # A difference depends on the baseline too.
    assert all(row["caveats"] for row in compare("--baseline", "ida").rows("verdicts"))


def test_sound_results_get_no_mark(compare, tmp_path):
    scored(tmp_path, "none", 0, code_fingerprint="older")
    checked = {"model": "0123abcd", "trained_on": 0}
    scored(tmp_path, "ida", 0, result=checked, weights={"best": "0123abcd"}, user_code={})
    write_result(tmp_path / "hc/results/ecssd.json", invented("ecssd", 6, 0, "hc", model="hc"))
    save_maps(tmp_path / "dss.json", "DSS", "ECSSD")
    found = compare()
    assert (found.err, {row["caveats"] for row in found.rows("scores")}) == ("", {""})


def test_seeds_and_variants_that_all_failed_are_in_every_table(compare, tmp_path):
    write_study(tmp_path, PAIR, [0, 1], SMALL)
    write_study(tmp_path, PAIR, [2], SMALL, status="failed")
    write_study(tmp_path, {"hflip": 0}, [0, 1, 2], SMALL, status="failed")
    found = compare()
    assert not found.lacking("ida, none: 2 of 3 seeds")
    assert not found.lacking("hflip is left out, with 0 of 3 seeds (failed)")


def test_saved_maps_find_the_chosen_one_of_two_sets_with_their_masks(compare, tmp_path):
    sets = {
        name: invented("ecssd", 6, 0, name, fingerprint=name) for name in ("ecssd40", "blurred")
    }
    write_run(tmp_path, "none", 0, sets)
    save_maps(tmp_path / "dss.json", "DSS", "ECSSD")
    save_maps(tmp_path / "amulet.json", "Amulet", "gt")
    save_maps(tmp_path / "ucf.json", "UCF", "Blurred")
    found = compare("--sets", "ecssd40")
    assert set(found.seeds) == {"unet-resnet18-bce_iou-none", "DSS", "Amulet"}
    assert not found.lacking("Without a result on ecssd40, all tables leave out UCF")


def test_a_seed_or_variant_without_the_chosen_set_is_named(compare, tmp_path):
    runs = write_study(tmp_path, PAIR, [0, 1], SMALL | {"sod": 6})
    write_study(tmp_path, {"hflip": 0}, [0, 1], SMALL)
    runs["ida", 1].archive_result("sod")
    assert "ida: 1 of 2 seeds on sod" in (compare().tables / "differences.tex").read_text()
    found = compare("--sets", "sod")
    assert not found.lacking("ida: 1 of 2 seeds")
    assert not found.lacking("all tables leave out hflip")


def test_a_result_that_lost_its_table_is_not_passed_over(sodlab, tmp_path):
    scored(tmp_path, "none", 0)
    save_maps(tmp_path / "dss.json", "DSS", "ECSSD")
    result_files(tmp_path / "dss.json")[2].unlink()
    outcome = sodlab("compare", ".")
    assert (outcome.status, "dss.images.csv" in outcome.err) == (1, True)


@pytest.mark.parametrize(
    ("before", "after", "labels"),
    [
        (
            {"user_code": {"mine.losses.Dice": "aaaaaaaa"}},
            {"user_code": {"mine.losses.Dice": "bbbbbbbb"}},
            ("code.Dice=aaaaaa", "code.Dice=bbbbbb"),
        ),
        (
            {"trusted_code": {"mine": "aaaaaaaa"}},
            {"trusted_code": {"mine": "bbbbbbbb"}},
            ("code.Dice=aaaaaa", "code.Dice=bbbbbb"),
        ),
        (
            {"trusted_code": {"mine": "aaaaaaaa"}},
            {"trusted_code": {"mine": "cccccccc"}, "user_code": {"mine.losses.Dice": "bbbbbbbb"}},
            ("code.Dice=aaaaaa", "code.Dice=bbbbbb"),
        ),
        ({}, {"results_version": 2}, ("results_version=1", "results_version=2")),
        ({}, {"devices": 2}, ("trainer.devices=1", "trainer.devices=2")),
        ({}, {"holdout": {"dropped": ["a", "b"]}}, ("holdout=plain", "holdout=2_dropped")),
        ({}, {"data_fingerprint": "other"}, ("data=same", "data=other")),
    ],
)
def test_runs_that_were_made_differently_stand_side_by_side(
    compare, tmp_path, before, after, labels
):
    for seed, record in enumerate([before, before, after]):
        scored(tmp_path, "none", seed, OWN_LOSS, **record)
    by_seeds = {count: label for label, count in compare().seeds.items()}
    assert (by_seeds["2"], by_seeds["1"][: len(labels[1])]) == labels


def test_the_same_code_is_one_variant_whichever_way_it_was_recorded(compare, tmp_path):
    code = {"user_code": {"mine.losses.Dice": "dddddddd"}}
    scored(tmp_path, "ida", 0, OWN_LOSS, trusted_code={"mine": "aaaaaaaa"})
    scored(tmp_path, "ida", 1, OWN_LOSS, trusted_code={"mine": "aaaaaaaa"}, **code)
    scored(tmp_path, "ida", 2, OWN_LOSS, trusted_code={"mine": "commented"}, holdout={}, **code)
    assert list(compare().seeds.values()) == ["3"]


def test_an_edit_between_two_variants_is_a_second_difference_but_a_class_of_ones_own_is_not(
    compare, tmp_path
):
    scored(tmp_path, "none", 0, user_code={})
    scored(tmp_path, "ida", 0, user_code={"mine.Step": "aaaaaaaa"})
    assert not compare().err
    scored(tmp_path, "hflip", 0, user_code={"mine.Step": "bbbbbbbb"})
    assert not compare().lacking("code.Step: bbbbbb for hflip; aaaaaa for ida")


@pytest.mark.slow
def test_the_other_checkpoint_stands_apart_and_is_no_further_seed(compare, tmp_path):
    runs = write_study(tmp_path, PAIR, sets=SMALL | {"sod": 6})
    before = compare().rows("differences", score="mae", test_set="sod")
    last = [invented("ecssd", 6, -0.1, seed) for seed in range(3)]
    for seed, detailed in enumerate(last):
        write_result(runs["ida", seed].path / "last/results/ecssd.json", detailed)
    found = compare()
    assert found.seeds == {"none": "3", "ida": "3", "ida@last": "3"}
    (row,) = found.rows("scores", score="mae", variant="ida@last")
    assert float(row["mean"]) == pytest.approx(np.mean([d.result.scores["mae"] for d in last]))
    assert found.rows("scores", test_set="pooled sets")
    assert found.rows("differences", score="mae", test_set="sod")[0]["low"] == before[0]["low"]
    assert [row["variant"] for row in found.rows("verdicts")] == ["ida"]
    assert {row["variant"] for row in found.rows("ranking")} == {"none", "ida"}
    # Three seeds of two variants, however many checkpoints were scored.
    (row,) = found.rows("differences", score="f_star", test_set="ecssd", variant="ida")
    assert 2 <= float(row["degrees_of_freedom"]) <= 3


@pytest.mark.slow
def test_other_checkpoints_move_no_verdict_and_are_judged_among_themselves(compare, tmp_path):
    runs = write_study(tmp_path, PAIR, sets=SMALL)
    before = compare().rows("verdicts")
    for (name, seed), run in runs.items():
        write_result(
            run.path / "last/results/ecssd.json", invented("ecssd", 6, 0.1 * (name == "ida"), seed)
        )
    assert compare().rows("verdicts") == before
    (row,) = compare("--baseline", "none@last").rows("verdicts")
    assert (row["variant"], row["baseline"]) == ("ida@last", "none@last")


def test_a_validation_split_without_copies_splits_no_variant(compare, tmp_path):
    scored(tmp_path, "none", 0)
    scored(tmp_path, "none", 1, holdout={"repeated": ["a"]})
    assert list(compare().seeds.values()) == ["2"]


def test_a_run_from_before_sodlab_counted_shares_the_count_of_its_data(compare, tmp_path):
    scored(tmp_path, "none", 0)
    scored(tmp_path, "ida", 0, result={"trained_on": 5})
    scored(tmp_path, "hflip", 0, data_fingerprint="other")
    assert "ida, none: trained or validated on 5 of" in compare().err


def test_a_result_of_other_weights_is_left_out_and_named(compare, tmp_path):
    write_study(tmp_path, PAIR, [0, 1], SMALL)
    scored(tmp_path, "ida", 1, result={"model": "old", "trained_on": 0}, weights={"best": "new"})
    found = compare()
    assert found.seeds == {"none": "2", "ida": "1"}
    assert not found.lacking("ida: results of seed 1 on ecssd are left out, as other weights")


def test_one_folders_results_of_two_models_are_two_methods(compare, tmp_path):
    for name, model in {"ecssd": "aaaaaaaa", "sod": "bbbbbbbb"}.items():
        write_result(tmp_path / f"net/results/{name}.json", invented(name, 6, 0, 0, model=model))
    assert set(compare().seeds) == {"net (weights aaaaaa)", "net (weights bbbbbb)"}


@pytest.mark.slow
def test_nothing_that_is_made_for_sharing_holds_a_path(sodlab, tmp_path):
    private = tmp_path / "home/private_owner"
    study = private / "study"
    for name in ("cats", "dogs"):
        folders = {key: f"{private}/{name}/{key}" for key in ("images", "masks")}
        changes = {
            "dataset": {"_target_": "sodlab.data.FolderSet", **folders},
            "backbone.weights": f"{private}/{name}.pth",
            "init_from": f"{private}/runs/{name}/seed0",
            "model.files": [f"{private}/{name}.txt"],
            "data_root": str(private),
        }
        run = scored(study, "hflip", 0, changes, data_fingerprint=name)
        scored(study, "hflip", 1, changes, data_fingerprint=name, status="failed")
        maps = SavedMaps(method="preds", set="ecssd", folder=f"{private}/{name}")
        write_result(private / name / "out.json", invented("ecssd", 6, 0, name, maps=maps))
    scored(study, "none", 0, changes, data_fingerprint=name)
    shutil.copytree(run.path.parent, study / "copy")
    outcome = sodlab("compare", private, "--out", "paper")
    assert outcome.status == 0, outcome.err
    assert "private_owner" in outcome.err

    files = [file for file in (tmp_path / "paper").rglob("*") if file.is_file()]
    assert {file.suffix for file in files} == {".html", ".md", ".tex", ".csv", ".pdf", ".svg"}
    contents = {file.name: file.read_bytes().replace(b"\\", b"") for file in files}
    assert not [name for name in contents if b"private_owner" in contents[name]]
    labels = {row["variant"] for row in rows_of(tmp_path / "paper/tables/scores.csv")}
    runs = {"hflip cats/images", "hflip dogs/images", "none dogs/images"}
    assert labels == {*runs, "preds (cats/out.json)", "preds (dogs/out.json)"}
