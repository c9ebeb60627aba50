import pytest

from sodlab.config.compose import compose_settings
from sodlab.config.identity import identity_hash, label, run_identity
from sodlab.runs.record import Holdout


def hash_of(*overrides, data="data"):
    settings = compose_settings(overrides)
    return run_identity(settings, identity_hash(settings, data, None), Holdout())


@pytest.mark.parametrize(
    ("overrides", "pinned"),
    [
        ([], "7a5077208a"),
        (["experiment=quickstart"], "39a86e6868"),
        (["augment=none", "optimizer=sgd", "scheduler=step", "max_updates=100"], "744b1af463"),
    ],
)
def test_known_hashes_never_change(overrides, pinned):
    """Users' run folders are found by these. If one moves, mend the code and not this test."""
    assert hash_of(*overrides) == pinned


@pytest.mark.slow
def test_how_a_run_is_carried_out_stays_out_of_the_hash():
    assert hash_of() == hash_of(
        *("seed=3", "study=other", "data_root=/a", "output_root=/b", "workers=3", "logger=none"),
        *("test_sets=[ecssd]", "protocol=ida", "fresh=true", "trainer.accelerator=cpu"),
        *(
            "stale=keep",
            "overlap=drop",
            "trainer.log_every_n_steps=1",
            "trainer.checkpoint_minutes=1",
        ),
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("first", "second"),
    [
        (["optimizer.lr=1"], ["optimizer.lr=1.0"]),
        ([], ["+optimizer.betas=[0.9,0.999]"]),
        (["max_updates=9", "epochs=1"], ["max_updates=9", "epochs=2"]),
        (["trainer.precision=32"], ["trainer.precision=32-true"]),
        (["trainer.sync_batchnorm=true"], ["trainer.sync_batchnorm=true", "trainer.devices=2"]),
        ([], ["~trainer.benchmark", "~trainer.deterministic", "~trainer.tf32"]),
        (["trainer.devices=4"], ["trainer.devices=2", "trainer.num_nodes=2"]),
        (["model=poolnet"], ["model=poolnet", "trainer.devices=2"]),
    ],
)
def test_two_spellings_of_one_run_share_a_hash(first, second):
    assert hash_of(*first) == hash_of(*second)


@pytest.mark.slow
def test_all_that_decides_the_weights_enters_the_hash():
    changes = [
        *("epochs=3", "max_updates=3", "batch_size=8", "image_size=64", "crop_size=64"),
        *("val_fraction=0.2", "monitor=mae", "checkpoint=last", "augment=none", "loss=bce"),
        *("augment.steps.0.probability=0.4", "loss.terms.iou.weight=2", "optimizer=adam"),
        *("optimizer.lr=0.1", "scheduler.warmup=0", "backbone=resnet34", "model.widths=[8,8]"),
        *("backbone.pretrained=false", "module.backbone_lr_scale=0.1", "trainer.precision=32"),
        *("trainer.accumulate_grad_batches=2", "trainer.gradient_clip_val=1"),
        *("trainer.sync_batchnorm=true", "trainer.devices=2", "trainer.devices=4"),
        *("trainer.benchmark=true", "trainer.deterministic=true", "trainer.tf32=true"),
    ]
    hashes = {hash_of(), hash_of(data="other"), *map(hash_of, changes)}
    assert len(hashes) == len(changes) + 2


@pytest.mark.slow
def test_weight_files_enter_by_their_content(tmp_path):
    for name, content in {"a": "same", "b": "same", "c": "other"}.items():
        (tmp_path / name).write_text(content)
    a, b, c = (hash_of(f"backbone.weights={tmp_path / name}") for name in "abc")
    assert a == b != c


def test_the_label_is_readable():
    assert label(compose_settings([])) == "unet-resnet18-bce_iou-hflip"
