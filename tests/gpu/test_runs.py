"""Whole runs on the GPU learn what they should."""

import numpy as np
import pytest
import torch

import sodlab
from sodlab.data.batches import TrainingBatch
from sodlab.data.keys import SampleKey
from sodlab.data.synthetic import Scene
from sodlab.engine.data import planned_datamodule
from sodlab.runs.folder import runs_below
from tests.gpu.sizes import HAS_GPU, learn_scenes, only_on_a_gpu, skip_unless_supported
from tests.tiny import history, overrides, tiny_settings

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize(
    "precision", ["32-true", "bf16-mixed", pytest.param("16-mixed", marks=only_on_a_gpu)]
)
def test_a_run_learns_and_its_checkpoint_predicts_alike_on_the_cpu(device, tmp_path, precision):
    skip_unless_supported(precision)
    run = learn_scenes(tmp_path, f"trainer.precision={precision}")
    assert run.record().precision == precision
    image = Scene(1, 0, "clutter").image()
    maps = [sodlab.load(run.path, accelerator=kind)(image) for kind in (device.type, "cpu")]
    np.testing.assert_allclose(*np.array(maps, float), rtol=0, atol=1)


def test_a_run_learns_with_the_fastest_kernels(tmp_path):
    learn_scenes(tmp_path, "trainer.precision=32", "trainer.benchmark=true", "trainer.tf32=true")


@pytest.mark.parametrize(
    "policy",
    [
        ["augment=gridmask"],
        [
            "augment=none",
            "++augment.steps=[{_target_:sodlab.augment.Kornia,transform:RandomVerticalFlip}]",
        ],
    ],
    ids=["gridmask", "kornia"],
)
def test_steps_on_the_device_give_the_cpus_batch(device, tmp_path, policy):

    samples = planned_datamodule(tiny_settings(tmp_path, *policy)).train_samples
    batch = TrainingBatch.collate([samples[SampleKey(1, position)] for position in range(16)])
    moved = batch._replace(images=batch.images.clone().to(device), masks=batch.masks.to(device))
    before = batch.images.clone()
    expected, found = map(samples.apply_batch_transforms, (batch, moved))
    assert not torch.equal(expected.images, before)
    # Rounding may move a rotated grid's edge across a pixel.
    for ours, theirs in zip(found[:2], expected[:2], strict=True):
        assert (ours.cpu() != theirs).float().mean() < 0.001


@pytest.mark.skipif(torch.cuda.device_count() == 1, reason="needs two GPUs")
def test_two_devices_train_one_run(tmp_path, sodlab_process):
    shared = ("trainer.devices=2", f"trainer.sync_batchnorm={HAS_GPU}", "epochs=4")
    outcome = sodlab_process("train", *overrides(*shared))
    assert outcome.status == 0, outcome.err
    (run,) = runs_below(tmp_path / "outputs")
    assert history(run)[-1]["train/loss"] < history(run)[0]["train/loss"]
