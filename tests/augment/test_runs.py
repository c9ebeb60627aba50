"""Policies in real runs."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

from sodlab.engine.data import planned_datamodule
from sodlab.engine.trained import load_trained
from sodlab.errors import SodlabError
from sodlab.inference.network import NetworkPredictor
from sodlab.inference.predictor import predict_each
from sodlab.runs.folder import runs_below
from tests.augment.sets import FILTERED
from tests.data.files import box, save
from tests.probes import PROBED
from tests.sampled import sampled
from tests.tiny import copy_run, history, same_weights, tiny_settings, train_tiny

pytestmark = pytest.mark.slow


def dropped(run):
    return json.loads((run.path / "dropped.json").read_text())["dropped"]


@pytest.mark.parametrize("policy", sampled(["anda", "ida", "ida_online"], 1, 2))
def test_no_validation_or_test_image_feeds_a_composite(tmp_path, policy):
    def paint(folder, name, red):
        save(tmp_path / folder / f"images/{name}.png", box((red, 200, 40), (red, 30, 90)))
        save(tmp_path / folder / f"masks/{name}.png", box())

    for number in range(10):
        paint("train", number, red=0)
    paint("test", "test", red=255)
    settings = tiny_settings(
        *(tmp_path / "outputs", f"augment={policy}", "val_fraction=0.5", "dataset=folder"),
        *(f"dataset.{kind}={tmp_path}/train/{kind}" for kind in ("images", "masks")),
        *("test_sets=[]", "overlap=keep"),
        *(f"+test_sets.own.{kind}={tmp_path}/test/{kind}" for kind in ("images", "masks")),
    )
    for sample in planned_datamodule(settings).val_split:
        paint("train", sample.name, red=255)
    files = sorted(tmp_path.glob("t*/**/*"))

    split = planned_datamodule(settings)
    assert [sample.image()[..., 0].min() for sample in split.val_split] == [255] * 5
    batches = [batch for epoch in (0, 1) for batch in split.train_samples.batches(epoch, 4)]
    masks = np.concatenate([batch.masks[:, 0] for batch in batches])
    assert (masks != box()).any()
    assert max(batch.images[:, 0].max() for batch in batches) < 20
    assert sorted(tmp_path.glob("t*/**/*")) == files


def test_the_filter_drops_the_lowest_f_under_the_studys_hflip_run(tiny_run, tmp_path):
    root, judge = tmp_path / "outputs", tiny_run.record()
    run = train_tiny(root, *FILTERED, "fresh=true", launch="sweep")
    assert tiny_run.record() == judge
    assert not list(root.rglob("superseded"))

    module, _ = load_trained(tiny_run.checkpoint_file("best"))
    data, scores = planned_datamodule(tiny_settings(root, *FILTERED)), {}
    composites = data.policy.composites.as_samples(data.train_split, data.compositor)
    for composite, levels in predict_each(
        NetworkPredictor(module, 32, 4), composites, lambda c: c.image()
    ):
        found, true = levels >= 128, composite.mask() > 128
        scores[composite.name] = 1.3 * (found & true).sum() / (found.sum() + 0.3 * true.sum())
    lowest = sorted(scores.values())[:4]
    assert list(dropped(run).values()) == pytest.approx(lowest, abs=1e-3)
    assert dropped(run) == pytest.approx({name: scores[name] for name in dropped(run)}, abs=1e-3)
    assert run.record().total_updates == run.record().updates == 2 * (16 + 12) // 4

    named = train_tiny(tmp_path / "other", *FILTERED, f"augment.composites.judge={tiny_run.path}")
    assert runs_below(tmp_path / "other") == [named]
    assert same_weights(named, run)


@pytest.mark.exhaustive
@pytest.mark.usefixtures("trusting")
def test_a_resumed_filter_needs_no_judge(shared_run, tmp_path, monkeypatch):
    judge = copy_run(shared_run(PROBED, "workers=0"), tmp_path)
    with monkeypatch.context() as patch:
        patch.setenv("PROBE", "terminate 0 2")
        with pytest.raises(SystemExit):
            train_tiny(tmp_path, PROBED, *FILTERED, "test_sets=[]")
    shutil.rmtree(judge.path)
    run = train_tiny(tmp_path, PROBED, *FILTERED, "test_sets=[]")
    assert runs_below(tmp_path) == [run]
    assert [row["updates"] for row in history(run)] == [7, 14]


@pytest.mark.exhaustive
def test_the_filter_first_trains_the_run_that_it_needs(tiny_run, tmp_path):
    run = train_tiny(tmp_path / "new", *FILTERED)
    (judge,) = set(runs_below(tmp_path / "new")) - {run}
    assert judge.path.parent.name == tiny_run.path.parent.name
    assert judge.record().status == "finished"
    assert same_weights(judge, tiny_run)
    assert len(dropped(run)) == 4


def test_a_cache_that_cannot_be_built_fails_the_run_with_its_cause(tmp_path):
    save(tmp_path / "backgrounds/other.png", box())
    folder = ("inpainter=folder", f"inpainter.folder={tmp_path}/backgrounds")
    with pytest.raises(SodlabError, match="one background for each training image"):
        train_tiny(tmp_path, "augment=ida", *folder)
    (run,) = runs_below(tmp_path)
    assert run.record().status == "failed"
    assert "scene_0000" in run.record().error


@pytest.mark.exhaustive
def test_a_finished_run_never_needs_its_policy_again(tmp_path):
    run = train_tiny(tmp_path, "augment=ida_online")
    assert [row["train/composites_share"] for row in history(run)] == [0.5, 0]
    shutil.rmtree(tmp_path / "cache")
    assert train_tiny(tmp_path, "augment=ida_online", "test_sets.synthetic_clean.count=2") == run

    script = (
        "import sys; from sodlab.cli.app import app\n"
        "run, image, out = sys.argv[1:]\n"
        "app(['predict', run, image, '--out', out], standalone_mode=False)\n"
        "app(['evaluate', run, 'test_sets=[synthetic_clutter]', "
        "'test_sets.synthetic_clutter.count=2'], standalone_mode=False)\n"
        "assert not {'sodlab.augment', 'albumentations'} & sys.modules.keys()"
    )
    image = save(tmp_path / "image.png", box())
    subprocess.run([sys.executable, "-c", script, run.path, image, tmp_path / "maps"], check=True)
    assert (tmp_path / "maps/image.png").exists()
    assert run.result_file("synthetic_clutter").exists()
    assert not list(tmp_path.glob("cache/composites-*"))
