"""Turning the checkpoint of a paper's authors into a finished run."""

import re
import secrets
from collections.abc import Sequence
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor

from sodlab.config.assembly import build_module, stored_config
from sodlab.config.compose import compose_settings
from sodlab.config.text import write_config
from sodlab.console import show
from sodlab.data.io.fingerprints import file_fingerprint
from sodlab.errors import SodlabError, some_of
from sodlab.models.authors import LAYOUTS
from sodlab.runs.folder import RunFolder
from sodlab.runs.provenance import code_fingerprint, git_commit, package_versions
from sodlab.runs.record import RunRecord
from sodlab.training.checkpoints import write_checkpoint

# What DataParallel and torch.compile put before every name.
_WRAPPERS = re.compile(r"^(module\.|_orig_mod\.)+")


def import_weights(recipe: str, file: Path, out: Path, overrides: Sequence[str] = ()) -> RunFolder:
    """Write a run folder with the weights in `file`, and the config of the layout `recipe`."""
    if recipe not in LAYOUTS:
        raise SodlabError(f"There is no recipe '{recipe}'. Choose one of: {', '.join(LAYOUTS)}.")
    if out.exists() and any(out.iterdir()):
        raise SodlabError(f"{out} is not empty. Choose a new folder for --out.")
    layout, weights = LAYOUTS[recipe], _read_tensors(file)
    likely = [name for name, other in LAYOUTS.items() if other.recognises(weights)]
    if likely and recipe not in likely:
        raise SodlabError(
            f"{file} does not fit {recipe}: it has the tensors of {likely[0]}. "
            f"Run `sodlab import-weights {likely[0]}` on it."
        )
    chosen = [*layout.overrides, *layout.overrides_for(file), "checkpoint=last"]
    usual = compose_settings(chosen)
    settings = compose_settings([*chosen, *overrides]) if overrides else usual
    if (settings.model["_target_"], settings.checkpoint) != (usual.model["_target_"], "last"):
        raise SodlabError(f"{recipe} decides model and checkpoint. Leave out those overrides.")
    module = build_module(settings, fetch_weights=False)
    try:
        layout.load(module.network, weights)
    except SodlabError as error:
        raise SodlabError(f"{file} does not fit {recipe}: {error}") from None

    folder, config = RunFolder(out), stored_config(settings)
    with folder.locked():
        content = {"global_step": 0, "state_dict": module.state_dict()}
        module.on_save_checkpoint(content)
        write_checkpoint(folder.checkpoint_file("last"), content, config)
        write_config(folder.config_file, config)
        folder.write_record(_record_of(file))  # last, because it makes the folder a run
    show(f"Run folder: {folder.path}")
    return folder


def _read_tensors(file: Path) -> dict[str, Tensor]:
    if not file.is_file():
        raise SodlabError(f"There is no file {file}.")
    with file.open("rb") as stream:
        # Not by the extension, which some lack. In safetensors, JSON follows its 8-byte length.
        is_safetensors = stream.read(9)[8:] == b"{"
        stream.seek(0)
        try:
            if is_safetensors:
                content = safetensors.torch.load_file(file)
            else:
                content = torch.load(stream, map_location="cpu", weights_only=True)
        except Exception as error:  # the unpickler raises whatever the bytes lead it to
            raise SodlabError(
                f"{file} is damaged, or holds more than tensors; code in a file is never run. "
                "Give the authors' file, or one saved with torch.save(model.state_dict())."
            ) from error
    if not isinstance(content, dict) or not all(map(torch.is_tensor, content.values())):
        raise SodlabError(
            f"{file} is not a bare state dict, as the authors' files are. "
            "Save the weights alone, with torch.save(model.state_dict())."
        )
    if broken := [name for name, tensor in content.items() if not tensor.isfinite().all()]:
        raise SodlabError(
            f"{file} has NaN or infinity in {some_of(broken, limit=3)}. Choose another checkpoint."
        )
    return {_WRAPPERS.sub("", str(name)): tensor for name, tensor in content.items()}


def _record_of(file: Path) -> RunRecord:
    return RunRecord.without_training(
        tracker_id=secrets.token_hex(6),
        imported_sha256=file_fingerprint(file),
        code_fingerprint=code_fingerprint(),
        commit=git_commit(),
        versions=package_versions(),
    )
