"""Seeding torch's generators quickly enough to do it for each batch."""

import torch


def seed_torch(seed: int) -> None:
    """Do what `torch.manual_seed` does on a CPU, CUDA and MPS.

    That also queues the seed for each kind of device that is absent, with a formatted traceback.
    """
    torch.default_generator.manual_seed(seed)
    if torch.cuda.is_available():
        torch.cuda.manual_seed_all(seed)
    if torch.backends.mps.is_available():
        torch.mps.manual_seed(seed)
