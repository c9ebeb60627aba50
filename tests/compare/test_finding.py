import shutil

import numpy as np
import pytest

from sodlab.compare.checks import caveats_of
from sodlab.compare.finding.loading import read_study
from sodlab.compare.finding.results import find_results
from sodlab.compare.statistics.analysis import POOLED
from sodlab.compare.statistics.groups import gains_of, scores_by_size
from sodlab.compare.study import CURVE_SCORES
from sodlab.errors import SodlabError
from sodlab.metrics import curve_scores
from sodlab.runs.documents import write_document
from sodlab.runs.results import Index, IndexEntry, SavedMaps, result_files, write_result
from sodlab.runs.tables import write_table
from tests.compare.studies import analysis_of, invented, result_of, write_run, write_study

THREE = {"s_measure": [0.1, 0.5, 0.9], "tp": [1, 2, 3]}


def read(*paths, sets=()):
    return read_study(find_results(paths).results, ["s_measure", "mae"], sets)


def about_runs(path):
    return [f"{caveat.text} {caveat.advice}" for caveat in find_results([path]).caveats]


def about_results(*paths):
    return [caveat.text for caveat in caveats_of(analysis_of(*paths), find_results(paths).seeds)]


def save_maps_result(file, method, set_name, images=THREE, **fields):
    maps = SavedMaps(method=method, set=set_name, folder="gone")
    write_result(file, result_of(images, maps=maps, fingerprint="masks alone", **fields))


def test_the_scores_without_a_value_per_image_are_those_of_the_curves():
    assert set(CURVE_SCORES) == {*curve_scores.CURVE_SCORES, "f_of_means"}


@pytest.mark.slow
def test_superseded_unfinished_and_repeated_runs_are_left_out(tmp_path):
    runs = write_study(tmp_path / "a", {"none": 0, "ida": 0}, seeds=range(4))
    runs["ida", 0].archive()
    runs["ida", 1].update_record(status="interrupted")
    runs["none", 3].archive_result("ecssd")
    runs["none", 3].archive_result("duts_te")
    shutil.copytree(runs["ida", 2].path, tmp_path / "b" / runs["ida", 2].path.parent.name / "seed2")
    found = find_results([tmp_path, runs["none", 0].path])
    assert [
        (stored.label, stored.seed) for stored in found.results if stored.set_name == "ecssd"
    ] == [
        *[("ida", 2), ("ida", 3)],
        *[("none", 0), ("none", 1), ("none", 2)],
    ]
    copied, unfinished, unscored = about_runs(tmp_path)
    assert f"{runs['ida', 1].path} (interrupted)" in unfinished
    assert str(runs["none", 3].path) in unscored
    assert f"is a copy of {runs['ida', 2].path}" in copied
    assert about_results(tmp_path) == [
        "ida: 2 of 4 seeds, without seed 0, 1 (interrupted).",
        "none: 3 of 4 seeds, without seed 3 (not scored).",
    ]


def test_unequal_training_is_named(tmp_path):
    write_study(tmp_path, {"none": 0, "hflip": 0})
    assert not about_runs(tmp_path)
    record = {"updates": 2400, "precision": "16-mixed", "devices": 4, "code_fingerprint": "new"}
    write_study(tmp_path, {"ida": 0}, **record)
    devices, updates, precision = about_runs(tmp_path)
    assert "updates: 1200 for hflip, none; 2400 for ida." in updates
    assert "16-mixed for ida" in precision
    assert "trainer.devices: 1 for hflip, none; 4 for ida." in devices


@pytest.mark.parametrize("checkpoint", ["best", "last"])
def test_unequal_chances_of_a_best_checkpoint_are_named(tmp_path, checkpoint):
    for policy, epochs in {"none": 4, "ida": 2}.items():
        run = write_run(
            tmp_path, policy, 0, {"ecssd": result_of(THREE)}, {"checkpoint": checkpoint}
        )
        # Both have four epochs, of which so many are validated.
        rows = [[300 * n, None if n % (4 // epochs) else 0.5] for n in range(1, 5)]
        write_table(run.history_file, ["updates", "val/s_measure"], rows)
    doubts = " ".join(about_runs(tmp_path))
    assert ("epochs: 2 for ida; 4 for none." in doubts) == (checkpoint == "best")


def test_a_setting_that_changes_along_with_the_label_is_named(tmp_path):
    write_run(tmp_path, "none", 0, {"ecssd": result_of(THREE)})
    write_run(tmp_path, "ida", 0, {"ecssd": result_of(THREE)}, {"optimizer.lr": 0.5})
    (doubt,) = about_runs(tmp_path)
    assert "also differ in optimizer.lr" in doubt


def test_what_each_model_brings_is_named_once(tmp_path):
    other = {"model._target_": "sodlab.models.F3Net", "backbone.name": "resnet50"}
    other |= {"loss.terms.bce.weight": 30, "optimizer.lr": 0.5}
    for policy in ("none", "ida"):
        for changes in (None, other):
            write_run(tmp_path, policy, 0, {"ecssd": result_of(THREE)}, changes)
    brought, rate = about_runs(tmp_path)
    assert "The models also differ in backbone, loss.terms.bce.weight." in brought
    assert "The variants also differ in optimizer.lr" in rate


def test_what_qualifies_a_stored_result_is_passed_on(tmp_path):
    def doubts(folder, results):
        write_run(tmp_path / folder, "a", 0, results)
        return " ".join(about_results(tmp_path / folder))

    whole = result_of(THREE | {"mae": [0.1] * 3})
    empty = result_of(THREE | {"mae": [0.1] * 3}, empty_masks=1)
    assert "clean, copy have the same masks" in doubts("twice", {"clean": whole, "copy": whole})
    assert "1 of the 3 masks of soc_val are empty" in doubts("part", {"soc_val": empty})
    assert not doubts("known", {"soc": empty})
    save_maps_result(tmp_path / "maps/out.json", "DSS", "sod", resized_maps=2)
    assert "3 maps of sod, these were resized to their mask: 2 for DSS" in doubts(
        "maps", {"sod": whole}
    )


def test_runs_that_were_copied_out_of_their_study_are_grouped_by_their_settings(tmp_path):
    for (policy, seed), run in write_study(tmp_path / "study", {"none": 0, "ida": 0}).items():
        run.path.rename(tmp_path / f"{policy} {seed}")
    study = read(tmp_path)
    assert [study.seeds(label) for label in ("ida", "none")] == [[0, 1, 2]] * 2


@pytest.mark.parametrize(
    ("images", "fields", "message"),
    [
        (THREE, {"protocol": "ida"}, "follows pysodmetrics, and .* ida"),
        ({"s_measure": [0.1, 0.5]}, {}, "they have 3 and 2 images"),
        (THREE, {"masks": "others"}, "their masks differ"),
        (THREE, {"fingerprint": "other photographs"}, "their photographs or names differ"),
        (THREE | {"tp": [2, 1, 3]}, {}, "the masks of 0000, 0001 differ"),
    ],
)
def test_other_protocols_and_other_images_are_refused(tmp_path, images, fields, message):
    fine = result_of(THREE, masks="fine")
    write_run(tmp_path, "a", 0, {"ecssd": result_of(THREE), "sod": fine})
    write_run(tmp_path, "b", 0, {"ecssd": result_of(images, **fields), "sod": fine})
    with pytest.raises(SodlabError, match=message):
        read(tmp_path)
    assert list(read(tmp_path, sets=["SOD"]).sets) == ["sod"]


@pytest.mark.parametrize("names", [["C", "A", "B"], ["gt/1_mask", "gt/2_mask", "gt/3_mask"]])
@pytest.mark.parametrize("set_name", ["DUTS-TE", "masks"])
def test_saved_maps_find_their_set_and_pair_with_its_images(tmp_path, names, set_name):
    write_run(tmp_path, "a", 0, {"duts_te": result_of(THREE | {"name": ["a", "b", "c"]})})
    shuffled = {"name": names, "s_measure": [0.8, 0.0, 0.4], "tp": [3, 1, 2]}
    save_maps_result(tmp_path / "out.json", "DSS", set_name, shuffled)
    assert read(tmp_path).seed_scores("s_measure", ["duts_te"])["DSS"].images.tolist() == [
        [0.0, 0.4, 0.8]
    ]


def test_saved_maps_on_other_masks_of_that_name_are_refused(tmp_path):
    write_run(tmp_path, "a", 0, {"ecssd": result_of(THREE)})
    save_maps_result(tmp_path / "out.json", "DSS", "ECSSD", masks="others")
    with pytest.raises(SodlabError, match="different test images of ecssd: their masks differ"):
        read(tmp_path)


def test_sets_that_share_their_masks_stay_apart(tmp_path):
    results = {name: result_of(THREE, fingerprint=name) for name in ("clean", "foggy")}
    write_run(tmp_path, "a", 0, results)
    save_maps_result(tmp_path / "out.json", "DSS", "Foggy")
    assert list(read(tmp_path).results["DSS"]) == ["foggy"]

    write_run(tmp_path / "other", "a", 0, {"clean": results["clean"]})
    for name in ("blurred", "clean"):
        save_maps_result(tmp_path / f"other/{name}.json", "DSS", name)
    assert list(read(tmp_path / "other").results["DSS"]) == ["clean", "blurred"]
    guessed = about_results(tmp_path / "other/blurred.json", *tmp_path.glob("other/unet-*"))
    assert "DSS's set 'blurred' has the masks of clean, and counts as it." in guessed


def test_methods_come_from_indexes_single_files_baselines_and_imported_runs(tmp_path):
    for method in ("DSS", "stale"):
        save_maps_result(tmp_path / f"all/{method}/ECSSD.json", method, "ECSSD")
    entry = IndexEntry(method="DSS", set="ECSSD", file="all/DSS/ECSSD.json")
    write_document(tmp_path / "all.json", Index(results=[entry]))
    for name, mae in (("one", 0.1), ("two", 0.2)):
        save_maps_result(
            tmp_path / f"results/{name}.json", "preds", "ECSSD", THREE | {"mae": [mae] * 3}
        )
    write_result(tmp_path / "baselines/hc/results/ecssd.json", result_of(THREE))
    run = write_run(tmp_path, "a", 0, {"ecssd": result_of(THREE)}, imported_sha256="digest")
    run.path.rename(tmp_path / "basnet")
    (tmp_path / "notes.json").write_text("[]")
    (tmp_path / "loop").symlink_to(tmp_path)
    study = read(tmp_path, tmp_path / "all.json")
    singles = ["preds (one.json)", "preds (two.json)"]
    assert list(study.results) == ["basnet", "DSS", "hc", *singles]
    assert not any(map(study.seeds, study.results))


@pytest.mark.slow
def test_runs_decide_which_sets_are_pooled(tmp_path):
    sets = {"ecssd": 10, "sod": 30, "soc": 20, "extra": 10}
    runs = write_study(tmp_path, {"none": 0, "ida": 0}, sets=sets)
    runs["ida", 1].archive_result("extra")
    write_result(tmp_path / "hc/results/sod.json", invented("sod", 30, -0.2, "hc"))
    analysis = analysis_of(tmp_path)
    assert analysis.pooled_sets("s_measure") == ["ecssd", "soc", "sod"]
    assert analysis.pooled_sets("f_star") == ["ecssd", "sod"]
    ecssd, sod = (analysis.seed_scores("f_star", name)["ida"].scores for name in ("ecssd", "sod"))
    assert analysis.seed_scores("f_star", POOLED)["ida"].scores == pytest.approx(
        (ecssd + 3 * sod) / 4
    )
    assert [contrast.name for contrast in analysis.verdicts] == ["ida"]
    apart, unjudged, unranked, partial = about_results(tmp_path)
    assert partial == "ida: 2 of 3 seeds on extra."
    assert ("leave out extra" in apart, unjudged[-3:], unranked[-3:]) == (True, "hc.", "hc.")
    assert analysis_of(tmp_path, baseline="hc").pooled_sets("s_measure") == ["sod"]


def test_gains_are_taken_in_equal_groups_of_the_images_with_an_object(tmp_path):
    foreground = np.arange(11)
    masks = {"tp": foreground, "fn": 0 * foreground, "fp": 0 * foreground, "tn": 100 - foreground}
    masks["centre_x"] = [None, *(1 - foreground[1:] / 20)]
    write_run(tmp_path, "none", 0, {"set": result_of({"s_measure": np.zeros(11), **masks})})
    write_run(tmp_path, "ida", 0, {"set": result_of({"s_measure": foreground / 10, **masks})})

    def gains(trait):
        found = gains_of(analysis_of(tmp_path))[trait]
        return np.array([(*gain[:3], *gain.differences.popitem()[1][:1]) for gain in found])

    assert gains("size") == pytest.approx(np.array([(0.01, 0.055, 5, 0.3), (0.055, 0.1, 5, 0.8)]))
    assert gains("position") == pytest.approx(np.array([(0, 0.225, 5, 0.8), (0.225, 0.45, 5, 0.3)]))


def test_one_result_that_counted_objects_serves_those_that_did_not(tmp_path):
    counts = np.repeat([0, 1, 2, 3, 7], 5)
    masks = {
        "name": [f"{index:02}" for index in range(25)],
        "tp": 20 * (counts > 0),
        "fn": [0] * 25,
    }
    write_run(tmp_path, "none", 0, {"set": result_of({"s_measure": np.zeros(25), **masks})})
    write_run(tmp_path, "hflip", 0, {"set": result_of({"s_measure": np.zeros(25), **masks})})
    assert "objects" not in gains_of(analysis_of(tmp_path))

    counted = {"s_measure": counts / 10, "objects": counts, **masks}
    backwards = {column: values[::-1] for column, values in counted.items()}
    write_run(tmp_path, "ida", 0, {"set": result_of(backwards)})
    gains = gains_of(analysis_of(tmp_path))["objects"]
    found = [(*gain[:3], gain.differences.popitem()[1].estimate) for gain in gains]
    assert np.array(found) == pytest.approx(
        np.array([(1, 1, 5, 0.1), (2, 2, 5, 0.2), (3, 7, 10, 0.5)])
    )


def test_sizes_part_at_a_tenth_and_three_tenths_of_the_image(tmp_path):
    areas = np.array([0, 1, 9, 10, 29, 30, 100])
    masks = {"tp": areas, "fn": 0 * areas, "fp": 0 * areas, "tn": 100 - areas}
    write_run(tmp_path, "none", 0, {"set": result_of({"s_measure": areas / 100, **masks})})
    found = scores_by_size(analysis_of(tmp_path), ["s_measure", "max_f"])
    assert [(size, count, own.popitem()[1].mean) for size, _, count, own in found] == [
        ("small", 2, pytest.approx(0.05)),
        ("medium", 2, pytest.approx(0.195)),
        ("large", 2, pytest.approx(0.65)),
    ]


def test_a_damaged_record_costs_only_its_run_and_other_damage_says_how_to_go_on(tmp_path):
    runs = write_study(tmp_path, {"none": 0, "ida": 0}, [0, 1], {"ecssd": 4})
    (runs["ida", 1].path / "run.json").write_text('{"format": 1, "stat')
    assert read(tmp_path).seeds("ida") == [0]
    (said,) = about_runs(tmp_path)
    assert f"cannot be read. {runs['ida', 1].path}/run.json is damaged" in said
    runs["none", 0].config_file.write_text("[")
    with pytest.raises(SodlabError, match=f"other runs first, move {runs['none', 0].path} out"):
        read(tmp_path)


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text.replace("0.9", "0.8"),
        lambda text: text.replace("0.9", "high"),
        lambda text: text.replace("0.9", ""),
        lambda text: text.replace(",", ";"),
        lambda text: text.replace("s_measure", "S"),
        lambda text: text[:-9],
        lambda text: text.rsplit("\n", 2)[0],
        lambda text: "",
        lambda text: text.partition("\n")[0],
        lambda text: text.replace(",70,", ",-70,"),
    ],
)
def test_a_damaged_table_is_refused(tmp_path, damage):
    run = write_run(tmp_path, "a", 0, {"ecssd": result_of(THREE)})
    *_, table = result_files(run.result_file("ecssd"))
    table.write_text(damage(table.read_text()))
    with pytest.raises(SodlabError, match=r"ecssd\.images\.csv"):
        read(tmp_path)


def test_a_table_that_was_saved_again_reads_the_same(tmp_path):
    names = ["=1+1 #2", "'tis \udcff", 'a,"b"\nc']
    run = write_run(tmp_path, "a", 0, {"ecssd": result_of(THREE | {"name": names})})
    *_, table = result_files(run.result_file("ecssd"))
    table.write_bytes(b"\xef\xbb\xbf" + table.read_bytes().replace(b"\r\n", b"\n") + b"\n")
    assert read(tmp_path).sets["ecssd"].names == names
