"""A policy's steps, addressed by name."""

import pytest

from sodlab.config.compose import compose_settings, compose_sweep
from sodlab.config.identity import identity_hash
from sodlab.errors import SodlabError
from tests.sampled import sampled

RAMP = "augment=ida_gridmask_hflip_ramp"


@pytest.mark.parametrize(
    ("named", "placed"),
    sampled(
        [
            ("augment.steps.Grid_Mask.keep=0.4", "augment.steps.1.keep=0.4"),
            ("augment.steps.gridmask.probability.end=0.5", "augment.steps.1.probability.end=0.5"),
            ("+augment.steps.gridmask.fill=[0,0,0]", "+augment.steps.1.fill=[0,0,0]"),
            ("~augment.steps.gridmask.keep", "~augment.steps.1.keep"),
        ],
        0,
        3,
    ),
)
def test_a_name_gives_the_same_run_as_a_position(named, placed):
    by_name, by_position = (compose_settings([RAMP, change]) for change in (named, placed))
    assert by_name == by_position != compose_settings([RAMP])
    assert identity_hash(by_name, "data", None) == identity_hash(by_position, "data", None)


def test_a_sweep_finds_the_step_in_each_policy():
    jobs = compose_sweep(["augment=gridmask,gridmask_hflip", "augment.steps.gridmask.keep=0.1,0.2"])
    kept = [[step.get("keep") for step in job.augment["steps"]] for job in jobs]
    assert kept == [[0.1], [0.2], [None, 0.1], [None, 0.2]]


def test_a_position_reaches_into_a_list_of_arguments():
    filled = (
        "augment=gridmask",
        "+augment.steps.0.fill=[1,2,3]",
        "augment.steps.gridmask.fill.0=9",
    )
    assert compose_settings(filled).augment["steps"][0]["fill"] == [9, 2, 3]


def test_a_step_can_be_removed():
    settings = compose_settings(["augment=gridmask_hflip", "~augment.steps.horizontal_flip"])
    assert settings.augment["steps"] == compose_settings(["augment=gridmask"]).augment["steps"]


def test_a_library_step_goes_by_its_transform_and_twins_need_a_position():
    blur = "{_target_:sodlab.augment.Albumentations,transform:Blur}"
    change = "augment.steps.blur.arguments.p=0.3"
    (step,) = compose_settings([f"augment.steps=[{blur}]", change]).augment["steps"]
    assert step["arguments"] == {"p": 0.3}
    with pytest.raises(SodlabError, match=r"several steps 'blur'.*augment\.steps\.0"):
        compose_settings([f"augment.steps=[{blur},{blur}]", change])


def test_an_unknown_step_is_refused():
    with pytest.raises(SodlabError, match=r"no step 'gridmsk'\. Did you mean 'gridmask'"):
        compose_settings([RAMP, "augment.steps.gridmsk.keep=0.4"])
