"""Labels and factors of recorded sweeps, as a study grows."""

import pytest

from sodlab.compare.finding.results import find_results
from sodlab.config.text import read_settings, write_config
from sodlab.studies.listing import list_study
from sodlab.studies.where import Where
from tests.sampled import sampled
from tests.studies.sweeps import launch

pytestmark = pytest.mark.slow

KEEP = "augment.steps.gridmask.keep"


def labels(study):
    return {entry.path.parent: entry.label for entry in list_study(study).entries}


@pytest.mark.parametrize(
    "launches",
    sampled(
        [
            {
                "augment=none,hflip": {"none", "hflip"},
                "augment=none,hflip seed=1": set(),
                "augment=none,hflip model=unet,dss": {"dss none", "dss hflip"},
                "augment=gridmask": {"gridmask"},
                "augment=gridmask augment.steps.0.keep=0.4,0.6": {f"gridmask {KEEP}=0.4"},
            },
            {"": {"hflip"}, "augment=none": {"none"}, "model=dss augment=none": {"dss none"}},
            {"loss=bce,hybrid": {"bce", "hybrid"}, "loss=hybrid epochs=4": {"hybrid epochs=4"}},
            {
                "augment=none,ida inpainter=opencv,lama": {
                    *("none", "ida inpainter=opencv", "ida inpainter=lama")
                },
                "augment=hflip": {"hflip"},
            },
            {"augment=ida inpainter.radius=3,9": {"inpainter.radius=3", "inpainter.radius=9"}},
            {"backbone.name=resnet18,resnet34": {"resnet18", "resnet34"}},
            {
                "callbacks=[],[ema]": {"none", "ema"},
                "callbacks=[ema] callbacks.ema.decay=0.5": {"ema callbacks.ema.decay=0.5"},
            },
            {"loss=bce,hybrid": {"bce", "hybrid"}, "loss=bce callbacks=[ema]": {"bce ema"}},
        ],
        0,
        3,
        6,
    ),
)
def test_a_later_launch_changes_no_label(tmp_path, launches):
    before = {}
    for command, new in launches.items():
        launch(tmp_path, command)
        after = labels(tmp_path)
        assert before.items() <= after.items()
        assert {after[variant] for variant in after.keys() - before} == new
        assert set(find_results([tmp_path]).seeds) == set(after.values())
        before = after


def test_a_swept_callback_is_one_factor_and_its_arguments_are_no_second(tmp_path, sodlab):
    launch(tmp_path, "loss=bce,hybrid callbacks=[],[ema] seed=0,1")
    assert list_study(tmp_path).factors == ["loss", "callbacks"]
    chosen = Where(["callbacks=ema"]).choose(list_study(tmp_path)).entries
    assert {entry.label for entry in chosen} == {"bce ema", "hybrid ema"}
    status, out, err = sodlab(
        "compare", tmp_path, "--baseline", "callbacks=none", "--extremes", "0"
    )
    assert status == 0, err
    assert "Verdict (baseline: none)" in out
    assert "also differ" not in out + err


def test_a_study_without_a_record_keeps_its_labels_and_gains_names(tmp_path):
    launch(tmp_path, "loss=bce,hybrid", recorded=False)
    launch(tmp_path, "loss=bce,hybrid model=unet,dss")
    factors = find_results([tmp_path]).factors
    assert factors.keys() == {"bce", "bce_ssim_iou", "dss bce", "dss hybrid"}
    assert factors["bce_ssim_iou"] == {"augment": "hflip", "model": "unet", "loss": "hybrid"}


def test_an_argument_is_named_only_for_the_policy_in_which_it_varies(tmp_path):
    launch(tmp_path, "augment=gridmask augment.steps.0.keep=0.4,0.6", recorded=False)
    launch(tmp_path, "augment=gridmask_hflip", recorded=False)
    before = labels(tmp_path)
    launch(tmp_path, f"augment=gridmask_hflip {KEEP}=0.4,0.6")
    assert "gridmask_hflip" in before.values()
    assert [label for _, label in labels(tmp_path).items() - before.items()] == [
        f"gridmask_hflip {KEEP}=0.4"
    ]


def test_runs_that_are_trained_anew_keep_their_labels(tmp_path):
    first = launch(tmp_path, "augment=none,hflip")
    launch(tmp_path, "augment=none,hflip model=dss")
    before = labels(tmp_path)
    for run in first:
        origin = run.record().origin
        (run.path.parent / "superseded").mkdir()
        run.update_record(origin=origin.model_copy(update={"launched_at": 1e9}))
    assert labels(tmp_path) == before


def test_a_label_is_whole_before_its_sweep_is(tmp_path):
    runs = launch(tmp_path / "study", "augment=none,hflip model=unet,dss")
    runs[0].path.rename(tmp_path / "alone")
    assert list(labels(tmp_path / "alone").values()) == ["unet none"]


def test_an_edited_file_is_told_apart_by_what_changed(tmp_path):
    launch(tmp_path, "augment=none,gridmask")
    (run,) = launch(tmp_path, "augment=gridmask seed=1")
    config = read_settings(run.config_file).model_dump(mode="json")
    config["augment"]["steps"][0]["keep"] = 0.9
    write_config(run.config_file, config)
    run.update_record(identity="0123456789")
    found = {entry.label for entry in list_study(tmp_path).entries}
    assert found == {"none", "gridmask", f"gridmask {KEEP}=0.9"}


@pytest.mark.exhaustive
def test_a_comparison_gets_the_independent_factors_sizes_and_times(tmp_path):
    sweep = "augment=none,ida inpainter=opencv,lama model=unet,dss"
    launch(tmp_path, sweep, parameters=7, training_seconds=10)
    launch(tmp_path, f"{sweep} seed=1", training_seconds=20)
    found = find_results([tmp_path])
    lama = "dss ida inpainter=lama"
    assert found.factors["unet none"] == {"augment": "none", "model": "unet"}
    assert found.factors[lama] == {"augment": "ida", "model": "dss", "augment.inpainter": "lama"}
    assert (found.parameters[lama], found.training_seconds[lama]) == (7, 15)
    assert not [caveat for caveat in found.caveats if "inpainter." in caveat.text.split(":")[0]]
