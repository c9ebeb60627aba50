"""Checkpoint files: atomic, versioned, and readable without running code."""

import hashlib
import io
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile, ZipFile

import torch
from pytorch_lightning.plugins.io import CheckpointIO

from sodlab.atomic import open_atomically, remove, write_atomically
from sodlab.errors import SodlabError
from sodlab.runs.documents import FORMAT, check_format
from sodlab.runs.folder import RunFolder
from sodlab.runs.limits import check_file
from sodlab.runs.pruning import checkpoint_fingerprint, marked, refuse_deleted
from sodlab.runs.published import PublishedFolder
from sodlab.training.published_weights import read_published

Checkpoint = dict[str, Any]

_MOST_BYTES = 100_000_000_000
_TYPES = {"state_dict": dict, "global_step": int, "epoch": int, "score": float}
# The last holds the unaveraged weights, where `state_dict` has averaged ones.
_RESUME_STATE = ("optimizer_states", "lr_schedulers", "current_model_state")
_PROGRESS = ("loops", "callbacks", "history", "MixedPrecision", "averaging_state")


def write_checkpoint(path: Path, content: Checkpoint, config: dict[str, Any]) -> None:
    """Save tensors and plain data, with the config that builds their network."""
    # Through memory, because torch hides why a write has failed.
    saved = io.BytesIO()
    torch.save({**content, "format": FORMAT, "config": config}, saved)
    with open_atomically(path) as file:
        file.write(saved.getbuffer())


def read_checkpoint(path: Path, remedy: str = "") -> Checkpoint:
    """Load a checkpoint, or a published model, onto the CPU. An error ends in the `remedy`."""
    if published := PublishedFolder.at(path):
        return read_published(published)
    if not path.is_file():
        refuse_deleted(path)
        raise SodlabError(f"There is no checkpoint {path}. {remedy}".strip())
    check_file(path, _MOST_BYTES, remedy or "Check the path.")
    damaged = _damaged(path, remedy)
    try:
        # One open file for both, since a run replaces its checkpoints as it goes.
        with path.open("rb") as file:
            archive, size = ZipFile(file), os.fstat(file.fileno()).st_size
            # torch never compresses, and does not look at the archive's checksums.
            if sum(member.file_size for member in archive.infolist()) > size or archive.testzip():
                raise BadZipFile
            file.seek(0)
            checkpoint = torch.load(file, map_location="cpu", weights_only=True)
    except (PermissionError, MemoryError):
        raise
    except Exception as error:  # the unpickler raises whatever the bytes lead it to
        raise damaged from error
    check_format(checkpoint.get("format") if isinstance(checkpoint, dict) else None, path)
    if not _is_well_formed(checkpoint, size):
        raise damaged
    return checkpoint


def resume_state_bytes(path: Path) -> int:
    """Return the size of the tensors that only resuming needs, without reading them."""
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
        return _tensor_bytes([checkpoint.get(key) for key in _RESUME_STATE])
    except PermissionError:
        raise
    except Exception as error:  # the unpickler raises whatever the bytes lead it to
        raise _damaged(path, "") from error


def drop_resume_state(path: Path, checkpoint: Checkpoint) -> None:
    """Save a file's checkpoint again without what only resuming needs. Its fingerprint stays."""
    saved = io.BytesIO()
    torch.save({key: checkpoint[key] for key in checkpoint if key not in _RESUME_STATE}, saved)
    write_atomically(path, marked(saved.getvalue(), checkpoint_fingerprint(path)))


def _tensor_bytes(value: object) -> int:
    if isinstance(value, dict | list | tuple):
        return sum(map(_tensor_bytes, value.values() if isinstance(value, dict) else value))
    return value.nbytes if isinstance(value, torch.Tensor) else 0


def _damaged(path: Path, remedy: str) -> SodlabError:
    return SodlabError(f"{path} is not a sodlab checkpoint, or is damaged. {remedy}".strip())


def _is_well_formed(checkpoint: Checkpoint, size: int) -> bool:
    """Say whether a checkpoint has the types that its readers rely on, and `size` bytes suffice."""
    if not all(isinstance(checkpoint.get(key, kind()), kind) for key, kind in _TYPES.items()):
        return False
    for name, value in checkpoint.get("state_dict", {}).items():
        if not isinstance(name, str):
            return False
        if name.endswith("_extra_state"):  # whatever a user's layer likes
            continue
        is_dense = torch.is_tensor(value) and value.layout == torch.strided and not value.is_meta
        # A few stored bytes can stand for a tensor of any shape.
        if not is_dense or value.nbytes > size:
            return False
    return True


def network_weights(checkpoint: Checkpoint) -> dict[str, torch.Tensor]:
    """Return a checkpoint's tensors under the names that the network itself has for them."""
    stored, prefix = checkpoint.get("state_dict", {}).items(), "network."
    return {name.removeprefix(prefix): t for name, t in stored if name.startswith(prefix)}


def weights_digest(weights: Mapping[str, torch.Tensor]) -> str:
    """Return the SHA-256 of named tensors, whatever their order, device and memory layout."""
    digest = hashlib.sha256()
    for name, tensor in sorted(weights.items()):
        digest.update(f"{name} {tensor.dtype} {tuple(tensor.shape)}".encode())
        digest.update(tensor.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()


def checkpoint_digest(checkpoint: Checkpoint) -> str:
    """Return the `weights_digest` of a checkpoint's network."""
    return weights_digest(network_weights(checkpoint))


class Saving(NamedTuple):
    """A saver's `storage_options`: `entries` of its own, and whether the file can be resumed."""

    entries: dict[str, Any]
    is_resumable: bool = True


class AtomicCheckpointIO(CheckpointIO):
    """Lets Lightning use these files. Its own writer can truncate the previous checkpoint.

    Each file gets the run's record, which ties it to its attempt.
    """

    def __init__(self, folder: RunFolder, config: dict[str, Any]) -> None:
        self._folder, self._config = folder, config

    def save_checkpoint(
        self, checkpoint: Checkpoint, path: Any, storage_options: Any = None
    ) -> None:
        self._folder.check_still_held()
        saving = storage_options or Saving({})
        if saving.is_resumable:
            _check_callback_states(checkpoint.get("callbacks", {}))
        else:
            kept = checkpoint.keys() - {*_RESUME_STATE, *_PROGRESS}
            checkpoint = {key: value for key, value in checkpoint.items() if key in kept}
        record = self._folder.record().model_dump()
        write_checkpoint(
            Path(path), {**checkpoint, **saving.entries, "record": record}, self._config
        )

    def load_checkpoint(
        self, path: Any, map_location: Any = None, weights_only: bool | None = None
    ) -> Checkpoint:
        return read_checkpoint(Path(path))

    def remove_checkpoint(self, path: Any) -> None:
        remove(Path(path))


def _check_callback_states(states: dict[str, Any]) -> None:
    """Refuse, at the first save, a state that would make the checkpoint unreadable."""
    for callback, state in states.items():
        try:
            torch.save(state, saved := io.BytesIO())
            torch.load(io.BytesIO(saved.getbuffer()), weights_only=True)
        except Exception as error:  # pickling raises whatever the object leads it to
            raise SodlabError(
                f"The state of {callback} cannot be read back without running code. Have its "
                "state_dict return only tensors, numbers, text, lists and dicts."
            ) from error
