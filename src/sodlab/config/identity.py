"""A run's identity: the hash of what decides its weights, and a readable label."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from sodlab.config.assembly import component, input_components
from sodlab.config.callbacks import callback_components
from sodlab.config.settings import INCIDENTAL_KEYS, Node, Settings, observes_only
from sodlab.config.text import read_settings
from sodlab.config.trainer import OBSERVING
from sodlab.data.io.fingerprints import fingerprint_of, pictures_fingerprint
from sodlab.errors import SodlabError
from sodlab.runs.folder import RunFolder
from sodlab.runs.pruning import checkpoint_fingerprint, is_deleted
from sodlab.runs.published import PublishedFolder
from sodlab.runs.record import Holdout, RunRecord

_HASH_LENGTH = 10
_HASH_IN_NAME = re.compile(r"-([0-9a-f]{10})(?![0-9a-z])")
_COMPONENTS = ("augment", "backbone", "model", "module", "loss", "optimizer", "scheduler")
_WITH_PADDED_POOLS = re.compile(r"\.(DSS|HED) |res2|resnest|inception|nasnet|poolformer")
# The networks that have no batch norm outside their backbone.
_WITHOUT_OWN_NORMS = [f"sodlab.models.{name}" for name in ("DSS", "HED", "PoolNet", "JointPoolNet")]
# Those that replace originals. Any other kind is taken to add to them.
_FRESH_COMPOSITES = [
    f"sodlab.augment.{name}" for name in ("CopyPaste", "Mosaic", "OnlineComposites")
]
_UNTUNED = {"freeze": False, "freeze_norms": None, "layer_decay": 1.0}
_DEFAULT_TIMING = {"interval": "epoch", "frequency": 1}
_LEFT_OUT: dict[str, Any] = {
    **dict.fromkeys(INCIDENTAL_KEYS, True),
    "seed": True,  # which names the folder within
    "vit_pyramid": True,  # which is added where it changes the network
    "overlap": True,  # of which the outcome is added
    "working_size": True,  # likewise
    "callbacks": True,  # of which those that do not only observe are added
    "trainer": OBSERVING,
}


def run_identity(settings: Settings, config_hash: str, holdout: Holdout) -> str:
    """Return a run's hash: its `identity_hash`, with whatever else changes what it learns."""
    if holdout.dropped or holdout.regrouped:
        config_hash = fingerprint_of([config_hash, holdout.dropped, holdout.regrouped])
    if holdout.val_dropped:
        config_hash = fingerprint_of([config_hash, holdout.val_dropped])
    shards = norm_shards(settings, settings.trainer.world_size)
    return _with_devices(config_hash[:_HASH_LENGTH], shards)


def identity_hash(
    settings: Settings,
    data_fingerprint: str,
    initial_weights: Path | None,
    val_fingerprint: str | None = None,
    working_side: int | None = None,
) -> str:
    """Hash the settings, with data and weight files entering by their content.

    Args:
        settings: The run's settings.
        data_fingerprint: The training set's.
        initial_weights: The checkpoint that `init_from` leads to.
        val_fingerprint: That of the `val_set`, if there is one.
        working_side: What `working_size` comes to, if it reduces a photograph of the training set.
    """
    described = settings.model_dump(exclude=_LEFT_OUT, exclude_defaults=True)
    parts = {key: component(settings, key) for key in _COMPONENTS}
    parts["backbone"] = replace(parts["backbone"], options=_tuning(parts["backbone"].options))
    timing = parts["scheduler"].options.items()
    changed = {key: value for key, value in timing if _DEFAULT_TIMING.get(key) != value}
    parts["scheduler"] = replace(parts["scheduler"], options=changed)
    described |= {key: part.identity(path_fingerprint) for key, part in parts.items()}
    if settings.fusion == "none":  # which trains what a config without either key does
        del described["fusion"]
        described.pop("inputs", None)
    elif inputs := input_components(settings).items():  # in order, which is that of the channels
        described["inputs"] = [[name, part.identity(path_fingerprint)] for name, part in inputs]
    described["dataset"] = data_fingerprint
    if settings.val_set is not None:
        assert val_fingerprint
        described |= {"val_set": val_fingerprint, "val_fraction": 0}
    if callbacks := [
        replace(part, options={}).identity(path_fingerprint)
        for name, part in callback_components(settings).items()
        if not observes_only(settings.callbacks[name])
    ]:
        described["callbacks"] = callbacks
    if settings.has_pyramid_on_vit:
        described["vit_pyramid"] = True
    if working_side:
        described["working_size"] = working_side
    if initial_weights:
        described["init_from"] = path_fingerprint(initial_weights)
    if settings.max_updates:
        del described["epochs"]
    if not _lengthens_list(settings):
        described.pop("epoch_size", None)
    return fingerprint_of(described)[:_HASH_LENGTH]


def deciding_settings(settings: Settings) -> dict[str, Any]:
    """Return, as plain data, the settings that can change a run's weights."""
    described = settings.model_dump(mode="json", exclude=_LEFT_OUT)
    callbacks = settings.callbacks.items()
    described["callbacks"] = {name: node for name, node in callbacks if not observes_only(node)}
    described["trainer"]["devices"] = norm_shards(settings, settings.trainer.world_size)
    described["backbone"].pop("gradient_checkpointing", None)
    described["backbone"] |= _UNTUNED | _tuning(settings.backbone)
    described["vit_pyramid"] = settings.has_pyramid_on_vit is not False
    if settings.max_updates:
        described["epochs"] = None
    if not _lengthens_list(settings):
        described["epoch_size"] = None
    return described


def _tuning(backbone: Node) -> Node:
    """Return a backbone's `freeze`, `freeze_norms` and `layer_decay`, where they change a run."""
    stages, norms = backbone.get("freeze"), backbone.get("freeze_norms")
    tuning: Node = {"freeze": stages} if stages else {}
    if not (norms is None or (norms and stages is True) or not (norms or stages)):
        tuning["freeze_norms"] = norms
    if (decay := backbone.get("layer_decay", 1)) != 1 and stages is not True:
        tuning["layer_decay"] = decay
    return tuning


def _lengthens_list(settings: Settings) -> bool:
    """Say whether the policy adds to the training list, without which `epoch_size` is idle."""
    composites = settings.augment.get("composites")
    return isinstance(composites, dict) and composites.get("_target_") not in _FRESH_COMPOSITES


def identity_of(folder: RunFolder, settings: Settings) -> str | None:
    """Return a stored run's hash; `None` if it neither recorded it nor still lies under it."""
    record = folder.record()
    if record.identity:
        return record.identity
    # Such a run's folder was named without regard to its devices.
    named = hash_in_name(folder.path.resolve())
    return _with_devices(named, norm_shards(settings, record.devices)) if named else None


def hash_in_name(run: Path) -> str | None:
    """Return the hash that the folder above a run's is named after."""
    named = _HASH_IN_NAME.findall(run.parent.name)
    return named[-1] if named else None


def results_version_of(record: RunRecord, settings: Settings) -> int:
    """Return a run's `results_version`, or 0 if CUDA may have given it wrong gradients.

    Format 1 did not record the device, nor work round the padded pools of torch before 2.14.
    """
    release = tuple(map(int, re.findall(r"\d{1,4}", record.versions.get("torch", "2.14"))[:2]))
    network = f"{settings.model.get('_target_')} {settings.backbone.get('name')}"
    is_exposed = release < (2, 14) and settings.trainer.accelerator != "cpu"
    is_unvouched = record.user_code is None and not record.imported_sha256
    is_suspect = is_exposed and is_unvouched and _WITH_PADDED_POOLS.search(network)
    return 0 if is_suspect else record.results_version


def norm_shards(settings: Settings, devices: int) -> int:
    """Count the parts of a batch that batch norm sees apart, on so many devices."""
    norms = settings.backbone.get("freeze_norms")
    in_backbone = norms is True or (norms is None and settings.backbone.get("freeze") is True)
    is_frozen = settings.model.get("freeze_norms") is True or (
        in_backbone and settings.model.get("_target_") in _WITHOUT_OWN_NORMS
    )
    return 1 if settings.trainer.sync_batchnorm or is_frozen else devices


def _with_devices(identity: str, shards: int) -> str:
    return identity if shards == 1 else fingerprint_of([identity, shards])[:_HASH_LENGTH]


def label(settings: Settings) -> str:
    """Name the model, backbone, loss and policy, as in `unet-resnet18-bce_iou-hflip`."""
    parts = (
        settings.model["_target_"].rpartition(".")[2],
        str(settings.backbone.get("name", "backbone")).partition(".")[0],
        "_".join(settings.loss.get("terms", ["loss"])),
        str(settings.augment.get("name", "policy")),
    )
    return "-".join(map(as_file_name, parts))


def as_file_name(text: str) -> str:
    """Return a short form of a name that any file system takes."""
    return re.sub(r"[^a-z0-9]+", "_", text.lower())[:40]


def path_fingerprint(path: Path) -> str:
    """Return the digest of a file, of the model in a folder, or else of that folder's pictures."""
    if (run := RunFolder(path)).has_record():
        path = run.checkpoint_file(read_settings(run.config_file).checkpoint)
    elif published := PublishedFolder.at(path):
        return fingerprint_of(published.manifest().model_dump())
    if not (path.exists() or is_deleted(path)):
        raise SodlabError(f"There is no file or folder {path}. Mend the setting that names it.")
    return pictures_fingerprint(path) if path.is_dir() else checkpoint_fingerprint(path)
