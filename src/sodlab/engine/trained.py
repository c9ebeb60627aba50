"""Loading a trained model from a run folder or a checkpoint."""

import math
from contextlib import suppress
from pathlib import Path

import torch

from sodlab.config.assembly import build_module
from sodlab.config.settings import NETWORK_KEYS, Settings, Stale, checked_settings
from sodlab.config.targets import refuse_several_untrusted, targets_in
from sodlab.config.text import read_settings
from sodlab.config.trust import is_trusted
from sodlab.config.user_code import forget_edited_modules
from sodlab.console import warn
from sodlab.data.io.scales import Scale
from sodlab.engine.attempts import own_checkpoint, record_in, refuse_changed_network
from sodlab.errors import SodlabError, first_line, lines_of
from sodlab.models.budget import parameter_budget
from sodlab.runs.folder import RunFolder
from sodlab.runs.pruning import is_deleted, refuse_deleted
from sodlab.runs.published import PublishedFolder
from sodlab.runs.record import RunRecord
from sodlab.training import SaliencyModule
from sodlab.training.checkpoints import Checkpoint, network_weights, read_checkpoint

# timm builds a whole classifier, and then drops what a pyramid does not need.
_SPARE_PARAMETERS = 200_000_000
_MODULE_KEYS = {*NETWORK_KEYS, "loss", "optimizer", "scheduler"}
_TOO_LARGE = (
    "the network is far larger than the weights that the file holds. Restore it from a copy."
)


def checkpoint_at(path: Path) -> Path:
    """Return the checkpoint that a path means: itself, or the one that a run is tested with.

    It may have been pruned since, which leaves its part in a hash as it was.
    """
    file = path
    if (run := RunFolder(path)).has_record():
        file = run.checkpoint_file(read_settings(run.config_file).checkpoint)
    return file if is_deleted(file) else _read(path)[0]


def load_trained(
    path: Path, stale: Stale = "retrain", *, imports_anew: bool = False
) -> tuple[SaliencyModule, Settings]:
    """Return the module of a run folder or a checkpoint, ready to predict, and its settings.

    Unless `stale` is `keep`, a network whose code the user has changed since is refused.
    `imports_anew` is for a process that may have imported that code before an edit.
    """
    file, checkpoint = _read(path)
    module, settings = module_of(file, checkpoint, imports_anew=imports_anew)
    if stale != "keep":
        refuse_changed_network(path, record_of(path, checkpoint), settings)
    return module, settings


def record_of(path: Path, checkpoint: Checkpoint) -> RunRecord | None:
    """Return what made a run folder's or a file's checkpoint, as the run has it today if it can."""
    if path.is_dir() and not PublishedFolder.at(path):
        return RunFolder(path).record()
    saved = record_in(checkpoint)
    with suppress(SodlabError, OSError):
        current = RunFolder(path.parent.parent).record()
        if saved and saved.tracker_id == current.tracker_id:
            return current
    return saved


def module_of(
    file: Path, checkpoint: Checkpoint, *, imports_anew: bool = False
) -> tuple[SaliencyModule, Settings]:
    """Return a checkpoint's module, on the CPU and in evaluation mode, and its settings."""
    try:
        settings = checked_settings(checkpoint.get("config"))
        parts = settings.model_dump(include=_MODULE_KEYS)
        refuse_several_untrusted(targets_in(parts))
        if imports_anew:
            forget_edited_modules(parts)
        with parameter_budget(_most_parameters(checkpoint, settings), _TOO_LARGE):
            module = build_module(settings, fetch_weights=False, trains=False)
        module.image_scale = Scale.from_stored(checkpoint.get("image_scale"))
    except SodlabError as error:
        raise SodlabError(*lines_of(error, f"{file}: ")) from None
    except RuntimeError as error:  # which is how torch runs out of memory
        raise SodlabError(f"{file}: its network cannot be built ({first_line(error)}).") from error
    load_weights(module, checkpoint, file)
    return module.eval(), settings


def load_weights(module: SaliencyModule, checkpoint: Checkpoint, file: Path) -> None:
    """Replace every weight of the module's network, or refuse."""
    try:
        module.network.load_state_dict(network_weights(checkpoint))
    except RuntimeError as error:
        first_misfit = str(error).splitlines()[1].strip()
        raise SodlabError(
            f"The weights in {file} do not fit the network ({first_misfit:.160}). "
            "Choose the model and backbone that they were trained with."
        ) from None


def _most_parameters(checkpoint: Checkpoint, settings: Settings) -> float:
    """Bound what building a checkpoint's network may create. A user's own class may drop more."""
    if any(map(is_trusted, targets_in(settings.model_dump()))):
        return math.inf
    stored = filter(torch.is_tensor, network_weights(checkpoint).values())
    return 2 * sum(tensor.numel() for tensor in stored) + _SPARE_PARAMETERS


def _read(path: Path) -> tuple[Path, Checkpoint]:
    if published := PublishedFolder.at(path):
        return published.config_file, read_checkpoint(path)
    if path.is_file():
        return path, read_checkpoint(path)
    if not path.exists():
        refuse_deleted(path)
        raise SodlabError(f"There is no run folder or checkpoint {path}.")
    folder = RunFolder.existing(path)
    if (record := folder.record()).updates < record.total_updates and not record.stopped_by:
        warn(f"{path} has had only {record.updates} of its {record.total_updates} updates.")
    which = read_settings(folder.config_file).checkpoint
    return folder.checkpoint_file(which), own_checkpoint(folder, which)
