"""What every option of `model` must do, with its own loss, module and test procedure."""

import numpy as np
import onnx
import pytest
import torch

from sodlab.config.assembly import build_module
from sodlab.config.compose import compose_settings
from sodlab.data.batches import TrainingBatch
from sodlab.data.keys import SampleKey
from sodlab.data.synthetic import Scene
from sodlab.engine.train import train
from sodlab.errors import SodlabError
from sodlab.inference.export import export_onnx
from sodlab.inference.network import NetworkPredictor
from sodlab.models.norms import allow_single_values
from sodlab.runs.results import read_result
from sodlab.training import SaliencyModule
from tests.models.small import MODELS, small_module, small_settings
from tests.sampled import sampled
from tests.tiny import history, same_weights

pytestmark = pytest.mark.slow


def every_model(*kept):
    """Run a test on all models, of which `make test` takes those named."""
    return pytest.mark.parametrize("model", sampled(MODELS, *map(MODELS.index, kept)))


def with_targets(batch, module):
    """Give a module that learns edges too the batch's own images and masks as its second set."""
    planes = torch.cat([batch.images, batch.masks], dim=1) / 255
    return batch._replace(layers={"edges": planes}) if "edges" in module.target_layers else batch


@pytest.mark.exhaustive
@every_model("unet", "dss", "basnet", "poolnet", "f3net", "inspyrenet", "birefnet")
@pytest.mark.filterwarnings("ignore:You are trying to `self.log")
def test_a_step_never_waits_for_the_device(model):
    """Meta tensors hold no values, so reading one back raises."""
    module = small_module(model).to("meta")
    images = torch.empty(2, 3, 64, 64, dtype=torch.uint8, device="meta")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch, "autocast", lambda *_, **__: torch.enable_grad())  # meta has none
        batch = TrainingBatch(images, images[:, :1], [SampleKey(0, 0)] * 2)
        loss = module.training_step(with_targets(batch, module))
    loss.backward()
    assert all(p.grad.is_meta for p in module.parameters() if p.requires_grad)


@every_model("f3net", "u2netp", "inspyrenet", "birefnet")
def test_one_odd_image_in_bfloat16_reaches_every_parameter_and_gets_its_map(model):
    torch.manual_seed(0)
    module, scene = small_module(model), Scene(0, 0, "clean")
    allow_single_values(module.network)
    image = scene.image()[:45, :61]
    planes = torch.from_numpy(np.dstack([image, scene.mask()[:45, :61]])).permute(2, 0, 1)[None]
    with torch.autocast("cpu", torch.bfloat16):
        batch = TrainingBatch(planes[:, :3], planes[:, 3:])
        total = module.compute_loss(with_targets(batch, module)).total
    total.backward()
    trainable = {name: p.grad for name, p in module.named_parameters() if p.requires_grad}
    assert [name for name, grad in trainable.items() if grad is None] == []
    assert [name for name, grad in trainable.items() if not grad.isfinite().all()] == []
    for image_size in (64, None):
        assert NetworkPredictor(module.eval(), image_size, 1)(image).shape == (45, 61)


@every_model("f3net")
def test_an_interrupted_run_ends_where_an_unbroken_one_does(model, tmp_path, monkeypatch):
    brief = ["dataset.count=5", "val_fraction=0.2", "batch_size=2", "epochs=2", "logger=none"]
    brief += ["test_sets=[synthetic_clean]", "test_sets.synthetic_clean.count=2"]
    brief += ["augment=trim_hflip_multi_scale", "trainer.precision=32"]
    epochs = []

    def run(root):
        return train(small_settings(model, *brief, f"output_root='{tmp_path / root}'"))

    def fail_once(module, batch, batch_idx):
        epochs.append(module.current_epoch)
        if epochs == [0, 0, 1]:
            raise OSError("The power is gone.")

    unbroken = run("unbroken")
    monkeypatch.setattr(SaliencyModule, "on_train_batch_start", fail_once)
    with pytest.raises(OSError, match="power"):
        run("broken")
    resumed = run("broken")
    assert epochs == [0, 0, 1, 1, 1]
    assert same_weights(resumed, unbroken)
    assert history(resumed) == history(unbroken)
    assert read_result(resumed.result_file("synthetic_clean")).n == 2


@every_model()
def test_export_agrees_with_prediction_or_is_refused_with_a_remedy(model):
    torch.manual_seed(0)
    module = small_module(model)
    with torch.no_grad():
        for _ in range(20):  # or the norms' first statistics would give a map without contrast
            module(torch.randint(256, (2, 3, 64, 64)))
    if module.needs_originals:
        with pytest.raises(SodlabError, match="cannot be exported"):
            export_onnx(module.eval(), 64, None, model)
    else:  # which compares the two before it returns
        assert onnx.load_from_string(export_onnx(module.eval(), 64, None, model)).graph.node


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["model=u2netp", "backbone=resnet18"], "U2NetP has no backbone. Set backbone=none"),
        (["model=u2netp", "backbone.freeze=true"], "Leave out backbone.freeze"),
    ],
)
def test_a_backbone_that_would_not_be_used_is_refused(overrides, message):
    with pytest.raises(SodlabError, match=message):
        build_module(compose_settings(overrides), fetch_weights=False)
