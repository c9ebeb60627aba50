import json
import shutil
import subprocess
import sys

import pytest

from sodlab.config.user_code import user_code
from sodlab.runs.folder import RunFolder
from sodlab.runs.results import read_result, write_result
from sodlab.studies.jobs import JobFile, jobs_of, launch_lock
from sodlab.waiting import wait_for_lock
from tests.compare.studies import invented
from tests.studies.sweeps import launch, refuse

KEEP = "augment.steps.gridmask.keep"


def rows_of(outcome):
    assert outcome.status == 0, outcome.err
    header, _, *lines = outcome.out.splitlines()
    return header.split(), [line.split() for line in lines]


def alive(study):
    latest = max((file.read() for file in jobs_of(study)), key=lambda job: job.origin.launched_at)
    return wait_for_lock(launch_lock(study, latest.launch), "launching")


@pytest.mark.slow
def test_each_run_has_its_state_progress_scores_and_folder(tiny_run, sodlab):
    changes = [
        {"status": "running", "updates": 2},
        {"status": "running", "updates": 4},
        {"status": "failed", "error": "OSError: [bold]full[/bold]"},
        {},
    ]
    copies = []
    for seed, change in enumerate(changes, 1):
        copies.append(
            RunFolder(shutil.copytree(tiny_run.path, tiny_run.path.parent / f"seed{seed}"))
        )
        copies[-1].update_record(**change)
    (copies[3].path / "run.json").write_text("{")
    with copies[0].locked():
        outcome = sodlab("status", tiny_run.path.parent)

    rows = rows_of(outcome)[1][:5]
    assert [(*row[2:4], row[-1]) for row in rows] == [
        ("finished", "8/8", str(tiny_run.path)),
        ("running", "2/8", str(copies[0].path)),
        ("dead", "4/8", str(copies[1].path)),
        ("failed", "8/8", str(copies[2].path)),
        ("unreadable", "-", str(copies[3].path)),
    ]
    best, tested = tiny_run.record().best, read_result(tiny_run.result_file("synthetic_clean"))
    scores = [f"{found['s_measure']:.4f}" for found in (best, tested.scores)]
    assert rows[0][4:7] == ["s_measure", *scores]
    assert "seed3: OSError: [bold]full[/bold]" in outcome.out
    assert outcome.out.endswith("1 finished, 1 running, 1 dead, 1 failed, 1 unreadable\n")


def test_a_wrong_path_is_named(sodlab, tmp_path):
    assert "There is no folder nowhere" in sodlab("status", "nowhere").err
    assert "There is no run below" in sodlab("status", tmp_path).err


@pytest.mark.slow
@pytest.mark.parametrize("recorded", [True, False])
def test_strengths_of_a_step_show_as_such(sodlab, tmp_path, recorded):
    sweep = "augment=gridmask augment.steps.0.keep=0.4,0.6,0.8"
    launch(tmp_path / "study", sweep, recorded=recorded)
    header, rows = rows_of(sodlab("status", "study"))
    assert (header[0], [row[0] for row in rows[:3]]) == (KEEP, ["0.4", "0.6", "0.8"])


@pytest.mark.slow
def test_queued_jobs_keep_their_own_training_sets(sodlab, tmp_path):
    launch(tmp_path / "study", "dataset.condition=clean")
    launch(tmp_path / "study", "dataset.condition=clean,clutter,camouflage", begin=False)
    runs = json.loads(sodlab("status", "study", "--json").out)["runs"]
    assert {run["settings"]["dataset.condition"]: run["state"] for run in runs} == {
        "clean": "finished",
        "clutter": "queued",
        "camouflage": "queued",
    }


@pytest.mark.slow
def test_queued_and_refused_jobs_are_listed_and_the_time_is_shared_out(sodlab, tmp_path):
    study, sweep = tmp_path / "study", "augment=none,hflip seed=0,1,2"
    launch(study, "augment=none seed=0", training_seconds=594)  # 10 minutes with its start
    refuse(study, "There is no policy\n'flop'.", augment="flop", seed="0")
    running = launch(study, "augment=none seed=1,2", status="running", updates=0)
    launch(study, sweep, begin=False)
    with running[0].locked(), running[1].locked(), alive(study):
        out = sodlab("status", "study").out
        found = json.loads(sodlab("status", "study", "--json").out)
    assert out.splitlines()[-3:] == [
        r"augment=flop seed=0: There is no policy\n'flop'.",
        "1 of 7, about 25 minutes left",
        "1 finished, 2 running, 3 queued, 1 refused",
    ]
    assert (found["finished"], found["total"], found["seconds_left"]) == (1, 7, 1500)
    assert [(run["settings"]["augment"], run["seed"], run["state"]) for run in found["runs"]] == [
        *[("hflip", seed, "queued") for seed in range(3)],
        *[("none", 0, "finished"), ("none", 1, "running"), ("none", 2, "running")],
        ("flop", 0, "refused"),
    ]
    assert "3 jobs are queued, but no launch is running" in sodlab("status", "study").out
    variant = running[0].path.parent
    assert sodlab("status", variant).out.endswith("1 finished, 2 dead\n")
    with alive(study):  # which will resume them
        assert sodlab("status", variant).out.endswith("1 finished, 2 queued\n")


@pytest.mark.slow
def test_jobs_that_share_a_run_are_one_row_even_after_a_rename(sodlab, tmp_path):
    sweep = "augment=none,ida inpainter=opencv,lama"
    launch(tmp_path / "study", sweep, begin=False)
    assert sodlab("status", "study").out.endswith("\n3 queued\n")
    variant = launch(tmp_path / "study", sweep)[0].path.parent
    variant.rename(variant.with_name("mine"))
    (tmp_path / "study").rename(tmp_path / "moved")
    assert sodlab("status", "moved").out.endswith("\n3 finished\n")


@pytest.mark.slow
def test_damaged_files_hide_no_other_run(sodlab, tmp_path):
    runs = launch(tmp_path / "study", "seed=0,1,2,3")
    runs[0].config_file.write_text("{")
    runs[1].result_file("ecssd").write_text("{")
    jobs_of(tmp_path / "study")[0].path.write_text("[]")
    out = sodlab("status", "study").out
    assert out.endswith("2 finished, 3 unreadable\n")
    assert all(name in out for name in ("config.yaml is not", "ecssd.json is damaged", ".jobs"))


@pytest.mark.slow
def test_jobs_that_were_refused_for_odd_values_are_listed(sodlab, tmp_path):
    launch(study := tmp_path / "study", "augment=hflip,gridmask_hflip")
    template = jobs_of(study)[0].read()
    odd = [
        {"loss": {"terms": 5}},
        {"augment": {"name": ["a"], "steps": ["flip", {"probability": "1e999"}], "composites": 1}},
        {"augment": {"name": "caf\udce9\n", "steps": None}},
        {"dataset": {"images": [1]}, "model": {}, "backbone": {"name": None}},
        {"seed": [0]},
    ]
    for number, change in enumerate(odd):
        changes = {"config": template.config | change, "run": None, "refusal": "It is odd."}
        JobFile(study, f"odd{number}").write(template.model_copy(update=changes))
    assert sodlab("status", "study").out.endswith("2 finished, 5 refused\n")
    assert json.loads(sodlab("status", "study", "--json").out)["total"] == 7


@pytest.mark.slow
def test_each_study_has_a_table_of_its_own(sodlab, tmp_path):
    launch(tmp_path / "outputs/a", "augment=none,hflip")
    launch(tmp_path / "outputs/b", "epochs=1,2")
    lines = [line.split() for line in sodlab("status").out.splitlines()]
    headers = [lines[lines.index([f"outputs/{name}"]) + 1][:2] for name in "ab"]
    assert headers == [["augment", "seed"], ["epochs", "seed"]]
    assert sodlab("status", "--where", "epochs=2").out.endswith("\n1 finished\n")


@pytest.mark.slow
def test_a_stale_run_is_told_without_torch_or_the_users_code(tmp_path, monkeypatch):
    (package := tmp_path / "code/stale_one").mkdir(parents=True)
    (package / "__init__.py").write_text("from .terms import Inner as Term")
    (package / "terms.py").write_text("class Inner:\n    weight = 1")
    monkeypatch.syspath_prepend(package.parent)
    monkeypatch.setenv("SODLAB_TRUST", "stale_one")
    code = user_code({"loss": {"_target_": "stale_one.Term"}})
    launch(tmp_path / "study", "seed=0,1", user_code=code)[1].update_record(user_code={})
    script = (
        "import sys, sodlab; from sodlab.studies.listing import list_study, Path\n"
        "import sodlab.cli.app, sodlab.studies.status\n"
        "def states(): return [entry.state for entry in list_study(Path('study')).entries]\n"
        "sys.path.append('code'); print(states())\n"
        "Path('code/stale_one/terms.py').write_text('class Inner: weight = 2'); print(states())\n"
        "sys.path.pop(); print(states()); sodlab.results('study')\n"
        "assert not {'torch', 'stale_one'} & sys.modules.keys()"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    current, stale = str(["finished"] * 2), str(["stale", "finished"])
    assert done.stdout.splitlines() == [current, stale, current]


@pytest.mark.slow
def test_scores_that_cannot_be_compared_are_pointed_out(sodlab, tmp_path):
    runs = launch(tmp_path / "study", "seed=0,1")
    assert sodlab("status", "study").err == ""
    other = invented("sod", 4, 0, 0, protocol="ida", trained_on=2)
    write_result(runs[1].result_file("ecssd"), other)
    warnings = sodlab("status", "study").err
    causes = ("different protocols", "different images", "trained on images of ecssd")
    assert [cause for cause in causes if cause not in warnings] == []
