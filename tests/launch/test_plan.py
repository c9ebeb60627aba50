"""Planning a launch, skipping what is done, and the record that it leaves."""

import re
import shutil

import pytest

from sodlab.engine.disk import DiskEstimate
from sodlab.engine.plan import Planner
from sodlab.launch import sweep
from sodlab.runs.folder import runs_below
from sodlab.studies.jobs import Job, is_launch_alive, jobs_of, launch_lock
from sodlab.waiting import wait_for_lock
from tests.tiny import overrides, read_wandb, tiny_settings, train_tiny, wandb_files

pytestmark = pytest.mark.slow


@pytest.fixture
def study(tmp_path):
    return tmp_path / "outputs/quickstart"


@pytest.fixture
def workers(monkeypatch):
    """The seeds of the jobs that got a process."""
    seeds, train_in_worker = [], sweep.train_in_worker

    def counted(settings, *rest):
        seeds.append(settings.seed)
        return train_in_worker(settings, *rest)

    monkeypatch.setattr(sweep, "train_in_worker", counted)
    return seeds


def records(study):
    return sorted((file.read() for file in jobs_of(study)), key=lambda record: record.number)


def rows(outcome):
    return [line.split() for line in outcome.out.splitlines() if re.match(r"\d+  ", line)]


def files_below(folder):
    return {file: file.stat().st_mtime_ns for file in folder.rglob("*") if file.is_file()}


def test_a_plan_tells_each_state_and_changes_no_run(sodlab, tiny_run, study, workers):
    for seed, changes in [(1, {"status": "failed", "updates": 4}), (2, {"results_version": 0})]:
        copy = type(tiny_run)(
            shutil.copytree(tiny_run.path, tiny_run.path.with_name(f"seed{seed}"))
        )
        copy.update_record(seed=seed, **changes)
    before = files_below(study)
    outcome = sodlab("train", "-m", *overrides("seed=0,1,2,3,-1"), "--plan")
    assert [row[1:3] for row in rows(outcome)] == [
        *(["finished", "0"], ["resumable", "4"], ["stale", "8"], ["new", "8"])
    ]
    assert "Refused: seed=-1\n  seed is -1" in outcome.err
    assert "Updates: 20." in outcome.out
    assert (outcome.status, workers, files_below(study)) == (1, [], before)
    assert "Time: about" in outcome.out


def test_a_plan_takes_its_time_from_the_studys_runs(sodlab, tiny_run):
    assert tiny_run.record().training_seconds > 0
    tiny_run.update_record(training_seconds=8 * 60.0, other_seconds=1.0)
    assert "about 16 minutes" in sodlab("train", "-m", *overrides("seed=0,1,2"), "--plan").out
    assert "Time: unknown" in sodlab("train", *overrides("image_size=64"), "--plan").out


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("test_sets.synthetic_clean.seed=0", "in the training set too"),
        ("trainer.accelerator=gpu", "torch finds none"),
        ("backbone.name=no_such_net", "no_such_net"),
    ],
)
def test_a_plan_shows_refusals_and_leaves_nothing_behind(
    sodlab, tmp_path, monkeypatch, change, cause
):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    outcome = sodlab("train", *overrides(change, "dataset.seed=0"), "--plan")
    assert (outcome.status, cause in outcome.err) == (1, True), outcome.err
    assert not list(tmp_path.iterdir())


def test_a_plan_lists_the_run_that_a_filter_needs_once(sodlab):
    filtered = "ida_gridmask_hflip_filtered"
    assert "new (prerequisite)" in sodlab("train", *overrides(f"augment={filtered}"), "--plan").out
    both = sodlab("train", "-m", *overrides(f"augment={filtered},hflip"), "--plan").out
    assert ("prerequisite" in both, "Updates: 16." in both) == (False, True)


def test_the_estimate_of_disk_is_within_a_fifth(tmp_path):
    changes, disk = ("augment=ida", "optimizer=sgd", "callbacks=[ema]"), DiskEstimate()
    disk.add(Planner().plan(tiny_settings(tmp_path, *changes), Job()))
    run = train_tiny(tmp_path, *changes)

    def size(*folders):
        return sum(file.stat().st_size for folder in folders for file in files_below(folder))

    assert disk.needed["checkpoints"] == pytest.approx(size(run.path / "checkpoints"), rel=0.05)
    assert disk.needed["caches"] == pytest.approx(size(*tmp_path.glob("cache/comp*")), rel=0.2)
    assert disk.needed.total() == pytest.approx(size(tmp_path), rel=0.2)


@pytest.mark.exhaustive
def test_only_a_job_with_something_to_do_gets_a_process(sodlab, tiny_run, study, workers):
    single = sodlab("train", *overrides())
    assert ("finished already" in single.err, "synthetic_clean" in single.out) == (True, True)
    outcome = sodlab("train", "-m", *overrides("seed=0,1,-1"))
    assert outcome.err.startswith("Launching 3 jobs.\n")
    assert "1 finished already, 1 finished, 1 refused." in outcome.out
    assert (outcome.status, workers) == (1, [1])

    old, new, refused = records(study)
    assert [study / job.run for job in (old, new)] == [run.path for run in runs_below(study)]
    assert (refused.run, refused.refusal[:10]) == (None, "seed is -1")
    record = runs_below(study)[1].record()
    assert record.origin == new.origin
    assert (new.origin.swept, new.origin.overrides["seed"]) == (["seed"], "1")
    assert new.origin.choices["augment"] == "hflip"
    assert record.started_at > new.origin.launched_at
    assert record.parameters > 0
    assert not is_launch_alive(study, new.launch)

    # A new test set is something to do. A moved study keeps its record, and adds to it.
    moved = study.rename(study.with_name("moved"))
    again = ("study=moved", "test_sets.synthetic_clean.count=2", "seed=1")
    assert sodlab("train", "-m", *overrides(*again)).status == 0
    assert workers == [1, 1]
    assert sorted(str(job.run) for job in records(moved)) == sorted([old.run, new.run, "None"])


def test_a_refused_repeat_still_leads_to_the_finished_run(sodlab, tiny_run, study):
    assert sodlab("train", "-m", *overrides()).status == 0
    assert sodlab("train", "-m", *overrides("+test_sets.x={images:no,masks:no}")).status == 1
    (job,) = records(study)
    assert (study / job.run, job.total_updates) == (tiny_run.path, 8)


def test_damaged_weights_of_a_finished_run_still_stop_its_command(sodlab, tiny_run):
    tiny_run.checkpoint_file("best").write_bytes(b"damaged")
    outcome = sodlab("train", "-m", *overrides())
    assert (outcome.status, "is damaged" in outcome.err) == (1, True)


def test_a_corrected_command_replaces_only_the_jobs_of_an_ended_launch(sodlab, study):
    def refused_sweep(fraction):
        assert sodlab("train", "-m", *overrides("seed=0,1", f"val_fraction={fraction}")).status == 1
        return sorted(job.origin.overrides["val_fraction"] for job in records(study))

    assert refused_sweep(0.99) == ["0.99"] * 2
    assert refused_sweep(0.98) == ["0.98"] * 2
    with wait_for_lock(launch_lock(study, records(study)[0].launch), "launching"):
        assert refused_sweep(0.99) == ["0.98"] * 2 + ["0.99"] * 2


def test_a_worker_records_its_refusal(sodlab, study):
    outcome = sodlab("train", "-m", *overrides("init_from=missing"))
    (job,) = records(study)
    assert "1 failed" in outcome.out
    assert job.refusal.startswith("There is no run folder or checkpoint")


@pytest.mark.exhaustive
def test_wandb_gets_the_choices_as_columns(sodlab, study):
    changes = ("logger=wandb", "augment=gridmask", "augment.steps.gridmask.keep=0.25,2")
    sodlab("train", "-m", *overrides(*changes, "test_sets=[]", "epochs=1"))
    (file,) = wandb_files(*runs_below(study))
    choices = read_wandb("summary", file)["config"]["choices"]
    assert (choices["augment"], choices["augment_steps_gridmask_keep"]) == ("gridmask", 0.25)
