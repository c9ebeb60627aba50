"""Faulty kernels, emulated on the CPU."""

import torch
import torch.nn.functional as F
from torch.utils._python_dispatch import TorchDispatchMode


class PoolIgnoresPadding(TorchDispatchMode):
    """The channels-last backward pass of `avg_pool2d`, as CUDA had it before torch 2.14."""

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **(kwargs or {}))
        if func is torch.ops.aten.avg_pool2d_backward.default and args[1].stride(1) == 1:
            rows, columns = args[4]
            return F.pad(result, (columns, -columns, rows, -rows))
        return result


class TF32Convolutions(TorchDispatchMode):
    """Cuts the operands of channels-last convolutions to 10 bits, the coarsest that a GPU may."""

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        aten = torch.ops.aten
        count = {aten.convolution.default: 2, aten.convolution_backward.default: 3}.get(func, 0)
        if count and args[count - 1].stride(1) == 1 and args[0].dtype == torch.float32:
            cut = [(part.view(torch.int32) & -(2**13)).view(torch.float32) for part in args[:count]]
            args = (*cut, *args[count:])
        return func(*args, **(kwargs or {}))
