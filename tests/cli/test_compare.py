import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
import wandb
from PIL import Image

from sodlab.compare.figures import grid_rows
from sodlab.runs.folder import runs_below
from sodlab.runs.results import read_result
from tests.compare.studies import result_of, rows_of, write_run, write_study
from tests.tiny import read_wandb, train_tiny

NO_GRID = ("--extremes", "0")
HOST = "a-private-host"


def by(column, file):
    return {row[column]: row for row in rows_of(file)}


@pytest.fixture
def without_plots(monkeypatch):
    """Leaves out every figure but the grid, as they take most of a comparison's time."""
    monkeypatch.setattr("sodlab.compare.command.drawings_of", lambda *_: [])


@pytest.mark.usefixtures("without_plots")
def test_three_seeds_give_their_mean_and_deviation_and_two_are_flagged(sodlab, tmp_path):
    runs = [
        write_run(
            tmp_path / "study", policy, seed, {"ecssd": result_of({"mae": [mae + shift] * 2})}
        )
        for policy, shift in (("none", 0.01), ("ida", 0))
        for seed, mae in enumerate([0.040, 0.042, 0.047])
    ]
    command = ("compare", "study", "--primary", "mae", *NO_GRID)
    lines = [" ".join(line.split()) for line in sodlab(*command).out.splitlines()]
    assert "mae none 3 0.0530 ± 0.0036" in lines
    assert "ida 3 *0.0430 ± 0.0036" in lines
    assert "ida better 3 -0.0100 -0.0194 to -0.0006 0.043 2 0 -" in lines
    tables = tmp_path / "study/comparison/tables"
    assert "| ida | 3 | **0.0430 ± 0.0036** |" in (tables / "means.md").read_text()
    assert r"ida & 3 & \textbf{0.0430}\,{\scriptsize$\pm$\,0.0036} \\" in (
        (tables / "means.tex").read_text()
    )
    _, ida = (row for row in rows_of(tables / "scores.csv") if row["score"] == "mae")
    assert (ida["variant"], ida["n"], ida["best"]) == ("ida", "3", "1")
    assert float(ida["deviation"]) == pytest.approx(13e-6**0.5)

    shutil.rmtree(runs[-1].path)
    outcome = sodlab(*command)
    assert "ida 2 *0.0410 ± 0.0014" in " ".join(outcome.out.split())
    assert "ida: 2 of 3 seeds, without seed 2." in outcome.err
    assert "ida: 2 of 3 seeds" in (tables.parent / "report.html").read_text()


@pytest.mark.slow
def test_a_study_gives_verdicts_and_every_file(sodlab, tmp_path):
    gains = {"none": 0, "ida": 0.04, "same": 0, "bad": -0.04}
    write_study(tmp_path / "study", gains, sets={"ecssd": 40, "soc": 20})
    outcome = sodlab("compare", "study", "--out", "paper", *NO_GRID)
    assert (outcome.status, outcome.err) == (0, "")
    tables = tmp_path / "paper/tables"
    verdicts = {
        label: row["verdict"] for label, row in by("variant", tables / "verdicts.csv").items()
    }
    assert verdicts == {"bad": "worse", "ida": "better", "same": "can't tell"}
    covers = {row["score"]: row["covers"] for row in rows_of(tables / "differences.csv")}
    assert (covers["mae"], covers["f_star"]) == ("seeds and images", "seeds only")
    assert "f_star (seeds only)" in (tables / "differences.md").read_text()
    on_soc = {row["score"] for row in rows_of(tables / "scores.csv") if row["test_set"] == "soc"}
    assert on_soc == {"s_measure", "mae"}
    assert "F scores leave out SOC" in " ".join(outcome.out.split())
    figures = (
        "differences",
        "pr_curves",
        "f_curves",
        "training",
        "gain_by_size",
        "gain_by_position",
    )
    written = {file.name for file in (tmp_path / "paper/figures").iterdir()}
    assert written == {f"{name}.{end}" for name in figures for end in ("pdf", "svg")}
    for name in figures:
        content = (tmp_path / f"paper/figures/{name}.pdf").read_bytes()
        assert b"/Subtype /Image" not in content
        assert b"/Type3" not in content

    # A later comparison leaves nothing of the earlier one, and all that is not ours.
    (tables / "mine.tex").write_text("kept")
    one_run = runs_below(tmp_path / "study")[0].path
    assert sodlab("compare", one_run, "--out", "paper", "--sets", "soc").status == 0
    assert {file.stem for file in tables.iterdir()} == {
        "scores",
        "means",
        "sizes",
        "variants",
        "runs",
        "mine",
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("nowhere", "There is no nowhere"),
        ("mine", "mine holds no run and no result"),
        ("mine/report.html", "is damaged"),
        ("failed", "nothing to compare yet. Unfinished runs"),
        ("study --baseline non", "Did you mean 'none'?"),
        ("study --primary s-measure", "Did you mean 's_measure'?"),
        ("study --scores mae,maxf", "Did you mean 'max_f'?"),
        ("study --sets escsd", "Did you mean 'ecssd'?"),
        ("study --sets soc --primary max_f", "max_f means nothing on the empty masks of soc"),
        ("study elsewhere", "no test set that the baseline and every run were scored on"),
        ("elsewhere", "hold no s_measure"),
        ("study --row ecssd/0009", "No test set has an image 'ecssd/0009'"),
        ("study --row 0001.jpg", "Choose from ecssd/0001.jpg, soc/0001.jpg"),
        ("study --focus none", "must be a variant that can be held against none"),
        ("lone --focus none", "--focus needs a baseline"),
        ("study --by model", "--by model names no factor that varies in this study. Choose from"),
        ("study --where augment=idaa", "No run has augment=idaa"),
        ("study --name idaa=IDA", "Did you mean 'ida'?"),
        ("study --name ida=none", "ida and none are both called 'none'"),
        ("study --names mine/report.html", "no line that names the columns label, name"),
        ("study --columns params", "Did you mean 'parameters'?"),
        ("study --quoted papers.csv", "There is no papers.csv"),
        ("study --quoted published:BASNett", "Did you mean 'BASNet'?"),
        ("study --extremes 21", "at most 40 rows"),
        ("study --out mine", "report.html is not from `sodlab compare`"),
        ("study --out mine/report.html", "is a file"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(sodlab, tmp_path, arguments, message):
    write_study(tmp_path / "study", {"none": 0, "ida": 0}, [0], {"ecssd": 4, "soc": 4})
    write_run(tmp_path / "elsewhere", "other", 0, {"sod": result_of({"mae": [0.1]})})
    write_study(tmp_path / "lone", {"ida": 0}, [0], {"ecssd": 4})
    write_run(tmp_path / "failed", "none", 0, {}, status="failed")
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/report.html").write_text("mine")
    before = set(tmp_path.rglob("*"))
    outcome = sodlab("compare", *arguments.split())
    assert (outcome.status, outcome.out) == (1, "")
    assert message in outcome.err
    assert set(tmp_path.rglob("*")) == before


@pytest.mark.exhaustive
@pytest.mark.slow
def test_wandb_gets_the_tables_and_figures(sodlab, tmp_path, monkeypatch):
    monkeypatch.setenv("WANDB_DATA_DIR", str(tmp_path / "staging"))
    monkeypatch.setattr(wandb.setup().settings, "host", HOST)
    write_study(tmp_path / "study", {"none": 0, "ida": 0.04}, sets={"ecssd": 8})
    outcome = sodlab("compare", "study", "--wandb", "papers", *NO_GRID)
    (file,) = tmp_path.glob("study/comparison/wandb/offline-run-*/run-*.wandb")
    assert f"wandb sync {file.parent.relative_to(tmp_path)}" in outcome.err
    summary = read_wandb("summary", file)
    assert (summary["exit_code"], summary["config"]["baseline"]) == (0, "none")
    media = file.parent / "files/media"
    table = json.loads(next(media.glob("table/tables/verdicts*")).read_text())
    logged = dict(zip(table["columns"], *table["data"], strict=True))
    (written,) = rows_of(tmp_path / "study/comparison/tables/verdicts.csv")
    assert (logged["verdict"], logged["low"]) == ("better", float(written["low"]))
    assert len(list(media.glob("images/figures/*.png"))) == 4

    # Nothing in the run describes the machine. The tables' staged files are found by their paths.
    logged = re.sub(rb"/[ -~]*/staging/", b"", file.read_bytes())
    assert not [text for text in (str(tmp_path), sys.prefix, HOST) if text.encode() in logged]
    assert [path.name for path in media.parent.iterdir()] == ["media"]
    assert wandb.setup().settings.host == HOST


@pytest.mark.exhaustive
@pytest.mark.slow
def test_comparing_loads_no_torch(tmp_path):
    write_study(tmp_path, {"none": 0, "ida": 0}, [0], {"soc": 2})
    command = [sys.executable, "-X", "importtime", "-m", "sodlab", "compare", tmp_path, *NO_GRID]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr.split()
    assert "matplotlib" in imports
    assert "torch" not in imports


@pytest.mark.usefixtures("without_plots")
@pytest.mark.slow
def test_trained_runs_a_baseline_and_saved_maps_are_compared(sodlab, tmp_path, monkeypatch):
    scenes = tmp_path / "data/scenes"
    for index in range(6):
        mask = np.zeros((24, 32), np.uint8)
        mask[index : 10 + 2 * index, 8:20] = 255
        noise = np.random.default_rng(index).integers(0, 100, (24, 32, 3), np.uint8)
        for file, pixels in {
            f"i/{index}": noise + mask[..., None] // 2,
            f"m/{index}_gt": mask,
        }.items():
            (scenes / file).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(scenes / f"{file}.png")
    own = ("test_sets=[]", f"+test_sets.own.images={scenes}/i", f"+test_sets.own.masks={scenes}/m")
    runs = {
        (policy, seed): train_tiny("outputs", *own, f"augment={policy}", f"seed={seed}", "epochs=1")
        for policy in ("none", "hflip")
        for seed in (0, 1)
    }
    assert sodlab("evaluate", "ft", *own).status == 0
    assert sodlab("predict", runs["hflip", 0].path, scenes / "i", "--out", "again").status == 0
    assert sodlab("score", "again", scenes / "m", "--json", "again.json").status == 0

    fetched = []

    def fetch_rows(*arguments, real=grid_rows.fetch_rows):
        fetched[:] = real(*arguments)
        return fetched

    monkeypatch.setattr(grid_rows, "fetch_rows", fetch_rows)
    command = ("compare", "outputs", "again.json")
    outcome = sodlab(*command, "--focus", "ft", "--extremes", "2")
    assert outcome.err.splitlines() == [
        "Warning: again's set 'm' has the masks of own, and counts as it."
    ]
    out = tmp_path / "outputs/comparison"
    means = {row["variant"]: row for row in rows_of(out / "tables/scores.csv")[:4]}
    stored = [read_result(runs["hflip", s].result_file("own")).scores["s_measure"] for s in (0, 1)]
    assert float(means["hflip"]["mean"]) == pytest.approx(np.mean(stored))
    assert (float(means["again"]["mean"]), means["again"]["n"]) == (pytest.approx(stored[0]), "")

    def s_measure(folder):
        return np.array([float(r["s_measure"]) for r in rows_of(folder / "results/own.images.csv")])

    gain = s_measure(tmp_path / "outputs/baselines/ft")
    gain -= np.mean([s_measure(runs["none", seed].path) for seed in (0, 1)], axis=0)
    rows, _ = fetched
    assert [row.choice.index_in_set for row in rows[:2]] == np.argsort(-gain)[:2].tolist()
    assert set(rows[0].maps) == {"none", "hflip", "ft", "again"}
    assert np.array_equal(rows[0].maps["hflip"], rows[0].maps["again"])

    # Each variant gets its own grid, which a later comparison removes again.
    assert sodlab(*command, "--extremes", "1").status == 0
    stems = {"grid", "worst", "grid_hflip", "grid_ft", "grid_again"}
    assert {file.stem for file in (out / "figures").iterdir()} == stems
    rows, _ = fetched
    worst = [row for row in rows if row.choice.note[0].isdigit()]
    assert [row.choice.index_in_set for row in worst] == (
        np.argsort(s_measure(runs["hflip", 0].path))[:2].tolist()
    )
    assert (len(rows[-1].maps), "none" in rows[-1].maps) == (2, True)
    page = (out / "report.html").read_text()
    links = re.findall(r'href="(\.\.[^"]*)"', page)
    assert {(out / link).resolve() for link in links} == {
        path.resolve() for run in runs.values() for path in (run.path, run.checkpoint_file("best"))
    }

    # The other checkpoint's column shows that checkpoint's maps, and no others.
    hflip = runs["hflip", 0]
    other = hflip.other_results("last")
    shutil.copytree(hflip.path / "results", other.path / "results")
    hflip.update_record(weights={})
    hflip.checkpoint_file("last").unlink()
    other.maps_folder("own").mkdir(parents=True)
    shutil.copy(scenes / "m/3_gt.png", other.maps_folder("own") / "3.png")
    outcome = sodlab(*command, "--row", "own/3.png", "--row", "own/4.png")
    assert "The grid lacks maps of hflip@last" in outcome.err
    assert [file.stem for file in out.glob("figures/*.pdf")] == ["grid"]
    (row, _), _ = fetched
    assert np.array_equal(row.maps["hflip@last"], row.mask)
    shutil.rmtree(other.path)

    # Saved maps stand in for a checkpoint, and the data may move.
    shutil.copytree(tmp_path / "again", runs["hflip", 0].maps_folder("own"))
    for policy in ("none", "hflip"):
        shutil.rmtree(runs[policy, 0].path / "checkpoints")
    (tmp_path / "data").rename(tmp_path / "moved")
    outcome = sodlab(*command, "--row", "own/3.png", "--data-root", "moved")
    (row,), _ = fetched
    assert set(row.maps) == {"hflip", "ft", "again"}
    assert np.array_equal(row.image, Image.open(tmp_path / "moved/scenes/i/3.png"))
    assert "The grid lacks maps of none" in outcome.err
    assert (out / "figures/grid.pdf").exists()

    outcome = sodlab(*command)
    assert (outcome.status, (out / "figures/grid.pdf").exists()) == (0, False)
    assert "The grid shows no image of own. There is no folder" in outcome.err
