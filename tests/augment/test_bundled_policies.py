"""What every policy beyond the IDA paper's promises."""

import pytest
import torch
from torch.utils.data import DataLoader

from sodlab.config.assembly import component
from sodlab.config.compose import compose_settings
from sodlab.config.identity import identity_hash
from sodlab.data.batches import TrainingBatch
from sodlab.data.sampling import KeyedSampler
from sodlab.engine.data import planned_datamodule
from sodlab.errors import SodlabError
from tests.augment.sets import lopsided, under
from tests.data.files import box, photograph, save
from tests.probes import PROBED
from tests.sampled import sampled
from tests.tiny import history, overrides, own_set, same_weights, tiny_settings, train_tiny

pytestmark = pytest.mark.slow

STEPS = "scale_jitter,color_jitter,cutout,random_erasing,hide_and_seek,cutmix,mixup"
CHAINS = [f"augment=[{composites},{STEPS}]" for composites in ("copy_paste", "mosaic")]
RAMP = "{_target_:sodlab.augment.LinearSchedule,start:0,end:1}"


def epoch_of(samples, epoch):
    return torch.cat([torch.cat(batch[:2], dim=1) for batch in samples.batches(epoch, 4)])


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    settings = tiny_settings(tmp_path_factory.mktemp("plain"), "augment=none")
    return epoch_of(planned_datamodule(settings).train_samples, 0)


@pytest.mark.parametrize(
    ("name", "chance", "moves_masks"),
    sampled(
        [
            ("copy_paste", "composites.share", True),
            ("mosaic", "composites.share", True),
            ("cutmix", "steps.cutmix.probability", True),
            ("mixup", "steps.mixup.probability", True),
            ("scale_jitter", "steps.scale_jitter.probability", True),
            ("color_jitter", "steps.color_jitter.arguments.p", False),
            ("cutout", "steps.coarse_dropout.arguments.p", False),
            ("random_erasing", "steps.erasing.arguments.p", False),
            ("hide_and_seek", "steps.hide_and_seek.probability", False),
        ],
        *(0, 5, 6, 7),
    ),
)
def test_each_acts_as_its_schedule_says(plain, tmp_path, name, chance, moves_masks):
    settings = tiny_settings(tmp_path, f"augment={name}", f"augment.{chance}={RAMP}")
    samples = planned_datamodule(settings).train_samples
    assert (samples.policy.name, [*samples.scheduled_values(1).values()]) == (name, [1])
    assert torch.equal(epoch_of(samples, 0), plain)
    samples.epochs = 1  # whose ramps stand halfway
    is_changed = epoch_of(samples, 0) != plain
    assert (is_changed[:, :3].any(), is_changed[:, 3].any()) == (True, moves_masks)
    assert not list(tmp_path.rglob("composites-*"))


@pytest.mark.exhaustive
@pytest.mark.parametrize("chain", CHAINS)
def test_workers_change_no_sample(tmp_path, chain):
    samples = planned_datamodule(tiny_settings(tmp_path, chain)).train_samples
    order = KeyedSampler(len(samples), samples.seed, (1, 0))
    loader = DataLoader(samples, 4, sampler=order, num_workers=2, collate_fn=TrainingBatch.collate)
    served = [torch.cat(samples.apply_batch_transforms(batch)[:2], dim=1) for batch in loader]
    assert torch.equal(torch.cat(served), epoch_of(samples, 1))


@pytest.mark.exhaustive
@pytest.mark.parametrize("chain", CHAINS)
def test_a_loader_resumes_within_an_epoch(tmp_path, chain):
    settings = tiny_settings(tmp_path, chain, f"augment.steps.mixup.alpha={RAMP}", "batch_size=4")
    whole, resumed = planned_datamodule(settings), planned_datamodule(settings)
    resumed.resume_after(whole.planned_epoch_updates + 1)
    batches = [resumed.on_after_batch_transfer(batch, 0) for batch in resumed.train_dataloader()]
    served = torch.cat([torch.cat(batch[:2], dim=1) for batch in batches])
    assert torch.equal(served, epoch_of(whole.train_samples, 1)[4:])


@pytest.mark.parametrize("name", ["gridmask", "hide_and_seek", "scale_jitter"])
def test_a_fill_follows_its_schedule(name):
    red = "{_target_:sodlab.augment.LinearSchedule,start:10,end:21}"
    changes = [
        f"augment={name}",
        "augment.steps.0.probability=1",
        f"+augment.steps.0.fill=[{red},7,7]",
    ]
    policy = component(compose_settings(changes), "augment").build()
    samples = under(policy.steps, lopsided(8), epochs=4)
    for epoch, level in enumerate([10, 14, 17, 21]):
        pixels = epoch_of(samples, epoch)[:, :3].movedim(1, -1)
        assert pixels[pixels[..., 1] == 7][:, 0].mode().values == level
    assert [*policy.schedules()] == [f"{name.replace('_', '')}_fill_0"]


@pytest.mark.exhaustive
@pytest.mark.usefixtures("trusting")
@pytest.mark.parametrize("chain", CHAINS)
def test_a_run_resumes_exactly_with_other_workers(tmp_path, monkeypatch, chain):
    changes = (PROBED, chain, f"augment.steps.mixup.alpha={RAMP}", "test_sets=[]")
    whole = train_tiny(tmp_path / "whole", *changes, "workers=0")
    with monkeypatch.context() as patch:
        patch.setenv("PROBE", "terminate 1 1")
        with pytest.raises(SystemExit):
            train_tiny(tmp_path / "cut", *changes, "workers=0")
    assert same_weights(train_tiny(tmp_path / "cut", *changes, "workers=1"), whole)
    assert [row["train/mixup_alpha"] for row in history(whole)] == [0, 1]


@pytest.mark.parametrize("policy", ["copy_paste", "mosaic"])
def test_only_the_used_training_images_are_drawn(tmp_path, policy):
    def paint(name, red):
        image = photograph(int(name))
        image[..., 0] = red
        save(tmp_path / f"set/images/{name}.png", image)
        save(tmp_path / f"set/masks/{name}.png", box())

    for number in range(12):
        paint(number, red=255)
    changes = (f"augment=[{policy},cutmix,mixup]", "val_fraction=0.5", "train_fraction=0.5")
    changes += ("epochs=8",)
    settings = tiny_settings(tmp_path / "outputs", *changes, *own_set(tmp_path / "set"))
    for sample in planned_datamodule(settings).train_split:
        paint(sample.name, red=0)

    samples = planned_datamodule(settings).train_samples
    served = torch.cat([epoch_of(samples, epoch) for epoch in range(8)])
    assert len(served) == 8 * 3
    assert (served[:, 3].numpy() != box()).any()
    assert served[:, 0].max() == 0


@pytest.mark.parametrize("policy", ["copy_paste", "mosaic"])
def test_neither_the_inpainter_nor_epoch_size_enters_their_hash(policy):
    plain, other = (
        identity_hash(compose_settings([f"augment={policy}", *changes]), "data", None)
        for changes in ([], ["inpainter=lama", "epoch_size=list"])
    )
    assert plain == other


@pytest.mark.parametrize(
    ("name", "change", "message"),
    sampled(
        [
            ("copy_paste", "composites.min_scale=2", "min_scale=2.0 is above max_scale"),
            ("copy_paste", "composites.share=2", "share must lie in"),
            ("mosaic", f"composites.max_shift={RAMP}", "max_shift must lie in .* reaches"),
            ("mixup", "steps.0.alpha=-1", "alpha must lie in"),
            ("scale_jitter", "steps.0.min_scale=0", "min_scale must lie in"),
            ("hide_and_seek", "steps.0.divisions=0", "divisions must lie in"),
            ("hide_and_seek", "steps.0.divisions=2.5", "divisions must be a whole number"),
        ],
        *(0, 2, 3, 6),
    ),
)
def test_bad_settings_are_named(name, change, message):
    with pytest.raises(SodlabError, match=message):
        component(compose_settings([f"augment={name}", f"augment.{change}"]), "augment").build()


def test_the_commands_take_composites_without_a_cache(sodlab, tmp_path):
    scenes = ("experiment=quickstart", "backbone.pretrained=false", "dataset.count=8")
    assert sodlab("preview", *scenes, "augment=mosaic", "--count", 2).status == 0
    assert "no cache to build" in sodlab("data", "prepare", *scenes, "augment=copy_paste").out
    assert (tmp_path / "outputs/preview-mosaic.png").exists()
    planned = sodlab("train", "-m", *overrides("augment=copy_paste,mosaic"), "--plan")
    assert (planned.status, "caches" in planned.out) == (0, False)
