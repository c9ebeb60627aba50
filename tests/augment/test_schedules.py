import pytest

from sodlab.augment import (
    CosineSchedule,
    Epoch,
    HorizontalFlip,
    LinearSchedule,
    StepSchedule,
    value_at,
)
from sodlab.errors import SodlabError


@pytest.mark.parametrize(
    ("schedule", "values"),
    [
        (0.3, [0.3, 0.3, 0.3]),
        (LinearSchedule(0, 1), [0, 0.25, 0.5, 0.75, 1]),
        (LinearSchedule(0.8, 0, until=0.5), [0.8, 0.4, 0, 0, 0]),
        (CosineSchedule(0, 1), [0, 0.25, 0.75, 1]),
        (StepSchedule([0, 1, 0.5], [2, 3]), [0, 0, 1, 0.5, 0.5]),
        (LinearSchedule(0, 1), [0.5]),
    ],
)
def test_values(schedule, values):
    epochs = [Epoch(number, len(values)) for number in range(len(values))]
    assert [value_at(schedule, epoch) for epoch in epochs] == pytest.approx(values)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: HorizontalFlip(1.5), r"probability must lie in \[0, 1\], but is 1.5"),
        (lambda: HorizontalFlip(LinearSchedule(0, 2)), "reaches 2"),
        (lambda: HorizontalFlip(StepSchedule([0, -1, 0], [500, 501])), "reaches -1"),
        (lambda: LinearSchedule(0, 1, until=240), "share of the run"),
        (lambda: StepSchedule([0, 1], [1, 2]), "one longer"),
        (lambda: StepSchedule([0, 1, 0], [2, 2]), "must rise"),
    ],
)
def test_bad_values_are_refused_before_their_epoch(build, message):
    with pytest.raises(SodlabError, match=message):
        build()
