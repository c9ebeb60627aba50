"""Finding the results of runs, baselines and saved maps below some paths, and labelling them."""

import hashlib
import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from sodlab.config.identity import deciding_settings
from sodlab.config.text import read_settings
from sodlab.data.listing import is_hidden
from sodlab.errors import SodlabError, some_of
from sodlab.report.comparison.labels import label_variants, natural_order, printable
from sodlab.report.comparison.matching import set_key
from sodlab.report.comparison.study import Stored
from sodlab.runs.documents import read_document
from sodlab.runs.folder import SUPERSEDED, RunFolder, RunRecord
from sodlab.runs.results import Index, read_result, result_files

_VARIANT_FOLDER = re.compile(r".*-([0-9a-f]{10})")


class Found(NamedTuple):
    """The `results`, each `varying` setting's value by label, and `doubts` about the runs."""

    results: list[Stored]
    varying: dict[str, dict[str, str]]
    doubts: list[str]


class _Run(NamedTuple):
    folder: RunFolder
    record: RunRecord
    seed: int
    settings: dict[str, Any]


def find_results(paths: Sequence[Path]) -> Found:
    """Return the finished runs' results by label and seed, and then those of other methods."""
    places: dict[Path, Path] = {}
    for path in paths:
        if not path.exists():
            raise SodlabError(f"There is no {path}. Name a study, such as outputs/quickstart.")
        if not (below := list(_places(path))):
            raise SodlabError(
                f"{path} holds no run and no result. Name a study's folder, or a file that "
                "`sodlab score --json` wrote."
            )
        places |= {place.resolve(): place for place in below}

    runs, unfinished, unscored = [], [], []
    methods: dict[Path, tuple[Stored, Path]] = {}
    for place in places.values():
        if place.is_file():
            methods |= {one.file.resolve(): (one, place) for one in _results_in(place)}
            continue
        folder = RunFolder(place)
        if (record := folder.record()).status != "finished":
            unfinished.append(f"{place} ({record.status})")
        elif not _result_files(folder):
            unscored.append(place)
        elif record.imported_sha256:
            own = _results_of(folder, place.resolve().name, None)
            methods |= {one.file.resolve(): (one, place) for one in own}
        else:
            settings = read_settings(folder.config_file)
            deciding = deciding_settings(settings) | {"data_fingerprint": record.data_fingerprint}
            runs.append(_Run(folder, record, settings.seed, deciding))

    doubts = []
    if unfinished:
        doubts.append(f"Unfinished runs are left out: {some_of(unfinished, 20)}.")
    if unscored:
        doubts.append(
            f"Runs without a test result are left out: {some_of(unscored, 20)}. "
            "`sodlab evaluate` scores them."
        )
    if not (runs or methods):
        raise SodlabError(" ".join(["There is nothing to compare yet.", *doubts]))
    found = _labelled(runs)
    others = _apart(list(methods.values()), {one.label for one in found.results})
    return Found(found.results + others, found.varying, doubts + found.doubts)


def _places(path: Path) -> Iterator[Path]:
    """Yield the run folders, indexes and single results at or below a path."""
    if path.is_file():
        yield path
    visited = set()
    for name, folders, files in os.walk(path, followlinks=True):
        place = Path(name)
        if place.resolve() in visited:  # links can form a loop
            folders.clear()
        elif RunFolder(place).has_record():
            folders.clear()
            yield place
        else:
            for file in (place / file for file in sorted(files) if not is_hidden(file)):
                if file.suffix == ".json" and result_files(file)[2].exists():
                    yield file
                elif file.suffix == ".json" and file.stem in folders and _is_index(file):
                    # Its tree may also hold results of an earlier scoring.
                    folders.remove(file.stem)
                    yield file
        visited.add(place.resolve())
        folders[:] = sorted(one for one in folders if one != SUPERSEDED and not is_hidden(one))


def _is_index(file: Path) -> bool:
    try:
        read_document(file, Index)
    except SodlabError:
        return False
    return True


def _results_in(file: Path) -> Iterator[Stored]:
    """Yield the results that an index lists, or else the one that the file is."""
    listed = read_document(file, Index).results if _is_index(file) else None
    for one in [file] if listed is None else [file.parent / entry.file for entry in listed]:
        result, folder = read_result(one), RunFolder(one.absolute().parent.parent)
        if result.maps:
            yield Stored(result.maps.method, None, printable(result.maps.set), one, result)
        elif folder.has_record():
            raise SodlabError(f"{one} belongs to a run. Name its folder, {folder.path}.")
        else:
            yield Stored(folder.path.name, None, printable(one.stem), one, result, folder)


def _result_files(folder: RunFolder) -> list[Path]:
    files = folder.result_file("any").parent.glob("*.json")
    return sorted(file for file in files if not is_hidden(file.name))


def _results_of(folder: RunFolder, label: str, seed: int | None) -> list[Stored]:
    return [
        Stored(label, seed, printable(file.stem), file, read_result(file), folder)
        for file in _result_files(folder)
    ]


def _apart(methods: Sequence[tuple[Stored, Path]], taken: set[str]) -> list[Stored]:
    """Add where it was found to each name that several methods claim."""
    claims = Counter((one.label, set_key(one.set_name)) for one, _ in methods)
    taken = taken | {label for (label, _), count in claims.items() if count > 1}
    renamed = []
    for one, place in methods:
        origin = one.folder.path if one.folder else place
        label = f"{one.label} ({origin})" if one.label in taken else one.label
        renamed.append(one._replace(label=printable(label)))
    return sorted(renamed, key=lambda one: natural_order(one.label))


def _labelled(runs: Sequence[_Run]) -> Found:
    variants: dict[str, dict[int, _Run]] = defaultdict(dict)
    doubts = []
    for run in runs:
        if (first := variants[_identity(run)].setdefault(run.seed, run)) is not run:
            doubts.append(f"{run.folder.path} is left out, as it repeats {first.folder.path}.")
    labels, varying, unnamed = label_variants(
        {identity: seeds[min(seeds)].settings for identity, seeds in variants.items()}
    )
    if unnamed:
        doubts.append(
            f"The variants also differ in {some_of(unnamed, 20)}, which their labels do not name. "
            "A gain may come from there. The table of variants has the values."
        )
    by_label = {
        labels[identity]: [run for _, run in sorted(variants[identity].items())]
        for identity in sorted(variants, key=lambda identity: natural_order(labels[identity]))
    }
    results = [
        result
        for label, seeds in by_label.items()
        for run in seeds
        for result in _results_of(run.folder, label, run.seed)
    ]
    by_setting = {
        printable(key): {labels[identity]: printable(value) for identity, value in values.items()}
        for key, values in varying.items()
    }
    return Found(results, by_setting, [*doubts, *_doubts(by_label)])


def _identity(run: _Run) -> str:
    """Return the hash in the run's path. A run that was moved out has only its settings."""
    place = run.folder.path.resolve()
    if place.name.startswith("seed") and (match := _VARIANT_FOLDER.fullmatch(place.parent.name)):
        return match[1]
    return hashlib.sha256(json.dumps(run.settings, sort_keys=True).encode()).hexdigest()[:10]


def _doubts(variants: dict[str, list[_Run]]) -> Iterator[str]:
    seeds = {run.seed for runs in variants.values() for run in runs}
    lacking = [
        f"{label} lacks {some_of(sorted(missing), 10)}"
        for label, runs in variants.items()
        if (missing := seeds - {run.seed for run in runs})
    ]
    if lacking:
        yield f"Seeds are missing: {some_of(lacking, 20, '; ')}."

    def labels_by(field: str) -> dict[Any, dict[str, None]]:
        found: dict[Any, dict[str, None]] = defaultdict(dict)
        for label, runs in variants.items():
            for run in runs:
                found[getattr(run.record, field)][label] = None
        return found

    def listed(groups: dict[Any, dict[str, None]]) -> str:
        return "; ".join(f"{key} for {some_of(list(groups[key]), 20)}" for key in sorted(groups))

    if len(updates := labels_by("updates")) > 1:
        yield (
            f"The runs had unequal numbers of updates: {listed(updates)}. A gain may come from "
            "the longer training alone. max_updates gives every run the same."
        )
    if len(precisions := labels_by("precision")) > 1:
        yield f"The runs were trained in different precisions: {listed(precisions)}."
    if len(devices := labels_by("devices")) > 1:
        yield (
            f"The runs were trained on different numbers of devices: {listed(devices)}. That "
            "changes what batch norm sees, unless it is frozen or synchronised."
        )
    if len(versions := labels_by("code_fingerprint")) > 1:
        states = "; ".join(some_of(list(labels), 20) for labels in versions.values())
        yield (
            f"The runs were trained with {len(versions)} different states of sodlab's code: "
            f"{states}."
        )
