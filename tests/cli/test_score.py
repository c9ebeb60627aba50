import csv
import json
from pathlib import Path

import numpy as np
import pytest

from sodlab.metrics import SCORES
from sodlab.runs.results import read_result
from tests.metrics.samples import BOX, box
from tests.scoring.files import numbered, save

MAPS = [box(columns=(8, 12)), BOX]
MASKS = [BOX, box((8, 16), (8, 16))]


@pytest.fixture
def folders(tmp_path):
    return save(tmp_path / "ours", numbered(MAPS)), save(tmp_path / "gt", numbered(MASKS))


@pytest.fixture
def trees(tmp_path):
    for name in ("A", "B.v2"):
        save(tmp_path / "masks" / name, numbered(MASKS))
        save(tmp_path / "maps/[bold]FT" / name, numbered(MAPS, "_FT.png"))
    save(tmp_path / "maps/perfect/A", numbered(MASKS))
    return "maps", "masks"


def rows_of(path):
    with Path(path).open(newline="") as file:
        return list(csv.DictReader(file))


def test_a_folder_gives_a_table_and_no_file(sodlab, folders, tmp_path):
    status, out, err = sodlab("score", *folders)
    header, _, row, protocol = (line.split() for line in out.splitlines())
    assert (status, err, protocol) == (0, "", ["Protocol:", "pysodmetrics."])
    assert dict(zip(header[:7], row[:7], strict=True)) == {
        "gt": "ours",
        "n": "2",
        "mae": "0.1875",
        "s_measure": "0.5331",
        "weighted_f": "0.3864",
        "max_f": "0.4466",
        "f_star": "0.6250",
    }
    assert sorted(tmp_path.iterdir()) == sorted(folders)


def test_a_folder_is_stored_as_a_runs_result_is(sodlab, folders):
    assert sodlab("score", *folders, "--json", "new/out.json", "--protocol", "basnet").status == 0
    result = read_result(Path("new/out.json"))
    assert (result.n, result.protocol, tuple(result.scores)) == (2, "basnet", SCORES)
    assert result.rules["thresholds"] == 255
    images = [(row["name"], float(row["tp"])) for row in rows_of("new/out.images.csv")]
    assert images == [("000", 64), ("001", 64)]
    f_curve = [float(row["f"]) for row in rows_of("new/out.curves.csv") if row["f"]]
    assert (len(f_curve), max(f_curve)) == (255, result.scores["max_f"])


def test_a_tree_is_stored_as_an_index_and_a_result_each(sodlab, trees):
    for _ in range(2):
        status, out, _ = sodlab("score", *trees, "--json", "results/all.json")
        assert status == 0
    assert out.count("[bold]FT") == 2
    index = json.loads(Path("results/all.json").read_text())
    assert index["format"] == 1
    assert {
        (entry["method"], entry["set"], entry["file"]): (
            read_result(Path("results", entry["file"])).scores["mae"]
        )
        for entry in index["results"]
    } == {
        ("[bold]FT", "A", "all/[bold]FT/A.json"): 0.1875,
        ("perfect", "A", "all/perfect/A.json"): 0,
        ("[bold]FT", "B.v2", "all/[bold]FT/B.v2.json"): 0.1875,
    }
    assert len(rows_of("results/all/[bold]FT/B.v2.images.csv")) == 2


@pytest.mark.parametrize(("choice", "names"), [("iou, mae", ("iou", "mae")), ("all", SCORES)])
def test_only_the_chosen_scores_are_taken(sodlab, folders, choice, names):
    out = sodlab("score", *folders, "--scores", choice, "--json", "out.json").out
    assert tuple(out.splitlines()[0].split()[2:]) == names
    assert tuple(read_result(Path("out.json")).scores) == names


def test_a_missing_map_is_an_error_or_a_count(sodlab, folders):
    save(folders[1], {"extra.png": BOX})
    status, out, err = sodlab("score", *folders)
    assert (status, out) == (1, "")
    assert "extra.png" in err
    status, out, _ = sodlab("score", *folders, "--allow-missing", "--json", "out.json")
    assert status == 0
    assert "2 of 3" in out
    assert read_result(Path("out.json")).expected_n == 3


def test_suffix_and_mask_encoding_settle_what_is_unclear(sodlab, tmp_path):
    save(tmp_path / "gt", numbered([mask // 255 * 3 for mask in MASKS]))
    save(tmp_path / "maps", numbered(MAPS, "_FT.png") | numbered(MASKS, "_HC.png"))
    assert "--suffix" in sodlab("score", "maps", "gt").err
    assert "--mask-encoding" in sodlab("score", "maps", "gt", "--suffix", "_FT").err
    assert "0.1875" in sodlab("score", "maps", "gt", "--suffix=_FT", "--mask-encoding=ids").out


@pytest.mark.parametrize(
    ("inside", "outside", "foreground"),
    [
        (0, 255, "dark"),
        (1, 2, "1"),
        (1, 2, "[1,3]"),
        ((255, 0, 0), (0, 0, 255), "[red, #00ff00]"),
        ((255, 0, 0), (0, 0, 255), "[[255,0,0]]"),
    ],
)
def test_the_foreground_can_be_named(sodlab, tmp_path, inside, outside, foreground):
    mask = np.array([outside, inside], np.uint8)[BOX // 255]
    save(tmp_path / "gt", numbered([mask]))
    save(tmp_path / "maps", numbered([BOX]))
    assert "--mask-foreground=" in sodlab("score", "maps", "gt").err
    assert "should be light" in sodlab("score", "maps", "gt", "--mask-foreground=[1").err
    sodlab("score", "maps", "gt", f"--mask-foreground={foreground}", "--json=out.json")
    assert read_result(Path("out.json")).scores["mae"] == 0


def test_a_pattern_picks_the_masks_from_among_their_photographs(sodlab, folders):
    expected = sodlab("score", *folders).out
    save(folders[1], numbered([*MAPS, BOX], ".jpg"))
    assert "--mask-pattern" in sodlab("score", *folders).err
    assert sodlab("score", *folders, "--mask-pattern", "*.png") == (0, expected, "")
    assert "that match '*.bmp'" in sodlab("score", *folders, "--mask-pattern", "*.bmp").err


@pytest.mark.realdata
def test_swapped_folders_stop_the_command(sodlab, real_data):
    maps, masks = (real_data / "published" / part for part in ("maps/DSS/SOD", "masks/SOD"))
    status, out, err = sodlab("score", masks, maps, "--scores", "mae")
    assert (status, out) == (1, "")
    assert "--mask-encoding=graded" in err


def test_a_damaged_map_is_named_and_earlier_scores_survive(sodlab, folders):
    sodlab("score", *folders, "--json", "out.json")
    earlier, damaged = Path("out.json").read_bytes(), folders[0] / "001.png"
    damaged.write_bytes(damaged.read_bytes()[:50])
    status, out, err = sodlab("score", *folders, "--json", "out.json")
    assert (status, out) == (1, "")
    assert str(damaged) in err
    assert Path("out.json").read_bytes() == earlier


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--protocol", "bas"], "Did you mean 'basnet'"),
        (["--scores", "mae,smeasure"], "Did you mean 's_measure'"),
        (["--scores", ""], "No score is chosen"),
        (["--json", "gt/000.png"], "must end in .json"),
        (["--json", "mine.json"], "is not replaced"),
        (["--json", "folder.json"], "is not replaced"),
        (["--json", "mine.json/out.json"], "cannot be written"),
    ],
)
def test_a_mistake_stops_the_command_before_it_scores(sodlab, folders, options, message):
    Path("mine.json").write_text("[1]")
    Path("folder.json").mkdir()
    status, out, err = sodlab("score", *folders, *options)
    assert (status, out, Path("mine.json").read_text()) == (1, "", "[1]")
    assert message in err


def test_names_stay_text(sodlab, tmp_path):
    pictures = {"=1+1.png": BOX, 'a,"b".png': BOX, "é.png": BOX}
    save(tmp_path / "gt", pictures)
    save(tmp_path / "maps", pictures)
    (tmp_path / "maps/é.png").rename(tmp_path / "maps/e\u0301.png")
    assert sodlab("score", "maps", "gt", "--json", "out.json").status == 0
    assert [row["name"] for row in rows_of("out.images.csv")] == ["'=1+1", 'a,"b"', "é"]


@pytest.mark.exhaustive
@pytest.mark.slow
def test_the_command_loads_no_slow_library(sodlab_process, folders):
    def loaded(*arguments):
        err = sodlab_process("score", *arguments, PYTHONPROFILEIMPORTTIME="1").err
        return {line.rpartition("|")[2].strip() for line in err.splitlines()}

    assert "torch" not in loaded("--help")
    assert "torch" not in loaded("nowhere", "gt")
    modules = loaded(*folders, "--json", "out.json")
    assert "torch" in modules
    assert not modules & {"torchmetrics", "pytorch_lightning", "hydra", "timm", "wandb"}


@pytest.mark.realdata
def test_published_maps(sodlab, real_data):
    published = real_data / "published"
    assert sodlab("score", published / "maps", published / "masks", "--json", "t.json").status == 0
    expected = {
        "DSS/SOD": (300, 0.121322, 0.751368, 0.718244, 0.843922),
        "ICON/SOC-AC": (79, 0.065877, 0.832172, 0.766504, 0.836084),
    }
    for name, values in expected.items():
        result = read_result(Path(f"t/{name}.json"))
        scores = [result.scores[score] for score in ("mae", "s_measure", "weighted_f", "f_star")]
        assert (result.n, *scores) == pytest.approx(values, abs=1e-6)
