"""Fetching the photographs, masks and maps of a comparison's qualitative grid."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from sodlab.baselines import BASELINES
from sodlab.compare.caveats import Caveat
from sodlab.compare.figures.grid import Choice, GridRow
from sodlab.compare.study import StoredResult, Study
from sodlab.config.assembly import data_sets
from sodlab.config.compose import compose_settings, path_override
from sodlab.config.postprocess import build_pipeline
from sodlab.config.settings import Settings
from sodlab.config.text import read_settings
from sodlab.console import Progress
from sodlab.data import FolderSet
from sodlab.data.findings import Findings
from sodlab.data.io.listing import list_pictures
from sodlab.data.io.pairing.by_name import pair_by_name
from sodlab.data.io.pictures import read_map
from sodlab.data.layers.attaching import require_layers
from sodlab.data.resizing import resize_map, size_of
from sodlab.data.sets import Inventory
from sodlab.engine.data import check_cache_of
from sodlab.engine.loading import load_predictor
from sodlab.errors import SodlabError, describe
from sodlab.inference.predictor import Predictor
from sodlab.runs.fitted import FittedFolder
from sodlab.scoring.predictors import predict_samples, target_pictures


def find_samples(
    study: Study, set_names: Iterable[str], data_root: Path | None
) -> tuple[dict[str, Inventory], list[Caveat]]:
    """Return the samples by set, and why some sets cannot be found."""
    samples, faults = {}, []
    for name in set_names:
        try:
            samples[name] = _samples(study, name, data_root)
        except SodlabError as error:
            faults.append(Caveat(f"The grid shows no image of {name}.", str(error)))
    return samples, faults


def fetch_rows(
    study: Study, choices: Sequence[Choice], samples: Mapping[str, Inventory]
) -> tuple[list[GridRow], list[Caveat]]:
    """Return the rows, and why some variants' maps are missing from them.

    Raises:
        SodlabError: If a photograph or a mask cannot be had.
    """
    rows = [_row(study, choice, samples[choice.set_name]) for choice in choices]
    faults = []
    with Progress("Drawing examples", len(study.results)) as progress:
        for label in study.results:
            try:
                own = [row for row in rows if label in row.choice.labels]
                for row, saliency_map in _maps(study, label, own, samples):
                    row.maps[label] = resize_map(saliency_map, size_of(row.mask))
            except (SodlabError, OSError) as error:
                faults.append(Caveat(f"The grid lacks maps of {label}.", describe(error)))
            progress.advance()
    return rows, faults


def _samples(study: Study, name: str, data_root: Path | None) -> Inventory:
    settings, known_as = _settings_with(study, name)

    key = f"test_sets.{known_as}"
    found = data_sets(settings, training=False)[key]
    found = _moved(found, settings.data_root, data_root) if data_root else found
    if not isinstance(found, FolderSet) or found.layers:
        with check_cache_of(settings, read_only=True).activate():
            inventory = found.inspect(key)
        if inventory.faults:
            raise SodlabError(f"{inventory.faults[0]} If it has moved, give --data-root.")
        return inventory
    if not (found := found.located()).images.is_dir():
        raise SodlabError(f"There is no folder {found.images}. Say with --data-root where it is.")
    # By name alone: an inspection would decode the whole set for a few rows.
    return Inventory(samples=found.find_pairs(Findings(key)))


def _moved(value: Any, old: Path, new: Path) -> Any:
    """Return a set with all its paths below `old`, and those of its layers, moved below `new`."""
    if isinstance(value, Path):
        return new / value.relative_to(old) if value.is_relative_to(old) else value
    if isinstance(value, Mapping):
        return {name: _moved(inner, old, new) for name, inner in value.items()}
    if is_dataclass(value) and not isinstance(value, type):
        arguments = {
            field.name: getattr(value, field.name) for field in fields(value) if field.init
        }
        return replace(value, **_moved(arguments, old, new))
    return value


def _settings_with(study: Study, name: str) -> tuple[Settings, str]:
    """Return settings that describe a set, and its name there: a run's, or else a preset's."""
    overrides = []
    for stored in study.on_set(name):
        if stored.folder and stored.folder.has_record():
            settings = read_settings(stored.folder.config_file)
            if stored.set_name in settings.test_sets:
                return settings, stored.set_name
            overrides = [path_override("data_root", settings.data_root)]
    # `sodlab evaluate` adds sets to a run without changing its config.
    preset = re.sub(r"\W", "_", name.lower())
    try:
        return compose_settings([f"test_sets=[{preset}]", *overrides]), preset
    except SodlabError:
        raise SodlabError("No run's config and no preset says where its photographs lie.") from None


def _row(study: Study, choice: Choice, test_set: Inventory) -> GridRow:
    image_set = study.sets[choice.set_name]
    name = image_set.names[choice.index_in_set]
    pixels = image_set.masks[choice.index_in_set, 0]
    sample = next((sample for sample in test_set.samples if sample.name == name), None)
    if not sample or (mask := target_pictures(test_set)(sample)).size != pixels:
        raise SodlabError(f"{choice.set_name} no longer has the image {name} that was scored.")
    return GridRow(choice, sample.image(), mask, {})


def _maps(
    study: Study, label: str, rows: Sequence[GridRow], sets: Mapping[str, Inventory]
) -> Iterator[tuple[GridRow, np.ndarray]]:
    """Yield a variant's map for each row whose set it has: the saved one, or else a new one."""
    predictors = {}
    for name, (first, *_) in study.results[label].items():
        own_rows = [row for row in rows if row.choice.set_name == name]
        names = study.sets[name].names
        saved, unsaved = _saved_maps(first.stored, names) if own_rows else {}, []
        for row in own_rows:
            if file := saved.get(names[row.choice.index_in_set]):
                yield row, read_map(file)
            else:
                unsaved.append(row)
        if not unsaved:
            continue
        if (model := _model_of(first.stored)) not in predictors:
            predictors[model] = _predictor_of(model, first.stored)
        require_layers(name, sets[name], predictors[model].input_layers, "The model")
        found = {sample.name: sample for sample in sets[name].samples}
        wanted = [found[names[row.choice.index_in_set]] for row in unsaved]
        scored = [found[image] for image in names if image in found]
        maps = predict_samples(predictors[model], wanted, scored, lambda sample: sample.image())
        yield from zip(unsaved, (saliency_map for _, saliency_map in maps), strict=True)


def _saved_maps(stored: StoredResult, names: Sequence[str]) -> dict[str, Path]:
    if stored.result.maps and stored.result.postprocess:
        raise SodlabError(f"The binary maps that gave {stored.file} were not kept.")
    if stored.result.maps:
        folder = Path(stored.result.maps.folder)
    elif not stored.folder:
        return {}
    else:
        which = stored.other_checkpoint
        owner = stored.folder.other_results(which) if which else stored.folder
        owner = owner.postprocessed(stored.result.postprocess)
        if not (folder := owner.maps_folder(stored.set_name)).is_dir():
            return {}
    pairs = pair_by_name([f"{name}.png" for name in names], list_pictures(folder)).pairs
    return {name.removesuffix(".png"): folder / file for name, file in pairs}


def _predictor_of(model: str | Path, stored: StoredResult) -> Predictor[Any]:
    """Load a result's model with its post-processing, which must still be what it was."""
    record = stored.result.postprocess
    pipeline = build_pipeline(record.steps if record else {})
    if record and not (pipeline and pipeline.record.digest == record.digest):
        raise SodlabError(f"The post-processing that gave {stored.file} has changed since.")
    predictor = load_predictor(model, accelerator="auto")
    return pipeline.around(predictor) if pipeline else predictor


def _model_of(stored: StoredResult) -> str | Path:
    if folder := stored.folder:
        if stored.other_checkpoint:
            return folder.checkpoint_file(stored.other_checkpoint)
        if folder.has_record() or FittedFolder.at(folder.path):
            return folder.path
        if folder.path.name in BASELINES:
            return folder.path.name
    raise SodlabError(f"The maps that gave {stored.file} cannot be found.")
