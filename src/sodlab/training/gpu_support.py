"""Telling whether the installed torch can use this machine's NVIDIA GPUs."""

import os
import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import torch

from sodlab.errors import SodlabError, first_line

_DEVICE_FILES = Path("/dev")
_CPU_INSTEAD = (
    "To use the CPU, choose the accelerator cpu, as in trainer.accelerator=cpu, "
    'or set CUDA_VISIBLE_DEVICES="".'
)
_INSTALL_CU126 = (
    "run `pip uninstall torch torchvision`, and then "
    "`pip install torch torchvision --index-url https://download.pytorch.org/whl/cu126`"
)


def check_gpus(count: int = 1) -> None:
    """Refuse a machine whose first `count` visible GPUs torch cannot use. One without GPUs passes.

    Raises:
        SodlabError: With the remedy, if torch has no CUDA, the driver is too old or broken, or the
            build has no kernels for a GPU.
    """
    if not torch.cuda.is_available():
        with warnings.catch_warnings(action="ignore"):  # a login node may have NVML and no driver
            _check_visible_index()
            if not _has_gpus():
                return
    if not torch.backends.cuda.is_built():
        raise SodlabError(
            f"This machine has a GPU, but torch {torch.__version__} was built without CUDA.",
            "Install a CUDA build: https://pytorch.org/get-started/locally/ has the command.",
            _CPU_INSTEAD,
        )
    try:
        torch.cuda.init()
    except RuntimeError as error:
        raise SodlabError(
            f"This machine has a GPU, but torch {torch.__version__} cannot use it "
            f"({first_line(error).partition('. ')[0]}).",
            "A build for CUDA 13, as PyPI's is, needs NVIDIA's driver 580 or later; `nvidia-smi` "
            f"shows yours. Update it, or with 525 or later, {_INSTALL_CU126}.",
            "If `nvidia-smi` fails too, reboot after an update of the driver, or give a container "
            "the GPU, as with Docker's --gpus or Apptainer's --nv.",
            _CPU_INSTEAD,
        ) from None
    if torch.version.cuda:  # ROCm names its architectures otherwise
        for index in range(min(count, torch.cuda.device_count())):
            _check_kernels(index)


def _has_gpus() -> bool:
    """Say whether this process was given a GPU, without asking CUDA."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "0")
    is_allocated = os.environ.get("SLURM_GPUS_ON_NODE", "0") != "0" and visible not in ("", "-1")
    if is_allocated or visible.startswith("MIG-"):  # NVML counts no MIG instance
        return True
    if (count := torch.cuda._device_count_nvml()) >= 0:
        return count > 0
    # NVML does not start once the driver and its library differ, or in a container without them.
    return any(os.access(file, os.R_OK | os.W_OK) for file in _DEVICE_FILES.glob("nvidia[0-9]*"))


def _check_visible_index() -> None:
    """Refuse a first index beyond the GPUs that there are, for which CUDA hides them all."""
    first = os.environ.get("CUDA_VISIBLE_DEVICES", "").partition(",")[0]
    with suppress(OSError, AttributeError):  # there is no NVML
        if first.isdecimal() and 0 < (count := torch.cuda._raw_device_count_nvml()) <= int(first):
            raise SodlabError(
                f"CUDA_VISIBLE_DEVICES begins with GPU {first}, but the last one here is "
                f"{count - 1}. Correct it, or unset it. In a Slurm job, leave it as it is given.",
                _CPU_INSTEAD,
            )


def _check_kernels(index: int) -> None:
    major, minor = torch.cuda.get_device_capability(index)
    built = torch.cuda.get_arch_list()
    if not built or _has_kernels(built, 10 * major + minor):
        return
    is_old = (major, minor) < (7, 5)
    raise SodlabError(
        f"torch {torch.__version__} has no kernels for GPU {index}, "
        f"{torch.cuda.get_device_name(index)} (sm_{major}{minor}). It has {', '.join(built)}.",
        f"For a GPU from Maxwell to Volta, {_INSTALL_CU126}."
        if is_old
        else "Install a build for a newer CUDA, from https://pytorch.org/get-started/locally/.",
        f"CUDA_VISIBLE_DEVICES can choose another GPU. {_CPU_INSTEAD}",
    )


def _has_kernels(architectures: Iterable[str], capability: int) -> bool:
    """Apply CUDA's rules: a binary serves later GPUs of its generation, and PTX all later ones."""
    for kind, number, suffix in re.findall(r"(sm|compute)_(\d+)([af]?)", " ".join(architectures)):
        if suffix == "a":
            last = int(number)
        else:
            last = capability if kind == "compute" and not suffix else int(number) // 10 * 10 + 9
        if int(number) <= capability <= last:
            return True
    return False
