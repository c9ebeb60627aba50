"""Where `sodlab score --json` puts its results."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from sodlab.errors import SodlabError
from sodlab.runs.documents import read_document, write_document
from sodlab.runs.results import DetailedResult, Index, IndexEntry, Result, write_result
from sodlab.scoring.layout import Layout


@dataclass(frozen=True)
class Destination:
    """The JSON file that the user named, and the layout whose results go there."""

    file: Path
    layout: Layout

    def check(self) -> None:
        """Refuse, before any scoring, what cannot be written or holds anything but scores."""
        # With this ending, no file that is written can be a map or a mask.
        if self.file.suffix.lower() != ".json":
            raise SodlabError(f"--json is {self.file}, but it must end in .json.")
        results = [self.file.parent / entry.file for entry in self._entries()]
        for path in [self.file, *results]:
            folder = next(parent for parent in path.absolute().parents if parent.exists())
            if not (folder.is_dir() and os.access(folder, os.W_OK)):
                raise SodlabError(f"{path} cannot be written in {folder}. Change --json.")
            if path.exists() and not _holds_scores(path):
                raise SodlabError(
                    f"{path} exists and holds no scores of this sodlab, so it is not replaced. "
                    "Remove it, or give --json another name."
                )

    def write(self, results: Mapping[str, Mapping[str, DetailedResult]]) -> None:
        """Save results given by set and then by method."""
        entries = self._entries()
        # The index goes first and comes last, so it never lists a mix of old and new results.
        self.file.unlink(missing_ok=True)
        for entry in entries:
            write_result(self.file.parent / entry.file, results[entry.set][entry.method])
        if self.layout.is_tree:
            write_document(self.file, Index(results=entries))

    def _entries(self) -> list[IndexEntry]:
        def file(method: str, name: str) -> str:
            in_tree = f"{self.file.stem}/{method}/{name}.json"
            return in_tree if self.layout.is_tree else self.file.name

        return [
            IndexEntry(method=method.name, set=each.name, file=file(method.name, each.name))
            for each in self.layout.sets
            for method in each.methods
        ]


def _holds_scores(path: Path) -> bool:
    for kind in (Result, Index) if path.is_file() else ():
        try:
            read_document(path, kind)
        except SodlabError:
            continue
        return True
    return False
