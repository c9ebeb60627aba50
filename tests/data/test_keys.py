import numpy as np
import pytest

from sodlab.data.sampling import KeyedSampler, SizeGrouping
from sodlab.data.synthetic import Scene
from sodlab.training.split import hold_out


def positions(count=10, seed=0, start=(0, 0), **share):
    return [key.position for key in KeyedSampler(count, seed, start, **share)]


def test_the_order_follows_from_the_seed_and_the_epoch():
    assert sorted(positions()) == list(range(10))
    assert positions() == positions()
    assert positions(seed=1) != positions() != positions(start=(1, 0))


def test_only_the_resumed_epoch_is_shortened():
    sampler = KeyedSampler(10, 0, start=(2, 4))
    assert [key.position for key in sampler] == positions(start=(2, 0))[4:]
    assert len(sampler) == 10
    sampler.set_epoch(3)
    assert list(sampler) == list(KeyedSampler(10, 0, start=(3, 0)))


def test_processes_share_the_order_of_one_and_fill_up_its_end():
    whole = positions()
    shares = [positions(rank=rank, world_size=4) for rank in range(4)]
    assert [share for turn in zip(*shares, strict=True) for share in turn] == whole + whole[:2]


def test_grouping_fills_batches_with_one_size_and_serves_each_sample_once():
    sizes = np.array([(30, 40), (40, 30), (30, 41)] * 34)
    grouping = SizeGrouping(sizes, batch_size=4)
    first, second = (positions(102, start=(epoch, 0), grouping=grouping) for epoch in (0, 1))
    assert sorted(first) == sorted(second) == list(range(102))
    batches = [[position % 3 for position in first[n : n + 4]] for n in range(0, 100, 4)]
    assert sum(len(set(batch)) > 1 for batch in batches) <= 2  # where one size ends
    assert len({batch[0] for batch in batches[:8]}) > 1
    assert set(first[:4]) != set(second[:4])
    assert positions(102, start=(0, 8), grouping=grouping) == first[8:]


@pytest.mark.parametrize(("fraction", "count"), [(0, 0), (0.001, 1), (0.1, 5), (0.5, 25)])
def test_the_validation_split_follows_from_the_names_alone(fraction, count):
    samples = [Scene(0, index, "clean") for index in range(50)]
    training, validation = hold_out(samples, fraction)
    assert len(validation) == count
    assert sorted(training + validation, key=lambda scene: scene.index) == samples
    assert hold_out(samples[::-1], fraction)[1] == validation[::-1]
