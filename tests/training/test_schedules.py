import pytest

from sodlab.errors import SodlabError
from sodlab.training import ConstantRate, CosineRate, StepRate
from tests.tiny import history, train_tiny


@pytest.mark.parametrize(
    ("rate", "factors"),
    [
        (ConstantRate(), [1, 1, 1]),
        (CosineRate(warmup=0), [1, 0.75, 0.25]),
        (CosineRate(warmup=0.4), [0.5, 1, 1, 0.75, 0.25]),
        (CosineRate(warmup=1), [0.5, 1]),
        (StepRate(drop_at=0.75, factor=0.1), [1, 1, 1, 0.1]),
    ],
)
def test_factors(rate, factors):
    total = len(factors)
    assert [rate.factor_at(update, total) for update in range(total)] == pytest.approx(factors)


def test_a_share_beyond_one_is_refused():
    with pytest.raises(SodlabError, match="warmup"):
        CosineRate(warmup=5)


@pytest.mark.slow
def test_the_schedule_counts_updates_not_batches(tmp_path):
    changes = ("scheduler=step", "optimizer.lr=0.01", "epochs=4", "test_sets=[]")
    run = train_tiny(tmp_path, *changes, "trainer.accumulate_grad_batches=3")
    assert [row["lr"] for row in history(run)] == pytest.approx([0.01, 0.01, 0.01, 0.001])
