"""IS-Net's two stages."""

import pytest
import torch
import torch.nn.functional as F

import sodlab
from sodlab.data.batches import NetworkInput, ScoringBatch, TrainingBatch
from sodlab.data.synthetic import Scene
from sodlab.engine.train import train
from sodlab.errors import SodlabError
from sodlab.training.checkpoints import write_checkpoint
from tests.models.small import small_module, small_settings
from tests.tiny import history

pytestmark = pytest.mark.slow

LEVELS = torch.randint(256, (2, 4, 64, 64), generator=torch.Generator().manual_seed(0)).byte()
BATCH = TrainingBatch(LEVELS[:, :3], LEVELS[:, 3:])


@pytest.fixture(scope="module")
def encoder():
    return small_module("isnet_mask_encoder").eval()


@torch.no_grad()
def test_the_mask_encoder_learns_from_masks_alone_and_is_validated_on_them(encoder):
    blind = BATCH._replace(images=torch.zeros_like(BATCH.images))
    assert encoder.compute_loss(blind).total == encoder.compute_loss(BATCH).total

    scene, seen = Scene(0, 0, "clean"), []
    batch = ScoringBatch(["scene"], [NetworkInput.of(scene.image(), None)], [scene.mask()])
    with encoder.network.register_forward_pre_hook(lambda _, images: seen.extend(images)):
        encoder.validation_step(batch)
    torch.testing.assert_close(seen[0][0, 0], torch.from_numpy(scene.mask()) / 255)


@torch.no_grad()
def test_six_squared_errors_tie_the_stages_to_a_frozen_encoder(encoder, tmp_path):
    write_checkpoint(file := tmp_path / "encoder.ckpt", {"state_dict": encoder.state_dict()}, {})
    module = small_module("isnet", f"module.mask_encoder='{file}'")
    names, randomness = list(module.state_dict()), torch.get_rng_state()
    total, terms = module.compute_loss(BATCH)
    assert torch.get_rng_state().equal(randomness)
    assert list(module.state_dict()) == names

    own = module.network.forward_with_auxiliaries(BATCH.images / 255)[1]
    errors = [*map(F.mse_loss, own, encoder.network.features(BATCH.masks / 255))]
    assert len(errors) == 6
    torch.testing.assert_close(terms["features"], sum(errors), rtol=1e-3, atol=0)
    torch.testing.assert_close(total, terms["bce"] + terms["features"])


def test_another_checkpoint_is_refused_with_the_remedy(tmp_path):
    write_checkpoint(file := tmp_path / "other.ckpt", {"state_dict": {}}, {})
    with pytest.raises(SodlabError, match=r"model=isnet_mask_encoder with model\.width=0\.125"):
        small_module("isnet", f"module.mask_encoder='{file}'").compute_loss(BATCH)


@pytest.mark.exhaustive
def test_both_stages_train_and_the_second_predicts_without_the_first(tmp_path):
    brief = ["dataset.count=5", "val_fraction=0.2", "batch_size=2", "epochs=1", "test_sets=[]"]
    brief += ["logger=none", f"output_root='{tmp_path}'"]
    file = train(small_settings("isnet_mask_encoder", *brief)).checkpoint_file("best")
    run = train(small_settings("isnet", *brief, f"module.mask_encoder='{file}'"))
    assert history(run)[0]["train/features"] > 0
    file.unlink()
    assert sodlab.load(run.path)(Scene(0, 0, "clean").image()).any()
