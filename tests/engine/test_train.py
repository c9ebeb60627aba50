import json
import shutil

import numpy as np
import pytest
import torch
import yaml
from PIL import Image

from sodlab.config.text import read_settings
from sodlab.data.batches import NetworkInput
from sodlab.data.checks.inventories import faults_of
from sodlab.data.sets import Inventory
from sodlab.data.synthetic import Scene
from sodlab.engine.train import train
from sodlab.engine.trained import load_trained
from sodlab.errors import SodlabError
from sodlab.metrics import SCORES
from sodlab.precision import in_float32
from sodlab.runs.folder import runs_below
from sodlab.runs.results import read_result
from tests.probes import PROBED
from tests.sampled import sampled
from tests.tiny import (
    batches_in,
    copy_run,
    history,
    load,
    own_set,
    own_test_set,
    same_weights,
    train_tiny,
    write_scenes,
)

pytestmark = pytest.mark.usefixtures("trusting")


def test_the_run_folder_is_whole(tiny_run):
    files = {str(p.relative_to(tiny_run.path)) for p in tiny_run.path.rglob("[!.]*.*")}
    assert files == {
        *("run.json", "config.yaml", "history.csv", "checkpoints/best.ckpt"),
        *("checkpoints/last.ckpt", "results/synthetic_clean.json"),
        *("results/synthetic_clean.curves.csv", "results/synthetic_clean.images.csv"),
        *("panels/val/epoch0.jpg", "panels/val/epoch1.jpg", "panels/test/synthetic_clean.jpg"),
    }
    assert tiny_run.path.match("outputs/quickstart/unet-test_resnet-bce_iou-hflip-*/seed0")
    record = json.loads((tiny_run.path / "run.json").read_text())
    assert (record["format"], record["status"], record["updates"]) == (1, "finished", 8)
    result = json.loads(tiny_run.result_file("synthetic_clean").read_text())
    assert (result["n"], result["protocol"]) == (5, "pysodmetrics")
    assert set(result["scores"]) == set(SCORES)
    assert load(tiny_run)["format"] == load(tiny_run, "best")["format"] == 1


def test_history_has_a_row_per_epoch(tiny_run):
    rows = history(tiny_run)
    assert [(row["epoch"], row["updates"]) for row in rows] == [(0, 4), (1, 8)]
    for row in rows:
        assert row["train/loss"] == pytest.approx(row["train/bce"] + row["train/iou"])
    assert tiny_run.record().best == {"s_measure": max(row["val/s_measure"] for row in rows)}


@pytest.mark.slow
def test_workers_do_not_change_the_weights(shared_run, tmp_path, monkeypatch):
    monkeypatch.setenv("PROBE_LOG", str(tmp_path / "seen"))
    assert same_weights(shared_run(PROBED, "workers=0"), train_tiny(tmp_path, PROBED, "workers=2"))
    assert {batch["workers"] for batch in batches_in(tmp_path / "seen")} == {2}


@pytest.mark.slow
def test_seeds_share_a_variant_and_differ_in_weights(tiny_run, shared_run, tmp_path):
    other = copy_run(shared_run("seed=1"), tmp_path / "outputs")
    assert other.path == tiny_run.path.with_name("seed1")
    assert not same_weights(tiny_run, other)


@pytest.mark.slow
def test_one_seed_gives_every_policy_the_same_first_weights(tmp_path):
    frozen = ("optimizer.lr=0", "max_updates=1", "test_sets=[]")
    modules = [
        load_trained(train_tiny(tmp_path, *frozen, f"augment={name}").checkpoint_file("last"))[0]
        for name in ("none", "hflip")
    ]
    pairs = zip(*(module.parameters() for module in modules), strict=True)
    assert all(first.equal(second) for first, second in pairs)


@pytest.mark.slow
def test_a_finished_run_only_scores_what_it_lacks(tiny_run, tmp_path):
    kept = [tiny_run.checkpoint_file("last"), tiny_run.result_file("synthetic_clean")]
    written = [file.stat().st_mtime_ns for file in kept]
    sets = ("test_sets=[synthetic_clean,synthetic_clutter]", "test_sets.synthetic_clean.count=5")
    again = train_tiny(tmp_path / "outputs", *sets, "test_sets.synthetic_clutter.count=3")
    assert again == tiny_run
    assert [file.stat().st_mtime_ns for file in kept] == written
    assert read_result(tiny_run.result_file("synthetic_clutter")).n == 3


def test_a_set_without_a_fingerprint_is_refused():
    samples = [Scene(0, 0, "clean")]
    assert "no fingerprint" in faults_of("dataset", Inventory(samples, ""))[0]
    assert not faults_of("dataset", Inventory(samples, "content"))


@pytest.mark.slow
def test_scores_do_not_leak_between_test_sets(tiny_run, tmp_path):
    sets = ("test_sets=[synthetic_clutter,synthetic_clean]", "test_sets.synthetic_clean.count=5")
    both = train_tiny(tmp_path / "both", *sets, "test_sets.synthetic_clutter.count=3")
    results = [read_result(run.result_file("synthetic_clean")) for run in (tiny_run, both)]
    assert results[0] == results[1]


@pytest.mark.slow
@pytest.mark.parametrize(("accumulated", "epoch_ends"), sampled([(1, [4, 6]), (3, [2, 4, 6])], 1))
def test_max_updates_decides_the_length(tmp_path, accumulated, epoch_ends):
    run = train_tiny(tmp_path, "max_updates=6", f"trainer.accumulate_grad_batches={accumulated}")
    assert load(run)["global_step"] == run.record().updates == 6
    assert [row["updates"] for row in history(run)] == epoch_ends
    assert 0 < history(run)[-1]["val/s_measure"] < 1


@pytest.mark.slow
def test_last_is_the_last_epoch_while_the_score_worsens(tmp_path, monkeypatch):
    worsening = (
        "module._target_=tests.probes.WorseningModule",
        "epochs=5",
        "batch_size=16",
        "test_sets=[]",
    )
    with monkeypatch.context() as probe:
        probe.setenv("PROBE", "fail 4 0")
        with pytest.raises(RuntimeError, match="the probe failed"):
            train_tiny(tmp_path, *worsening)
    (run,) = runs_below(tmp_path)
    assert (load(run)["epoch"], load(run, "best")["epoch"]) == (3, 0)
    train_tiny(tmp_path, *worsening)
    assert (load(run)["epoch"], load(run, "best")["epoch"]) == (4, 0)


@pytest.mark.slow
def test_a_falling_error_improves(tmp_path):
    worsening = ("module._target_=tests.probes.WorseningModule", "batch_size=16", "test_sets=[]")
    run = train_tiny(tmp_path, *worsening, "monitor=mae")
    assert load(run, "best")["epoch"] == 1


@pytest.mark.slow
@pytest.mark.parametrize("minutes", [0, 10])
def test_nan_fails_the_run_and_keeps_the_last_good_checkpoint(tmp_path, monkeypatch, minutes):
    monkeypatch.setenv("PROBE", "poison 1 0")
    unregistered = []
    monkeypatch.setattr("atexit.unregister", unregistered.append)
    with pytest.raises(SodlabError, match=r"NaN.*Lower optimizer\.lr"):
        train_tiny(tmp_path, PROBED, f"trainer.checkpoint_minutes={minutes}")
    # A rank that has failed must not wait at its exit for NCCL's other ranks.
    assert "_destroy_dist_connection" in [hook.__name__ for hook in unregistered]
    (run,) = runs_below(tmp_path)
    assert run.record().status == "failed"
    assert "NaN" in run.record().error
    assert load(run)["global_step"] == 4
    assert all(tensor.isfinite().all() for tensor in load(run)["state_dict"].values())


@pytest.mark.slow
def test_without_validation_the_last_epoch_is_tested(tmp_path):
    run = train_tiny(tmp_path, "val_fraction=0", "checkpoint=last")
    assert not run.checkpoint_file("best").exists()
    assert run.record().updates == 10
    assert read_result(run.result_file("synthetic_clean")).n == 5


@pytest.mark.slow
def test_the_saved_config_repeats_the_run(tiny_run, tmp_path):
    settings = read_settings(tiny_run.config_file)
    again = train(settings.model_copy(update={"output_root": tmp_path / "again"}))
    assert again.path.parent.name == tiny_run.path.parent.name
    assert same_weights(tiny_run, again)
    results = [read_result(run.result_file("synthetic_clean")) for run in (tiny_run, again)]
    assert results[0] == results[1]


@pytest.mark.slow
def test_test_masks_choose_no_checkpoint_and_stale_results_are_kept(tmp_path):
    data = write_scenes(tmp_path / "test", 3, seed=1)
    own = (*own_test_set(data), "+test_sets.own.mask_foreground=light")
    first = train_tiny(tmp_path / "a", *own)
    before = read_result(first.result_file("own"))
    for file in (data / "masks").iterdir():
        Image.fromarray(255 - np.array(Image.open(file))).save(file)

    assert same_weights(first, train_tiny(tmp_path / "b", *own), "best")
    train_tiny(tmp_path / "a", *own)
    assert read_result(first.result_file("own")).scores["mae"] == pytest.approx(
        1 - before.scores["mae"]
    )
    assert read_result(first.path / "results/superseded/1/own.json") == before


@pytest.mark.slow
def test_moved_data_keeps_its_run_and_changed_data_does_not(tmp_path):
    short = ("max_updates=1", "test_sets=[]")
    first = train_tiny(tmp_path, *short, *own_set(write_scenes(tmp_path / "here", 10)))
    moved = shutil.move(tmp_path / "here", tmp_path / "there")
    assert train_tiny(tmp_path, *short, *own_set(moved)) == first
    assert train_tiny(tmp_path, *short, *own_set(write_scenes(moved, 1, seed=9))) != first


def test_bad_data_is_named_before_a_folder_is_made(tmp_path):
    data = write_scenes(tmp_path / "data", 4)
    (data / "masks/scene_00002.png").rename(data / "masks/scene_00009.png")
    with pytest.raises(SodlabError) as error:
        train_tiny(tmp_path / "out", *own_set(data), *own_test_set(tmp_path / "nowhere"))
    assert all(name in str(error.value) for name in ("scene_00002", "scene_00009", "nowhere"))
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_init_from_trains_anew_from_a_renamed_checkpoint(tiny_run, tmp_path):
    file = shutil.copy(tiny_run.checkpoint_file("last"), tmp_path / "epoch_575.ckpt")
    run = train_tiny(tmp_path / "outputs", f"init_from={file}", "epochs=1", "optimizer.lr=0")
    assert (load(run)["epoch"], load(run)["global_step"]) == (0, 4)
    modules = [load_trained(folder.checkpoint_file("last"))[0] for folder in (tiny_run, run)]
    pairs = zip(*(module.parameters() for module in modules), strict=True)
    assert all(first.equal(second) for first, second in pairs)


@pytest.mark.slow
def test_weights_of_another_network_are_refused(tiny_run, tmp_path):
    with pytest.raises(SodlabError, match="do not fit the network"):
        train_tiny(tmp_path, f"init_from={tiny_run.path}", "model.widths=[4,4,4]")


@pytest.mark.slow
def test_fresh_keeps_the_earlier_run_and_starts_over_once_per_command(tiny_run, tmp_path):
    earlier = tiny_run.record()
    run = train_tiny(tmp_path / "outputs", "fresh=true", launch="first")
    shelved = run.path.parent / "superseded/1/seed0"
    assert json.loads((shelved / "run.json").read_text())["tracker_id"] == earlier.tracker_id
    assert (shelved / "results/synthetic_clean.json").is_file()
    assert (record := run.record()).tracker_id != earlier.tracker_id
    assert yaml.safe_load(run.config_file.read_text())["fresh"] is False

    assert train_tiny(tmp_path / "outputs", "fresh=true", launch="first").record() == record
    assert train_tiny(tmp_path / "outputs", "fresh=true", launch="second").record() != record
    assert runs_below(tmp_path) == [run]


@pytest.mark.slow
def test_a_run_whose_damaged_record_was_removed_goes_on_or_starts_over(tiny_run, tmp_path):
    written = tiny_run.checkpoint_file("last").stat().st_mtime_ns
    (tiny_run.path / "run.json").unlink()
    record = train_tiny(tmp_path / "outputs").record()
    assert (record.status, record.updates) == ("finished", 8)
    assert tiny_run.checkpoint_file("last").stat().st_mtime_ns == written

    (tiny_run.path / "run.json").unlink()
    train_tiny(tmp_path / "outputs", "fresh=true")
    assert (tiny_run.path.parent / "superseded/1/seed0/checkpoints/last.ckpt").is_file()


def test_predictions_forgo_the_callers_coarse_matrix_products():
    products = (torch.backends.cuda.matmul, torch.backends.mkldnn.matmul)
    torch.set_float32_matmul_precision("medium")
    try:
        with in_float32(torch.device("cpu")):
            assert [backend.fp32_precision for backend in products] == ["ieee", "ieee"]
        assert torch.get_float32_matmul_precision() == "medium"
    finally:
        torch.set_float32_matmul_precision("highest")


def test_predictions_forgo_tf32_and_leave_it_as_it_was(tiny_run):
    module, _ = load_trained(tiny_run.checkpoint_file("last"))
    convolutions, seen = torch.backends.cudnn.conv, []
    module.network.register_forward_pre_hook(lambda *_: seen.append(convolutions.fp32_precision))
    module.predict_maps([NetworkInput.of(Scene(0, 0, "clean").image(), 32)])
    assert seen == ["ieee"]
    assert torch.backends.cudnn.allow_tf32


@pytest.mark.slow
def test_a_batch_that_the_network_cannot_take_is_refused_at_once(tmp_path):
    with pytest.raises(SodlabError, match="cannot train on a batch of 2 images of 32×32"):
        train_tiny(tmp_path, "backbone.name=coat_lite_tiny", "image_size=64", "crop_size=32")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (["trainer.devices=2", "trainer.sync_batchnorm=true"], "needs GPUs"),
        (["trainer.devices=2", "val_fraction=0.01"], "cannot share 1 validation"),
        (["dataset.count=1"], "leaves none"),
    ],
)
def test_impossible_runs_are_refused(tmp_path, changes, message):
    with pytest.raises(SodlabError, match=message):
        train_tiny(tmp_path, "trainer.accelerator=cpu", *changes)


@pytest.mark.slow
def test_an_epoch_that_max_updates_cuts_short_shows_its_own_length(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("sodlab.console._SECONDS_BETWEEN_LINES", -1)
    train_tiny(tmp_path, "max_updates=3", "trainer.accumulate_grad_batches=2")
    lines = capsys.readouterr().err.splitlines()
    assert {"Epoch 1/2: 4/4", "Epoch 2/2: 2/2"} <= set(lines)
