import shutil

import pytest
import torch

import sodlab as library
from sodlab.config.identity import identity_hash
from sodlab.config.text import read_settings, write_config
from sodlab.engine.trained import checkpoint_at
from sodlab.errors import SodlabError
from sodlab.runs.folder import RunFolder
from sodlab.runs.pruning import checkpoint_fingerprint
from tests.studies.sweeps import launch
from tests.tiny import load, tiny_settings, train_tiny

pytestmark = pytest.mark.slow


@pytest.fixture
def last_tested(tiny_run):
    """A run that is tested with `last.ckpt`."""
    config = read_settings(tiny_run.config_file).model_dump(mode="json")
    write_config(tiny_run.config_file, config | {"checkpoint": "last"})
    tiny_run.archive_result("synthetic_clean")
    return tiny_run


def files_of(run):
    return {file: file.read_bytes() for file in run.path.rglob("[!.]*") if file.is_file()}


def kept(run):
    return [which for which in ("best", "last") if run.checkpoint_file(which).exists()]


def hash_from(path, root):
    return identity_hash(tiny_settings(root), "data", checkpoint_at(path))


def with_checkpoints(runs, source):
    for run in runs:
        shutil.copytree(source.path / "checkpoints", run.path / "checkpoints")
        run.update_record(weights=source.record().weights)
    return runs


def test_it_deletes_only_when_told_and_leaves_a_finished_run(tiny_run, sodlab, tmp_path):
    before, frame = files_of(tiny_run), library.results("outputs")
    size = tiny_run.checkpoint_file("last").stat().st_size
    assert f"Add --yes to free {size / 1e6:.1f} MB in 1 run" in sodlab("prune", "outputs").out
    assert files_of(tiny_run) == before
    assert "Freed" in sodlab("prune", "outputs", "--yes").out
    assert kept(tiny_run) == ["best"]
    assert "nothing to free" in sodlab("prune", "outputs", "--yes").out

    assert sodlab("prune", "outputs", "--weights", "--yes").status == 0
    assert train_tiny(tmp_path / "outputs") == tiny_run
    left = {file: content for file, content in before.items() if file.suffix != ".ckpt"}
    assert (kept(tiny_run), left.items() <= files_of(tiny_run).items()) == ([], True)
    assert library.results("outputs").equals(frame)
    assert sodlab("status", "--where", "state=pruned").out.endswith("1 finished (1 pruned)\n")
    for model in (tiny_run.path, tiny_run.checkpoint_file("last")):
        with pytest.raises(SodlabError, match="were pruned"):
            library.load(model)
    with pytest.raises(SodlabError, match="were pruned"):
        train_tiny(tmp_path / "outputs", f"init_from='{tiny_run.path}'")
    assert len(list(tmp_path.rglob("run.json"))) == 1


@pytest.mark.exhaustive
def test_no_hash_of_a_run_that_starts_from_it_changes(last_tested, sodlab, tmp_path):
    file, paths = last_tested.checkpoint_file("last"), [last_tested.path]
    paths += [file, last_tested.checkpoint_file("best")]
    hashes, whole = [hash_from(path, tmp_path) for path in paths], load(last_tested)
    size = file.stat().st_size
    assert "optimizer state of last.ckpt" in sodlab("prune", "outputs", "--yes").out
    stripped = load(last_tested)
    assert (kept(last_tested), file.stat().st_size < size / 2) == (["last"], True)
    assert whole.keys() - stripped.keys() == {"optimizer_states", "lr_schedulers"}
    torch.testing.assert_close(stripped["state_dict"], whole["state_dict"], rtol=0, atol=0)
    assert [hash_from(path, tmp_path) for path in paths] == hashes
    assert hash_from(shutil.copy(file, tmp_path / "moved.ckpt"), tmp_path) == hashes[0]

    edited = bytearray(file.read_bytes())
    edited[size // 6] ^= 1
    (tmp_path / "edited.ckpt").write_bytes(edited)
    assert checkpoint_fingerprint(tmp_path / "edited.ckpt") != checkpoint_fingerprint(file)
    sodlab("prune", "outputs", "--weights", "--yes")
    assert (kept(last_tested), [hash_from(path, tmp_path) for path in paths]) == ([], hashes)


@pytest.mark.parametrize("step", ["note_deletion", "remove", "drop_resume_state"])
def test_a_kill_at_any_step_is_made_good_by_repeating(last_tested, sodlab, monkeypatch, step):
    files = [last_tested.checkpoint_file(which) for which in ("best", "last")]
    before = list(map(checkpoint_fingerprint, files))

    def killed(*_):
        assert last_tested.is_locked()
        raise SystemExit(137)

    with monkeypatch.context() as patch:
        patch.setattr(f"sodlab.engine.prune.{step}", killed)
        assert sodlab("prune", "outputs", "--yes").status == 137
    assert list(map(checkpoint_fingerprint, files)) == before
    assert "Freed" in sodlab("prune", "outputs", "--yes").out
    assert (kept(last_tested), list(map(checkpoint_fingerprint, files))) == (["last"], before)


def test_weights_stay_for_whoever_needs_them(shared_run, sodlab, tmp_path):
    study = tmp_path / "outputs/default"
    runs = with_checkpoints(launch(study, "augment=hflip,none seed=0,1,2"), shared_run())
    (other,) = with_checkpoints(launch(study, "model=dss"), shared_run())
    filtered = "augment=ida_gridmask_hflip_filtered"
    launch(study, filtered, begin=False)
    launch(study.with_name("beside"), f"init_from={runs[3].path}")
    moved = tmp_path / "earlier/place" / runs[4].checkpoint_file("last").relative_to(study)
    launch(study, f"augment=ida augment.composites.judge={moved}", begin=False)
    outcome = sodlab("prune", study, "--weights", "--yes")
    assert [kept(run) for run in [*runs, other]] == [["best"], [], [], ["best"], ["last"], [], []]
    assert "stays, as the queued job ida_gridmask_hflip_filtered needs it" in outcome.out


def test_only_chosen_and_finished_runs_are_touched(shared_run, sodlab, tmp_path):
    runs = with_checkpoints(launch(tmp_path / "study", "seed=0,1,2,3"), shared_run())
    runs[1].update_record(status="interrupted")
    runs[2].checkpoint_file("best").write_bytes(b"damaged")
    outcome = sodlab("prune", "study", "--where", "seed=0,1,2", "--yes")
    assert [len(kept(run)) for run in runs] == [1, 2, 2, 2]
    assert (outcome.status, "seed2 is not pruned" in outcome.err) == (1, True)


def test_no_link_is_followed_out(shared_run, sodlab, tmp_path):
    (outside,) = with_checkpoints(launch(tmp_path / "elsewhere", "seed=5"), shared_run())
    runs = launch(tmp_path / "study", "seed=0,1")
    (runs[0].path / "checkpoints").symlink_to(outside.path / "checkpoints")
    (runs[1].path / "checkpoints").mkdir()
    runs[1].checkpoint_file("last").symlink_to(outside.checkpoint_file("last"))
    (linked := RunFolder(runs[0].path.with_name("seed5"))).path.symlink_to(outside.path)
    before = files_of(outside)
    outcome = sodlab("prune", "study", "--weights", "--yes")
    assert (files_of(outside), outcome.out) == (before, "There is nothing to free.\n")
    assert f"{linked.path.name} is left alone" in outcome.err


def test_all_but_the_winner_can_be_pruned(shared_run, sodlab, tmp_path):
    runs = with_checkpoints(launch(tmp_path / "study", "seed=0,1"), shared_run())
    command = ("prune", "study", "--weights", "--yes", "--where")
    assert sodlab(*command, f"path!={runs[0].path}0").status == 1
    assert sodlab(*command, f"path!={runs[0].path.relative_to(tmp_path)}").status == 0
    assert [kept(run) for run in runs] == [["best", "last"], []]


def test_weights_stay_for_a_list_of_runs(shared_run, sodlab, tmp_path):
    runs = with_checkpoints(launch(tmp_path / "outputs/Teachers", "seed=0,1,2"), shared_run())
    (pupil,) = launch(tmp_path / "outputs/pupils", "seed=0")
    config = read_settings(pupil.config_file).model_dump(mode="json")
    config["module"]["teachers"] = [str(run.path) for run in runs[:2]]
    write_config(pupil.config_file, config)
    sodlab("prune", "outputs/Teachers", "--weights", "--yes")
    assert [kept(run) for run in runs] == [["best"], ["best"], []]


@pytest.mark.parametrize(("relocate", "name"), [(shutil.copytree, "default"), (shutil.move, "new")])
def test_weights_stay_in_a_project_that_lies_elsewhere_now(
    shared_run, sodlab, tmp_path, relocate, name
):
    root = tmp_path / "first/outputs"
    runs = with_checkpoints(launch(root / "default", "seed=0,1"), shared_run())
    launch(root / "tuned", f"init_from={runs[0].path} output_root={root}")
    relocate(root.parent, tmp_path / "second")
    study = (tmp_path / "second/outputs/default").rename(tmp_path / "second/outputs" / name)
    sodlab("prune", study, "--weights", "--yes")
    moved = [RunFolder(study / run.path.relative_to(root / "default")) for run in runs]
    assert [kept(run) for run in moved] == [["best"], []]


def test_weights_stay_for_a_deeply_named_study(shared_run, sodlab, tmp_path):
    study = tmp_path / "outputs/paper/v2/start"
    runs = with_checkpoints(launch(study, "study=paper/v2/start seed=0,1"), shared_run())
    launch(study.with_name("tuned"), f"init_from={runs[0].path}")
    sodlab("prune", study, "--weights", "--yes")
    assert [kept(run) for run in runs] == [["best"], []]


def test_it_says_what_earlier_attempts_hold(tiny_run, sodlab):
    earlier = RunFolder(shutil.copytree(tiny_run.archive(), tiny_run.path))
    size = sum(file.stat().st_size for file in earlier.path.glob("checkpoints/*"))
    assert f"attempts hold {size / 1e6:.1f} MB" in sodlab("prune", "outputs", "--yes").out
    assert len(list(tiny_run.path.parent.glob("superseded/*/*/checkpoints/*.ckpt"))) == 2
