"""Whatever befalls a run, it ends in the scores of an unbroken one, or in a refusal."""

import json
import os
import random
import re
import shutil
import sys
from functools import cache

import numpy as np
import pytest
from PIL import Image

from sodlab.errors import SodlabError
from sodlab.runs.folder import RunFolder, runs_below
from sodlab.runs.results import read_result
from sodlab.studies.runs import read_run
from tests.augment.sets import FILTERED
from tests.plugins import OWN_LOSS, RUN, PlugIn, outcome_of, scores_of
from tests.probes import PROBED
from tests.sampled import sampled
from tests.tiny import copy_run, own_test_set, train_tiny, wait_until, write_scenes

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """Gives what `RUN` leaves for a factor in the plug-in and a probe. Tests change only copies."""

    @cache
    def run(factor, probe="none"):
        plug_in = PlugIn(tmp_path_factory.mktemp("stored"))
        plug_in.edit(factor)
        plug_in.train(root := plug_in.folder / "outputs", *RUN, PROBE=probe)
        return only_run(root)

    return run


@pytest.fixture(scope="module")
def unbroken(stored):
    """Gives the scores of `RUN` for a factor in the plug-in."""
    assert scores_of(stored(1)) != scores_of(stored(-1))
    return lambda factor: scores_of(stored(factor))


@pytest.fixture
def plug_in(tmp_path):
    return PlugIn(tmp_path)


@pytest.fixture
def root(tmp_path):
    return tmp_path / "outputs"


def only_run(root):
    (run,) = runs_below(root)
    return run


def archived(run, number=1):
    return RunFolder(run.path.parent / f"superseded/{number}" / run.path.name)


def zero_a_stretch(file):
    content = bytearray(file.read_bytes())
    middle = len(content) // 2
    content[middle : middle + 512] = bytes(512)
    file.write_bytes(content)


def as_format_1(run, **changes):
    """Leave in a finished run's record only the fields that format 1 had."""
    unknown = dict.fromkeys(("identity", "seed", "holdout", "user_code"))
    run.update_record(**unknown, weights={}, **changes)


def test_an_edit_retrains_the_runs_that_use_the_code_and_no_other(
    plug_in, root, stored, unbroken, tiny_run
):
    own = copy_run(stored(1), root)
    records = own.record(), tiny_run.record()
    plug_in.edit(1, comment="Only a comment.")
    assert plug_in.train(root, *RUN).record() == records[0]

    plug_in.edit(-1)
    assert plug_in.train(root).record() == records[1]
    assert scores_of(plug_in.train(root, *RUN)) == unbroken(-1)
    assert (archived(own).record(), scores_of(archived(own))) == (records[0], unbroken(1))


def test_an_edit_that_is_declared_harmless_stays_so(plug_in, root, stored):
    attempt = copy_run(stored(1), root).record().tracker_id
    plug_in.edit(1.0)
    assert plug_in.train(root, *RUN, "stale=keep").record().tracker_id == attempt
    assert plug_in.train(root, *RUN).record().tracker_id == attempt


def test_a_stopped_run_is_not_resumed_with_other_code(plug_in, root, unbroken):
    assert plug_in.train(root, *RUN, launch="first", PROBE="terminate 0 1") is None
    assert plug_in.train(root, *RUN, launch="second", PROBE="terminate 1 1") is None
    stopped = only_run(root).record()
    plug_in.edit(-1)
    for requeue in ({"launch": "first"}, {"launch": "second"}, {"SLURM_RESTART_COUNT": "1"}):
        assert "was requeued, and the code of mine.Term" in plug_in.train(root, *RUN, **requeue)
    assert only_run(root).record() == stopped
    assert scores_of(plug_in.train(root, *RUN, launch="third")) == unbroken(-1)


@pytest.mark.exhaustive
def test_a_stale_judge_is_trained_again_first(plug_in, root, monkeypatch):
    judge = plug_in.train(root, OWN_LOSS)
    plug_in.edit(-1)
    # The judge gets a process of its own, which must find the plug-in too.
    monkeypatch.syspath_prepend(plug_in.folder)
    monkeypatch.setenv("PYTHONPATH", str(plug_in.folder))
    monkeypatch.setenv("SODLAB_TRUST", "mine")
    try:
        run = train_tiny(root, OWN_LOSS, *FILTERED)
    finally:
        sys.modules.pop("mine", None)
    assert judge.record().user_code == run.record().user_code != archived(judge).record().user_code


def test_a_run_of_another_results_version_is_stale(tiny_run, root):
    tiny_run.update_record(code_fingerprint="an earlier release")
    assert train_tiny(root).record().code_fingerprint == "an earlier release"
    tiny_run.update_record(results_version=0)
    assert train_tiny(root).record().results_version == 1
    assert archived(tiny_run).record().results_version == 0


def test_a_network_whose_code_has_changed_is_not_loaded(sodlab, root, trusting):
    run = train_tiny(root, PROBED, "max_updates=1", "test_sets=[]")
    run.update_record(user_code={"tests.probes.ProbeModule": "as it was"})
    command = (
        "evaluate",
        run.path,
        "test_sets=[synthetic_clean]",
        "test_sets.synthetic_clean.count=2",
    )
    assert "ProbeModule has changed since" in sodlab(*command).err
    assert not run.result_file("synthetic_clean").exists()
    assert sodlab(*command, "stale=keep").status == 0

    write_scenes(root / "photos", 1)
    for model in (run.path, run.checkpoint_file("last")):
        assert "has changed since" in sodlab("export", model, "--out", "a.onnx").err
        predict = ("predict", model, root / "photos/images", "--out", model.name)
        assert "has changed since" in sodlab(*predict).err
        assert sodlab(*predict, "--stale", "keep").status == 0


def test_a_stored_run_that_may_have_had_wrong_gradients_needs_a_decision(root):
    hed = ("model=hed", "~model.widths", "model.width=0.05", "max_updates=1", "test_sets=[]")
    run = train_tiny(root, *hed)
    as_format_1(run, versions={"torch": "2.12.0+cu130"})
    with pytest.raises(SodlabError, match=r"wrong gradients on a GPU.*stale=keep"):
        train_tiny(root, *hed)
    assert read_run(run).settings["results_version"] == 0
    train_tiny(root, *hed, "stale=keep")
    assert read_run(run).settings["results_version"] == 1


def test_a_requeued_batch_script_starts_over_only_once(tiny_run, root, monkeypatch):
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    monkeypatch.setenv("SLURM_RESTART_COUNT", "1")
    earlier = tiny_run.record()
    record = train_tiny(root, "fresh=true", launch="first").record()
    assert train_tiny(root, "fresh=true", launch="second").record() == record != earlier


def test_a_copy_of_a_variant_is_left_alone(tiny_run, root):
    variant = tiny_run.path.parent
    copies = [variant.with_name(f"backup_{variant.name}"), variant.with_name(f"{variant.name}_old")]
    for copy in copies:
        shutil.copytree(variant, copy)
    assert train_tiny(root, "fresh=true") == tiny_run
    assert train_tiny(root, "seed=1").path.parent == variant
    assert [[*copy.iterdir()] for copy in copies] == [[copy / "seed0"] for copy in copies]


def test_a_judge_without_its_checkpoint_is_named(tiny_run, root):
    shutil.rmtree(tiny_run.path / "checkpoints")
    with pytest.raises(SodlabError, match="Its command has augment=hflip seed=0"):
        train_tiny(root, *FILTERED)


def test_a_start_from_zero_archives_all_that_came_before(plug_in, root, stored, unbroken):
    copy_run(stored(1, "kill 2 1"), root)
    (run := only_run(root)).checkpoint_file("last").unlink()
    plug_in.edit(-1)
    assert scores_of(plug_in.train(root, *RUN, "stale=keep")) == unbroken(-1)
    assert archived(run).checkpoint_file("best").is_file()
    assert archived(run).record().tracker_id != run.record().tracker_id


def test_a_run_that_has_lost_its_best_epoch_is_refused(plug_in, root, stored, unbroken):
    copy_run(stored(1, "kill 2 1"), root)
    best = only_run(root).checkpoint_file("best")
    whole = best.read_bytes()
    best.write_bytes(whole[:1000])
    assert f"{best} is not a sodlab checkpoint, or is damaged" in plug_in.train(root, *RUN)
    best.unlink()
    assert f"There is no checkpoint {best}. Restore it" in plug_in.train(root, *RUN)
    best.write_bytes(whole)
    assert scores_of(plug_in.train(root, *RUN)) == unbroken(1)


def test_an_earlier_best_checkpoint_is_not_taken_for_the_best(root, trusting, monkeypatch):
    improving = ("module._target_=tests.probes.WorseningModule", "monitor=mae", "epochs=3")

    def train_until(epoch):
        monkeypatch.setenv("PROBE", f"fail {epoch} 0")
        with pytest.raises(RuntimeError):
            train_tiny(root, *improving)
        return only_run(root).checkpoint_file("best")

    backup = train_until(1).read_bytes()
    train_until(2).write_bytes(backup)
    with pytest.raises(SodlabError, match="does not hold this run's best epoch"):
        train_tiny(root, *improving)


def test_a_filtered_run_is_not_resumed_under_another_verdict(tiny_run, root):
    run = train_tiny(root, *FILTERED)
    run.update_record(status="interrupted")
    (run.path / "dropped.json").unlink()
    with pytest.raises(SodlabError, match=r"dropped\.json is missing"):
        train_tiny(root, *FILTERED)


def test_a_process_that_has_lost_its_folder_writes_nothing_more(plug_in, root, unbroken, tmp_path):
    first = plug_in.start(root, *RUN, PROBE="pause 1 1", PROBE_LOG=str(tmp_path / "seen"))
    try:
        wait_until((tmp_path / "seen.paused").exists)
        shutil.rmtree(root)
        plug_in.edit(-1)
        run = plug_in.train(root, *RUN)
        files = {file: file.read_bytes() for file in root.rglob("*") if file.is_file()}
    finally:
        (tmp_path / "seen.paused").unlink(missing_ok=True)
    assert "was deleted or moved while this process worked in it" in outcome_of(*first)
    assert files == {file: file.read_bytes() for file in root.rglob("*") if file.is_file()}
    assert scores_of(run) == unbroken(-1)
    assert read_result(run.result_file("synthetic_clean")).model == run.record().weights["best"]


@pytest.mark.parametrize("intruder", ["another attempt's", "last"])
def test_a_checkpoint_that_was_swapped_is_not_scored(sodlab, tiny_run, shared_run, intruder):
    source = tiny_run.checkpoint_file("last")
    if intruder != "last":
        source = shared_run("seed=1").checkpoint_file("best")
    shutil.copy(source, tiny_run.checkpoint_file("best"))
    for command in (["evaluate", tiny_run.path], ["export", tiny_run.path, "--out", "a.onnx"]):
        assert "best.ckpt is not the one that this run saved" in sodlab(*command).err


def test_a_run_is_not_resumed_from_another_attempts_checkpoint(tiny_run, root, shared_run):
    other = shared_run("seed=1")
    shutil.copy(other.checkpoint_file("last"), tiny_run.checkpoint_file("last"))
    tiny_run.update_record(status="interrupted", weights={})
    with pytest.raises(SodlabError, match=r"last\.ckpt is not the one that this run saved"):
        train_tiny(root)


def test_a_damaged_tensor_is_noticed(sodlab, tiny_run):
    zero_a_stretch(file := tiny_run.checkpoint_file("best"))
    for model in (tiny_run.path, file):
        status, _, err = sodlab("evaluate", model)
        assert (status, "is damaged" in err) == (1, True)


def test_a_copy_of_one_seed_does_not_stand_for_another(tiny_run, root):
    shutil.copytree(tiny_run.path, tiny_run.path.with_name("seed1"))
    assert scores_of(train_tiny(root, "seed=1")) != scores_of(tiny_run)


def test_a_result_of_other_weights_is_archived_with_its_maps(sodlab, tiny_run):
    assert sodlab("evaluate", tiny_run.path, "--save-maps").status == 0
    file = tiny_run.result_file("synthetic_clean")
    right = file.read_text()
    file.write_text(json.dumps(json.loads(right) | {"model": "other weights"}))
    assert sodlab("evaluate", tiny_run.path).status == 0
    assert file.read_text() == right
    assert not tiny_run.maps_folder("synthetic_clean").exists()
    assert len(list((file.parent / "superseded/1/maps").iterdir())) == 5


def test_a_result_has_the_fingerprint_of_the_bytes_that_it_scored(tmp_path, trusting, monkeypatch):
    data = write_scenes(tmp_path / "test", 3, seed=1)
    masks = {file: file.read_bytes() for file in (data / "masks").iterdir()}
    own = (PROBED, "max_updates=1", *own_test_set(data))
    right = read_result(train_tiny(tmp_path / "right", *own).result_file("own"))

    def mirror_masks(_):
        for file in masks:
            Image.fromarray(np.array(Image.open(file))[::-1]).save(file)

    monkeypatch.setattr("tests.probes.ProbeModule.fail", mirror_masks)
    monkeypatch.setenv("PROBE", "fail 0 0")
    wrong = read_result(train_tiny(tmp_path / "outputs", *own).result_file("own"))
    assert (wrong.scores == right.scores, wrong.fingerprint == right.fingerprint) == (False, False)
    for file, content in masks.items():
        file.write_bytes(content)
    assert read_result(train_tiny(tmp_path / "outputs", *own).result_file("own")) == right


def test_a_stored_run_of_two_devices_is_not_the_run_of_one(tiny_run, root):
    as_format_1(tiny_run, devices=2)
    stored = tiny_run.record()
    assert train_tiny(root, "trainer.devices=2") == tiny_run
    alone = train_tiny(root)
    assert (alone != tiny_run, alone.record().devices, tiny_run.record()) == (True, 1, stored)
    assert train_tiny(root) == alone


@pytest.mark.parametrize("seed", sampled(range(24), 0))
def test_any_sequence_of_mishaps(plug_in, root, unbroken, seed):
    draw = random.Random(seed)

    def stop(*changes):
        how = draw.choice(["kill", "kill_while_saving", "terminate"])
        plug_in.train(root, *RUN, *changes, PROBE=f"{how} {draw.randrange(3)} {draw.randrange(4)}")

    def spoil():
        files = [
            file
            for file in sorted(root.glob("*/*/seed0/**/*.*"))
            if file.suffix == ".ckpt" or file.name == "run.json"
        ]
        if files:
            file = draw.choice(files)
            truncate = lambda file: file.write_bytes(file.read_bytes()[:100])  # noqa: E731
            draw.choice([os.remove, os.remove, truncate, zero_a_stretch])(file)

    mishaps = [
        *(stop, stop, spoil, spoil, spoil),
        lambda: stop("fresh=true"),
        lambda: plug_in.train(root, *RUN),
        lambda: plug_in.edit(-plug_in.factor),
        lambda: shutil.rmtree(root, ignore_errors=True),
    ]
    stop()
    for mishap in draw.sample(mishaps, 4):
        mishap()

    outcome = plug_in.train(root, *RUN)
    if isinstance(outcome, str):
        # The refusal must name a file that can have been spoilt, and its remedy must work.
        assert re.search(r"seed0/(run\.json|checkpoints/\w+\.ckpt)", outcome)
        if "fresh=true" not in outcome:
            assert "move the whole run folder away" in outcome
            next(root.glob("*/*/seed0")).rename(root / "away")
        outcome = plug_in.train(root, *RUN, *["fresh=true"] * ("fresh=true" in outcome))
    assert scores_of(outcome) == unbroken(plug_in.factor)


def test_a_finished_run_scores_a_set_as_it_is_once_the_lock_is_free(tiny_run, root, monkeypatch):
    own, locked = write_scenes(root.parent / "own", 3, seed=7), RunFolder.locked

    def after_a_wait(folder):
        write_scenes(own, 5, seed=7)
        return locked(folder)

    monkeypatch.setattr(RunFolder, "locked", after_a_wait)
    assert read_result(train_tiny(root, *own_test_set(own)).result_file("own")).n == 5
