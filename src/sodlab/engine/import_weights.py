"""Turning the checkpoint of a paper's authors into a finished run."""

import secrets
from pathlib import Path

import torch
from torch import Tensor

from sodlab.config.assembly import build_module, stored_config
from sodlab.config.compose import compose_settings
from sodlab.config.text import write_config
from sodlab.console import show
from sodlab.data.io.fingerprints import file_fingerprint
from sodlab.errors import SodlabError, some_of
from sodlab.models import BASNet, PoolNet
from sodlab.models.authors import load_authors_weights
from sodlab.runs.folder import RunFolder
from sodlab.runs.provenance import code_fingerprint, git_commit, package_versions
from sodlab.runs.record import RunRecord
from sodlab.training.checkpoints import write_checkpoint


def import_weights(recipe: str, file: Path, out: Path) -> RunFolder:
    """Write a run folder with the config of the experiment `recipe` and the weights in `file`."""
    if out.exists() and any(out.iterdir()):
        raise SodlabError(f"{out} is not empty. Choose a new folder for --out.")
    weights = _read_tensors(file)
    settings = compose_settings([f"experiment={recipe}", "checkpoint=last"])
    module = build_module(settings, fetch_weights=False)
    if not isinstance(module.network, BASNet | PoolNet):
        raise SodlabError(f"The experiment {recipe} builds neither BASNet nor PoolNet.")
    try:
        load_authors_weights(module.network, weights)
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
        try:
            content = torch.load(stream, map_location="cpu", weights_only=True)
        except Exception as error:  # the unpickler raises whatever the bytes lead it to
            raise SodlabError(
                f"{file} is damaged, or holds more than tensors; code in a file is never run. "
                "Give the authors' .pth file, or one saved with torch.save(model.state_dict())."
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
    # DataParallel puts `module.` before every name.
    return {str(name).removeprefix("module."): tensor for name, tensor in content.items()}


def _record_of(file: Path) -> RunRecord:
    return RunRecord(
        status="finished",
        updates=0,
        total_updates=0,
        precision="32-true",
        tracker_id=secrets.token_hex(6),
        data_fingerprint="",
        imported_sha256=file_fingerprint(file),
        code_fingerprint=code_fingerprint(),
        commit=git_commit(),
        versions=package_versions(),
    )
