"""Checking what loader workers need: cores and shared memory."""

import math
import shutil
from pathlib import Path

from sodlab.config.settings import Settings
from sodlab.data.resizing import as_size
from sodlab.data.threads import usable_cores
from sodlab.doctor.outcome import Outcome
from sodlab.errors import SodlabError
from sodlab.training.hardware import choose_workers

_SHARED_MEMORY = Path("/dev/shm")
_AMPLE_CORES = 8
_TYPICAL_NATIVE_SIDE = 400
# A worker has two batches under way. As many again leaves room for those in use, and for NCCL.
_BATCHES_PER_WORKER = 4
_BYTES_PER_PIXEL = 4  # RGB and the mask


def check_cores(gpus: int) -> Outcome:
    """Check that each of the visible GPUs has cores to load its data."""
    cores = usable_cores()
    if not gpus:
        return Outcome("skipped", f"There is no GPU to feed. Cores: {cores}.")
    found = f"Cores for each GPU: {cores / gpus:.3g}."
    if cores >= _AMPLE_CORES * gpus:
        return Outcome("ok", found)
    remedy = (
        f"Ask for {_AMPLE_CORES} for each, as with Slurm's --cpus-per-gpu={_AMPLE_CORES}, or "
        "choose fewer GPUs with CUDA_VISIBLE_DEVICES."
    )
    if cores < 2 * gpus:
        raise SodlabError(f"{found} That leaves none to load data.", remedy)
    return Outcome("warning", f"{found} A fast GPU will wait for data. {remedy}")


def check_shared_memory(settings: Settings, gpus: int) -> Outcome:
    """Check that the workers' batches fit into shared memory while every GPU is in use."""
    if not _SHARED_MEMORY.is_dir():
        return Outcome("skipped", f"This system has no {_SHARED_MEMORY}.")
    options, processes = settings.trainer, max(gpus, settings.trainer.devices)
    workers = processes * choose_workers(settings.workers, options.accelerator, options.devices)
    size = as_size(settings.crop_size or settings.image_size or _TYPICAL_NATIVE_SIDE)
    pixels = settings.batch_size // options.world_size * math.prod(size)
    needed = workers * _BATCHES_PER_WORKER * pixels * _BYTES_PER_PIXEL
    free = shutil.disk_usage(_SHARED_MEMORY).free
    found = (
        f"{_SHARED_MEMORY} has {free / 1e6:,.0f} MB free, and {workers} workers need "
        f"{needed / 1e6:,.0f} MB."
    )
    if free < needed:
        raise SodlabError(
            found, "Enlarge it, as with `docker run --shm-size=8g`, or lower workers or batch_size."
        )
    return Outcome("ok", found)
