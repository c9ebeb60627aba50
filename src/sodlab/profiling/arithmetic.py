"""Counting a pass's multiply-accumulates with torch's counter, and naming what that misses."""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import FlopCounterMode, sdpa_flop_count

from sodlab.models.enlarging import EnlargingConv

_DEFORMABLE = torch.ops.torchvision.deform_conv2d  # which importing the models has registered
# What papers leave out too, besides views and pointwise operators: the cost of each is a few
# operations per value. An operator that is not known to be such is named.
_MINOR = re.compile(
    r"aten\._?("
    r"\w*(norm|pool|upsample|softmax|pad|shuffle|dropout|copy|index|fill|clamp|_like)\w*"
    r"|new_\w+|empty\w*|zeros?|ones|full|eye|arange|linspace|scalar_tensor|local_scalar_dense"
    r"|cat|stack|roll|flip|repeat|gather|embedding|im2col|col2im|unsafe_\w+|tri[lu]"
    r"|sum|mean|var|std|var_mean|std_mean|a?min|a?max|aminmax|arg(min|max)|any|all|cumsum"
    r"|\w*(elu|glu|swish|mish|sigmoid|tanh)\w*|floor_divide"
    r")_?"
)


class Arithmetic(NamedTuple):
    """A pass's `macs`, and the calls of each operator that is `uncounted`."""

    macs: int
    uncounted: dict[str, int]


def count_arithmetic(run: Callable[[], object]) -> Arithmetic:
    """Count the convolutions, matrix products and attention of one call."""
    # torch knows only the GPU's fused attention. Without the other formula, a `DeformableConv`
    # would have fewer MACs on a GPU than on the CPU, where it works by matrix products.
    formulas = {
        torch.ops.aten._scaled_dot_product_flash_attention_for_cpu: _attention_flops,
        _DEFORMABLE: _deformable_flops,
    }
    counter = FlopCounterMode(display=False, custom_mapping=formulas)
    # In this order, the log sees the operators as the counter has decomposed them.
    with _UncountedLog(counter.flop_registry) as log, counter:
        run()
    return Arithmetic(counter.get_total_flops() // 2, dict(log.calls))  # a MAC is two FLOPs


@contextmanager
def enlarging_first(network: nn.Module) -> Iterator[bool]:
    """Have each `EnlargingConv` work as PoolNet's authors' layers do. Yield if there is one."""
    layers = [layer for layer in network.modules() if isinstance(layer, EnlargingConv)]
    for layer in layers:
        vars(layer)["saves_work"] = lambda *_: False
    try:
        yield bool(layers)
    finally:
        for layer in layers:
            del vars(layer)["saves_work"]


def _attention_flops(query: Any, key: Any, value: Any, *_: Any, **__: Any) -> int:
    return sdpa_flop_count(query, key, value)


def _deformable_flops(features: Any, weight: Any, *_: Any, out_shape: Any, **__: Any) -> int:
    return 2 * math.prod(out_shape) * math.prod(weight[1:])


class _UncountedLog(TorchDispatchMode):
    """Counts the calls of the operators that are neither `counted` nor minor."""

    def __init__(self, counted: Collection[object]) -> None:
        super().__init__()
        self._counted, self.calls = counted, Counter[str]()

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        operator = func.overloadpacket
        is_light = func.is_view or {torch.Tag.pointwise, torch.Tag.inplace_view} & set(func.tags)
        if operator is _DEFORMABLE:
            self.calls[f"the sampling in {operator}"] += 1
        elif not (operator in self._counted or is_light or _MINOR.fullmatch(str(operator))):
            self.calls[str(operator)] += 1
        return func(*args, **(kwargs or {}))
