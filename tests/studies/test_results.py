"""`sodlab.results`, and choosing runs as `--where` does."""

import shutil

import pytest

import sodlab
from sodlab.config.text import read_settings, write_config
from sodlab.errors import SodlabError
from sodlab.runs.results import read_result, result_files, write_result
from sodlab.studies.listing import list_study
from sodlab.studies.where import Where
from tests.compare.studies import invented
from tests.studies.sweeps import launch

pytestmark = pytest.mark.slow

KEEP = "augment.steps.gridmask.keep"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    launch(folder, "augment=none,hflip seed=0,1", sets=("ecssd", "sod"))
    launch(folder, "augment=gridmask augment.steps.0.keep=0.4,0.6", sets=("ecssd", "sod"))
    launch(folder, "loss=hybrid epochs=4", status="failed")
    return folder


def test_a_row_per_run_and_set_has_each_swept_key_and_score(study, capfd):
    frame = sodlab.results(study)
    assert list(frame)[:4] == ["path", "label", "seed", "set"]
    assert (len(frame), frame["seed"].dtype, frame[KEEP].dtype) == (12, int, float)
    assert frame.groupby("augment")[KEEP].max().fillna(0).to_dict() == {
        "gridmask": 0.6,
        "hflip": 0,
        "none": 0,
    }
    for row in frame.to_dict("records"):
        scores = read_result(study / row["path"] / f"results/{row['set']}.json").scores
        assert scores.items() <= row.items()
    assert "left out: 1 failed" in capfd.readouterr().err


def test_the_rows_of_images_add_up_to_those_of_sets(study):
    whole, images = sodlab.results(study), sodlab.results(study, per_image=True)
    assert (len(images), images["image"][1], "max_f" in images) == (48, "0001", False)
    keys = ["path", "set", "augment"]
    means = images.groupby(keys)["mae"].mean()
    assert means.to_dict() == pytest.approx(whole.set_index(keys)["mae"].to_dict())


@pytest.mark.parametrize(
    ("conditions", "count"),
    [
        (["augment=none,gridmask"], 4),
        (["augment=none", "seed=1"], 1),
        (["augment.steps.Grid_Mask.keep=4e-1"], 1),
        (["augment.steps.0.keep=.60,0.4"], 2),
        (["loss=hybrid", "epochs=4.0"], 1),
        (["state=failed"], 1),
        (["label=hflip"], 2),
        (["model.widths=[256, 128,64,32,16],[1]", "backbone.pretrained=True"], 7),
    ],
)
def test_where_takes_choices_settings_steps_and_states(study, conditions, count):
    assert len(Where(conditions).runs_below(study)) == count


@pytest.mark.parametrize(
    ("conditions", "message"),
    [
        (["augment"], "takes KEY=VALUE"),
        (["augment="], "takes KEY=VALUE"),
        (["agument=none"], "a setting 'agument'. Did you mean 'augment'.*seed, state"),
        (["augment=ida"], "augment is: gridmask, hflip, none"),
        (["augment=gridmask", "seed=1"], "among those with augment=gridmask. There, seed is: 0."),
    ],
)
def test_a_filter_that_cannot_match_says_what_there_is(study, conditions, message):
    with pytest.raises(SodlabError, match=message):
        Where(conditions).choose(list_study(study))


def test_choosing_changes_no_label_or_column(study):
    whole, part = sodlab.results(study), sodlab.results(study, where=f"{KEEP}=0.4")
    assert (list(part), set(part["label"])) == (list(whole), {f"gridmask {KEEP}=0.4"})


def test_nothing_doubtful_is_mixed_in_silently(tmp_path, capfd):
    runs = launch(tmp_path, "seed=0,1,2", weights={"best": "own"})
    write_result(runs[0].result_file("ecssd"), invented("ecssd", 4, 0, 0, model="other"))
    write_result(runs[1].result_file("ecssd"), invented("sod", 4, 0, 0, protocol="ida"))
    write_result(runs[2].path / "last/results/ecssd.json", invented("ecssd", 4, 0, 0))
    shutil.copytree(runs[1].path, tmp_path / "z copy")
    assert list(sodlab.results(tmp_path)["seed"]) == [1, 2]
    warnings = capfd.readouterr().err
    causes = ("other weights", "is a copy of", "different protocols", "different images")
    assert [cause for cause in causes if cause not in warnings] == []
    assert list(sodlab.results(tmp_path, checkpoint="last")["seed"]) == [2]


def test_a_study_without_results_and_an_edited_table_are_refused(tmp_path):
    launch(tmp_path, "seed=0", begin=False)
    with pytest.raises(SodlabError, match=r"(?s)has a test result yet.*1 queued"):
        sodlab.results(tmp_path)
    (run,) = launch(tmp_path, "seed=0")
    *_, table = result_files(run.result_file("ecssd"))
    table.write_text(table.read_text().replace(",0.", ",1."))
    with pytest.raises(SodlabError, match="no longer adds up"):
        sodlab.results(tmp_path, per_image=True)


def test_where_leaves_out_values_and_takes_paths(study):
    def chosen(*conditions):
        return {run.path for run in Where(conditions).runs_below(study)}

    every, (winner,) = chosen(), chosen("augment=none", "seed=1")
    assert chosen(f"path={winner}/") == {winner}
    assert chosen(f"path!={winner}") == every - {winner}
    assert chosen(f"path={winner.parent}") == chosen("augment!=hflip,gridmask")
    assert chosen(f"{KEEP}!=0.40") == every - chosen(f"{KEEP}=0.4")
    assert chosen("state!=pruned") == every


@pytest.mark.parametrize("condition", ["path!=nowhere", "augment!=none,hflipp", "state!=faild"])
def test_leaving_out_what_no_run_has_is_refused(study, condition):
    with pytest.raises(SodlabError, match="to leave out"):
        Where([condition]).choose(list_study(study))


def test_a_list_of_texts_keeps_its_spelling(tmp_path):
    for run, name in zip(launch(tmp_path, "seed=0,1"), ("Soft Edge", "softedge"), strict=True):
        config = read_settings(run.config_file).model_dump(mode="json")
        config["model"]["modes"] = [name, None]
        write_config(run.config_file, config)
        run.update_record(identity=name)
    assert set(sodlab.results(tmp_path)["model.modes"]) == {"[Soft Edge,null]", "[softedge,null]"}
    assert list(sodlab.results(tmp_path, where="model.modes=[Soft Edge,null]")["seed"]) == [0]


def test_missing_rows_and_meaningless_scores_are_named(tmp_path, capfd):
    runs = launch(tmp_path, "seed=0,1")
    write_result(runs[1].path / "last/results/ecssd.json", invented("ecssd", 4, 0, 0))
    sodlab.results(tmp_path)
    assert capfd.readouterr().err == ""
    sodlab.results(tmp_path, checkpoint="last")
    assert f"their last checkpoint are left out: {runs[0].path}." in capfd.readouterr().err

    write_result(runs[0].result_file("soc"), invented("soc", 4, 0, 0, hide_f=True))
    sodlab.results(tmp_path)
    warnings = capfd.readouterr().err
    assert "Only some runs have soc," in warnings
    assert "The F scores of soc mean nothing" in warnings
