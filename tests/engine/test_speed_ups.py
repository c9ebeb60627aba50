"""What makes a run faster leaves its results as they were."""

import numpy as np
import pytest
import torch
from PIL import Image

import sodlab
from sodlab.data.batches import NetworkInput
from sodlab.data.synthetic import Scene
from sodlab.engine.trained import load_trained
from sodlab.errors import SodlabError
from tests.probes import PROBED
from tests.sampled import sampled
from tests.tiny import batches_in, history, load, same_weights, tiny_settings, train_tiny

pytestmark = pytest.mark.usefixtures("trusting")

GROUPED = ("image_size=null", "group_by_size=true")
# Its norms are frozen, so that an image's gradient does not depend on the others in its batch.
POOLNET = ("model=poolnet", "~model.widths", "backbone=resnet18", "model.width=0.1")


@pytest.fixture
def three_sizes(tmp_path):
    """Overrides for a set of 7, 3 and 1 images of three sizes."""
    for index, size in enumerate([(64, 48)] * 7 + [(48, 64)] * 3 + [(40, 40)]):
        scene = Scene(0, index, "clean")
        for kind, picture in (("images", scene.image()), ("masks", scene.mask())):
            (tmp_path / kind).mkdir(exist_ok=True)
            Image.fromarray(picture).resize(size, 0).save(tmp_path / kind / f"{index}.png")
    folders = (f"dataset.{kind}={tmp_path / kind}" for kind in ("images", "masks"))
    return "dataset=folder", *folders, "val_fraction=0", "checkpoint=last"


def assert_close_weights(first, second, **tolerances):
    torch.testing.assert_close(load(first)["state_dict"], load(second)["state_dict"], **tolerances)


@pytest.mark.exhaustive
@pytest.mark.slow
@pytest.mark.parametrize("images_per_update", [11, 16])
def test_grouped_images_count_as_accumulated_ones_do(tmp_path, three_sizes, images_per_update):
    run = (*three_sizes, *POOLNET, "augment=gridmask_hflip", "scheduler=constant")
    run += ("optimizer=sgd", "optimizer.lr=1e-4", "image_size=null", "test_sets=[]")
    accumulated = train_tiny(
        tmp_path, *run, "batch_size=1", f"trainer.accumulate_grad_batches={images_per_update}"
    )
    grouped = train_tiny(tmp_path, *run, "group_by_size=true", f"batch_size={images_per_update}")
    assert grouped != accumulated
    assert_close_weights(grouped, accumulated, rtol=1e-4, atol=1e-6)
    losses = [[row["train/loss"] for row in history(folder)] for folder in (grouped, accumulated)]
    assert losses[0] == pytest.approx(losses[1], rel=1e-5)
    assert losses[0][1] < 0.99 * losses[0][0]


@pytest.mark.exhaustive
@pytest.mark.slow
def test_a_grouped_run_with_composites_resumes_exactly(tmp_path, three_sizes, monkeypatch):
    run = (*three_sizes, *GROUPED, PROBED, "augment=ida_gridmask_hflip")
    whole = train_tiny(tmp_path / "whole", *run)
    with monkeypatch.context() as patch:
        patch.setenv("PROBE", "terminate 1 1")
        with pytest.raises(SystemExit):
            train_tiny(tmp_path / "cut", *run)
    monkeypatch.setenv("PROBE_LOG", str(tmp_path / "seen"))
    resumed = train_tiny(tmp_path / "cut", *run, "workers=2")
    assert len(batches_in(tmp_path / "seen")) == 1  # of three an epoch
    assert same_weights(whole, resumed)
    assert history(whole) == history(resumed)


@pytest.mark.parametrize(
    "changes", [["group_by_size=true"], [*GROUPED, "trainer.sync_batchnorm=true"]]
)
def test_grouping_is_refused_where_it_cannot_work(tmp_path, changes):
    with pytest.raises(SodlabError, match="group_by_size=true needs"):
        tiny_settings(tmp_path, *changes)


@pytest.mark.slow
def test_equally_sized_images_are_predicted_together_and_come_back_in_order(tiny_run):
    module, _ = load_trained(tiny_run.checkpoint_file("last"))
    random = np.random.default_rng(0)
    sizes = [(40, 50), (50, 40), (40, 50), (800, 800), (40, 50), (800, 800)]
    inputs = [NetworkInput.of(random.integers(256, size=(*s, 3), dtype="u1"), None) for s in sizes]
    alone = [module.predict_maps([single])[0] for single in inputs]
    passes = []
    module.network.register_forward_pre_hook(lambda _, given: passes.append(len(given[0])))
    torch.testing.assert_close(module.predict_maps(inputs), alone, rtol=0, atol=1)
    assert passes == [3, 1, 1, 1]


@pytest.mark.slow
@pytest.mark.parametrize("optimizer", sampled(["adam", "adamw"], 1))
def test_the_fused_optimizer_equals_the_plain_one(tmp_path, optimizer):
    # One update, so both get the same gradients: over several, rounding errors grow.
    run = (f"optimizer={optimizer}", "max_updates=1", "scheduler=constant", "test_sets=[]")
    # A large epsilon, or Adam would turn the rounding of tiny gradients into whole steps.
    run += ("optimizer.lr=0.01", "++optimizer.weight_decay=0.1", "+optimizer.eps=1e-3")
    runs = train_tiny(tmp_path, *run), train_tiny(tmp_path, *run, "+optimizer.fused=false")
    assert [load(folder)["optimizer_states"][0]["param_groups"][0]["fused"] for folder in runs] == [
        True,
        False,
    ]
    assert_close_weights(*runs, rtol=1e-5, atol=1e-6)
    moments = [load(folder)["optimizer_states"][0]["state"] for folder in runs]
    torch.testing.assert_close(*moments, rtol=1e-4, atol=1e-8)


@pytest.mark.slow
def test_gradients_can_be_clipped_in_mixed_precision(tmp_path):
    clipped = ("trainer.precision=bf16", "trainer.gradient_clip_val=0.001")
    run = train_tiny(tmp_path, *clipped, "max_updates=1", "test_sets=[]")
    assert run.record().precision == "bf16-mixed"
    # After one update, Adam's first moment is a tenth of the gradient.
    moments = load(run)["optimizer_states"][0]["state"].values()
    gradient = 10 * torch.cat([moment["exp_avg"].flatten() for moment in moments])
    assert gradient.norm().item() == pytest.approx(0.001, rel=0.01)


@pytest.mark.exhaustive
@pytest.mark.slow
def test_a_compiled_run_equals_a_plain_one_and_loads_uncompiled(tiny_run, tmp_path):
    graphs = []

    def backend(graph, inputs):  # the default backend would need minutes and a C++ compiler
        graphs.append(graph)
        return graph.forward

    with torch.compiler.set_stance(force_backend=backend):
        compiled = train_tiny(tmp_path, "trainer.compile=true")
        assert len(graphs) == 1
        image = Scene(1, 0, "clean").image()
        maps = [sodlab.load(run.checkpoint_file("last"))(image) for run in (compiled, tiny_run)]
        assert len(graphs) == 1
    assert same_weights(compiled, tiny_run)
    np.testing.assert_array_equal(*maps)
