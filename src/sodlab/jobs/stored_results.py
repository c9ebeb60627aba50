"""Finding the results of runs, baselines and saved maps below some paths."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from sodlab.config.identity import deciding_settings
from sodlab.config.text import read_settings
from sodlab.data.listing import is_hidden
from sodlab.errors import SodlabError, some_of
from sodlab.jobs.variants import Found, Run, as_variants, result_files_of, results_of
from sodlab.report.comparison.labels import natural_order, printable
from sodlab.report.comparison.matching import set_key
from sodlab.report.comparison.study import Stored
from sodlab.runs.documents import read_document
from sodlab.runs.folder import SUPERSEDED, RunFolder
from sodlab.runs.results import Index, read_result, result_files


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
        elif not result_files_of(folder):
            unscored.append(place)
        elif record.imported_sha256:
            own = results_of(folder, place.resolve().name, None)
            methods |= {one.file.resolve(): (one, place) for one in own}
        else:
            settings = read_settings(folder.config_file)
            deciding = deciding_settings(settings) | {"data_fingerprint": record.data_fingerprint}
            runs.append(Run(folder, record, settings.seed, deciding))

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
    found = as_variants(runs)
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
