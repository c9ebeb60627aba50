"""Choosing the device, the precision and the number of loader workers."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

import torch

from sodlab.data.threads import usable_cores
from sodlab.errors import SodlabError
from sodlab.training.gpu_support import check_gpus

_MOST_WORKERS = 8


def choose_device(accelerator: str) -> torch.device:
    """Return the first GPU if one is wanted, or the CPU. Refuse a GPU that torch cannot use."""
    if accelerator == "cpu":
        return torch.device("cpu")
    if accelerator == "mps":
        if not torch.backends.mps.is_available():
            raise SodlabError("Apple's MPS is asked for, but torch finds none. Choose auto or cpu.")
        return torch.device("mps", 0)
    check_gpus()
    if torch.cuda.is_available():
        return torch.device("cuda", 0)
    if accelerator != "auto":
        raise SodlabError("A GPU is asked for, but torch finds none. Choose auto or cpu.")
    return torch.device("cpu")


def check_devices(count: int, sync_batchnorm: bool, device: torch.device, nodes: int = 1) -> None:
    """Refuse more GPUs than this machine has, and synchronised batch norm on the CPU."""
    if device.type == "cuda":
        if count > (found := torch.cuda.device_count()):
            raise SodlabError(f"trainer.devices is {count}, but torch finds only {found} GPUs.")
        check_gpus(count)
    if device.type == "mps" and count * nodes > 1:
        raise SodlabError("Apple's MPS is one device. Set trainer.devices=1.")
    if sync_batchnorm and count * nodes > 1 and device.type != "cuda":
        raise SodlabError("trainer.sync_batchnorm=true needs GPUs. Set it to false.")


def choose_precision(precision: str, device: torch.device) -> str:
    """Return Lightning's name of the precision; `auto` is mixed where the hardware has it."""
    if precision != "auto":
        return precision
    if device.type == "cuda":
        return "bf16-mixed" if torch.cuda.is_bf16_supported(False) else "16-mixed"
    if device.type == "mps":
        return "32-true"
    # Emulated bfloat16 is slower than float32.
    is_native = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    return "bf16-mixed" if is_native else "32-true"


@contextmanager
def tf32_for(operations: bool | Literal["convolutions"]) -> Iterator[None]:
    """Let GPUs multiply float32 in TF32: everywhere, nowhere, or as torch does by default."""
    if operations == "convolutions":
        yield
        return
    # Not `fp32_precision`: once that is set alone, Lightning's query of the precision raises.
    backend: Any = torch.backends.cuda.matmul if operations else torch.backends.cudnn
    before, backend.allow_tf32 = backend.allow_tf32, operations
    try:
        yield
    finally:
        backend.allow_tf32 = before


def choose_workers(workers: int | str, accelerator: str, devices: int) -> int:
    """Return the loader processes per device. On the CPU, `auto` leaves every core to torch."""
    if isinstance(workers, int):
        return workers
    uses_gpu = accelerator == "mps" or (accelerator != "cpu" and torch.cuda.is_available())
    return min(max(usable_cores() // devices - 1, 0), _MOST_WORKERS) if uses_gpu else 0
