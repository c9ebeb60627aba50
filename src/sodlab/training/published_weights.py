"""A published model's weights: saving them as safetensors, and reading them as a checkpoint."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from sodlab.errors import SodlabError
from sodlab.nested import with_paths_moved
from sodlab.runs.model_folder import read_tensors
from sodlab.runs.published import FORMAT, FORMAT_KEY, RESTORE, PublishedFolder
from sodlab.runs.record import Holdout, RunRecord

DATA_ROOT = "data"
"""Where a published config has the bundled sets. `$SODLAB_DATA` takes its place."""

_MOST_BYTES = 100_000_000_000


def as_safetensors(weights: Mapping[str, torch.Tensor]) -> bytes:
    """Return a network's state dict as a file. Equal weights give equal bytes."""
    if others := [name for name, value in weights.items() if not torch.is_tensor(value)]:
        raise SodlabError(f"safetensors holds only tensors, but {others[0]} is none. Make it one.")
    # Copies, because the format takes neither tied weights nor another memory layout.
    dense = {name: t.clone(memory_format=torch.contiguous_format) for name, t in weights.items()}
    # One entry only: several are written in a random order.
    return safetensors.torch.save(dense, {FORMAT_KEY: str(FORMAT)})


def read_published(folder: PublishedFolder) -> dict[str, Any]:
    """Return a published model in the form of a checkpoint, which is still a stranger's data."""
    manifest, file = folder.manifest(), folder.weights_file
    digest = manifest.weights_sha256
    weights = read_tensors(file, digest, safetensors.torch.load, _MOST_BYTES, RESTORE)

    record = RunRecord.without_training(
        data_fingerprint=manifest.data_fingerprint,
        holdout=Holdout(dropped=manifest.dropped),
        user_code=manifest.user_code,
    )
    return {
        "state_dict": {f"network.{name}": tensor for name, tensor in weights.items()},
        "config": _with_local_sets(manifest.config),
        "image_scale": manifest.image_scale,
        "record": record.model_dump(),
    }


def _with_local_sets(config: dict[str, Any]) -> dict[str, Any]:
    """Return the config with its sets moved to where this machine keeps its data."""
    root = Path(os.environ.get("SODLAB_DATA", DATA_ROOT)).absolute()
    sets = {"dataset": config.get("dataset"), "test_sets": config.get("test_sets", {})}
    return config | {"data_root": str(root)} | with_paths_moved(sets, Path(DATA_ROOT), root)
