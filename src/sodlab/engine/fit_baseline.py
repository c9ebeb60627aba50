"""Fitting a baseline that learns, from overrides to its folder."""

import hashlib
import os
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from sodlab.atomic import SUPERSEDED, archive
from sodlab.config.assembly import stored_config
from sodlab.config.compose import compose_settings
from sodlab.config.files import options_of
from sodlab.config.settings import Settings
from sodlab.console import log, show
from sodlab.data.file_pairs import on_scale
from sodlab.data.io.listing import is_hidden
from sodlab.data.layers.partial_labels import require_whole_masks
from sodlab.data.sets import Sample
from sodlab.engine.data import RunData
from sodlab.engine.evaluate import evaluate
from sodlab.engine.fitted import STORED_KEYS, method_and_options
from sodlab.engine.overlap import describe_holdout
from sodlab.errors import SodlabError, some_of, suggest
from sodlab.runs.fitted import FittedFolder, FittedRecord, pack
from sodlab.runs.folder import RunFolder
from sodlab.runs.provenance import package_versions
from sodlab.scoring.predictors import scorer_of
from sodlab.training.split import split_samples

_OPEN_KEYS = (*STORED_KEYS, "baseline")
# What `sodlab evaluate` adds to the folder.
_SCORED = ("results", "maps", "postprocess")


def fit_baseline(name: str, overrides: Sequence[str], out: Path) -> None:
    """Fit the method of `conf/baseline/<name>.yaml` into `out`, and score it on any test sets."""
    settings = _settings(name, overrides)
    own = dict(settings.baseline)
    method_name = str(own.pop("method", name))
    method, options = method_and_options(method_name, own)
    _check_out(out)
    method.check(options)
    config, data = stored_config(settings), RunData(settings)
    _check_labels(data)
    data.overlap.refuse(settings, data.test_sets, data.holdout)
    training, validation = _splits(settings, data)
    log(*describe_holdout(data.holdout, settings), f"Fitting {name} on {len(training):,} images.")

    # Before the work, so that a place that cannot be written to costs none.
    with RunFolder(out).locked():
        arrays = pack(method.fit(options, training, validation, settings.seed), method_name)
        record = FittedRecord(
            sodlab_baseline=method_name,
            options=options.model_dump(),
            image_scale=data.training_set.image_scale,
            arrays_sha256=hashlib.sha256(arrays).hexdigest(),
            config={key: config[key] for key in STORED_KEYS},
            data_fingerprint=data.training_set.fingerprint,
            val_fingerprint=data.val_fingerprint,
            holdout=data.holdout,
            versions=package_versions() | {name: version(name) for name in method.libraries},
        )
        _check_out(out)
        _store(FittedFolder(out), record, arrays)
    show(f"Baseline folder: {out}")
    if settings.test_sets:
        evaluate([str(out.absolute())], [], save_maps=False)


def _settings(name: str, overrides: Sequence[str]) -> Settings:
    if name not in (names := options_of("baseline")):
        raise SodlabError(f"There is no baseline '{name}' to fit. {suggest(name.lower(), names)}")
    for override in overrides:
        key = override.partition("=")[0].lstrip("+~")
        parts = (part.partition(".")[0] for part in key.split("@"))  # as in dataset@val_set
        if key == "baseline" or not all(part in _OPEN_KEYS for part in parts):
            raise SodlabError(
                f"'{override}' is no setting of fit-baseline. Only these can be set: "
                f"{', '.join(STORED_KEYS)}, and the method's own, which begin with 'baseline.'."
            )
    return compose_settings([f"baseline={name}", *overrides])


def _check_labels(data: RunData) -> None:
    """Refuse masks that are missing or partial, and a test set that could not be scored."""
    remedy = "Choose a set with a mask for each image."
    for key, inventory in (("dataset", data.training_set), ("val_set", data.val_set)):
        if inventory:
            require_whole_masks(key, inventory, "fit-baseline", remedy)
            if not inventory.has_masks:
                raise SodlabError(f"{key} has no masks, which fit-baseline needs. {remedy}")
    for name, test_set in data.test_sets.items():
        scorer_of(test_set, name)


def _splits(settings: Settings, data: RunData) -> tuple[list[Sample], list[Sample]]:
    """Return the images that a run with these settings would train and validate on."""
    training, validation = split_samples(
        data.training_set, settings.held_out_fraction, data.holdout, settings.train_fraction
    )
    if not training:
        raise SodlabError(
            f"val_fraction={settings.val_fraction} leaves no image to fit on. Add images, or set "
            "val_fraction=0."
        )
    if data.val_set:
        used = (s for s in data.val_set.samples if s.name not in data.holdout.val_dropped)
        validation = [on_scale(sample, data.training_set.image_scale) for sample in used]
    return training, validation


def _check_out(out: Path) -> None:
    """Refuse a folder that holds anything, unless it is a fitted baseline's."""
    if out.resolve() == Path.cwd():
        raise SodlabError("--out is the working directory. Name a new folder, as in --out drfi.")
    if not out.is_dir() or FittedFolder.at(out):
        return
    # A fit that was killed leaves a lock, and perhaps the archive of an earlier one.
    names = (path.name for path in out.iterdir())
    if foreign := sorted(name for name in names if name != SUPERSEDED and not is_hidden(name)):
        raise SodlabError(
            f"{out} is no fitted baseline, and holds {some_of(foreign)}. Nothing there is "
            "replaced. Give --out a new or empty folder."
        )


def _store(folder: FittedFolder, record: FittedRecord, arrays: bytes) -> None:
    """Write the folder. Another baseline there is archived, together with its results."""
    names = (*_SCORED, folder.record_file.name, folder.arrays_file.name)
    earlier = {name: folder.path / name for name in names}
    if _holds(folder, record):
        log("The fit is the same as the one in the folder, whose results are kept.")
    elif any(map(os.path.lexists, earlier.values())):
        log(f"The earlier baseline differs. It is now in {archive(earlier, folder.path)}.")
    folder.write(record, arrays)


def _holds(folder: FittedFolder, record: FittedRecord) -> bool:
    try:
        earlier = folder.record()
        folder.arrays(earlier)
    except (SodlabError, OSError):
        return False
    return earlier.identity == record.identity
