"""The tables in a paper's layout, and the figures that go with them."""

import re
import subprocess

import numpy as np
import pytest

from sodlab.compare.figures.lines import draw_robustness, draw_sweep
from sodlab.compare.finding.results import find_results
from sodlab.compare.names import SYMBOLS
from sodlab.compare.statistics.robustness import drops_of
from sodlab.compare.tables.sheets import places_of
from sodlab.metrics.names import KNOWN_SCORES
from sodlab.runs.results import Corruption, write_result
from tests.compare.studies import analysis_of, result_of, write_run, write_study
from tests.compare.test_formats import program

pytestmark = pytest.mark.slow

STAR = r"<sup>\*</sup>"
FLIP = {"_target_": "sodlab.augment.HorizontalFlip"}


def exact(score, seed=0, **fields):
    scores = {"s_measure": [score + (seed - 1) / 1000] * 2, "mae": [1 - score] * 2}
    return result_of(scores, **fields)


def write_exact(study, policy, score, changes=None, **record):
    return [
        write_run(study, policy, seed, {"duts_te": exact(score, seed)}, changes, **record)
        for seed in range(3)
    ]


def grid_mask(keep):
    return {"_target_": "sodlab.augment.GridMask", "keep": keep}


def test_every_score_has_a_symbol_of_its_own():
    assert SYMBOLS.keys() == set(KNOWN_SCORES)
    assert len({symbol[:3] for symbol in SYMBOLS.values()}) == len(KNOWN_SCORES)


@pytest.mark.parametrize("sign", [1, -1])
def test_none_is_second_behind_two_that_tie_for_the_best(sign):
    def places(*means):
        signed = {label: sign * mean for label, mean in zip("abc", means, strict=True)}
        return places_of(signed, 3, highest_first=sign > 0)

    assert places(0.8661, 0.8659, 0.5) == {"a": 1, "b": 1}
    assert places(0.9, 0.8661, 0.8659) == {"a": 1, "b": 2, "c": 2}


def test_scores_have_the_fields_layout(compare, tmp_path):
    for policy, score in {"none": 0.85, "hflip": 0.8508, "ida": 0.8664}.items():
        write_exact(tmp_path, policy, score, parameters=14_340_000, training_seconds=5400)
    found = compare("--scores", "s_measure,mae")
    assert found.lines("scores") == [
        ["Method", "DUTS-TE<br>S<sub>α</sub>↑", "DUTS-TE<br>M↓"],
        ["none", ".850", ".150"],
        ["hflip", "<ins>.851</ins>", "<ins>.149</ins>"],
        ["ida", f"**.866**{STAR}", "**.134**"],
    ]
    tex = (found.tables / "scores.tex").read_text()
    assert r"\multicolumn{2}{c}{DUTS-TE} \\" in tex
    assert r"Method & $S_\alpha\uparrow$ & $M\downarrow$ \\" in tex
    assert r"hflip & \underline{.851} & \underline{.149} \\" in tex
    assert r"ida & \textbf{.866}\rlap{$^*$} & \textbf{.134} \\" in tex
    old = ["score", "test_set", "variant", "n", "mean", "deviation", "best", "caveats"]
    assert list(found.rows("scores")[0]) == [*old, "block"]

    options = ("--deviations", "--no-significance", "--digits", "4", "--columns", "parameters,time")
    header, *_, ida = compare(*options).lines("scores")
    assert header[1:3] == ["Params (M)", "Training (h)"]
    assert ida[:4] == ["ida", "14.3", "1.5", "**.8664 ± .0010**"]
    assert r"$F_\beta^{\max}\uparrow$" in (found.tables / "scores.tex").read_text()


def test_a_subset_and_missing_seeds_are_marked_in_place(compare, tmp_path):
    for policy, seed in [("none", 0), ("none", 1), ("none", 2), ("ida", 0), ("ida", 1)]:
        sets = {"pascal_s": exact(0.8, seed, expected_n=850)}
        sets |= {"sod": exact(0.7, seed, masks="sod")} if seed else {}
        write_run(tmp_path, policy, seed, sets)
    header, _, ida = compare("--scores", "s_measure").lines("scores")
    assert header[1].startswith("PASCAL-S (2 of 850)<br>")
    assert (ida[0], ida[2]) == ("ida<sup>a,b</sup>", "**.700 (n=1)**")


@pytest.mark.parametrize(
    ("sets", "scores", "parts"),
    [(3, "s_measure,max_f,mean_e,mae", 1), (7, "s_measure,max_f,mae", 2)],
)
def test_scores_fit_a_two_column_article_nearly_unshrunk(compare, tmp_path, sets, scores, parts):
    names = ["duts_te", "dut_omron", "ecssd", "hku_is", "pascal_s", "thur15k", "sod"][:sets]
    write_study(tmp_path, {"none": 0, "a_b & 50%": 0.05}, [0, 1], dict.fromkeys(names, 3))
    tex = (
        compare("--scores", scores, "--quoted", "published:F3Net").tables / "scores.tex"
    ).read_text()
    assert tex.count(r"\toprule") == parts
    # Shrinking is the last resort, and would hide a table that is split too late.
    (tmp_path / "paper.tex").write_text(
        r"\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}"
        r"\makeatletter\let\scale\Gscale@div"
        r"\def\Gscale@div#1#2#3{\scale{#1}{#2}{#3}\typeout{scale=#1}}\makeatother"
        rf"\begin{{document}}{tex}\end{{document}}"
    )
    command = [program("pdflatex"), "-interaction=nonstopmode", "-no-shell-escape", "paper"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout
    assert not re.findall("Float too large.*|Missing character.*|Overfull.*", done.stdout)
    assert min(map(float, re.findall(r"scale=([\d.]+)", done.stdout))) > 0.85
    assert (tex.count(r"a\_b \& 50\%"), tex.count(r"F3Net\textsuperscript")) == (parts, 1)


def test_the_ablation_ticks_steps_and_switches_and_gives_numbers(compare, tmp_path):
    write_exact(tmp_path, "none", 0.8, {"augment.steps": []})
    write_exact(tmp_path, "flip", 0.79, {"augment.steps": [FLIP]})
    for keep, score in [(0.4, 0.83), (0.6, 0.82)]:
        write_exact(tmp_path, "both", score, {"augment.steps": [FLIP, grid_mask(keep)]})
    assert compare("--scores", "s_measure").lines("ablation") == [
        ["Method", "HorizontalFlip", "GridMask", "keep", "S<sub>α</sub>↑", "Δ"],
        ["none", "", "", "-", ".800", ""],
        ["both keep=0.4", "✓", "✓", "0.4", "**.830**", f"+.030{STAR}"],
        ["both keep=0.6", "✓", "✓", "0.6", "<ins>.820</ins>", f"+.020{STAR}"],
        ["flip", "✓", "", "-", ".790", f"-.010{STAR}"],
    ]
    (ax,) = draw_sweep(analysis_of(tmp_path)).figure.axes
    line, baseline = ax.lines
    assert line.get_xydata() == pytest.approx(np.array([[0.4, 0.83], [0.6, 0.82]]))
    assert baseline.get_ydata() == pytest.approx([0.8, 0.8])
    band = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert (band.min(), band.max()) == pytest.approx((0.819, 0.831))


@pytest.mark.parametrize(
    ("key", "values", "heading"),
    [
        ("backbone.pretrained", (False, True), "backbone.pretrained"),
        ("model._target_", ("sodlab.models.DSS", "sodlab.models.UNet"), "unet"),
    ],
)
def test_the_ablation_ticks_what_departs_from_the_baseline(compare, tmp_path, key, values, heading):
    for value in values:
        write_exact(tmp_path, "none", 0.8, {key: value})
    baseline = str(values[0]).rpartition(".")[2].lower()
    assert [row[1] for row in compare("--baseline", baseline).lines("ablation")] == [
        heading,
        "",
        "✓",
    ]
    assert draw_sweep(analysis_of(tmp_path)) is None


def test_the_ablation_ticks_each_callback(compare, tmp_path):
    nodes = {name: {"_target_": f"own.{name.title()}"} for name in ("clip", "noise")}
    for chosen in ([], ["clip"], ["clip", "noise"]):
        write_exact(tmp_path, "hflip", 0.8, {"callbacks": {name: nodes[name] for name in chosen}})
    assert [row[:3] for row in compare("--baseline", "none").lines("ablation")] == [
        ["Method", "clip", "noise"],
        ["none", "", ""],
        ["clip", "✓", ""],
        ["clip+noise", "✓", "✓"],
    ]


def test_corrupted_sets_get_their_drops_and_move_nothing_else(compare, tmp_path):
    runs = {policy: write_exact(tmp_path, policy, 0.8) for policy in ("none", "ida")}
    before = compare()
    others = {name: before.rows(name) for name in ("verdicts", "scores", "ranking")}

    def corrupt(run, severity, score, seed, **fields):
        corruption = Corruption(kind="blur", severity=severity, clean_set="duts_te")
        fields = {"corruption": corruption, "fingerprint": f"blur{severity}", **fields}
        write_result(run.result_file(f"duts_te@blur{severity}"), exact(score, seed, **fields))

    for policy, slope in {"none": 0.05, "ida": 0.01}.items():
        for seed, run in enumerate(runs[policy]):
            for severity in (1, 3):
                corrupt(run, severity, 0.8 - slope * severity, seed)
    corrupt(runs["none"][0], 3, 0.1, 0, protocol="ida")
    found = compare()
    assert {name: found.rows(name) for name in others} == others
    assert "none: corrupted results of another protocol" in found.err
    assert found.lines("robustness") == [
        ["Method", "DUTS-TE<br>S<sub>α</sub>↑", "blur<br>1", "blur<br>3"],
        ["none", "**.800**", ".050", ".150 (n=2)"],
        ["ida", "**.800**", "**.010**", "**.030**"],
    ]
    (row,) = compare("--primary", "mae").rows("robustness", variant="ida", severity="3")
    assert (float(row["clean"]), float(row["drop"])) == pytest.approx((0.2, 0.03))

    found = find_results([tmp_path])
    analysis = analysis_of(tmp_path)
    (ax,) = draw_robustness(analysis, drops_of(analysis, found.results)[0]).figure.axes
    assert ax.lines[1].get_xydata() == pytest.approx(np.array([[0, 0], [1, 0.01], [3, 0.03]]))


def test_runs_csv_is_the_table_of_results_with_relative_paths(compare, tmp_path):
    runs = write_exact(tmp_path / "study", "none", 0.8)
    found = compare()
    paths = [run.path.relative_to(tmp_path).as_posix() for run in runs]
    assert [(row["path"], row["seed"]) for row in found.rows("runs")] == [
        *zip(paths, "012", strict=True)
    ]
    assert [row[1:3] for row in found.lines("runs")[1:]] == [[path, "gone"] for path in paths]


def test_a_baseline_goes_by_the_name_that_tables_give_it(compare, tmp_path):
    for keep, score in [(0.4, 0.83), (0.6, 0.82)]:
        write_exact(tmp_path, "both", score, {"augment.steps": [FLIP, grid_mask(keep)]})
    rows = compare("--scores", "s_measure", "--baseline", "keep=0.6").lines("ablation")
    assert sorted(row[-1] for row in rows[1:]) == ["", f"+.010{STAR}"]
