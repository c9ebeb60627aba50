import pytest

from sodlab.runs.documents import write_document
from sodlab.runs.profile import Conditions, Profile
from tests.compare.studies import result_of, write_run

pytestmark = pytest.mark.slow


def write_variant(study, policy, machine=None, hce=None, **figures):
    scores = {"s_measure": [0.8, 0.9], "mae": [0.1, 0.2]} | ({"hce": hce} if hce else {})
    run = write_run(study, policy, 0, {"dis_vd": result_of(scores)})
    if machine:
        where = {"device": "cuda", "hardware": "Some_GPU", "threads": 1, "torch": "2"}
        usual = {"size": (300, 400), "parameters": 2 * 10**6, "macs": 4 * 10**9, "passes": 9}
        usual |= {"plain_macs": None, "uncounted": {}, "peak_memory_bytes": 2**27}
        profile = Profile(
            **usual | figures,
            latency_quartiles_ms=(0, 99),
            conditions=Conditions(machine=machine, batch_size=1, precision="32-true", **where),
        )
        write_document(run.profile_file, profile)


def test_latencies_of_different_machines_never_share_a_column(compare, tmp_path):
    write_variant(tmp_path, "none", "aaa", latency_ms=12)
    write_variant(tmp_path, "hflip", "aaa", latency_ms=15, uncounted={"aten.grid_sampler_2d": 1})
    write_variant(tmp_path, "ida", "bbb", latency_ms=3, size=(64, 64))
    write_variant(tmp_path, "mixup")
    found = compare("--columns", "parameters,macs,latency,memory", "--scores", "s_measure")
    header, *rows = found.lines("scores")
    assert header[1:7] == [
        *("Params (M)", "MACs (G)", "Latency (ms, setup 1)", "Memory (MiB, setup 1)"),
        *("Latency (ms, setup 2)", "Memory (MiB, setup 2)"),
    ]
    assert {row[0]: row[1:7] for row in rows} == {
        "none": ["2.0", "4.0", "12.0", "128.0", "-", "-"],
        "hflip": ["2.0", "4.0+", "15.0", "128.0", "-", "-"],
        "ida": ["2.0", "4.0", "-", "-", "3.0", "128.0"],
        "mixup": ["-"] * 6,
    }
    for file in ("scores.md", "scores.tex", "ablation.md", "ablation.tex", "../report.html"):
        text = (found.tables / file).read_text().replace("\\", "")
        for words in ("Some_GPU (machine bbb), batch 1", "aten.grid_sampler_2d", "64 for ida"):
            assert words in text.replace("$times$", ""), file
    (row,) = found.rows("costs", variant="ida")
    assert (row["machine"], row["latency_ms"], row["macs"]) == ("bbb", "3.0", "4000000000")
    assert "mixup have no profile" in found.err
    assert "different machines" in found.err


def test_fewer_clicks_are_better(compare, tmp_path):
    write_variant(tmp_path, "none", hce=[1000, 1033])
    write_variant(tmp_path, "hflip", hce=[900, 950])
    write_variant(tmp_path, "ida")
    (tmp_path / "papers.csv").write_text("method,set,score,value\nTheirs,DIS-VD,HCE,1116\n")
    found = compare("--scores", "hce", "--quoted", "papers.csv")
    header, *rows = found.lines("scores")
    assert header[-1].endswith("HCE↓")
    assert [row[-1] for row in rows] == ["1116.0", "1016.5", "**925.0**", "-"]
    assert "ida lack hce" in found.err
    assert "'extra_scores=[hce]'" in found.err
