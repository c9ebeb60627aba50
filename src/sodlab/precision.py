"""Computing in full float32, or in the mixed precision that Lightning names."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

_HALF_TYPES = {"bf16-mixed": torch.bfloat16, "16-mixed": torch.float16}


def autocast(device: torch.device, precision: str) -> torch.autocast:
    """Return the context in which Lightning would run a network in this precision."""
    return torch.autocast(device.type, _HALF_TYPES.get(precision), enabled=precision in _HALF_TYPES)


@contextmanager
def in_float32(device: torch.device) -> Iterator[None]:
    """Switch off autocast, and TF32, in which recent GPUs multiply with a 10-bit mantissa."""
    backends: Any = torch.backends
    # Matrix products are exact by default, but a program that calls `load` may have changed that.
    operators = (backends.cudnn.conv, backends.cuda.matmul, backends.mkldnn.matmul)
    before = [operator.fp32_precision for operator in operators]
    for operator in operators:
        operator.fp32_precision = "ieee"
    try:
        with torch.autocast(device.type, enabled=False):
            yield
    finally:
        for operator, precision in zip(operators, before, strict=True):
            operator.fp32_precision = precision
