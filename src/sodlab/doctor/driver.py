"""Checking the driver against torch's build."""

import torch

from sodlab.config.settings import Settings
from sodlab.doctor.outcome import Outcome
from sodlab.training.hardware import check_devices, choose_device


def check_driver(settings: Settings) -> Outcome:
    """Refuse what a run would, and any visible GPU that a sweep could be given but not use."""
    options = settings.trainer
    device = choose_device(options.accelerator)
    count = count_gpus(device)
    check_devices(max(count, options.devices), options.sync_batchnorm, device, options.num_nodes)
    if device.type == "cpu":
        cause = "The CPU is chosen" if options.accelerator == "cpu" else "There is no GPU"
        return Outcome("skipped", f"{cause}, so torch {torch.__version__} is checked on the CPU.")
    names = ["MPS"] if device.type == "mps" else map(torch.cuda.get_device_name, range(count))
    return Outcome("ok", f"torch {torch.__version__} can use {', '.join(names)}.")


def count_gpus(device: torch.device) -> int:
    """Count the visible GPUs of a device's kind."""
    return torch.cuda.device_count() if device.type == "cuda" else int(device.type == "mps")
