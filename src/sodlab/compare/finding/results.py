"""Finding the results of runs, baselines and saved maps below some paths."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from pydantic import BaseModel

from sodlab.compare.caveats import Caveat
from sodlab.compare.finding.runs import stored_results, with_suffix
from sodlab.compare.finding.variants import (
    NO_AUGMENTATION,
    StoredStudy,
    as_variants,
    foreign_results,
)
from sodlab.compare.names import set_key
from sodlab.compare.study import StoredResult
from sodlab.data.io.listing import is_hidden
from sodlab.errors import SodlabError, describe, lines_of
from sodlab.runs.documents import read_document
from sodlab.runs.folder import RunFolder, walk_study
from sodlab.runs.results import Index, Result, read_result, result_files
from sodlab.studies.labels import natural_order, printable
from sodlab.studies.postprocessing import PostProcessingLabels
from sodlab.studies.runs import StoredRun, read_run
from sodlab.studies.short_names import short_names
from sodlab.studies.where import Where

# A folder may also hold a data set's annotations, which are not worth parsing.
_LARGEST = 10_000_000


def find_results(paths: Sequence[Path], where: Where | None = None) -> StoredStudy:
    """Return the results of the chosen runs by label and seed, and then those of other methods."""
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

    runs: list[StoredRun] = []
    methods: list[StoredResult] = []
    caveats: list[Caveat] = []
    for place in places.values():
        if place.is_file():
            methods += _results_in(place)
            continue
        folder = RunFolder(place)
        try:
            run = read_run(folder)
        except (SodlabError, OSError) as error:
            caveats.append(_unreadable(folder, error))
            continue
        if run.config.debug:
            caveats.append(Caveat("", f"{place} is left out, as it is a debug run."))
            continue
        if not run.record.imported_sha256:
            runs.append(run)
            continue
        name = place.resolve().name
        own = [s._replace(seed=None, origin=place.resolve()) for s in stored_results(run, name)]
        methods += [stored for stored in own if not stored.other_checkpoint]
        caveats += [caveat._replace(labels=()) for caveat in foreign_results(name, [run])]
        if not own:
            advice = f"`sodlab evaluate` scores {place}."
            caveats.append(Caveat(f"{name} is left out, as it has no test result.", advice))

    found = as_variants(runs, where)
    methods, copies = _without_copies(methods)
    caveats += [*found.caveats, *copies]
    if all(stored.result.corruption for stored in [*found.results, *methods]):
        reasons = [caveat.advice for caveat in caveats if caveat.advice]
        raise SodlabError(" ".join(["There is nothing to compare yet.", *reasons]))
    others = _with_unique_labels(methods, set(found.seeds))
    seeds: dict[str, dict[int, str]] = found.seeds | {stored.label: {} for stored in others}
    baseline = found.default_baseline or (NO_AUGMENTATION if NO_AUGMENTATION in seeds else None)
    return found._replace(
        results=found.results + others, seeds=seeds, default_baseline=baseline, caveats=caveats
    )


def _unreadable(folder: RunFolder, error: Exception) -> Caveat:
    """Return the caveat for a run that is left out. One that is known to be finished is not."""
    try:
        status = folder.record().status
    except (SodlabError, OSError):
        return Caveat("A run is left out, as its run.json cannot be read.", describe(error))
    if status == "finished":
        going_on = f"To compare the other runs first, move {folder.path} out of the study."
        raise SodlabError(*lines_of(error), going_on) from error
    text = f"A run is left out ({status}), and its config cannot be read."
    return Caveat(text, f"It is {folder.path}.")


def _places(path: Path) -> Iterator[Path]:
    """Yield the run folders, indexes and single results at or below a path."""
    if path.is_file():
        yield path
    for place, folders, files in walk_study(path):
        if RunFolder(place).has_record():
            yield place
        else:
            for file in (place / file for file in sorted(files) if not is_hidden(file)):
                if file.suffix != ".json" or not file.is_file() or file.stat().st_size > _LARGEST:
                    continue
                if result_files(file)[2].exists() or _is_a(Result, file):
                    yield file
                elif _is_a(Index, file):
                    # Its tree may also hold results of an earlier scoring.
                    folders[:] = [name for name in folders if name != file.stem]
                    yield file


def _is_a(kind: type[BaseModel], file: Path) -> bool:
    try:
        read_document(file, kind)
    except (SodlabError, OSError, RecursionError):
        return False
    return True


def _results_in(file: Path) -> Iterator[StoredResult]:
    """Yield the results that an index lists, or else the one that the file is."""
    index = read_document(file, Index).results if _is_a(Index, file) else None
    for path in [file] if index is None else [file.parent / entry.file for entry in index]:
        result, folder = read_result(path), RunFolder(path.absolute().parent.parent)
        if result.maps:
            method, set_name = result.maps.method, printable(result.maps.set)
            yield StoredResult(method, None, set_name, path, result, origin=file.resolve())
            continue
        if result.postprocess:
            folder = folder.without_postprocessing()
        for run in (folder, RunFolder(folder.path.parent)):
            if run.has_record():
                raise SodlabError(f"{path} belongs to a run. Name its folder, {run.path}.")
        method, set_name = folder.path.name, printable(path.stem)
        yield StoredResult(method, None, set_name, path, result, folder, origin=folder.path)


def _without_copies(methods: Sequence[StoredResult]) -> tuple[list[StoredResult], list[Caveat]]:
    """Drop duplicate results: those with equal content, and the same weights or label."""
    originals: dict[tuple[str, ...], StoredResult] = {}
    copies = {}
    for stored in sorted(methods, key=lambda stored: len(stored.label)):
        key = stored.result.model or stored.label, stored.set_name, stored.result.model_dump_json()
        first = originals.setdefault(key, stored)
        if first.file.resolve() != stored.file.resolve():
            copies[stored.origin] = first.origin
    advice = [f"What {copy} repeats of {first} counts once." for copy, first in copies.items()]
    return list(originals.values()), [Caveat("", text) for text in advice]


def _with_unique_labels(methods: Sequence[StoredResult], taken: set[str]) -> list[StoredResult]:
    """Make the labels of methods unique, by adding their folder or their weights' digest."""
    namesakes = defaultdict(list)
    models: dict[str, set[str | None]] = defaultdict(set)
    for stored in methods:
        namesakes[stored.label, set_key(stored.set_name)].append(stored)
        models[stored.label] |= {stored.result.model} - {None}
    taken = taken | {label for (label, _), own in namesakes.items() if not _is_one_method(own)}
    places = short_names(str(stored.origin) for stored in methods if stored.label in taken)

    renamed = []
    for stored in methods:
        details = [places[str(stored.origin)]] if stored.label in taken else []
        if len(models[stored.label]) > 1 and stored.result.model:
            details.append(f"weights {stored.result.model[:6]}")
        label = f"{stored.label} ({', '.join(details)})" if details else stored.label
        renamed.append(stored._replace(label=printable(label)))
    label_of = PostProcessingLabels([(stored.label, stored.result) for stored in renamed], taken)
    renamed = [with_suffix(stored, label_of) for stored in renamed]

    uses = Counter((stored.label, stored.set_name) for stored in renamed)
    if twice := [stored for stored in renamed if uses[stored.label, stored.set_name] > 1]:
        first = twice[0]
        files = [s.file for s in twice if (s.label, s.set_name) == (first.label, first.set_name)]
        raise SodlabError(
            f"{files[0]} and {files[1]} both score {first.label} on {first.set_name}. Remove one."
        )
    return sorted(renamed, key=lambda stored: natural_order(stored.label))


def _is_one_method(results: Sequence[StoredResult]) -> bool:
    """Say whether results on a set have one origin, or are of the same maps under other rules."""
    if len({stored.origin for stored in results}) == 1:
        return True
    folders = {stored.result.maps and stored.result.maps.folder for stored in results}
    rules = {stored.result.postprocess and stored.result.postprocess.name for stored in results}
    return None not in folders and len(folders) == 1 and len(rules) == len(results)
