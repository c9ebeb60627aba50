"""Writing the results of `sodlab score --json`."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sodlab.atomic import archive, confined, given_folder, remove
from sodlab.console import log
from sodlab.errors import SodlabError
from sodlab.runs.documents import read_document, write_document
from sodlab.runs.results import (
    DetailedResult,
    Index,
    IndexEntry,
    SavedMaps,
    differing_files,
    read_result,
    result_files,
    write_result,
)
from sodlab.scoring.layout import Layout


@dataclass(frozen=True)
class ResultWriter:
    """Writes a `layout`'s result to a JSON `file`, or for a tree an index and a file per result."""

    file: Path
    layout: Layout

    def check(self) -> None:
        """Refuse, before any scoring, what cannot be written or holds another's scores."""
        # With this ending, no file that is written can be a map or a mask.
        if self.file.suffix.lower() != ".json":
            raise SodlabError(f"--json is {self.file}, but it must end in .json.")
        results = {self.file.parent / entry.file: maps for entry, maps in self._entries().items()}
        for path, maps in ({self.file: None} | results).items():
            folder = next(parent for parent in path.absolute().parents if parent.exists())
            if not (folder.is_dir() and os.access(folder, os.W_OK)):
                raise SodlabError(f"{path} cannot be written in {folder}. Change --json.")
            with given_folder(self.file.parent):
                for file in result_files(path):
                    confined(file)
            if path.exists() and not _is_own_result(path, maps):
                raise SodlabError(
                    f"{path} holds something other than the scores of these maps, so it is not "
                    "replaced. Move it away, or give --json another name."
                )

    def write(self, results: Mapping[str, Mapping[str, DetailedResult]]) -> None:
        """Save results given by set and then by method. Earlier ones that differ are archived."""
        folder, entries = self.file.parent, list(self._entries())
        detailed = {folder / entry.file: results[entry.set][entry.method] for entry in entries}
        differing = {
            str(file.relative_to(folder)): file
            for path, result in detailed.items()
            if differing_files(path, result)
            for file in result_files(path)
        }
        with given_folder(folder):
            if differing:
                log(f"Earlier results differ. They are now in {archive(differing, folder)}.")
            # The index goes first and comes last, so it never lists a mix of old and new results.
            remove(self.file)
            for path, result in detailed.items():
                write_result(path, result)
            if self.layout.is_tree:
                write_document(self.file, Index(results=entries))

    def _entries(self) -> dict[IndexEntry, SavedMaps]:
        entries = {}
        for mask_set in self.layout.sets:
            for method in mask_set.methods:
                in_tree = f"{self.file.stem}/{method.name}/{mask_set.name}.json"
                file = in_tree if self.layout.is_tree else self.file.name
                names = {"method": method.name, "set": mask_set.name}
                folder = str(method.folder.absolute())
                entries[IndexEntry(**names, file=file)] = SavedMaps(**names, folder=folder)
        return entries


def _is_own_result(path: Path, maps: SavedMaps | None) -> bool:
    """Say whether a file is a result of these `maps`, or without any, an index."""
    with suppress(SodlabError):
        if maps is None:
            return bool(read_document(path, Index))
        earlier = read_result(path).maps
        return earlier is not None and Path(earlier.folder).resolve() == Path(maps.folder).resolve()
    return False
