"""Loading a fitted baseline from its folder, which may come from anyone."""

from typing import Any

from pydantic import ValidationError

from sodlab.baselines.fitted import method_named
from sodlab.baselines.fitted.base import FittedBaseline, Options
from sodlab.baselines.predictor import BaselinePredictor
from sodlab.config.settings import Settings, checked_settings, describe_faults
from sodlab.errors import SodlabError, first_line, lines_of, suggest
from sodlab.runs.documents import damaged
from sodlab.runs.fitted import FittedFolder
from sodlab.runs.record import RunRecord

STORED_KEYS = (
    *("dataset", "data_root", "train_fraction", "val_fraction", "val_set", "seed"),
    *("test_sets", "overlap", "protocol", "extra_scores", "output_root", "cache_root"),
)
"""The settings of a run that a fit has too."""


def method_and_options(name: str, given: dict[str, Any]) -> tuple[type[FittedBaseline], Options]:
    """Return a method's class, and its own settings once they are checked."""
    method = method_named(name)
    known = method.options_class.model_fields
    if unknown := [key for key in given if key not in known]:
        raise SodlabError(
            f"{name} has no setting 'baseline.{unknown[0]:.80}'. {suggest(unknown[0], known)}"
        )
    try:
        return method, method.options_class.model_validate(given)
    except ValidationError as error:
        raise SodlabError(*describe_faults(error, "baseline")) from None


def load_fitted(folder: FittedFolder) -> BaselinePredictor:
    """Return a folder's predictor. Nothing is unpickled or downloaded."""
    record = folder.record()
    try:
        method, options = method_and_options(record.sodlab_baseline, record.options)
    except SodlabError as error:
        raise SodlabError(*lines_of(error, f"{folder.record_file}: ")) from None
    arrays = folder.arrays(record)
    try:
        return BaselinePredictor(record.identity, method(options, arrays), record.image_scale)
    except SodlabError as error:
        raise damaged(folder.arrays_file, first_line(error)) from None


def as_run(folder: FittedFolder, defaults: Settings) -> tuple[Settings, RunRecord]:
    """Return the settings and the record of a run on the same images, to count overlap by."""
    record = folder.record()
    stored = {key: record.config[key] for key in STORED_KEYS if key in record.config}
    try:
        settings = checked_settings(
            defaults.model_dump(mode="json") | stored | {"checkpoint": "last"}
        )
    except SodlabError as error:
        raise SodlabError(*lines_of(error, f"{folder.record_file}: ")) from None
    return settings, RunRecord.without_training(
        data_fingerprint=record.data_fingerprint,
        val_fingerprint=record.val_fingerprint,
        holdout=record.holdout,
        versions=record.versions,
    )
