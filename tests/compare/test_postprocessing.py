import pytest

from sodlab.compare.finding.results import find_results
from sodlab.runs.results import PostProcessing, write_result
from tests.compare.studies import analysis_of, invented, write_run, write_study

SMALL = {"ecssd": 6}
CRF = PostProcessing(label="crf", digest="aaaaaaaaaa", steps={"crf": {}})


def postprocess(run, gain, record=CRF):
    detailed = invented("ecssd", 6, gain, run.path.parts[-2:], postprocess=record)
    write_result(run.postprocessed(record).result_file("ecssd"), detailed)


def pairs(analysis):
    return {(contrast.variants, contrast.baselines) for contrast in analysis.verdicts}


@pytest.mark.slow
def test_they_move_no_verdict_until_they_are_asked_for(compare, tmp_path):
    runs = write_study(tmp_path, {"none": 0, "ida": 0.02}, sets=SMALL)
    before = {table: compare().rows(table) for table in ("verdicts", "runs")}
    for run in runs.values():
        postprocess(run, 0.1)
    found = compare()
    assert found.seeds == {"none": "3", "ida": "3", "none+crf": "3", "ida+crf": "3"}
    assert {table: found.rows(table) for table in before} == before
    assert {row["variant"] for row in found.rows("ranking")} == {"none", "ida"}
    assert "ida+crf, none+crf: post-processed otherwise" in found.err

    assert pairs(analysis_of(tmp_path, baseline="none+crf")) == {(("ida+crf",), ("none+crf",))}
    rows = compare("--baseline", "postprocess=none").rows("verdicts")
    assert [row["verdict"] for row in rows[2:]] == ["better"]  # across the blocks
    assert {(row["variant"], row["baseline"]) for row in rows[:2]} == {
        ("ida+crf", "ida"),
        ("none+crf", "none"),
    }


def test_each_block_has_its_postprocessed_baseline(tmp_path):
    for policy in ("none", "ida"):
        for epochs in (1, 2):
            plain = {"ecssd": invented("ecssd", 6, 0, (policy, epochs))}
            postprocess(write_run(tmp_path, policy, 0, plain, {"epochs": epochs}), 0.1)
    found = pairs(analysis_of(tmp_path, baseline="none+crf"))
    ours, theirs = (tuple(f"{k} epochs={n}+crf" for n in (1, 2)) for k in ("ida", "none"))
    assert found == {(ours[:1], theirs[:1]), (ours[1:], theirs[1:]), (ours, theirs)}


def test_one_variant_is_held_against_its_own_postprocessing(tmp_path):
    for run in write_study(tmp_path, {"hflip": 0}, sets=SMALL).values():
        postprocess(run, 0.1)
    (((refined,), (plain,)),) = pairs(analysis_of(tmp_path))
    assert refined == f"{plain}+crf"
    assert pairs(analysis_of(tmp_path, baseline=refined)) == {((plain,), (refined,))}


@pytest.mark.slow
def test_postprocessings_of_different_sets_are_shown_without_a_verdict(compare, tmp_path):
    (run,) = write_study(tmp_path, {"hflip": 0}, [0], {"sod": 6}).values()
    postprocess(run, 0.1)
    assert sorted(row["test_set"] for row in compare().rows("scores", score="mae")) == [
        "ecssd",
        "sod",
    ]


def test_no_label_stands_for_two_things(tmp_path):
    runs = write_study(tmp_path, {"none": 0, "ida": 0, "ida+crf": 0}, [0, 1], SMALL)
    postprocess(runs["ida", 0], 0)
    for seed, digest in enumerate(["bbbbbbbbbb", "cccccccccc"]):
        own = PostProcessing(label="mine", digest=digest, steps={"mine": {}})
        postprocess(runs["none", seed], 0, own)
    labels = [stored.label for stored in find_results([tmp_path]).results]
    apart = ["ida+crf#aaaaaa", "none+mine#bbbbbb", "none+mine#cccccc"]
    assert sorted(labels) == sorted([*["none", "ida", "ida+crf"] * 2, *apart])
