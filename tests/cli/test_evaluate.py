import shutil
from pathlib import Path

import pytest
from PIL import Image

from sodlab.data.synthetic import Scene
from sodlab.runs.folder import RunFolder
from sodlab.runs.results import read_result
from tests.sampled import sampled
from tests.tiny import train_tiny

CLEAN = ("test_sets=[synthetic_clean]", "test_sets.synthetic_clean.count=5")
CLUTTER = ("test_sets=[synthetic_clutter]", "test_sets.synthetic_clutter.count=3")


@pytest.fixture
def own_set(tmp_path):
    """Seven photographs of different sizes, one in a subfolder and one larger than its mask."""
    for index in range(7):
        scene, name = Scene(5, index, "clean"), f"sub/{index}" if index == 3 else f"{index}.v1"
        size = (50 + 9 * index, 70)
        files = {
            f"images/{name}.jpg": Image.fromarray(scene.image()).resize(
                size if index else (99, 99)
            ),
            f"masks/{name}.png": Image.fromarray(scene.mask()).resize(size),
        }
        for file, picture in files.items():
            (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
            picture.save(tmp_path / file)
    return "+test_sets.own={images:images,masks:masks,unequal_sizes:resize}"


def second_seed(run, **changes):
    other = RunFolder(shutil.copytree(run.path, run.path.with_name("seed1")))
    other.update_record(**changes)
    return other


@pytest.mark.slow
@pytest.mark.parametrize(
    ("protocol", "is_baseline"),
    sampled([("pysodmetrics", False), ("ida", True), ("pysodmetrics", True), ("ida", False)], 0, 1),
)
def test_saved_maps_give_the_test_scores(sodlab, tiny_run, own_set, protocol, is_baseline):
    model, folder = ("hc", Path("outputs/baselines/hc")) if is_baseline else [tiny_run.path] * 2
    status, out, _ = sodlab("evaluate", model, own_set, f"protocol={protocol}", "--save-maps")
    assert status == 0
    assert f"{folder / 'maps'}\n" in out
    tested = read_result(folder / "results/own.json")
    assert (tested.n, tested.resized_maps, tested.protocol) == (7, 1, protocol)

    assert sodlab("predict", model, "images", "--out", "predicted").status == 0
    for maps, file in ((folder / "maps/own", "saved.json"), ("predicted", "predicted.json")):
        assert sodlab("score", maps, "masks", "--json", file, "--protocol", protocol)[0] == 0
        assert read_result(Path(file)).scores == pytest.approx(tested.scores, abs=1e-12)


def test_a_run_alone_shows_its_scores_and_scores_nothing_again(sodlab, tiny_run):
    file = tiny_run.result_file("synthetic_clean")
    written = file.stat().st_mtime_ns
    status, out, _ = sodlab("evaluate", tiny_run.path)
    assert (status, file.stat().st_mtime_ns) == (0, written)
    assert f"{read_result(file).scores['mae']:.4f}" in out


@pytest.mark.slow
def test_where_chooses_the_runs(sodlab, tiny_run):
    other = second_seed(tiny_run, seed=1, tracker_id="other")
    other.config_file.write_text(other.config_file.read_text().replace("seed: 0", "seed: 1", 1))
    assert sodlab("evaluate", "outputs", *CLUTTER, "--where", "seed=0").status == 0
    assert tiny_run.result_file("synthetic_clutter").exists()
    assert not other.result_file("synthetic_clutter").exists()
    assert "No run has augment=ida" in sodlab("evaluate", "outputs", "--where", "augment=ida").err


@pytest.mark.slow
def test_scoring_again_repeats_the_runs_result(sodlab, tiny_run):
    before = tiny_run.result_file("synthetic_clean").read_bytes()
    assert sodlab("evaluate", tiny_run.path, "--save-maps").status == 0
    assert tiny_run.result_file("synthetic_clean").read_bytes() == before
    assert len(list(tiny_run.maps_folder("synthetic_clean").iterdir())) == 5


@pytest.mark.exhaustive
@pytest.mark.slow
@pytest.mark.parametrize("by_study", [False, True])
def test_several_runs_gain_a_further_set(sodlab, tiny_run, by_study):
    runs = [tiny_run, second_seed(tiny_run)]
    config = tiny_run.config_file.read_bytes()
    models = ["outputs/quickstart"] if by_study else [run.path for run in runs]
    status, out, _ = sodlab("evaluate", *models, *CLUTTER)
    assert (status, out.count("Run folder")) == (0, 2)
    for run in runs:
        assert read_result(run.result_file("synthetic_clutter")).n == 3
        assert read_result(run.result_file("synthetic_clean")).n == 5
    assert tiny_run.config_file.read_bytes() == config


@pytest.mark.slow
def test_unfinished_runs_are_left_out(sodlab, tiny_run):
    failed = second_seed(tiny_run, status="failed")
    status, _, err = sodlab("evaluate", "outputs", *CLUTTER)
    assert (status, failed.result_file("synthetic_clutter").exists()) == (0, False)
    assert "seed1 is failed, not finished. It is left out." in err
    assert "Repeat its `sodlab train`" in sodlab("evaluate", failed.path).err


@pytest.mark.slow
def test_another_protocol_keeps_the_earlier_result_aside(sodlab, tiny_run):
    assert sodlab("evaluate", tiny_run.path, "protocol=basnet").status == 0
    assert read_result(tiny_run.result_file("synthetic_clean")).protocol == "basnet"
    kept = tiny_run.path / "results/superseded/1/synthetic_clean.json"
    assert read_result(kept).protocol == "pysodmetrics"


@pytest.mark.slow
@pytest.mark.parametrize("name", sampled([None, "epoch_575.ckpt", "epoch=575 (é).ckpt"], 0, 2))
def test_a_checkpoint_has_its_runs_scores_in_a_folder_of_its_own(sodlab, tiny_run, name):
    file = tiny_run.checkpoint_file("best")
    status, out, _ = sodlab("evaluate", shutil.copy(file, name) if name else file)
    (result,) = Path("outputs/checkpoints").glob("*/results/synthetic_clean.json")
    assert status == 0
    assert str(result.parents[1]) in out
    assert read_result(result) == read_result(tiny_run.result_file("synthetic_clean"))


def test_baselines_leave_results_by_name(sodlab):
    assert sodlab("evaluate", "zeros", "ft", *CLEAN, "output_root=there").status == 0
    zeros, ft = (
        read_result(Path(f"there/baselines/{name}/results/synthetic_clean.json")).scores
        for name in ("zeros", "ft")
    )
    area = sum((Scene(1, index, "clean").mask() > 0).mean() for index in range(5)) / 5
    assert zeros["mae"] == pytest.approx(area)
    assert ft["f_star"] > zeros["f_star"]


@pytest.mark.slow
def test_further_sets_are_found_under_the_runs_data_root(sodlab, tiny_run, monkeypatch):
    stored = tiny_run.config_file.read_text().splitlines()
    lines = ["data_root: /it's/é" if line.startswith("data_root") else line for line in stored]
    tiny_run.config_file.write_text("\n".join(lines))
    assert "/it's/é/ECSSD" in sodlab("evaluate", tiny_run.path, "test_sets=[ecssd]").err
    monkeypatch.setenv("SODLAB_DATA", "/moved")
    assert "/moved/ECSSD" in sodlab("evaluate", tiny_run.path, "test_sets=[ecssd]").err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (CLEAN, "Name at least one run"),
        (["hc"], "There is no test set"),
        (["hcc", *CLEAN], "Did you mean 'hc'?"),
        (["hc", "test_sets=[ecsd]"], "Did you mean 'ecssd'?"),
        (["hc", "test_sets=[ecssd]"], "ECSSD"),
        (["hc", *CLEAN, "image_size=64"], "Only these can be set"),
        (["hc", *CLEAN, f"study={'x' * 300}"], "Only these can be set"),
        (["hc", "data_root=elsewhere"], "name the sets too"),
        ([".", *CLEAN], "is not a run folder"),
    ],
)
def test_mistakes_leave_nothing_behind(sodlab, arguments, message):
    status, _, err = sodlab("evaluate", *arguments)
    assert (status, list(Path().iterdir())) == (1, [])
    assert message in err


@pytest.mark.exhaustive
@pytest.mark.slow
def test_the_other_checkpoint_is_scored_beside_the_runs_own(sodlab, tiny_run):
    own = tiny_run.result_file("synthetic_clean").read_bytes()
    status, out, _ = sodlab("evaluate", tiny_run.path, "checkpoint=last", "--save-maps")
    other = tiny_run.other_results("last")
    assert (status, str(other.path) in out) == (0, True)
    assert tiny_run.result_file("synthetic_clean").read_bytes() == own
    assert other.maps_folder("synthetic_clean").is_dir()

    result = read_result(other.result_file("synthetic_clean"))
    assert result.model == tiny_run.record().weights["last"] != tiny_run.record().weights["best"]
    trained = train_tiny(Path("again").absolute(), "checkpoint=last")
    assert result == read_result(trained.result_file("synthetic_clean"))

    assert sodlab("evaluate", tiny_run.path, "checkpoint=best").status == 0
    assert not tiny_run.other_results("best").path.exists()
    assert (
        "is a file" in sodlab("evaluate", tiny_run.checkpoint_file("best"), "checkpoint=last").err
    )


@pytest.mark.exhaustive
@pytest.mark.slow
@pytest.mark.parametrize("lost", ["checkpoints/best.ckpt", "run.json", "config.yaml"])
def test_a_run_that_cannot_be_scored_holds_up_no_other(sodlab, tiny_run, lost):
    sound = second_seed(tiny_run)
    file = tiny_run.path / lost
    file.unlink() if lost.endswith(".ckpt") else file.write_text("[")
    status, _, err = sodlab("evaluate", "outputs", *CLUTTER)
    assert (status, str(file.relative_to(Path.cwd())) in err) == (1, True)
    assert read_result(sound.result_file("synthetic_clutter")).n == 3


@pytest.mark.slow
def test_a_scored_run_is_shown_without_a_write_or_its_checkpoints(sodlab, tiny_run):
    # No account can lock a folder, whatever its rights.
    (tiny_run.path / ".lock").unlink(missing_ok=True)
    (tiny_run.path / ".lock").mkdir()
    shutil.rmtree(tiny_run.path / "checkpoints")
    status, out, _ = sodlab("evaluate", tiny_run.path)
    assert (status, "synthetic_clean" in out) == (0, True)
