import shutil

import pytest
from kornia.augmentation import RandomInvert

from sodlab.augment import (
    IDA,
    Albumentations,
    GridMask,
    HorizontalFlip,
    LinearSchedule,
    OnlineComposites,
    OpenCVInpainter,
    Policy,
)
from sodlab.config.compose import compose_settings, compose_sweep
from sodlab.config.identity import identity_hash
from sodlab.data.keys import SampleKey
from sodlab.engine.data import planned_datamodule
from sodlab.errors import SodlabError
from tests.data.files import photograph, save
from tests.sampled import sampled
from tests.tiny import tiny_settings


@pytest.fixture(scope="module")
def split_under(tmp_path_factory):
    root = tmp_path_factory.mktemp("policies")

    def build(policy, *changes):
        return planned_datamodule(tiny_settings(root, f"augment={policy}", *changes))

    return build


def composites_in(samples, epoch=0):
    made = (samples.composite(SampleKey(epoch, position)) for position in range(len(samples)))
    return [composite.image.tobytes() for composite in made if composite]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "steps", "originals", "composites"),
    sampled(
        [
            ("none", "", 16, 0),
            ("hflip", "HorizontalFlip", 16, 0),
            ("gridmask", "GridMask", 16, 0),
            ("gridmask_hflip", "HorizontalFlip GridMask", 16, 0),
            ("anda", "", 16, 16),
            ("ida", "", 16, 16),
            ("ida_hflip", "HorizontalFlip", 16, 16),
            ("ida_gridmask_hflip", "HorizontalFlip GridMask", 16, 16),
            ("ida_gridmask_hflip_2to1", "HorizontalFlip GridMask", 32, 16),
            ("ida_gridmask_hflip_filtered", "HorizontalFlip GridMask", 16, 16),
            ("ida_gridmask_hflip_ramp", "HorizontalFlip GridMask", 16, 16),
        ],
        3,
        4,
        8,
        9,
    ),
)
def test_the_papers_policies(split_under, name, steps, originals, composites):
    samples = split_under(name).train_samples
    assert samples.policy.name == name
    assert [type(step).__name__ for step in samples.policy.steps] == steps.split()
    assert (len(samples), len(composites_in(samples))) == (originals + composites, composites)
    if composites:
        assert name.startswith(type(samples.policy.composites.method).__name__.lower())


@pytest.mark.slow
def test_fixed_composites_follow_their_own_seed_alone(split_under):
    first = composites_in(split_under("ida").train_samples)
    assert len(set(first)) == 16
    assert composites_in(split_under("ida_gridmask_hflip_2to1", "seed=5").train_samples, 1) == first
    assert composites_in(split_under("ida", "augment.composites.seed=1").train_samples) != first


@pytest.mark.slow
def test_online_composites_replace_a_scheduled_share_and_are_fresh(split_under):
    changes = ("augment.composites.share.start=1", "epochs=3")
    samples = split_under("ida_online", *changes).train_samples
    first, middle, last = (composites_in(samples, epoch) for epoch in range(3))
    assert (len(samples), len(first), len(last)) == (16, 16, 0)
    assert 3 < len(middle) < 13
    assert not set(first) & set(middle)
    assert composites_in(samples) == first
    assert composites_in(split_under("ida_online", *changes, "seed=1").train_samples) != first


@pytest.mark.parametrize(
    ("changes", "values"),
    [(["epochs=5"], [0, 0.25, 0.5, 0.75, 1]), (["epochs=5", "max_updates=10"], [0, 0.5, 1])],
)
def test_a_ramp_spans_the_epochs_that_the_run_has(split_under, changes, values):
    samples = split_under("ida_gridmask_hflip_ramp", *changes).train_samples
    logged = [samples.scheduled_values(epoch) for epoch in range(samples.epochs)]
    assert logged == [{"gridmask_probability": value} for value in values]


def test_every_schedule_has_a_name_of_its_own():
    ramp = LinearSchedule(0.1, 1)
    blur = Albumentations("Blur", {"p": ramp})
    steps = [HorizontalFlip(ramp), HorizontalFlip(ramp), blur, GridMask(keep=ramp)]
    steps.insert(3, Albumentations("OneOf", {"transforms": [blur]}))
    mix = OnlineComposites(method=IDA(opacity=ramp), inpainter=OpenCVInpainter(), share=ramp)
    assert list(Policy("all", steps, mix).schedules()) == [
        *("horizontalflip_probability", "horizontalflip_probability_2", "blur_p"),
        *("oneof_transforms_0_p", "gridmask_keep", "composites_share", "composites_opacity"),
    ]


def test_a_librarys_bare_transform_is_refused_with_the_way_to_write_it():
    with pytest.raises(SodlabError, match=r"augment\.Kornia` with `transform: RandomInvert"):
        Policy("bare", [RandomInvert()])


def test_an_order_that_cannot_be_kept_is_refused():
    with pytest.raises(SodlabError, match="HorizontalFlip cannot follow"):
        Policy("backwards", [GridMask(), HorizontalFlip()])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("augment.composites.drop=0.1", "drop and judge go together"),
        ("augment.composites.originals=0", "originals must lie in"),
        ("+augment.composites.method.size_classes=[[0.3,0.2]]", "size_classes must list"),
        ("+augment.composites.method.feather=9", "show through"),
        ("inpainter=onnx", "Set one of file and hub_file"),
        ("inpainter=folder", r"inpainter\.folder is not set"),
    ],
)
def test_bad_settings_are_named(split_under, change, message):
    with pytest.raises(SodlabError, match=message):
        split_under("ida", change)


def hash_of(*overrides):
    return identity_hash(compose_settings(overrides), "data", None)


@pytest.mark.slow
def test_what_makes_composites_enters_the_hash_and_their_place_does_not(tmp_path):
    assert hash_of("augment=ida") == hash_of("augment=ida", "cache_root=/elsewhere")
    assert hash_of("augment=ida") != hash_of("augment=ida", "inpainter=lama")
    assert hash_of("augment=hflip") == hash_of("augment=hflip", "inpainter=lama")

    save(tmp_path / "a/x.png", photograph(0))
    save(tmp_path / "c/x.png", photograph(1))
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    a, b, c = (
        hash_of("augment=ida", "inpainter=folder", f"inpainter.folder={tmp_path / name}")
        for name in "abc"
    )
    assert a == b != c


@pytest.mark.slow
@pytest.mark.parametrize(("chosen", "count"), sampled([(["augment=ida"], 3), ([], 33)], 0))
def test_the_study_has_eleven_policies_and_three_seeds(chosen, count):
    jobs = compose_sweep(["experiment=ida_ablation", *chosen])
    assert len({(job.augment["name"], job.seed) for job in jobs}) == len(jobs) == count
    assert {(job.epochs, len(job.test_sets), job.backbone["name"]) for job in jobs} == {
        (24, 7, "res2net50_26w_4s.in1k")
    }


@pytest.mark.slow
@pytest.mark.parametrize("study", sampled(["policy_study", "policy_study_full"], 0))
def test_a_policy_study_varies_nothing_but_the_policy(study):
    jobs = compose_sweep([f"experiment={study}", "seed=0"])
    names = ["none", "hflip", "gridmask_hflip", "ida_hflip", "copy_paste+hflip", "strong"]
    assert [job.augment["name"] for job in jobs] == names
    assert {(job.study, job.epoch_size, job.checkpoint) for job in jobs} == {
        (study, "split", "last")
    }
    # Otherwise the tested weights would have no validation score.
    assert jobs[0].epochs % jobs[0].trainer.check_val_every_n_epoch == 0


@pytest.mark.exhaustive
def test_the_cpu_study_adds_ida_online_and_gives_every_run_the_same_updates():
    jobs = compose_sweep(["experiment=ida_ablation_cpu"])
    policies = {job.augment["name"] for job in compose_sweep(["experiment=ida_ablation", "seed=0"])}
    assert {job.augment["name"] for job in jobs} == {*policies, "ida_online"}
    assert len(jobs) == 36
    assert {(job.study, job.max_updates, job.checkpoint) for job in jobs} == {
        ("ida_ablation_cpu", 450, "last")
    }
