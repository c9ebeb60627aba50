"""A run's identity: the hash of what decides its weights, and a readable label."""

import hashlib
import json
import re
from pathlib import Path
from typing import Any

from sodlab.config.assembly import component
from sodlab.config.settings import Settings
from sodlab.errors import SodlabError

_HASH_LENGTH = 10
_COMPONENTS = ("augment", "backbone", "model", "module", "loss", "optimizer", "scheduler")
# Where and how a run is carried out, watched and tested. The seed names the folder within.
_LEFT_OUT: dict[str, Any] = {
    **dict.fromkeys(("seed", "study", "data_root", "output_root", "workers"), True),
    **dict.fromkeys(("logger", "test_sets", "protocol", "fresh"), True),
    "trainer": {"accelerator", "devices", "log_every_n_steps", "checkpoint_minutes"},
}


def identity_hash(settings: Settings, data_fingerprint: str, initial_weights: Path | None) -> str:
    """Hash the settings, with data and weight files entering by their content.

    Args:
        settings: The run's settings.
        data_fingerprint: The training set's.
        initial_weights: The checkpoint that `init_from` leads to.
    """
    described = settings.model_dump(exclude=_LEFT_OUT, exclude_defaults=True)
    described |= {key: component(settings, key).identity(_fingerprint) for key in _COMPONENTS}
    described["dataset"] = data_fingerprint
    if initial_weights:
        described["init_from"] = _fingerprint(initial_weights)
    if settings.max_updates:
        del described["epochs"]
    text = json.dumps(described, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:_HASH_LENGTH]


def label(settings: Settings) -> str:
    """Name the model, backbone, loss and policy, as in `unet-resnet18-bce_iou-hflip`."""
    parts = (
        settings.model["_target_"].rpartition(".")[2],
        str(settings.backbone.get("name", "backbone")).partition(".")[0],
        "_".join(settings.loss.get("terms", ["loss"])),
        str(settings.augment.get("name", "policy")),
    )
    return "-".join(re.sub(r"[^a-z0-9]+", "_", part.lower())[:40] for part in parts)


def _fingerprint(path: Path) -> str:
    if not path.is_file():
        raise SodlabError(f"There is no file {path}. Mend the setting that names it.")
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
