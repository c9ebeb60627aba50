"""The device path. Meta tensors hold no data, so any copy to the host would raise."""

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from sodlab.metrics import SCORES, SaliencyMetrics
from sodlab.metrics.protocols import protocol_named
from sodlab.metrics.tally import measure

PROTOCOLS = ["pysodmetrics", "ida", "basnet"]


def meta(*shape, dtype=torch.uint8):
    return torch.empty(shape, dtype=dtype, device="meta")


class Kernels(TorchDispatchMode):
    """Counts the operations that are not mere views."""

    count = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        self.count += not function.is_view
        return function(*args, **(kwargs or {}))


class HostReads(TorchFunctionMode):
    """Counts `tolist` calls, and answers them with zeros."""

    count = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function is torch.Tensor.tolist:
            self.count += 1
            return torch.zeros(args[0].shape).tolist()
        return function(*args, **(kwargs or {}))


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_every_score_stays_on_the_device(protocol):
    pictures = [meta(20, 9), meta(7, 12)]
    (tally,) = measure([pictures], pictures, SCORES, protocol_named(protocol))
    scores = tally.scores()
    assert tuple(scores) == SCORES
    assert {(s.device.type, s.dtype, s.shape) for s in scores.values()} == {
        ("meta", torch.float64, ())
    }


@pytest.mark.slow
def test_an_update_costs_the_same_operations_for_any_batch_size():
    def cost(size):
        metrics = SaliencyMetrics().to("meta")
        with HostReads() as reads, Kernels() as kernels:
            metrics.update(meta(size, 1, 9, 9, dtype=torch.float32), meta(size, 1, 9, 9))
        assert metrics.per_image()["weighted_f"].shape == (size,)
        return reads.count, kernels.count

    # The one read is the check for logits.
    assert cost(2) == cost(50) == (1, cost(3)[1])
