"""A workaround for wrong gradients of padded average pools on CUDA before torch 2.14.

There, the channels-last backward pass of `avg_pool2d` ignores the padding (PyTorch issue 188344).
DSS, HED, Res2Net, ResNeSt and Inception have such pools. Delete this file once 2.14 is required.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode


def correct_padded_pools(features: Tensor) -> AbstractContextManager[Any]:
    """Return a context in which padded average pools on this tensor's device train correctly."""
    is_faulty = features.is_cuda and torch.is_grad_enabled() and torch.__version__ < "2.14"
    return _ContiguousPaddedPools() if is_faulty else nullcontext()


class PaddedAvgPool2d(nn.AvgPool2d):
    """`nn.AvgPool2d`, with right gradients under every supported torch."""

    def forward(self, input: Tensor) -> Tensor:
        with correct_padded_pools(input):
            return super().forward(input)


class _ContiguousPaddedPools(TorchFunctionMode):
    """Gives each padded `avg_pool2d` contiguous input, whether a module or a function calls it."""

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: Any = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        if func is F.avg_pool2d:
            return _avg_pool2d(*args, **(kwargs or {}))
        return func(*args, **(kwargs or {}))


def _avg_pool2d(
    input: Tensor, kernel_size: Any, stride: Any = (), padding: Any = 0, *rest: Any, **named: Any
) -> Tensor:
    if any(padding) if isinstance(padding, tuple | list) else padding:
        # `contiguous` would leave a 1×1 map's strides, by which torch chooses the kernel.
        input = input.clone(memory_format=torch.contiguous_format)
    return F.avg_pool2d(input, kernel_size, stride, padding, *rest, **named)
